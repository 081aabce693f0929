"""The provisioning loop: gathers the pods that need a node, has them planned, and commits the plan."""

import logging
import math
from typing import Any

from autoscaler.api.external.provisioning_request import ProvisioningRequest, request_of, why_no_launch
from autoscaler.backoff import Backoff
from autoscaler.headroom import BufferRoom
from autoscaler.inventory import AvailableOfferings, ManagedNode, NodeClassSettings
from autoscaler.pool import Pool
from autoscaler.provisioning.plan import Assignment, Plan
from kubestow.controller.context import Context
from kubestow.controller.demand import NodeDemand
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims
from kubestow.controller.planner.fallback import PLANNER_FAILS, FallbackPlanner
from kubestow.controller.planner.process import PlannerFailed
from kubestow.controller.provisioning.commit import Committer
from kubestow.controller.provisioning.foreign_pods import ForeignPods
from kubestow.controller.provisioning.limit_recheck import PoolLimits
from kubestow.controller.provisioning.outcomes import LaunchOutcomes
from kubestow.observability import metrics
from kubestow.tasks import listening
from scheduler.gangs.groups import placed_members
from scheduler.gangs.membership import gang_of, holds_min_resources
from scheduler.model.objects import DaemonSet, LimitRange
from scheduler.model.pod import Pod
from scheduler.state.placement import Expected, Placement

log = logging.getLogger(__name__)

_IDLE_SECONDS = 5.0
_RECONSIDER_SECONDS = 60.0
_INPUTS = (Pool, AvailableOfferings, NodeClassSettings, DaemonSet, LimitRange, Backoff, BufferRoom)


class Provisioner:
    def __init__(
        self,
        context: Context,
        claims: Claims,
        mirror: ClaimMirror,
        demand: NodeDemand,
        planner: FallbackPlanner,
        limits: PoolLimits,
        committer: Committer,
        outcomes: LaunchOutcomes,
    ) -> None:
        self._context, self._claims, self._mirror, self._demand = context, claims, mirror, demand
        self._planner, self._limits, self._committer, self._outcomes = planner, limits, committer, outcomes
        self._cluster, self._foreign = context.cluster, ForeignPods(context, demand)
        self._reconsider_at = 0.0
        self._idle, self._launched_at = context.settings.batch_idle, -math.inf

    async def run(self) -> None:
        with (
            listening(self._cluster.listeners, self._on_change),
            listening(self._claims.listeners, self._outcomes.on_claim),
        ):
            self._foreign.resync()
            while True:
                await self._gather()
                await self.run_once()

    async def _gather(self) -> None:
        """Waits until pods have stopped coming, because a larger batch packs better."""
        settings = self._context.settings
        if self._demand.wanted or await self._demand.grew.wait(_IDLE_SECONDS):
            # Pods that come a little more than `batch_idle` apart would each get a node of their own.
            streams = self._context.monotonic() < self._launched_at + settings.batch_longest
            self._idle = min(2 * self._idle, settings.batch_longest) if streams else settings.batch_idle
            await self._demand.grew.settle(self._idle, settings.batch_longest)

    async def run_once(self) -> None:
        with self._context.turn("provisioning", "a plan", PlannerFailed):
            await self._provision()

    async def _provision(self) -> None:
        await self._delete_unneeded()
        self._outcomes.judge()
        if self._context.monotonic() >= self._reconsider_at:
            self._reconsider_at = self._context.monotonic() + _RECONSIDER_SECONDS
            self._foreign.end_pauses()
            self._demand.ask_again(self._cluster.all(Pod))
        pools = self._cluster.all(Pool).values()
        for pod in list(self._demand.wanted.values()):
            if why := why_no_launch(self._cluster, pod) or ("" if pools else "there is no usable NodePool"):
                self._demand.refuse(pod.key, why)
        pods = list(self._demand.wanted.values())
        if pods or self._cluster.all(BufferRoom) or any(pool.min_nodes or pool.headroom for pool in pools):
            await self._carry_out(await self._plan(pods), pods)
        else:
            with self._context.health.idle("provisioning"):
                await self._planner.warm_up()

    async def _delete_unneeded(self) -> None:
        """The nodes of a gang that cannot get all it needs. The next plan would keep it to their zone."""
        for name in list(self._demand.unneeded):
            claim = self._claims.by_name.get(name)
            pods = self._cluster.planned.pods_on(self._mirror.name_of(name))
            if claim and claim.spec.purpose == "pods" and all(pod.belongs_to_node for pod in pods):
                log.info("Deleting a node that its gang cannot use", extra={"nodeclaim": name})
                await self._claims.delete(claim)
            self._demand.unneeded.discard(name)

    async def _plan(self, pods: list[Pod]) -> Plan:
        began = self._context.monotonic()
        try:
            with self._context.health.idle("provisioning"):
                plan = await self._planner.plan(pods)
        except PlannerFailed:
            for pod in pods:
                self._demand.refuse(pod.key, PLANNER_FAILS)
            raise
        metrics.PLAN_SECONDS.observe(self._context.monotonic() - began)
        metrics.PLAN_REPAIRS.inc(plan.repairs)
        return plan

    async def _carry_out(self, plan: Plan, pods: list[Pod]) -> None:
        self._demand.buffer_fits = {each.key: each for each in plan.buffers}
        real = [each.pod for each in plan.placements if not holds_min_resources(each.pod)]
        gone = sum(pod.key not in self._demand.wanted for pod in real)
        if gone * 2 > len(real):  # its nodes would be far too large now
            return
        if any(self._limits.passed({self._context.claim_name(each.pool): each for each in plan.launches})):
            self._demand.note_misses(pod.key for pod in pods)  # the next plan will know what is left
            return
        reserved = await self._committer.commit(plan, self._still_wanted)
        for each in plan.unplaced:
            if self._is_wanted_as_it_is(each.pod):
                self._demand.refuse(each.pod.key, each.reason)
        self._demand.note_misses(pod.key for pod in pods)
        if plan.launches:
            self._launched_at = self._context.monotonic()
            cost, bound = (plan.cost, plan.lower_bound) if plan.unit.is_money else (None, None)
            metrics.PLAN_COST.set(float("nan") if cost is None else cost)
            metrics.PLAN_BOUND.set(float("nan") if bound is None else bound)
            fields = {"pods": len(reserved), "nodes": len(plan.launches), "hourlyCost": round(plan.cost, 4)}
            log.info(
                "Planned new nodes", extra=fields | {"lowerBound": plan.lower_bound} | plan.unit.log_fields
            )

    def _is_wanted_as_it_is(self, planned: Pod) -> bool:
        pod = self._demand.wanted.get(planned.key)
        return pod is not None and (pod.uid, pod.shape) == (planned.uid, planned.shape)

    def _still_wanted(self, assignment: Assignment) -> bool:
        pod, machine = assignment.pod, self._cluster.get(ManagedNode, assignment.node)
        if holds_min_resources(pod):  # these come after their gang's members
            cluster, gang = self._cluster, gang_of(pod)
            is_to_start = placed_members(cluster.planned, gang) and not placed_members(cluster.bound, gang)
            return (
                bool(is_to_start)
                and pod.key not in cluster.reservations
                and not (machine and machine.leaving)
            )
        if not self._is_wanted_as_it_is(pod):
            return False
        is_foreign = not self._context.serves(pod) and not request_of(pod)
        if is_foreign and assignment.node not in self._cluster.all(Expected):
            self._demand.refuse(pod.key, "it fits an existing node, which its own scheduler can use")
            return False
        return self._cluster.get(Placement, pod.key) is None and not (machine and machine.leaving)

    def _on_change(self, kind: type, key: str, old: Any, new: Any) -> None:
        if kind is Pod and new is None and old is not None:
            self._outcomes.on_pod_gone(old)
        self._foreign.on_change(kind, key, old, new)
        has_ended = kind is ProvisioningRequest and (new is None or new.is_over)
        if (
            has_ended
            or (kind in _INPUTS and old != new)
            or (kind is ManagedNode and (not new or new.leaving))
        ):
            self._reconsider_at = 0.0
            if self._demand.refused or kind is Pool or kind is BufferRoom:
                self._demand.grew.notify()
