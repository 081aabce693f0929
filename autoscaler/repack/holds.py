"""What forbids removing a node, before any question of cost."""

from collections import Counter
from collections.abc import Collection, Iterator

from autoscaler.fleet import Machine
from autoscaler.pool import Pool
from autoscaler.repack import movable
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Blocker, Cause, Obstacle
from autoscaler.repack.pod_budgets import PodBudgets
from autoscaler.replicas import replicas_wanted, unbound_members
from autoscaler.share import Replicas, Workload
from autoscaler.templates.offerings import why_halted
from autoscaler.templates.shelf import market_of
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster, Expected, Hold, Placement

OVERRIDDEN_BY_GRACE_PERIOD = frozenset({Obstacle.DO_NOT_DISRUPT, Obstacle.POD_BUDGET})
"""What pods cannot hold a drifted node with, if its pool has a terminationGracePeriod."""


class Holds:
    """Answers for one moment: make another when the cluster has changed."""

    def __init__(
        self, cluster: Cluster, options: RepackOptions, now: float, moved: Collection[Pod] = ()
    ) -> None:
        """The budgets and workloads of `moved` pods hold nothing: they are short only while those land."""
        self._cluster, self._options, self._now = cluster, options, now
        self._budgets = PodBudgets(cluster)
        self._readiness: dict[Workload, Counter[bool]] = {}
        self._moved_workloads = {movable.workload_of(pod) for pod in moved}
        self._moved_budgets = {each.key for pod in moved for each in self._budgets.covering(pod)}

    def first(self, machine: Machine, cause: Cause) -> Blocker | None:
        """The most lasting of the things that keep the node from going for this cause."""
        pool = self._cluster.get(Pool, machine.pool)
        if pool is None:
            return Blocker(Obstacle.UNMANAGED, f"its NodePool {machine.pool} is missing or invalid")
        return (
            self.on_node(machine.key, pool, cause)
            or (self._by_pool(machine, pool, cause) if cause is not Cause.DRIFTED else None)
            or self._unsettled(machine)
        )

    def on_node(self, name: str, pool: Pool, cause: Cause) -> Blocker | None:
        """What the node itself, or a pod on it, forbids."""
        node = self._cluster.get(Node, name)
        if node is not None and (annotation := movable.node_do_not_disrupt(node)):
            return Blocker(
                Obstacle.DO_NOT_DISRUPT, f"the node has the do-not-disrupt annotation {annotation}"
            )
        forced = cause is Cause.DRIFTED and pool.termination_grace_period is not None
        found = (
            blocker
            for pod in self._cluster.bound.pods_on(name)
            for blocker in self._of_pod(pod, pool)
            if not (forced and blocker.obstacle in OVERRIDDEN_BY_GRACE_PERIOD)
        )
        return min(found, key=_rank, default=None)

    def _of_pod(self, pod: Pod, pool: Pool) -> Iterator[Blocker]:
        if annotation := movable.do_not_disrupt(pod, self._now):
            yield Blocker(
                Obstacle.DO_NOT_DISRUPT, f"{pod.key} has the do-not-disrupt annotation {annotation}"
            )
        if not movable.needs_moving(pod):
            return
        if movable.is_bare(pod):
            yield Blocker(Obstacle.BARE_POD, f"{pod.key} has no controller that would bring it back")
        refusal = self._budgets.refusal(pod)
        if refusal and not self._moved_budgets.issuperset(each.key for each in self._budgets.covering(pod)):
            yield Blocker(Obstacle.POD_BUDGET, refusal)
        if self._is_last_ready_replica(pod):
            yield Blocker(Obstacle.LAST_READY_REPLICA, f"{pod.key} is its workload's only ready replica")
        if movable.keeps_local_data(pod) and not pool.disruption.move_local_storage:
            yield Blocker(Obstacle.LOCAL_STORAGE, f"{pod.key} keeps data on the node's disk")
        foreign = movable.of_other_scheduler(pod, self._options.schedulers)
        if foreign and not pool.disruption.move_other_schedulers_pods:
            yield Blocker(Obstacle.OTHER_SCHEDULER, f"{pod.key} is placed by {pod.scheduler_name}")
        if movable.in_gang(pod):
            yield Blocker(Obstacle.GANG, f"{pod.key} belongs to a gang")

    def _is_last_ready_replica(self, pod: Pod) -> bool:
        workload, view = movable.workload_of(pod), self._cluster.bound
        if workload is None or not pod.ready or workload in self._moved_workloads:
            return False
        if workload not in self._readiness:
            seen = self._readiness[workload] = Counter()
            for row in view.ledger(Replicas).rows.get(workload, ()):
                if seen[True] > 1:
                    break
                near = filter(movable.needs_moving, view.pods_on(view.nodes.node(row).name))
                seen.update(each.ready for each in near if movable.workload_of(each) == workload)
        seen = self._readiness[workload]
        if seen[True] != 1 or replicas_wanted(self._cluster, pod) == 1:
            return False
        return bool(seen[False] or unbound_members(self._cluster, pod))

    def _by_pool(self, machine: Machine, pool: Pool, cause: Cause) -> Blocker | None:
        rules = pool.disruption
        if rules.consolidate_after is None:
            return Blocker(Obstacle.POLICY, f"NodePool {pool.name} has consolidateAfter: Never")
        if cause is not Cause.EMPTY and rules.policy == "WhenEmpty":
            return Blocker(Obstacle.POLICY, f"NodePool {pool.name} removes only empty nodes")
        if cause is not Cause.EMPTY and machine.price <= 0:
            return Blocker(Obstacle.UNMANAGED, "the catalog has no price for its instance type")
        quiet_since = max(machine.last_pod_event or 0.0, machine.initialized or 0.0)
        if rules.consolidate_after and quiet_since and self._now < quiet_since + rules.consolidate_after:
            detail = f"it has not been quiet for its pool's consolidateAfter, {rules.consolidate_after:g}s"
            return Blocker(Obstacle.CONSOLIDATE_AFTER, detail)
        if pool.headroom and (why := why_halted(self._cluster, market_of(self._cluster), pool)):
            return Blocker(Obstacle.HEADROOM, f"NodePool {pool.name} could not replace its headroom: {why}")
        return None

    def _unsettled(self, machine: Machine) -> Blocker | None:
        cluster, node = self._cluster, self._cluster.get(Node, machine.key)
        if node is None or machine.key in cluster.all(Expected):
            return Blocker(Obstacle.BUSY, "it is still starting")
        if not node.ready or node.deleted is not None:
            return Blocker(Obstacle.BUSY, "it is not ready")
        if machine.key in self._options.keep:
            return Blocker(Obstacle.BUSY, "it is left alone for now")
        for pod in cluster.planned.pods_on(machine.key):
            if not pod.belongs_to_node and cluster.all(Placement)[pod.key].hold is not Hold.BOUND:
                return Blocker(Obstacle.BUSY, f"room on it is held for {pod.key}")
        return None


def _rank(blocker: Blocker) -> tuple[int, str]:
    return list(Obstacle).index(blocker.obstacle), blocker.detail
