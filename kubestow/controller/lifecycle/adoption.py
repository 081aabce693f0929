"""Gives an instance exactly one claim, when a restore or a deleted CRD has left it with none or two."""

import re
from contextlib import suppress
from dataclasses import dataclass

from autoscaler.api.fields import quantities
from autoscaler.api.nodeclaim import Choice, ClaimPhase, NodeClaim, NodeClaimSpec, PlannedNode, detail_fields
from autoscaler.cost_unit import cost_unit
from autoscaler.inventory import available_offerings
from autoscaler.pool import Pool
from cloud.provider import NODECLAIM_LABEL, UNREGISTERED_TAINT, Instance, Provider
from kubestow.controller.context import Context
from kubestow.controller.nodeclaim import planned
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.nodes import DRAIN_REQUESTED, DRAINING_LABELS, edit_node
from kubestow.controller.nodeclaim.store import FINALIZER, Claims, about_claim
from kubestow.controller.termination.evacuation_queue import EvacuationQueue
from kubestow.controller.termination.eviction_reason import was_requested
from kubestow.kube.errors import NotFound
from kubestow.kube.timestamps import second_time
from kubestow.observability import metrics
from scheduler.model.node import HOSTNAME, INSTANCE_LABEL, Node

_NOT_ADOPTED = (HOSTNAME, INSTANCE_LABEL, NODECLAIM_LABEL, *DRAINING_LABELS)
_POOL_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")


@dataclass(frozen=True, slots=True)
class Adopter:
    _context: Context
    _claims: Claims
    _mirror: ClaimMirror
    _provider: Provider
    _evacuations: EvacuationQueue

    async def adopt(self, instance: Instance, node: Node) -> None:
        """The claim is named after the instance, so adopting twice makes one claim."""
        name = instance.pool if _POOL_NAME.fullmatch(instance.pool) else "unknown"
        pool = self._context.cluster.get(Pool, name) or Pool(name)
        spec = NodeClaimSpec(
            node_pool=name,
            node_class=pool.node_class,
            purpose="adopted",
            adopts=instance.provider_id,
            offerings=[self._choice(instance, pool)],
            node=PlannedNode(
                labels={key: value for key, value in node.labels.items() if key not in _NOT_ADOPTED},
                taints=planned.stored_taints(each for each in pool.taints if each in node.taints),
                capacity=quantities(node.capacity),
                allocatable=quantities(node.allocatable),
            ),
            termination_grace_seconds=pool.termination_grace_period,
        )
        claim = await self._claims.create(f"adopted-{instance.id}", spec)
        note = f"Node {node.name} and its instance {instance.id} had no claim"
        self._context.events.record(about_claim(claim), "Warning", "Adopted", "Collecting", note)
        if is_unfit_to_keep(node):  # `take_over` goes by the watch of nodes, which may be behind
            await self._claims.delete(claim)

    async def take_over(self, claim: NodeClaim) -> None:
        """Pending to Launched, in place of a launch. From there it registers like any other."""
        node = self._mirror.node_of(claim)
        if node is not None and not claim.deleting and is_unfit_to_keep(node):
            await self._claims.delete(claim)
            return
        instance = await self._provider.get(claim.spec.adopts)
        launched = self._context.now() if instance is None else instance.launched_at.timestamp()
        await self._claims.write_status(
            claim,
            phase=ClaimPhase.LAUNCHED,
            provider_id=claim.spec.adopts,
            **detail_fields({} if instance is None else instance.details),
            offering=claim.choice,
            launch_time=second_time(launched),
            conditions=self._claims.conditions(claim, "Launched", True, "Adopted"),
        )

    async def join_pool(self, claim: NodeClaim) -> NodeClaim:
        """Gives a claim that was adopted before its pool existed what it would have taken from the pool."""
        spec, pool = claim.spec, self._context.cluster.get(Pool, claim.spec.node_pool)
        if not spec.adopts or pool is None or spec.node_class or spec.termination_grace_seconds is not None:
            return claim
        if not pool.node_class and pool.termination_grace_period is None:
            return claim
        return await self._claims.write_spec(
            claim, node_class=pool.node_class, termination_grace_seconds=pool.termination_grace_period
        )

    async def orphan(self, claim: NodeClaim) -> None:
        """Lets a claim go with its CRD. The node runs on, and is adopted when the CRD returns.

        Only a drain that a person or the cloud asked for is then resumed. One of our own may evict less than
        those, so it is decided afresh.
        """
        if FINALIZER in claim.metadata.finalizers:
            node = self._mirror.node_of(claim)
            had_begun = claim.status.phase is ClaimPhase.DRAINING or claim.status.deadline
            if node is not None and had_begun and was_requested(claim):
                with suppress(NotFound):
                    await edit_node(self._context.client, node, annotations={DRAIN_REQUESTED: "true"})
            await self._claims.finalize(claim)
            self._evacuations.forget(claim.name)

    async def remove_duplicate(self, claim: NodeClaim, kept: NodeClaim) -> None:
        """The node is left alone: the finalizer goes first, so that nothing drains."""
        context, node = self._context, self._mirror.node_of(claim)
        if FINALIZER in claim.metadata.finalizers:
            if node is not None:  # whatever its label seems to be, since the watch of nodes may be behind
                await edit_node(context.client, node, labels={NODECLAIM_LABEL: kept.name})
            await self._claims.finalize(claim)
            metrics.COLLECTED.labels("claim").inc()
            note = f"NodeClaim {claim.name} named the same instance, and is removed"
            context.events.record(about_claim(kept), "Warning", "DuplicateClaim", "Collecting", note)
        await self._claims.delete(claim)
        self._evacuations.forget(claim.name)

    def _choice(self, instance: Instance, pool: Pool) -> Choice:
        if offering := available_offerings(self._context.cluster).catalog.find(*instance.offering):
            return planned.choice_of(self._context.cluster, offering, pool)
        return Choice(
            instance_type=instance.instance_type,
            zone=instance.zone,
            capacity_type=instance.capacity_type,
            hourly_cost=0.0,
            cost_unit=cost_unit(self._context.cluster),
            capacity_reservation=instance.capacity_reservation or None,
        )


def is_unfit_to_keep(node: Node) -> bool:
    """Either its planned labels and pods are lost, or the drain of its deleted claim had begun.

    Release 0.1 marked a drain only by taking the node out of load balancers. A repack does that together with
    a cordon, and is undone, not finished.
    """
    unregistered = any(each.key == UNREGISTERED_TAINT for each in node.taints)
    excluded = all(node.labels.get(key) == value for key, value in DRAINING_LABELS.items())
    return unregistered or DRAIN_REQUESTED in node.annotations or (excluded and not node.unschedulable)
