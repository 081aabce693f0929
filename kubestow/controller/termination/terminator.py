"""Terminates a deleted claim: has its node drained, terminates its instance, and removes its Node."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass, field

from autoscaler.api.nodeclaim import ClaimPhase, NodeClaim
from cloud.provider import CloudError, Instance, InstanceState, Provider
from kubestow.controller.context import Context
from kubestow.controller.identity import is_ours, read_identity
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.nodes import edit_node, remove_node, still_has_node
from kubestow.controller.nodeclaim.store import FINALIZER, Claims, about_claim
from kubestow.controller.termination.drain import POLL_SECONDS, Drainer
from kubestow.controller.termination.evacuation_queue import EvacuationQueue
from kubestow.kube.errors import NotFound
from kubestow.kube.timestamps import unix_time
from kubestow.observability import metrics
from scheduler.model.node import Node

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.05
_SHORTEST_ROUND, _LONGEST_ROUND = 0.5, 10.0
_SECONDS_A_WAITER = 0.02
_FIRST_POLL_SECONDS, _SHUTDOWN_POLL_SECONDS = 0.75, 5.0
_SLOW, _SLOW_SECONDS = "SlowTermination", 1200.0
UNSEEN_SECONDS = 300.0
"""A cloud may deny knowing an instance for this long after launching it."""


def may_be_unseen(claim: NodeClaim, now: float) -> bool:
    """Whether the instance is so new that the cloud's not knowing it proves nothing."""
    return now - (unix_time(claim.status.launch_time) or 0.0) <= UNSEEN_SECONDS


class PollingRounds:
    """Makes the claims poll the cloud together, so that the provider can ask about all in one call.

    The more claims a round lets through, the longer it is until the next.
    """

    def __init__(self) -> None:
        self._gate: asyncio.Event | None = None
        self._waiting = 0
        self._earliest = 0.0

    async def join(self) -> None:
        """Returns at the start of the next round."""
        if self._gate is None:
            self._gate = asyncio.Event()
            delay = max(_GATHER_SECONDS, self._earliest - time.monotonic())
            asyncio.get_running_loop().call_later(delay, self._open, self._gate)
        self._waiting += 1
        await self._gate.wait()

    def _open(self, gate: asyncio.Event) -> None:
        rest = min(_SHORTEST_ROUND + _SECONDS_A_WAITER * self._waiting, _LONGEST_ROUND)
        self._earliest = time.monotonic() + rest
        self._gate, self._waiting = None, 0
        gate.set()


@dataclass(frozen=True, slots=True)
class Terminator:
    _context: Context
    _claims: Claims
    _mirror: ClaimMirror
    _provider: Provider
    _drainer: Drainer
    _evacuations: EvacuationQueue
    _rounds: PollingRounds = field(default_factory=PollingRounds)
    _proven: set[str] = field(default_factory=set)
    """The instances that have been shown to be this cluster's."""

    async def begin(self, claim: NodeClaim) -> None:
        """To Draining."""
        await self._claims.set_condition(
            claim, "Ready", False, "Deleted", "its node is being drained", phase=ClaimPhase.DRAINING
        )
        if (node := self._mirror.node_of(claim)) is not None:
            self._drainer.warn_of_data_loss(claim, node)

    async def drain(self, claim: NodeClaim) -> float | None:
        """Draining to Terminating."""
        node = self._mirror.node_of(claim)
        if node is None and await still_has_node(self._context.client, claim):
            return POLL_SECONDS
        if node is not None and not await self._has_ended(claim, node):
            pause = await self._drainer.drain(claim, node)
            if pause is not None:
                return pause
        await self._claims.write_status(claim, phase=ClaimPhase.TERMINATING)
        return None

    async def terminate(self, claim: NodeClaim) -> float | None:
        """Terminating to gone. Naming an instance proves nothing: the claim may be another cluster's."""
        if claim.status.provider_id not in self._proven:
            instance = await self._provider.get(claim.status.provider_id)
            if instance is None:
                if may_be_unseen(claim, self._context.now()):
                    return POLL_SECONDS
            elif await self._may_terminate(claim, instance):
                self._proven.add(instance.provider_id)
            else:
                await self._disown(claim, instance)
                return None
        return await self._end_instance(claim)

    def forget(self, gone: NodeClaim) -> None:
        self._proven.discard(gone.status.provider_id)

    async def _may_terminate(self, claim: NodeClaim, instance: Instance) -> bool:
        if instance.state in (InstanceState.TERMINATING, InstanceState.TERMINATED):
            return True
        client, node = self._context.client, self._mirror.node_of(claim)
        node_name = claim.status.node_name if node is None else node.name
        identity = await read_identity(client)
        return await is_ours(client, identity.uid, instance, [claim.metadata.uid], node_name)

    async def _disown(self, claim: NodeClaim, instance: Instance) -> None:
        """Lets a deleted claim go without ending its instance."""
        context = self._context
        if FINALIZER in claim.metadata.finalizers:
            if (node := self._mirror.node_of(claim)) is not None:
                with contextlib.suppress(NotFound):
                    await edit_node(context.client, node, remove_finalizer=FINALIZER)
            await self.finalize(claim)
            note = (
                f"NodeClaim {claim.name} is removed, but its instance {instance.id} is left running, "
                "because it may belong to another cluster. If it does not, terminate it yourself."
            )
            context.events.record(about_claim(claim), "Warning", "InstanceLeftRunning", "Terminating", note)
            log.warning("%s", note)

    async def _end_instance(self, claim: NodeClaim) -> float | None:
        state, instance = await self._state(claim)
        if state is InstanceState.TERMINATING:
            await self._tell_if_slow(claim, instance)
            return _SHUTDOWN_POLL_SECONDS
        if state is not InstanceState.TERMINATED:
            self._context.require_lease()
            await self._provider.terminate(claim.status.provider_id)
            return _SHUTDOWN_POLL_SECONDS if state is None else _FIRST_POLL_SECONDS
        if (node := self._mirror.node_of(claim)) is not None:
            await remove_node(self._context.client, node)
        if FINALIZER in claim.metadata.finalizers:  # another's may keep the claim after ours has gone
            await self.finalize(claim)
            metrics.TERMINATIONS.labels(claim.spec.node_pool).inc()
            log.info("A node has ended", extra={"nodeclaim": claim.name, "node": claim.status.node_name})
        return None

    async def _tell_if_slow(self, claim: NodeClaim, instance: Instance | None) -> None:
        if (
            instance is None
            or instance.ended_at is None
            or any(c.reason == _SLOW for c in claim.status.conditions)
        ):
            return
        if self._context.now() > instance.ended_at.timestamp() + _SLOW_SECONDS:
            note = f"Its instance {instance.id} has not ended after {_SLOW_SECONDS / 60:g} minutes"
            note += instance.state_reason and f": {instance.state_reason}"
            await self._claims.set_condition(claim, "Ready", False, _SLOW, note)
            self._context.events.record(about_claim(claim), "Warning", _SLOW, "Terminating", note)

    async def finalize(self, claim: NodeClaim) -> None:
        await self._claims.finalize(claim)
        self._evacuations.forget(claim.name)

    async def _has_ended(self, claim: NodeClaim, node: Node) -> bool:
        """No kubelet will ever confirm that the pods of a dead machine have stopped."""
        try:
            return not node.ready and (await self._state(claim))[0] is InstanceState.TERMINATED
        except CloudError:  # its pods can be evicted without the cloud
            return False

    async def _state(self, claim: NodeClaim) -> tuple[InstanceState | None, Instance | None]:
        """The state is None while the cloud does not show a new instance."""
        await self._rounds.join()
        if (instance := await self._provider.get(claim.status.provider_id)) is not None:
            return instance.state, instance
        return None if may_be_unseen(claim, self._context.now()) else InstanceState.TERMINATED, None
