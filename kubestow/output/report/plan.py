"""A plan as every output format shows it. Costs are for an hour, in the report's unit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from autoscaler.cost.allocation import full_price
from autoscaler.cost_unit import CostUnit
from autoscaler.inventory import AvailableOfferings, ManagedNode
from autoscaler.node_prices import extras_of, offering_key_of, price_node
from autoscaler.pool import Pool
from autoscaler.prepaid import Coverage, beyond_nodes, least_bill, prepaid_cost, reservations_cost
from autoscaler.templates.node_templates import templates_for
from kubestow.offline.plan.cost_range import CostRange, PlanTotals
from kubestow.offline.plan.proposal import Proposal
from kubestow.offline.snapshot import Snapshot
from scheduler.devices.holdings import (
    MILLI_GPUS,
    Holding,
    holdings_on,
    may_have_devices,
    milli_gpus_held,
    with_milli_gpus,
)
from scheduler.devices.inventory import inventory_of
from scheduler.devices.pools import PooledDevice
from scheduler.model.frozen import Resources
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.model.resources import PODS, added
from scheduler.numa.describe import unknown_layouts
from scheduler.state.cluster import Cluster

HOURS_PER_MONTH = 730


@dataclass(frozen=True, slots=True)
class NodeReport:
    """A node as it will be after the plan."""

    node: Node
    pool: str
    """Empty for a node that belongs to no known pool."""
    price: float | None
    arriving: tuple[Pod, ...]
    """The pods that the plan puts there."""
    daemons: tuple[Pod, ...]
    """Its other DaemonSet and static pods."""
    staying: tuple[Pod, ...]
    purpose: str = "pods"
    per_node: float = 0.0
    """The part of the price that is not for the instance."""
    devices: tuple[PooledDevice, ...] = ()
    """Its own DRA devices, as published or predicted."""
    holdings: tuple[Holding, ...] = ()
    milli_gpus: tuple[int, int] = (0, 0)
    """Of the cards among those, what its pods hold and what there is."""

    @property
    def requested(self) -> Resources:
        pods = (*self.arriving, *self.daemons, *self.staying)
        return added({PODS: len(pods)}, *(pod.shape.requests for pod in pods))


@dataclass(frozen=True, slots=True)
class InstanceFigures:
    """A plan's figures without the per-node costs."""

    cost_before: float
    lower_bound: float | None
    spread_bound: float | None


@dataclass(frozen=True, slots=True)
class PrepaidFigures:
    """Of capacity reservations and commitments, after the plan. All of `cost` is part of the plan's."""

    cost: float = 0.0
    unused: float = 0.0
    covered: float = 0.0
    """The part of the nodes' own prices that commitments pay for."""


@dataclass(frozen=True, slots=True)
class PlanReport:
    proposal: Proposal
    launch: tuple[NodeReport, ...]
    existing: tuple[NodeReport, ...]
    """Those that stay."""
    cost_before: float
    cost: float
    """Of all pool nodes that exist after the plan."""
    unpriced: Mapping[str, str]
    """The pool nodes that both costs leave out for lack of a price, each with the cause."""
    per_node_cost: float
    """The part of `cost` that is not for instances."""
    instances: InstanceFigures
    lower_bound: float | None
    spread_bound: float | None
    price_source: str
    priced_at: datetime | None
    prices_can_age: bool
    """False for those that the owner of the machines states."""
    made_at: datetime
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    cost_range: CostRange | None = None
    """None if nothing is autoscaled."""
    prepaid: PrepaidFigures = PrepaidFigures()
    unit: CostUnit = CostUnit.DOLLARS

    @property
    def totals(self) -> PlanTotals:
        return PlanTotals(
            self.cost, len(self.launch) + len(self.existing), len(self.proposal.unplaced), self.per_node_cost
        )

    @property
    def bounds_ignore(self) -> tuple[str, ...]:
        return self.proposal.bounds_ignore if self.proposal.repack is None else ()

    @property
    def saving(self) -> float | None:
        """None if a node without a price would make it misleading. Negative if the cost rises."""
        return None if self.unpriced else self.cost_before - self.cost

    def gap_to(self, bound: float | None) -> float | None:
        """By what fraction the cost is above a bound."""
        if bound is None or bound <= 0:
            return 0.0 if bound is not None and self.cost <= 0 else None
        return max(self.cost / bound - 1, 0.0)


def hourly_and_monthly(cost: float, unit: CostUnit) -> str:
    return f"{unit.hourly(cost)} an hour, {unit.spell(f'{cost * HOURS_PER_MONTH:,.2f}')} a month"


def plan_report(snapshot: Snapshot, proposal: Proposal, now: datetime) -> PlanReport:
    """The snapshot's cluster must be as the proposal leaves it."""
    cluster, repack = snapshot.cluster, proposal.repack
    arriving = {each.pod.key for each in proposal.placements}
    launch = tuple(
        _node_report(cluster, each.node, each.pool, each.price, arriving, each.purpose)
        for each in proposal.launches
    )
    launched = {each.name for each in proposal.launches}
    existing = tuple(
        _node_report(cluster, *existing_node(cluster, name), arriving)
        for name in sorted(cluster.planned.nodes.row_of.keys() - launched)
    )
    kept_cost, launch_cost = _cost(existing), _cost(launch)
    catalog = cluster.all(AvailableOfferings)[AvailableOfferings.key].catalog

    def with_kept(bound: float | None) -> float | None:
        return None if bound is None else kept_cost + min(bound, launch_cost)

    bounds = with_kept(proposal.launch_bound), with_kept(proposal.spread_bound)
    bounds = least_bill(cluster, bounds[0]), least_bill(cluster, bounds[1])
    if repack is not None:  # Its bounds take a node without a price to be free.
        bounds = (None, None) if snapshot.unpriced else (repack.lower_bound, repack.spread_bound)
    coverage = Coverage.of_staying(cluster)
    prepaid, beyond = _prepaid(cluster, coverage), beyond_nodes(cluster, coverage)
    gone = ((each.removal.pool, price_node(each.node, catalog).offering) for each in proposal.removals)
    beyond_before = beyond - coverage.change(gone, ((each.pool, each.offering) for each in proposal.launches))
    instances = _instance_figures(cluster, proposal, launch, existing, bounds)
    if prepaid.cost:  # Only that is sure to be paid for instances.
        least = None if bounds[0] is None else prepaid.cost
        instances = InstanceFigures(instances.cost_before + beyond_before, least, least)
    return PlanReport(
        proposal,
        launch,
        existing,
        cost_before=kept_cost + sum(each.removal.price for each in proposal.removals) + beyond_before,
        cost=kept_cost + launch_cost + beyond,
        prepaid=prepaid,
        unpriced=dict(sorted(snapshot.unpriced.items())),
        per_node_cost=sum(each.per_node for each in (*launch, *existing)),
        instances=instances,
        lower_bound=bounds[0],
        spread_bound=bounds[1],
        unit=CostUnit.of(catalog),
        price_source=catalog.source,
        priced_at=catalog.priced_at,
        prices_can_age=not catalog.has_real_zones,
        made_at=now,
        assumptions=(*snapshot.assumptions, *unknown_layouts(each.node for each in proposal.launches)),
        warnings=(*snapshot.warnings, *catalog.warnings),
    )


def _prepaid(cluster: Cluster, coverage: Coverage) -> PrepaidFigures:
    used = sum(full_price(cluster, each) - each.price for each in cluster.all(ManagedNode).values())
    unused = max(reservations_cost(cluster) - used, 0.0) + coverage.unused
    return PrepaidFigures(prepaid_cost(cluster), unused, coverage.covered)


def _instance_figures(
    cluster: Cluster,
    proposal: Proposal,
    launch: Sequence[NodeReport],
    existing: Sequence[NodeReport],
    bounds: tuple[float | None, float | None],
) -> InstanceFigures:
    """In every plan, the instances are at least a certain share of the cost, and so of its bound."""
    gone = [_node_report(cluster, e.node, e.removal.pool, e.removal.price, set()) for e in proposal.removals]
    kept, added, removed = (_cost(g) - sum(each.per_node for each in g) for g in (existing, launch, gone))
    shares = _instance_shares(cluster)
    if proposal.repack is None:
        fixed, fixed_instances, proven = _cost(existing), kept, proposal.instance_bound
    else:
        fixed = fixed_instances = proven = 0.0
        shares += [1 - each.per_node / each.price for each in (*existing, *gone) if each.price]
    if (share := min(shares, default=1.0)) == 1 and fixed == fixed_instances:
        return InstanceFigures(kept + removed, *bounds)

    def of_instances(bound: float | None) -> float | None:
        if bound is None:
            return None
        return min(fixed_instances + max((bound - fixed) * share, proven), kept + added)

    return InstanceFigures(kept + removed, *map(of_instances, bounds))


def _instance_shares(cluster: Cluster) -> list[float]:
    """For each node with per-node costs that could be launched, its instance's share of its price."""
    templates = templates_for(cluster)
    dearer = templates.instance_price < templates.price
    shares: list[float] = np.unique(templates.instance_price[dearer] / templates.price[dearer]).tolist()
    return shares


def _per_node(cluster: Cluster, node: Node, pool_name: str, price: float | None) -> float:
    """A running node has the disks of its launch, which its class may no longer describe."""
    if (
        not price
        or (pool := cluster.get(Pool, pool_name)) is None
        or not (extras := extras_of(cluster, pool))
    ):
        return 0.0
    machine = cluster.get(ManagedNode, node.name)
    if machine is not None and machine.offering is not None:
        return max(price - pool.price(machine.offering), 0.0)
    return min(extras.in_zone(offering_key_of(node)[1]), price)


def _cost(nodes: Iterable[NodeReport]) -> float:
    return sum(each.price or 0.0 for each in nodes)


def existing_node(cluster: Cluster, name: str) -> tuple[Node, str, float | None]:
    """With its pool and price, if they are known. Of one that has gone, only the name is."""
    node, machine = cluster.planned.nodes.get(name) or Node(name), cluster.get(ManagedNode, name)
    return (node, "", None) if machine is None else (node, machine.pool, machine.known_price)


def _node_report(
    cluster: Cluster, node: Node, pool: str, price: float | None, arriving: set[str], purpose: str = "pods"
) -> NodeReport:
    pods = list(cluster.planned.pods_on(node.name))
    others = [pod for pod in pods if pod.key not in arriving]
    report = NodeReport(
        node,
        pool,
        price,
        arriving=tuple(pod for pod in pods if pod.key in arriving),
        daemons=tuple(pod for pod in others if pod.belongs_to_node),
        staying=tuple(pod for pod in others if not pod.belongs_to_node),
        purpose=purpose,
        per_node=_per_node(cluster, node, pool, price),
    )
    if not may_have_devices(cluster, node):
        return report
    holdings = tuple(holdings_on(cluster, cluster.planned, node))
    own = tuple(each for each in inventory_of(cluster).offer(node).devices if each.reach.node)
    cards = with_milli_gpus(cluster, node).allocatable.get(MILLI_GPUS, 0)
    held = milli_gpus_held(cluster, node, holdings).total()
    return replace(report, devices=own, holdings=holdings, milli_gpus=(held, cards))
