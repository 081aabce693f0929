"""How many more pods of one workload each node may hold under its pool's maxWorkloadShare."""

import numpy as np

from autoscaler.labels import KARPENTER_NODE_POOL, NODE_POOL
from autoscaler.pool import Pool
from autoscaler.solver.problem import UNLIMITED
from scheduler.model.objects import REPLICA_CONTROLLERS
from scheduler.model.pod import Pod
from scheduler.model.selectors import NodeSelector, equal_to
from scheduler.state.arrays import Ints, Mask
from scheduler.state.cluster import Cluster
from scheduler.state.counts import tally
from scheduler.state.view import View

Workload = tuple[str, str]
"""A controller's kind, and its namespace/name."""


def workload_of(pod: Pod) -> Workload | None:
    if pod.owner is None or pod.belongs_to_node:
        return None
    return pod.owner.kind, f"{pod.namespace}/{pod.owner.name}"


class Replicas:
    """For each workload, its pods by row."""

    def __init__(self, view: View) -> None:
        self.rows: dict[Workload, dict[int, int]] = {}

    def count(self, row: int, pod: Pod, sign: int) -> None:
        if not pod.terminating and (workload := workload_of(pod)):
            tally(self.rows.setdefault(workload, {}), row, sign)
            if not self.rows[workload]:
                del self.rows[workload]


def in_pool(name: str) -> NodeSelector:
    """Selects a pool's nodes, also in a cluster that Karpenter still runs."""
    return equal_to({NODE_POOL: name}), equal_to({KARPENTER_NODE_POOL: name})


def capped_pools(cluster: Cluster) -> dict[str, int]:
    """The percentage, by pool."""
    pools = cluster.all(Pool).values()
    return {pool.name: pool.max_share_percent for pool in pools if pool.max_share_percent is not None}


def room_for(cluster: Cluster, view: View, workload: Workload, waiting: int) -> Ints:
    """By row. The workload's size is its controller's replicas, or its placed and waiting pods if more."""
    placed = sum(cluster.planned.ledger(Replicas).rows.get(workload, {}).values())
    kind = REPLICA_CONTROLLERS.get(workload[0])
    controller = None if kind is None else cluster.get(kind, workload[1])
    size = max(placed + waiting, controller.replicas if controller else 0)
    room = np.full(view.nodes.size, UNLIMITED, np.int64)
    for name, percent in capped_pools(cluster).items():
        room[view.nodes.matching_any(in_pool(name))] = max(1, size * percent // 100)
    for row, count in view.ledger(Replicas).rows.get(workload, {}).items():
        room[row] -= count
    return np.maximum(room, 0)


def within_share(cluster: Cluster, pod: Pod, waiting: int = 1) -> Mask:
    """The rows of the planned view on which one more such pod breaks no cap."""
    workload = workload_of(pod)
    if workload is None or not capped_pools(cluster):
        return cluster.planned.nodes.present
    return room_for(cluster, cluster.planned, workload, waiting) > 0
