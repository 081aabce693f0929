"""Learns the taints that a pool's nodes come up with and keep, though the pool does not declare them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from autoscaler.disruption.pods import needs_moving
from autoscaler.learned import LearnedTaint, taint_identity
from autoscaler.learning.observed import ObservedNode
from autoscaler.pool import Pool
from autoscaler.templates.daemons import daemon_pods
from cloud.offerings import Offering
from scheduler.model.node import Node
from scheduler.model.shape import digest
from scheduler.model.taints import NO_EXECUTE, PREFER_NO_SCHEDULE, Taint, tolerated
from scheduler.state.cluster import Cluster

READINESS = "readiness.k8s.io/"
"""The node readiness controller's taints, which are startup taints in every pool."""
_KEPT_SECONDS = 3600
"""No node is launched that could disprove a taint, so it lapses this long after a new node last had it."""
_MOST_TAINTS = 8
# These tell of one node's health, or that someone is taking it away.
_OF_ONE_NODE = (
    READINESS,
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "kubestow.io/",
    "karpenter.sh/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "weave.works/kured",
)


def undeclared_taints(pool: Pool, node: Node, offering: Offering | None) -> list[Taint]:
    """Those that keep pods off, and that the pool's next node might have too."""
    of_type = () if offering is None else offering.instance_type.taints()
    declared = {(each.key, each.effect) for each in (*pool.taints, *of_type)}
    starting = {each.key for each in pool.startup_taints}
    return [
        each
        for each in node.taints
        if each.effect != PREFER_NO_SCHEDULE and (each.key, each.effect) not in declared
        if each.key not in starting and not each.key.startswith(_OF_ONE_NODE)
    ]


def taints_of(
    cluster: Cluster, pool: Pool, known: Sequence[LearnedTaint], nodes: Sequence[ObservedNode], now: int
) -> tuple[LearnedTaint, ...]:
    before = {taint_identity(each.taint): each for each in known}
    open_nodes = [each for each in nodes if not each.node.unschedulable]
    undeclared = (
        t for each in reversed(open_nodes) for t in undeclared_taints(pool, each.node, each.offering)
    )
    taints = {taint_identity(each): each for each in (*undeclared, *(old.taint for old in known))}
    for each in nodes[0].offering.instance_type.taints() if nodes else ():  # declared since it was learned
        taints.pop(taint_identity(each), None)
    found = (_judged(cluster, pool, taints[key], before.get(key), open_nodes, now) for key in sorted(taints))
    return tuple(filter(None, found))[:_MOST_TAINTS]


def _judged(
    cluster: Cluster,
    pool: Pool,
    taint: Taint,
    old: LearnedTaint | None,
    nodes: Sequence[ObservedNode],
    now: int,
) -> LearnedTaint | None:
    having = [each for each in nodes if taint_identity(taint) in map(taint_identity, each.node.taints)]
    clean = [each for each in nodes if each.initialized and each not in having]
    settled_clean = [int(each.node.created) for each in clean if each.settled]
    came_with = list(_came_with(cluster, pool, taint, having))
    times = [int(each.node.created) for each in came_with] + ([old.node_created] if old else [])
    newest = max(times, default=None)
    if newest is None or any(created >= newest for created in settled_clean):
        return None
    if not having and any(int(each.node.created) == newest for each in clean):
        return None  # it went after all
    if old is not None and not came_with:
        since = now if old.unseen_since is None else old.unseen_since
        lasts = now < since + _KEPT_SECONDS and old.daemon_sets == _tolerating(cluster, taint)
        return replace(old, unseen_since=since) if lasts else None
    again = len(came_with) > 1 or (old is not None and (old.confirmed or newest > old.node_created))
    alone = not settled_clean and any(each.settled for each in came_with)
    return LearnedTaint(taint, again or alone, _tolerating(cluster, taint), newest)


def _came_with(
    cluster: Cluster, pool: Pool, taint: Taint, having: Sequence[ObservedNode]
) -> Iterator[ObservedNode]:
    """A taint that came to an old node, or after its pods, is a person's, and new nodes will not have it.

    At the first look at a pool nothing was seen to join, so two old nodes count as well.
    """
    first_look = not pool.learned.pool_hash and len(having) > 1
    for each in having:
        own = next(t for t in each.node.taints if taint_identity(t) == taint_identity(taint))
        pods = (pod for pod in cluster.bound.pods_on(each.node.name) if needs_moving(pod))
        # One that evicts cannot be waited out: it empties the node, which is then removed.
        stayed = each.settled or (each.initialized and own.effect == NO_EXECUTE)
        in_time = stayed and (each.recent or first_look)
        if in_time and all(tolerated(own, pod.shape.tolerations) for pod in pods):
            yield each


def _tolerating(cluster: Cluster, taint: Taint) -> str:
    daemons = (each for each in daemon_pods(cluster) if tolerated(taint, each.shape.tolerations))
    listing = "\n".join(f"{each.key} {digest(each.shape)}" for each in daemons)
    return hashlib.sha256(listing.encode()).hexdigest()[:16]
