"""Walks each NodeClaim through its phases, one task a claim, and keeps its stored reservations current."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import Any

from autoscaler.api.nodeclaim import ClaimPhase, NodeClaim
from autoscaler.inventory import ManagedNode
from autoscaler.pool import Pool
from cloud.provider import CloudError
from kubestow.controller.context import Context
from kubestow.controller.crds import ClaimCrd
from kubestow.controller.lifecycle.adoption import Adopter
from kubestow.controller.lifecycle.launch import Launcher
from kubestow.controller.lifecycle.registration import Registrar
from kubestow.controller.nodeclaim import planned
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims
from kubestow.controller.termination.terminator import Terminator
from kubestow.kube.errors import Conflict, NotFound
from kubestow.tasks import BackgroundTasks, Signal, listening, note_failure
from scheduler.devices.pools import only_node
from scheduler.model.devices import ResourceSlice
from scheduler.model.volumes import CSINode
from scheduler.state.placement import Placement, PlacementState

Step = Callable[[NodeClaim], Awaitable[float | None]]
"""Does what a phase calls for, and says in how many seconds to look again if nothing happens before."""

_LOOK_AGAIN_SECONDS = 60.0
_GATHER_SECONDS = 0.2
_FIRST_RETRY, _LONGEST_RETRY = 0.5, 30.0


class Lifecycle:
    def __init__(
        self,
        context: Context,
        claims: Claims,
        mirror: ClaimMirror,
        crd: ClaimCrd,
        launcher: Launcher,
        registrar: Registrar,
        adopter: Adopter,
        terminator: Terminator,
    ) -> None:
        self._context, self._claims, self._mirror, self._crd = context, claims, mirror, crd
        self._launcher, self._adopter, self._terminator = launcher, adopter, terminator
        self._registrar = registrar
        self._steps: dict[ClaimPhase, Step] = {
            ClaimPhase.PENDING: launcher.attempt,
            ClaimPhase.LAUNCHING: launcher.attempt,
            ClaimPhase.LAUNCHED: registrar.register,
            ClaimPhase.REGISTERED: registrar.initialize,
            ClaimPhase.READY: registrar.maintain,
        }
        self._steps_when_deleted: dict[ClaimPhase, Step] = {
            ClaimPhase.PENDING: terminator.finalize,
            # Only repeating the call tells whether there is an instance to end.
            ClaimPhase.LAUNCHING: launcher.attempt,
            ClaimPhase.LAUNCHED: terminator.begin,
            ClaimPhase.REGISTERED: terminator.begin,
            ClaimPhase.READY: terminator.begin,
            ClaimPhase.DRAINING: terminator.drain,
        }
        self._signals: dict[str, Signal] = {}
        self._background = BackgroundTasks("nodeclaims")

    async def run(self) -> None:
        with (
            listening(self._claims.listeners, self._on_claim),
            listening(self._context.cluster.listeners, self._on_change),
            listening(self._mirror.node_listeners, self._wake),
        ):
            async with self._background:
                for name in self._claims.by_name:
                    self._wake(name)
                await asyncio.Event().wait()

    def _on_claim(self, name: str, old: NodeClaim | None, new: NodeClaim | None) -> None:
        if old is not None and new is None:
            self._terminator.forget(old)
        self._wake(name)

    def _on_change(self, kind: type, key: str, old: Any, new: Any) -> None:
        if kind is Pool and old is None:
            for claim in self._claims.by_name.values():
                if claim.spec.adopts and claim.spec.node_pool == key:
                    self._wake(claim.name)
        if kind is CSINode and (starting := self._context.cluster.get(ManagedNode, key)) is not None:
            self._wake(starting.claim)
        if kind is ResourceSlice and new is not None:
            publishing = self._context.cluster.get(ManagedNode, only_node([new]))
            if publishing is not None and publishing.initialized is None:
                self._wake(publishing.claim)
        if kind is not Placement:
            return
        for placement in (old, new):
            machine = placement and self._context.cluster.get(ManagedNode, placement.node)
            if machine and (placement.state is PlacementState.RESERVED or machine.leaving):
                self._wake(machine.claim)

    def _wake(self, name: str) -> None:
        if name in self._signals:
            self._signals[name].notify()
        elif name in self._claims.by_name:
            self._signals[name] = Signal()
            self._background.start(self._follow(name))

    async def _follow(self, name: str) -> None:
        retry = _FIRST_RETRY
        try:
            while (claim := self._claims.by_name.get(name)) is not None:
                try:
                    with self._context.health.working("nodeclaims"):
                        pause = await self._step(claim)
                except (Conflict, NotFound):
                    await asyncio.sleep(_GATHER_SECONDS)
                except Exception as error:
                    note_failure("nodeclaims", name, error, CloudError)
                    await asyncio.sleep(retry)
                    retry = min(retry * 2, _LONGEST_RETRY)
                else:
                    retry = _FIRST_RETRY
                    await self._signals[name].wait(_spread(_LOOK_AGAIN_SECONDS if pause is None else pause))
                    if claim.status.phase in (ClaimPhase.READY, ClaimPhase.DRAINING):
                        await asyncio.sleep(_GATHER_SECONDS)  # pods come and go in bursts
        finally:
            del self._signals[name]
            self._launcher.forget(name)
            self._registrar.forget(name)

    async def _step(self, claim: NodeClaim) -> float | None:
        phase = claim.status.phase
        if claim.deleting and await self._crd.caused_deletion_of(claim):
            await self._adopter.orphan(claim)
        elif (kept := self._mirror.superseding(claim)) is not None:
            await self._adopter.remove_duplicate(claim, kept)
        elif claim.spec.adopts and phase is ClaimPhase.PENDING:
            await self._adopter.take_over(claim)
        elif phase is ClaimPhase.TERMINATING:
            return await self._terminator.terminate(claim)
        elif claim.deleting:
            return await self._steps_when_deleted[phase](claim)
        elif claim.status.deadline:  # whoever stored it may have been killed before deleting the claim
            await self._claims.delete(claim)
        else:
            claim = await self._adopter.join_pool(claim)
            reserved = planned.reservations_on(self._context.cluster, self._mirror.name_of(claim.name))
            if reserved != claim.spec.reservations:
                claim = await self._claims.write_spec(claim, reservations=reserved)
            return await self._steps[claim.status.phase](claim)
        return None


def _spread(pause: float) -> float:
    """A term starts all claims' tasks together, and thousands that wake in one turn would delay binding."""
    return pause * random.uniform(0.5, 1.0) if pause >= _LOOK_AGAIN_SECONDS else pause
