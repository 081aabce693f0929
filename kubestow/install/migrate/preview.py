"""What a migration would do and cost, worked out on a cluster that was read once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.disruption.blockers import BlockReason
from autoscaler.inventory import ManagedNode, available_offerings
from autoscaler.labels import NODE_POOL
from autoscaler.migration.rehearsal import Rehearsal, rehearse
from autoscaler.migration.scope import EMPTIED, MigrationScope
from autoscaler.node_prices import NodePrice, price_whole_node
from autoscaler.pool import Pool
from autoscaler.repack.candidates.nodes import pods_to_move
from autoscaler.repack.options import RepackOptions
from kubestow.controller.migration.nodes import MIGRATING
from kubestow.controller.nodeclaim.nodes import without_cordon_taints
from scheduler.config.profile import ProfileFor
from scheduler.model.node import Node
from scheduler.state.cluster import Cluster

_SECONDS_A_BATCH = 1.0


@dataclass(frozen=True, slots=True)
class MigrationPreview:
    scope: MigrationScope
    rehearsal: Rehearsal
    prices: Mapping[str, NodePrice]
    """Of the nodes that are to be emptied."""
    pods: int
    unit: CostUnit

    @property
    def fits_nowhere(self) -> bool:
        """Whether no pod would move, and some for want of a place."""
        no_place = any(each.reason is BlockReason.NO_PLACE for each in self.rehearsal.blocked.values())
        return no_place and not any(each.moves for each in self.rehearsal.batches)

    @property
    def unpriced(self) -> list[str]:
        return [name for name, each in self.prices.items() if each.hourly is None]

    @property
    def cost_before(self) -> float:
        """Of the nodes that have a price."""
        return sum(each.hourly or 0.0 for each in self.prices.values())

    @property
    def cost_after(self) -> float:
        """Of the new nodes, and of the blocked ones that have a price."""
        launched = sum(each.price for batch in self.rehearsal.batches for each in batch.launches)
        return launched + sum(self.prices[name].hourly or 0.0 for name in self.rehearsal.blocked)


def keep_to_own_pools(cluster: Cluster, pools: Iterable[Pool]) -> None:
    """A plan takes Karpenter's pools and their nodes for Kubestow's, and learns from them. This undoes it."""
    for name in list(cluster.all(Pool)):
        cluster.drop(Pool, name)
    for pool in pools:
        cluster.put(pool)
    for name in list(cluster.all(ManagedNode)):
        if (node := cluster.get(Node, name)) is not None and NODE_POOL not in node.labels:
            cluster.drop(ManagedNode, name)


def preview(cluster: Cluster, scope: MigrationScope, profile_for: ProfileFor, now: float) -> MigrationPreview:
    with cluster.trial():
        for node in scope.old_nodes(cluster) if scope.reverses else ():
            cluster.put(_reopened(node))
        catalog, machines, sources = available_offerings(cluster).catalog, cluster.all(ManagedNode), {}
        for node in scope.sources(cluster):
            pool = cluster.get(Pool, machines[node.name].pool) if node.name in machines else None
            sources[node.name] = price_whole_node(cluster, node, catalog, pool)
        pods = sum(len(pods_to_move(cluster, name)) for name in sources)
        played = rehearse(cluster, scope, profile_for, RepackOptions(time_limit=_SECONDS_A_BATCH), now)
    return MigrationPreview(scope, played, sources, pods, cost_unit(cluster))


def _reopened(node: Node) -> Node:
    if EMPTIED in node.annotations:
        node = replace(node, taints=without_cordon_taints(node), unschedulable=False)
    return replace(node, taints=tuple(each for each in node.taints if each.key != MIGRATING))
