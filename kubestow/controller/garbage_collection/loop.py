"""Garbage collection: brings instances, claims and nodes back to one each.

It acts only on whole listings, and asks again before anything that cannot be undone.
It ends only instances that are proven to be this cluster's, and only a few at once.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable

import msgspec

from autoscaler.api.nodeclaim import ClaimPhase, NodeClaim
from autoscaler.labels import NODE_POOL
from autoscaler.pool import Pool
from cloud.provider import CloudError, Instance, InstanceState, Provider
from kubestow.controller.context import Context
from kubestow.controller.crds import ClaimCrd, read_crd
from kubestow.controller.garbage_collection.brake import Brake, Garbage
from kubestow.controller.garbage_collection.ownership import Ownership
from kubestow.controller.garbage_collection.warnings import Warnings
from kubestow.controller.identity import read_identity
from kubestow.controller.lifecycle.adoption import Adopter, is_unfit_to_keep
from kubestow.controller.lifecycle.deletion import ClaimDeleter
from kubestow.controller.nodeclaim.mirror import ClaimMirror, instance_of
from kubestow.controller.nodeclaim.nodes import remove_node
from kubestow.controller.nodeclaim.store import FINALIZER, Claims, about_claim
from kubestow.controller.nodepool.pools import Pools
from kubestow.controller.termination.terminator import UNSEEN_SECONDS, may_be_unseen
from kubestow.kube.decode.nodes import decode_node
from kubestow.kube.errors import NotFound
from kubestow.kube.resources import NODE_CLAIMS, NODE_POOLS, NODES
from kubestow.kube.timestamps import unix_time
from kubestow.observability import metrics
from kubestow.tasks import surviving
from kubestow.wording import listed
from scheduler.model.node import INSTANCE_LABEL, Node

log = logging.getLogger(__name__)

_YOUNG_SECONDS = 30.0
_HOUSEKEEPING_SECONDS = 300.0
_ALIVE = (InstanceState.PENDING, InstanceState.RUNNING)


class _ProviderId(msgspec.Struct):
    name: str = ""
    labels: dict[str, str] = {}
    adopts: str = ""
    provider_id: str = msgspec.field(name="providerID", default="")


class _InstanceReference(msgspec.Struct):
    """As little of a claim or a node as says which instance it has, so that an unreadable one counts too."""

    metadata: _ProviderId
    spec: _ProviderId = msgspec.field(default_factory=_ProviderId)
    status: _ProviderId = msgspec.field(default_factory=_ProviderId)


class GarbageCollector:
    def __init__(
        self,
        context: Context,
        claims: Claims,
        mirror: ClaimMirror,
        provider: Provider,
        pools: Pools,
        crd: ClaimCrd,
        adopter: Adopter,
        deleter: ClaimDeleter,
        on_listing: Callable[[Iterable[Instance]], None],
    ) -> None:
        self._context, self._claims, self._mirror, self._provider = context, claims, mirror, provider
        self._pools, self._crd, self._adopter, self._deleter = pools, crd, adopter, deleter
        self._warnings, self._on_listing = Warnings(context.events), on_listing
        self._ownership = Ownership(context, claims, provider, self._warnings)

    async def run(self) -> None:
        try:
            while True:
                with self._context.turn("collection", "a pass", CloudError):
                    await self.collect()
                await self._crd.returned.wait(self._context.settings.collect_interval)
        finally:
            metrics.IN_DOUBT.clear()
            metrics.BRAKED.clear()
            metrics.UNTAGGED.set(0)
            metrics.WITHOUT_POOL.set(0)

    async def run_housekeeping(self) -> None:
        while True:
            with self._context.turn("housekeeping", "the cloud", CloudError):
                await self._provider.housekeeping((await read_identity(self._context.client)).uid)
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)

    async def collect(self) -> None:
        """Raises, having changed nothing, if the cloud's listing fails."""
        crd = await self._crd.read()
        # An instance that was recorded after the listing began may rightly be missing from it.
        launched = [claim for claim in self._claims.by_name.values() if claim.status.provider_id]
        instances = {each.provider_id: each for each in await self._provider.instances()}
        identity = await read_identity(self._context.client)
        ours = await self._ownership.own_instances(identity, instances.values())
        self._on_listing(ours)
        alive = {key for key, each in instances.items() if each.state in _ALIVE}
        claimed = set(map(instance_of, self._claims.by_name.values()))
        leftover = [
            node
            for node in self._context.cluster.all(Node).values()
            if _looks_ours(node) and node.provider_id not in claimed and node.provider_id not in instances
        ]
        machines = len(leftover) + len((claimed - {""}) | {each.provider_id for each in ours})
        brake = Brake(identity, machines, self._context.now(), self._warnings)
        lost = [each for each in launched if each.status.provider_id not in alive]
        work = [("nodes", self._leftover_nodes(leftover, brake))]
        if crd.usable:
            unclaimed = [each for each in ours if each.provider_id not in claimed]
            work += [
                ("claims", self._lost_instances(lost, brake)),
                ("instances", self._unclaimed_instances(unclaimed, brake)),
                ("pools", self._without_pool(brake)),
            ]
        await _each(*work)
        self._crd.note_adopted(crd)
        metrics.COLLECTIONS.inc()

    async def _lost_instances(self, claims: list[NodeClaim], brake: Brake) -> None:
        """Those that the cloud says have ended are not braked: nothing is left to spare, and pods wait."""
        uncertain: dict[str, tuple[NodeClaim, str]] = {}

        async def examine(claim: NodeClaim) -> None:
            instance, node = await self._provider.get(claim.status.provider_id), self._mirror.node_of(claim)
            if instance is None:
                if not (may_be_unseen(claim, self._context.now()) or (node and node.ready)):
                    uncertain[claim.name] = (claim, "its instance is gone")
            elif instance.state is InstanceState.STOPPED:
                uncertain[claim.name] = (claim, "its instance is stopped")
            elif instance.state not in _ALIVE:  # a Ready node then means nothing: another may have its name
                await self._lost_instance(claim, f"its instance is {instance.state}")

        await _each(*((c.name, examine(c)) for c in claims if c.status.phase is not ClaimPhase.TERMINATING))
        if brake.allows(Garbage.LOST_INSTANCES, uncertain):
            await _each(*((name, self._lost_instance(*each)) for name, each in uncertain.items()))

    async def _lost_instance(self, claim: NodeClaim, note: str) -> None:
        if await self._deleter.instance_lost(self._claims.by_name.get(claim.name, claim), note):
            self._count("claim", claim.name, note)
            self._context.events.record(about_claim(claim), "Warning", "InstanceLost", "Collecting", note)

    async def _leftover_nodes(self, nodes: list[Node], brake: Brake) -> None:
        uncertain: dict[str, Node] = {}

        async def examine(node: Node) -> None:
            if (instance := await self._provider.get(node.provider_id)) is not None:
                if instance.state is InstanceState.TERMINATED:
                    await self._remove_node(node)
            elif node.deleted is not None:
                await self._remove_node(node)
            elif FINALIZER in node.finalizers and self._has_long_been_silent(node):
                uncertain[node.name] = node

        await _each(*((n.name, examine(n)) for n in nodes if n.deleted is None or FINALIZER in n.finalizers))
        if brake.allows(Garbage.LEFTOVER_NODES, uncertain):
            await _each(*((name, self._remove_node(node)) for name, node in uncertain.items()))

    def _has_long_been_silent(self, node: Node) -> bool:
        return not node.ready and self._context.now() > node.ready_changed + UNSEEN_SECONDS

    async def _remove_node(self, node: Node) -> None:
        await remove_node(self._context.client, node)
        self._count("node", node.name, "it has neither an instance nor a claim")

    async def _unclaimed_instances(self, unclaimed: list[Instance], brake: Brake) -> None:
        young = min(_YOUNG_SECONDS, self._context.settings.collect_interval)
        kept: list[tuple[Instance, Node | None]] = []
        unwanted: list[tuple[Instance, Node | None]] = []
        for instance, node in await self._confirm_unclaimed(unclaimed):
            if node is not None and not is_unfit_to_keep(node):
                kept.append((instance, node))
            elif self._context.now() > instance.launched_at.timestamp() + young:
                unwanted.append((instance, node))
        if not brake.allows(Garbage.STRAY_INSTANCES, [instance.id for instance, _ in unwanted]):
            unwanted.clear()
        await _each(*((each.id, self._adopt_or_terminate(each, node)) for each, node in kept + unwanted))

    async def _confirm_unclaimed(self, unclaimed: list[Instance]) -> list[tuple[Instance, Node | None]]:
        """Each with its node, if that works. The watches may be behind, so the API server itself is asked.

        A claim is written before its instance exists, so one that is absent after the listing is lost.
        """
        if not unclaimed:
            return []
        client = self._context.client
        claims = [_reference(raw) for raw in await client.list_raw(NODE_CLAIMS)]
        claimed = {each.status.provider_id or each.spec.adopts for each in claims}
        launching = {each.metadata.name for each in claims if not each.status.provider_id}
        strays = [
            each for each in unclaimed if each.provider_id not in claimed and each.claim_name not in launching
        ]
        if not strays or not (await self._crd.read()).usable:
            return []
        nodes = {_instance_of_node(raw): raw for raw in await client.list_raw(NODES)}
        return [(each, self._working_node(each, nodes.get(each.provider_id))) for each in strays]

    def _working_node(self, instance: Instance, raw: msgspec.Raw | None) -> Node | None:
        if raw is None or instance.state not in _ALIVE:
            return None
        node = decode_node(raw)
        return node if node.ready or self._runs_workloads(node.name) else None

    async def _adopt_or_terminate(self, instance: Instance, node: Node | None) -> None:
        if node is not None:
            await self._adopter.adopt(instance, node)
            self._count("adoption", instance.id, f"it has the node {node.name} but no claim")
        else:
            self._context.require_lease()
            await self._provider.terminate(instance.provider_id)
            self._count("instance", instance.id, "it has neither a claim nor a working node")

    async def _without_pool(self, brake: Brake) -> None:
        waiting, orphans = await self._claims_without_pool()
        metrics.WITHOUT_POOL.set(len(waiting))
        if waiting:
            note = (
                "These NodePools have not been applied again since their CRD was deleted: "
                f"{listed({each.spec.node_pool for each in waiting}, 5)}. Their nodes keep running. Apply "
                "the pools, or delete the NodeClaims to drain the nodes: "
                f"{listed((each.name for each in waiting), 5)}."
            )
            self._warnings.warn(brake.identity, "WaitingForNodePool", note)
        else:
            self._warnings.clear("WaitingForNodePool")
        # With no pool at all, pods would have nowhere to go.
        if all(pool.deleting for pool in self._context.cluster.all(Pool).values()):
            orphans = [each for each in orphans if not self._runs_workloads(self._mirror.name_of(each.name))]
        if brake.allows(Garbage.MISSING_POOL, [each.name for each in orphans]):
            for claim in orphans:
                await self._claims.delete(claim)
                self._count("claim", claim.name, f"its pool {claim.spec.node_pool} does not exist")

    async def _claims_without_pool(self) -> tuple[list[NodeClaim], list[NodeClaim]]:
        """Those whose pool may have gone with its CRD, as they are older than the CRD, and the others."""
        client = self._context.client
        claims = [
            claim
            for claim in self._claims.by_name.values()
            if claim.status.phase is ClaimPhase.READY
            and not (claim.deleting or claim.spec.node_pool in self._pools.by_name)
        ]
        if not claims:
            return [], []
        try:
            pools = {_reference(raw).metadata.name for raw in await client.list_raw(NODE_POOLS)}
        except NotFound:
            return claims, []
        crd = await read_crd(client, NODE_POOLS)
        waiting: list[NodeClaim] = []
        orphans: list[NodeClaim] = []
        for claim in claims:
            if claim.spec.node_pool not in pools:
                launched = unix_time(claim.status.launch_time) or 0.0
                (orphans if crd.has_existed_since(launched) else waiting).append(claim)
        return waiting, orphans

    def _runs_workloads(self, node: str) -> bool:
        return any(not pod.belongs_to_node for pod in self._context.cluster.bound.pods_on(node))

    def _count(self, kind: str, name: str, why: str) -> None:
        metrics.COLLECTED.labels(kind).inc()
        log.warning("Garbage collection of %s (%s): %s", name, kind, why)


def _looks_ours(node: Node) -> bool:
    return bool(node.provider_id) and (FINALIZER in node.finalizers or NODE_POOL in node.labels)


def _reference(raw: msgspec.Raw) -> _InstanceReference:
    return msgspec.json.decode(raw, type=_InstanceReference)


def _instance_of_node(raw: msgspec.Raw) -> str:
    node = _reference(raw)
    return node.metadata.labels.get(INSTANCE_LABEL) or node.spec.provider_id


async def _each(*work: tuple[str, Awaitable[None]]) -> None:
    """All at once, so that the provider can batch their calls. Each may fail alone."""

    async def run(subject: str, step: Awaitable[None]) -> None:
        with surviving("collection", subject, CloudError):
            await step

    await asyncio.gather(*(run(*each) for each in work))
