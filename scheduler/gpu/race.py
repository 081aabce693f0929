"""Keeps the gpushare device plugin from mistaking one pod for another.

The plugin is told only the size of a container's share, and serves it with the card of the oldest pod
of that size that it has yet to serve. So a node must never have two such pods at once.
"""

from scheduler.gpu.annotations import ASSIGNED
from scheduler.gpu.cards import card_count
from scheduler.gpu.request import GPU_MEMORY
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster


def awaited(cluster: Cluster, pod: Pod, node: str) -> str:
    """What the node is waiting for before it can safely be given the pod, or nothing."""
    if not (share := pod.shape.requests.get(GPU_MEMORY)):
        return ""
    real = cluster.bound.nodes.get(node)
    if real is None or card_count(real) < 2:
        return ""
    for other in cluster.bound.pods_on(node):
        alike = other.key != pod.key and other.shape.requests.get(GPU_MEMORY) == share
        if alike and other.phase == "Pending" and other.annotations.get(ASSIGNED) == "false":
            return f"its GPU device plugin to serve {other.key}, whose share is of the same size"
    return ""
