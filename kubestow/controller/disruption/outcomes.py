"""Judges whether replacements achieve their purpose: the drift is cured, and the saving is made and lasts."""

from collections import Counter
from dataclasses import dataclass

from autoscaler.api.nodeclaim import NodeClaim
from autoscaler.backoff import LASTING, Backoff, Purpose, in_force
from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.disruption.causes import Cause, Removal
from autoscaler.disruption.health import YOUNG_SECONDS, broke_young
from autoscaler.disruption.pods import needs_moving
from autoscaler.inventory import ManagedNode, NodeClassSettings
from autoscaler.pool import Pool
from autoscaler.prepaid import Coverage
from autoscaler.repack.outcome import Repack, Step
from kubestow.controller.context import Context
from kubestow.controller.nodepool.backoffs import HOW_TO_RETRY, Backoffs
from scheduler.model.node import Node
from scheduler.model.resources import CPU, MEMORY
from scheduler.state.cluster import Cluster

_LASTING_SECONDS = 3600.0


def judge_drift(context: Context, backoffs: Backoffs, due: Removal, claim: NodeClaim | None) -> None:
    """A replacement that has drifted already, from a template that has not changed, has cured nothing."""
    cluster = context.cluster
    machine, pool = cluster.all(ManagedNode)[due.node], cluster.all(Pool)[due.pool]
    node_class = cluster.get(NodeClassSettings, pool.node_class)
    current = machine.pool_hash == pool.hash and (node_class is None or machine.class_hash == node_class.hash)
    young = context.now() < (machine.initialized or 0.0) + YOUNG_SECONDS
    is_replacement = claim is not None and claim.spec.purpose == "replacement"
    if due.cause is Cause.DRIFTED and is_replacement and current and young:
        cause = f"the new node {due.node} has drifted as soon as it replaced another: {due.detail}"
        remedy = f"Make the NodePool describe its nodes as they really are. {HOW_TO_RETRY}"
        if machine.advised_away:
            remedy = f"Allow more instance types and zones, or unset replaceOnRebalance. {HOW_TO_RETRY}"
        backoffs.missed(Backoff(pool.name, Purpose.DRIFT, due.detail, cause, remedy), machine.created)


def judge_repair(cluster: Cluster, backoffs: Backoffs, due: Removal) -> None:
    """Call it when a broken node is given up."""
    machine, node = cluster.get(ManagedNode, due.node), cluster.get(Node, due.node)
    if machine is not None and node is not None and broke_young(machine, node):
        cause = f"its nodes break soon after they join, such as {due.node}: {due.detail}"
        remedy = f"Check the node class's image, and the DaemonSets. {HOW_TO_RETRY}"
        backoffs.missed(Backoff(due.pool, Purpose.REPAIR, "", cause, remedy), machine.created)


def judge_launches(backoffs: Backoffs, step: Step, began: float, wasted: str) -> None:
    """`wasted` says why the step's new nodes got ready and then took no pod, if so."""
    purpose = Purpose.DRIFT if any(each.cause.renews for each in step.removals) else Purpose.SAVING
    for pool in {each.pool for each in step.removals}:
        if wasted:
            cause = f"new nodes were launched for a repack and not used: {wasted}"
            backoffs.missed(Backoff(pool, purpose, "", cause, f"Remove that cause. {HOW_TO_RETRY}"), began)
        else:
            backoffs.achieved(pool, purpose)


@dataclass(frozen=True, slots=True)
class PoolUsage:
    """A pool before a repack."""

    at: float
    cost: float
    cpu: int
    memory: int
    unit: CostUnit

    def is_comparable_to(self, then: "PoolUsage") -> bool:
        """Whether it is recent enough, in the same unit, and demand has not grown since."""
        is_recent = self.unit is then.unit and self.at <= then.at + _LASTING_SECONDS
        return is_recent and self.cpu <= then.cpu and self.memory <= then.memory


class Savings:
    """A pool that is back at its old cost within the hour, with no more to run, has saved nothing."""

    def __init__(self, context: Context, backoffs: Backoffs) -> None:
        self._context, self._backoffs = context, backoffs
        self._before: dict[str, PoolUsage] = {}

    def judge(self, found: Repack, going: frozenset[str]) -> dict[str, PoolUsage]:
        """For the pools whose pods the repack moves to save money. Give the result to `made` if it does."""
        pools = {each.pool for each in found.removals if each.cause is Cause.UNDERUTILIZED}
        usages = {pool: self._usage(pool, going) for pool in pools}
        for pool, now in usages.items():
            if (then := self._before.pop(pool, None)) is None:
                continue
            if now.cost < then.cost - 1e-6 or not now.is_comparable_to(then):
                self._backoffs.achieved(pool, Purpose.SAVING, LASTING)
                continue
            cost = now.unit.hourly(now.cost)
            cause = f"its repacks save nothing: with no more pods, it costs {cost} an hour again"
            remedy = f"Look for PlanDiverged events, and for workloads that scale up and down. {HOW_TO_RETRY}"
            self._backoffs.missed(Backoff(pool, Purpose.SAVING, LASTING, cause, remedy), now.at)
        return usages

    def note_growth(self) -> None:
        """Call it between repacks. Demand that has risen and fallen again explains a lost saving too."""
        for pool, then in list(self._before.items()):
            if not self._usage(pool, frozenset()).is_comparable_to(then):
                del self._before[pool]
                self._backoffs.achieved(pool, Purpose.SAVING, LASTING)

    def is_paused(self, pool: str) -> bool:
        return in_force(self._context.cluster, pool, Purpose.SAVING, LASTING) is not None

    def made(self, usages: dict[str, PoolUsage]) -> None:
        self._before.update(usages)

    def _usage(self, pool: str, going: frozenset[str]) -> PoolUsage:
        cluster = self._context.cluster
        machines = [each for each in cluster.all(ManagedNode).values() if each.pool == pool]
        staying = [each for each in machines if not each.leaving and each.key not in going]
        covered = Coverage.of_staying(cluster).lost_without((each.pool, each.offering) for each in staying)
        cost = sum(each.price for each in staying) - covered
        pods = (pod for each in machines for pod in cluster.bound.pods_on(each.key) if needs_moving(pod))
        shapes = Counter(pod.shape for pod in pods).items()
        cpu, memory = (sum(shape.requests.get(r, 0) * n for shape, n in shapes) for r in (CPU, MEMORY))
        return PoolUsage(self._context.now(), cost, cpu, memory, cost_unit(cluster))
