"""Launches a claim's instance. The exact request is stored first, so repeating it is harmless."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from autoscaler import labels
from autoscaler.api.fields import amounts
from autoscaler.api.nodeclaim import (
    Choice,
    ClaimPhase,
    LaunchAttempt,
    NodeClaim,
    PlannedNode,
    detail_fields,
)
from autoscaler.inventory import NodeClassSettings, ShortageScope, available_offerings
from autoscaler.pool import Pool
from autoscaler.templates.allocatable import on_request, settings_for, without
from autoscaler.templates.guesses import TRIAL
from autoscaler.templates.nodes import node_for
from autoscaler.templates.placement_groups import group_of, shortage_scope
from cloud.offerings import Offering
from cloud.provider import (
    NODECLAIM_LABEL,
    UNREGISTERED_TAINT,
    CloudBusy,
    CloudError,
    Instance,
    LaunchFailed,
    LaunchSpec,
    NodeClassNotReady,
    Provider,
)
from kubestow.controller.context import Context, Divergence
from kubestow.controller.identity import read_identity
from kubestow.controller.lifecycle.deletion import ClaimDeleter
from kubestow.controller.nodeclaim import planned
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims, about_claim, created_at
from kubestow.controller.nodepool.blame import Blame
from kubestow.controller.nodepool.catalog import CatalogSync
from kubestow.controller.nodepool.node_classes import NodeClasses
from kubestow.kube.timestamps import second_time
from kubestow.observability import metrics
from scheduler.model.resources import is_extended
from scheduler.model.taints import NO_EXECUTE, Taint

log = logging.getLogger(__name__)

AT_ONCE = 40
LAUNCH_TIMEOUT = 300.0
_UNREGISTERED = Taint(UNREGISTERED_TAINT, "", NO_EXECUTE)
_RESOLVE_POLL_SECONDS = 0.25
_FIRST_BUSY_PAUSE, _LONGEST_BUSY_PAUSE = 0.1, 20.0


class LaunchThrottle:
    """Launches a few claims at a time, in order, so that the rest of a burst learns from their answers."""

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(AT_ONCE)
        self._waited: dict[str, float] = {}

    @asynccontextmanager
    async def take(self, claim: str, now: Callable[[], float]) -> AsyncIterator[None]:
        asked = now()
        async with self._free:
            self._waited[claim] = self.waited(claim) + now() - asked
            yield

    def waited(self, claim: str) -> float:
        """The seconds that the claim has spent waiting for its turns."""
        return self._waited.get(claim, 0.0)

    def forget(self, claim: str) -> None:
        self._waited.pop(claim, None)


@dataclass(frozen=True, slots=True)
class Launcher:
    _context: Context
    _claims: Claims
    _mirror: ClaimMirror
    _provider: Provider
    _catalog: CatalogSync
    _classes: NodeClasses
    _blame: Blame
    _deleter: ClaimDeleter
    _term_began: float
    """When this instance took the autoscaler's lease."""
    _throttle: LaunchThrottle = field(default_factory=LaunchThrottle)

    async def attempt(self, claim: NodeClaim) -> float | None:
        """One try. What to ask for, and whether at all, is decided only when the claim's turn has come."""
        name, node_class, claims = claim.name, claim.spec.node_class, self._claims.by_name
        pending = claim.status.phase is ClaimPhase.PENDING
        if pending and self._classes.is_unresolved(node_class) and self._age(claim) <= LAUNCH_TIMEOUT:
            return _RESOLVE_POLL_SECONDS
        async with self._throttle.take(name, self._context.now):
            fresh = claims.get(name)
            if fresh and fresh.status.phase is ClaimPhase.PENDING and not fresh.deleting:
                await self._request_instance(fresh)
            if (fresh := claims.get(name)) and fresh.status.phase is ClaimPhase.LAUNCHING:
                await self._launch_instance(fresh)
        return None

    def forget(self, claim: str) -> None:
        self._throttle.forget(claim)

    async def _request_instance(self, claim: NodeClaim) -> None:
        """Pending to Launching."""
        context = self._context
        identity = await read_identity(context.client)
        pool = context.cluster.get(Pool, claim.spec.node_pool)
        reserved = planned.reserved_on(context.cluster, self._mirror.name_of(claim.name))
        if pool is None or (claim.spec.purpose == "pods" and all(pod.is_daemon for pod in reserved)):
            await self._claims.delete(claim)  # nothing needs it any more
        elif not (offerings := self._still_available(claim)):
            await self._deleter.abandon(claim, Divergence.NO_CAPACITY, _why_none_is_left(claim))
        elif self._age(claim) > LAUNCH_TIMEOUT:
            await self._fail(claim, "its instance could not be launched in time")
        else:
            await self._store_request(claim, self._launch_spec(claim, pool, offerings, identity.uid))

    async def _store_request(self, claim: NodeClaim, spec: LaunchSpec) -> None:
        # The class as it is now, because the launch may be recorded after it has changed.
        node_class = self._context.cluster.get(NodeClassSettings, claim.spec.node_class)
        try:
            request = await self._provider.prepare(spec)
        except NodeClassNotReady as error:
            return await self._fail(claim, str(error))
        except CloudError as error:
            await self._note_delay(claim, error)
            raise
        last = claim.status.launch
        await self._claims.write_status(
            claim,
            phase=ClaimPhase.LAUNCHING,
            launch=last.model_copy(update={"number": last.number + 1, "request": request}),
            node_class_hash="" if node_class is None else node_class.hash,
            **detail_fields(node_class.drift.launch_details() if node_class else {}),
        )
        return None

    async def _launch_instance(self, claim: NodeClaim) -> None:
        """Launching to Launched, or back to Pending after a definite failure."""
        self._context.require_lease()
        try:
            instance = await self._provider.launch(claim.status.launch.request, claim.status.launch.number)
        except LaunchFailed as failure:
            await self._record_failure(claim, failure)
        except CloudError as error:
            if self._age(claim) <= LAUNCH_TIMEOUT:
                await self._note_delay(claim, error)
                raise
            # Should an instance exist after all, its tags lead the collector to it.
            await self._fail(claim, f"its instance could not be launched in time: {error}")
            if (deleted := self._claims.by_name.get(claim.name)) is not None:
                await self._claims.finalize(deleted)
        else:
            await self._record_instance(claim, instance)

    async def _record_instance(self, claim: NodeClaim, instance: Instance) -> None:
        context = self._context
        self._catalog.mark_unavailable(instance.unavailable, self._scope(claim))
        key = instance.offering
        choice = next((each for each in claim.spec.offerings if each.key == key), None) or Choice(
            instance_type=key[0],
            zone=key[1],
            capacity_type=instance.capacity_type,
            capacity_reservation=instance.capacity_reservation or None,
            hourly_cost=claim.choice.hourly_cost,
            cost_unit=claim.choice.cost_unit,
            per_node_cost=claim.choice.per_node_cost,
        )
        if (node := self._node_on(claim, choice)) != claim.spec.node:
            claim = await self._claims.write_spec(claim, node=node)
        await self._claims.write_status(
            claim,
            phase=ClaimPhase.LAUNCHED,
            launch=LaunchAttempt(number=claim.status.launch.number),
            provider_id=instance.provider_id,
            **detail_fields(claim.status.launch_details | dict(instance.details)),
            offering=choice,
            launch_time=second_time(context.now()),
            conditions=self._claims.conditions(claim, "Launched", True, "Launched"),
        )
        metrics.LAUNCHES.labels(claim.spec.node_pool, "launched").inc()
        note = f"Launched {choice.capacity_type} {choice.instance_type}{choice.in_zone}"
        context.events.record(about_claim(claim), "Normal", "Launched", "Launching", note)
        log.info(note, extra={"nodeclaim": claim.name, "instance": instance.provider_id})

    def _age(self, claim: NodeClaim) -> float:
        """Without the time before this instance took over, and the time spent in the throttle."""
        began = max(created_at(claim), self._term_began)
        return self._context.now() - began - self._throttle.waited(claim.name)

    def _still_available(self, claim: NodeClaim) -> tuple[Offering, ...]:
        catalog = available_offerings(self._context.cluster).catalog
        refused = set(claim.status.launch.refused)
        keys = (each.key for each in claim.spec.offerings if "/".join(each.key) not in refused)
        scope, zone = self._scope(claim), self._zone_of_group(claim)
        found = (catalog.find(*key) for key in keys if not self._catalog.is_unavailable(key, scope))
        return tuple(each for each in found if each is not None and zone in (None, each.zone))

    def _scope(self, claim: NodeClaim) -> ShortageScope:
        return shortage_scope(group_of(self._context.cluster, claim.spec.node_class), claim.spec.node.labels)

    def _zone_of_group(self, claim: NodeClaim) -> str | None:
        """Plans that were made side by side may each have chosen a zone. The first claim's stands."""
        group = group_of(self._context.cluster, claim.spec.node_class)
        if group is None or not group.one_zone:
            return None
        peers = (
            each for each in self._claims.by_name.values() if group.label in each.spec.node.labels.items()
        )
        first = min(
            (claim, *peers),
            key=lambda each: (
                each.status.phase is ClaimPhase.PENDING,
                each.deleting,
                created_at(each),
                each.name,
            ),
        )
        return first.choice.zone

    def _launch_spec(
        self, claim: NodeClaim, pool: Pool, offerings: tuple[Offering, ...], cluster_uid: str
    ) -> LaunchSpec:
        node = claim.spec.node
        # The offering's labels wait for registration, so that nodes can share their boot data.
        shared = {
            key: value
            for key, value in node.labels.items()
            if not (labels.describes_offering(key) or key in labels.OF_GPU_MODEL)
        }
        return LaunchSpec(
            cluster_uid=cluster_uid,
            claim_name=claim.name,
            claim_uid=claim.metadata.uid or "",
            pool=pool.name,
            offerings=offerings,
            node_class=claim.spec.node_class or None,
            labels={**shared, NODECLAIM_LABEL: claim.name},
            taints=(*planned.taints_of((*node.taints, *node.startup_taints)), _UNREGISTERED),
            kubelet=settings_for(self._context.cluster, pool).kubelet,
            extended_resources={
                name: amount
                for name, amount in amounts(node.capacity).items()
                if is_extended(name) or name.startswith("hugepages-")
            },
        )

    def _node_on(self, claim: NodeClaim, choice: Choice) -> PlannedNode:
        """The claim's node as it will be on this offering, which may be a fallback."""
        cluster, stored = self._context.cluster, claim.spec.node
        pool = cluster.get(Pool, claim.spec.node_pool)
        offering = available_offerings(cluster).catalog.find(*choice.key)
        if choice == claim.spec.offerings[0] or pool is None or offering is None:
            return stored
        unasked = on_request(pool, settings_for(cluster, pool), offering.instance_type).difference(
            stored.capacity
        )
        node = without(node_for(cluster, pool, offering, claim.name, stored.labels)[0], unasked)
        fallback = planned.planned_node(node, pool)
        kept = {"taints": stored.taints, "startup_taints": stored.startup_taints}
        trial = {key: value for key, value in stored.annotations.items() if key == TRIAL}
        return fallback.model_copy(update={**kept, "annotations": fallback.annotations | trial})

    async def _record_failure(self, claim: NodeClaim, failure: LaunchFailed) -> None:
        self._catalog.mark_unavailable(failure.unavailable, self._scope(claim))
        reason, note = failure.reason, str(failure)
        metrics.LAUNCHES.labels(claim.spec.node_pool, reason).inc()
        # A failure may blame thousands of offerings, such as all spot.
        own = {each.key for each in claim.spec.offerings}.intersection(failure.unavailable)
        refused = sorted({*claim.status.launch.refused, *map("/".join, own)})
        attempt = LaunchAttempt(number=claim.status.launch.number, refused=refused)
        claim = await self._claims.set_condition(
            claim, "Launched", False, reason, note, phase=ClaimPhase.PENDING, launch=attempt
        )
        if isinstance(failure, CloudBusy):
            log.info("The cloud is busy: %s", failure, extra={"nodeclaim": claim.name})
            longest = min(_FIRST_BUSY_PAUSE * 2 ** min(claim.status.launch.number, 10), _LONGEST_BUSY_PAUSE)
            await asyncio.sleep(random.uniform(longest / 2, longest))
        elif failure.unavailable:
            # A fallback may hide this for good, and at a higher price.
            log.warning("A launch failed: %s", failure, extra={"nodeclaim": claim.name})
            self._context.events.record(about_claim(claim), "Warning", reason, "Launching", note)
        elif claim.status.launch.number < 3:
            raise failure
        else:
            await self._fail(claim, f"the cloud refused to launch it: {failure}")

    async def _note_delay(self, claim: NodeClaim, error: CloudError) -> None:
        reason = type(error).__name__
        if not any((each.type, each.reason) == ("Launched", reason) for each in claim.status.conditions):
            await self._claims.set_condition(claim, "Launched", False, reason, str(error))

    async def _fail(self, claim: NodeClaim, why: str) -> None:
        cause = f"NodeClaim {claim.name} failed: {why}"
        self._blame.pool_failed(claim.spec.node_pool, created_at(claim), cause)
        await self._deleter.abandon(claim, Divergence.NODE_NEVER_READY, why)


def _why_none_is_left(claim: NodeClaim) -> str:
    """With the cloud's own words, such as a quota's name, which would otherwise go with the claim."""
    said = next((each.message for each in claim.status.conditions if each.type == "Launched"), "")
    return "none of its offerings has capacity" + (f" ({said})" if said else "")
