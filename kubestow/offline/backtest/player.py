"""Plays settled changes on both sides, and closes a period of both bills now and then."""

from dataclasses import dataclass, replace
from typing import Any

from autoscaler.inventory import NodeClassSettings, available_offerings
from autoscaler.learning.observed import Moment
from autoscaler.learning.pools import learn
from autoscaler.node_prices import NodePrice, offering_key_of, price_whole_node
from autoscaler.pool import Pool
from autoscaler.prepaid import commitments_of, prepaid_cost
from cloud.ec2.offline import about_missing_classes
from cloud.offerings import RESERVED_CAPACITY, Catalog
from kubestow.controller.settings import Settings
from kubestow.offline.backtest.floor import FloorMeter
from kubestow.offline.backtest.notes import BacktestNotes
from kubestow.offline.backtest.recorded.bill import RecordedBill
from kubestow.offline.backtest.recorded.drivers import RecordedDrivers
from kubestow.offline.backtest.recorded.lives import LifeEvent, LifeStage
from kubestow.offline.backtest.recorded.roles import is_control_plane, pool_of
from kubestow.offline.backtest.recorded.timings import PodTimings
from kubestow.offline.backtest.result import BacktestResult, CostPeriod, SideTotals
from kubestow.offline.backtest.simulated.cluster import SimulatedCluster
from kubestow.offline.backtest.simulated.nodes import SharedNodes
from kubestow.offline.backtest.simulated.pools import AssumedPools
from kubestow.offline.backtest.tally import HOUR
from scheduler.admission import admitted
from scheduler.model.node import Node
from scheduler.model.objects import DaemonSet
from scheduler.model.selectors import Selector
from scheduler.model.volumes import CSINode, Volume, VolumeClaim
from scheduler.state.cluster import Keyed, Slot

BOOT_SECONDS = 60.0
_FIRST_PERIODS, _LATER_PERIODS = 60.0, 600.0
MOST_PERIODS = 1000
_SHORTEST_PERIOD = 1e-3
_RUNS_DRA = "NodePool {} is taken to have gpu.dra, because its nodes publish NVIDIA's ResourceSlices."


@dataclass(frozen=True, slots=True)
class BacktestOptions:
    settings: Settings
    catalog: Catalog
    boot_seconds: float = BOOT_SECONDS
    fixed_nodes: tuple[Selector, ...] = ()
    """Nodes that match one of these are not Kubestow's to replace."""


@dataclass(frozen=True, slots=True)
class ObjectChange:
    slot: Slot
    value: Keyed | None
    launched: float | None = None
    """For a Node, when its NodeClaim first named its instance."""


@dataclass(frozen=True, slots=True)
class InstanceEnd:
    """An instance that is shutting down is not billed, though its Node may stay for minutes."""

    provider_id: str


Change = ObjectChange | LifeEvent | InstanceEnd | Catalog


class HistoryPlayer:
    def __init__(
        self, start: float, options: BacktestOptions, timings: PodTimings, warnings: BacktestNotes
    ) -> None:
        self._start, self._catalog, self._warnings = start, options.catalog, warnings
        self.assumptions = notes = BacktestNotes()
        notes.add(f"New nodes are ready after {options.boot_seconds:g} s, and Kubestow binds every pod.")
        self.drivers = RecordedDrivers()
        self.simulated = simulated = SimulatedCluster(
            start, options.settings, options.boot_seconds, timings, self.drivers, notes, warnings
        )
        self._cluster, self.now = simulated.state, start
        self.pools = AssumedPools(simulated, options.catalog, notes)
        self.nodes = SharedNodes(simulated, self.pools, self.drivers, self._put, options.fixed_nodes, notes)
        self._recorded = RecordedBill(self._cluster, warnings)
        self._floor = FloorMeter(self._cluster, simulated.loop.now)
        self._periods: list[CostPeriod] = []
        self._billed = (start, 0.0, 0.0, 0.0)
        """When the open period began, and the bills then: of Kubestow's nodes, the fixed and the recorded."""
        self._control_plane: set[str] = set()
        self._lacks_daemons = False

    def open(self, recorded: list[Change], given: list[Change]) -> None:
        """With what is there at the start, whose order says nothing."""
        changes = [(each, True) for each in recorded] + [(each, False) for each in given]
        for change, is_recorded in sorted(changes, key=lambda each: _opening_order(each[0])):
            self.play(change, at_start=True, is_recorded=is_recorded)
        for known in list(self._cluster.all(Pool).values()):
            pool = learn(self._cluster, known, {}, Moment(self.now))
            if given:  # the nodes were not launched with these, so they cannot vouch for more room
                pool = replace(pool, corrections=tuple(c for c in pool.corrections if c.actual < c.predicted))
            self._cluster.put(pool)

    def play(self, change: Change, *, at_start: bool = False, is_recorded: bool = True) -> None:
        if isinstance(change, LifeEvent):
            return self._play_pod(change, at_start, is_recorded)
        if isinstance(change, InstanceEnd):
            return self._end_instance(change.provider_id)
        if isinstance(change, Catalog):
            return self._reprice(change)
        (kind, key), value = change.slot, change.value
        if isinstance(value, Node):
            self._put_node(value, change.launched, at_start, is_recorded)
        elif kind is Node:
            self._recorded.drop_node(key, self.now)
            self._control_plane.discard(key)
            self.nodes.drop(key)
            self.simulated.slices.forget_recorded(key)
            self.drivers.forget(key)
        elif kind is CSINode:
            if value is not None and key in self._cluster.all(Node):
                self._put(value)
        elif value is not None:
            is_new_pool = kind is Pool and (key not in self._cluster.all(Pool) or self.pools.is_assumed(key))
            for pool in self.pools.retired(key) if is_new_pool else ():
                self._put(pool)
            self._put(value)
        else:
            if kind in (Pool, DaemonSet):
                self._close_period()
            self.simulated.drop(kind, key)
            if kind in (Pool, NodeClassSettings):
                self._review_prepaid()
        return None

    def renew_pool(self, name: str) -> None:
        """For one that has turned out to run NVIDIA's DRA driver."""
        if (pool := self._cluster.get(Pool, name)) is not None:
            self._put(pool)

    def run_until(self, moment: float) -> None:
        while self.now < moment:
            if self._lacks_daemons:
                self._lacks_daemons = False
                self.simulated.daemons.fill()
            began = self._billed[0]
            length = _FIRST_PERIODS if began < self._start + HOUR else _LATER_PERIODS
            closes = self._start + ((began - self._start + _SHORTEST_PERIOD) // length + 1) * length
            self.now = min(moment, closes)
            self.simulated.run_until(self.now)
            if self.now == closes:
                self._close_period()
                self._review_prepaid()

    def result(self) -> BacktestResult:
        now, pods, machines = self.now, self.simulated.pods, self.simulated.machines
        fixed, unpriced = self.nodes.fixed_bill.total(now), self._recorded.count_unpriced()
        waits = pods.waits.mean(now), pods.waits.longest(now), pods.waits.count
        classes = {pool.node_class for pool in self._cluster.all(Pool).values()}
        for name in classes - {"", *self._cluster.all(NodeClassSettings)}:
            self.assumptions.add(about_missing_classes(self._catalog), name)
        return BacktestResult(
            self._start,
            now,
            SideTotals(machines.bill.total(now) + fixed, pods.evictions, machines.launches, *waits),
            self._recorded.totals(now),
            (*self._periods, *filter(None, [self._open_period()])),
            fixed,
            pods.unserved.totals(now),
            unpriced,
            self.assumptions.spelt(),
            self._warnings.spelt(),
        )

    def _play_pod(self, event: LifeEvent, at_start: bool, is_recorded: bool) -> None:
        pod = event.seen.pod
        if pod.belongs_to_node:
            is_workers = pod.node_name not in self._control_plane and not self.nodes.is_fixed(pod.node_name)
            tells = event.stage is LifeStage.ARRIVES and (pod.is_daemon or is_workers)
            if tells and (presumed := self.simulated.daemons.presumed_from(pod)):
                self._close_period()
                self.simulated.daemons.presume(presumed, is_static=pod.is_static)
            if at_start:
                self.simulated.daemons.take_over(pod)
            return
        if is_recorded:
            self._recorded.note(event, self.now)
        self.simulated.workloads.play(event, self._recorded.hourly_of(pod.node_name), at_start=at_start)
        if event.stage is LifeStage.ARRIVES and not (
            self.nodes.has_recorded_pools or self.nodes.has_given_pools
        ):
            for pool in self.pools.for_pods(admitted(self._cluster, pod)):
                self._put(pool)

    def _put_node(self, node: Node, launched: float | None, at_start: bool, is_recorded: bool) -> None:
        if self.pools.lacks_zone(zone := offering_key_of(node)[1]):
            self._close_period()
            self.pools.add_zone(zone)
        if is_control_plane(node):
            self._control_plane.add(node.name)
        price = self._price(node)
        if is_recorded:
            is_fixed = self.nodes.stays_as_recorded(node, price)
            if launched is None or at_start or is_fixed:
                launched = self.now
            if since := self._recorded.put_node(
                node, price, self.now, launched=launched, at_start=at_start, is_fixed=is_fixed
            ):
                self._backdate(since, price.hourly or 0.0)
        before = self._cluster.get(Node, node.name)
        self.nodes.put(node, price, at_start=at_start)
        self._lacks_daemons |= self._cluster.get(Node, node.name) is not before

    def _backdate(self, since: float, hourly: float) -> None:
        """A recorded node has no price until it registers, and by then its boot's periods are closed."""
        for index in reversed(range(len(self._periods))):
            if (period := self._periods[index]).end <= since:
                return
            dollars = hourly * (period.end - max(period.start, since)) / HOUR
            self._periods[index] = replace(period, recorded_dollars=period.recorded_dollars + dollars)
            self._billed = (*self._billed[:3], self._billed[3] + dollars)

    def _end_instance(self, provider_id: str) -> None:
        name = self._recorded.node_of(provider_id)
        if name is not None and not self.nodes.is_fixed(name):  # which is in both bills until it has gone
            self._recorded.bill.stop(name, self.now)

    def _reprice(self, catalog: Catalog) -> None:
        self._close_period()
        self._catalog = catalog
        self.pools.reprice(catalog)
        self.simulated.machines.reprice()
        for name, hourly in self._recorded.reprice(self._price, self.now).items():
            self.nodes.fixed_bill.reprice(name, hourly, self.now)

    def _price(self, node: Node) -> NodePrice:
        pool = None if self.pools.is_assumed(pool_of(node)) else self._cluster.get(Pool, pool_of(node))
        is_reserved = offering_key_of(node)[2] == RESERVED_CAPACITY
        catalog = available_offerings(self._cluster).catalog if is_reserved else self._catalog
        return price_whole_node(self._cluster, node, catalog, pool)

    def _put(self, value: Keyed) -> None:
        if isinstance(value, Pool) and (with_driver := self.drivers.applied_to(value)) is not value:
            self.assumptions.add(_RUNS_DRA, value.name)
            value = with_driver
        if not self.simulated.is_news(value):
            return
        if isinstance(value, Pool | DaemonSet | NodeClassSettings):
            self._close_period()
        self.simulated.put(value)
        self._lacks_daemons |= isinstance(value, DaemonSet)
        if isinstance(value, Pool | NodeClassSettings):
            self._review_prepaid()

    def _review_prepaid(self) -> None:
        """Both sides pay for the same capacity reservations and commitments."""
        self.pools.follow_reservations()
        self.simulated.machines.review_reservations()
        self.simulated.machines.bill.review(self.now)
        self._recorded.bill.review(self.now)

    def _bills(self) -> tuple[float, float, float, float]:
        bills = self.simulated.machines.bill, self.nodes.fixed_bill, self._recorded.bill
        ours, fixed, recorded = (each.total(self.now) for each in bills)
        return self.now, ours, fixed, recorded

    def _open_period(self) -> CostPeriod | None:
        length, ours, fixed, recorded = (
            new - old for new, old in zip(self._bills(), self._billed, strict=True)
        )
        if length < _SHORTEST_PERIOD:
            return None
        # A pod that was taken over may run where the rules would not put it, and so for less than the bound.
        covers = sum(each.covers for each in commitments_of(self._cluster).values()) * length / HOUR
        floor = min(
            max(self._floor.dollars() - covers, 0.0) + prepaid_cost(self._cluster) * length / HOUR, ours
        )
        return CostPeriod(self._billed[0], self.now, ours + fixed, floor + fixed, recorded)

    def _close_period(self) -> None:
        if (period := self._open_period()) is None:
            return
        self._periods.append(period)
        self._billed = self._bills()
        self._floor.begin_period()
        if len(self._periods) >= MOST_PERIODS:
            least, joined = 2 * (self.now - self._start) / MOST_PERIODS, self._periods[:1]
            for each in self._periods[1:]:
                is_short = joined[-1].end - joined[-1].start < least
                joined.append(joined.pop().joined(each) if is_short else each)
            self._periods = joined


def _opening_order(change: Change) -> int:
    """A claim needs its class, a node its pool, and a pod its node."""
    order: list[Any] = [VolumeClaim, Volume, Node, CSINode]
    if not isinstance(change, ObjectChange):
        return len(order)
    return order.index(change.slot[0]) if change.slot[0] in order else -1
