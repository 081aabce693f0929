"""The books over hours and days. Times are hours here, and prices dollars an hour."""

import gzip
import random
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler.api.base import parse
from autoscaler.api.report import ConsolidationReport
from autoscaler.cost.allocation import CostSplit, Idle, Payer, split_cluster
from autoscaler.cost.books import Books
from autoscaler.cost.dollars import HOUR, spans
from autoscaler.cost.ledger import StoredLedger
from autoscaler.cost.rentals import Rental
from autoscaler.inventory import AvailableOfferings, ManagedNode
from autoscaler.pool import Pool
from cloud.offerings import Catalog, InstanceType, Offering
from kubestow.kube.timestamps import second_time
from scheduler.model.objects import ReplicaSet
from scheduler.model.pod import Owner
from tests.support.builders import cluster, node, pod


class World:
    """Each node is of an instance type of its own name."""

    def __init__(self, **replicas):
        self.cluster, self.books, self.reports, self.now = (
            cluster(Pool("general")),
            Books.opened(0.0),
            {},
            0.0,
        )
        self.scale(**replicas)

    def scale(self, **replicas):
        for app, count in replicas.items():
            self.cluster.put(ReplicaSet(f"default/{app}", (), count))

    def launch(self, **prices):
        for name, price in prices.items():
            self.cluster.put(node(name))
            self.cluster.put(ManagedNode(name, name, "general", None, price or 0.0, initialized=0.0))
            self.books.note(Rental(name, name, "general", (name, "a", "spot"), price, self.now))

    def end(self, *names, ago=0):
        for name in names:
            self.cluster.drop(ManagedNode, name)
            self.books.note(replace(self.books.rentals[name], end=self.now - ago * HOUR))

    def reprice(self, name, price):
        offering = Offering(InstanceType(name, "amd64", 4, 1024), "a", "spot", price)
        self.cluster.put(AvailableOfferings(Catalog({}, (offering,))))
        self.wait(1e-9)

    def repack(
        self,
        old,
        apps,
        target,
        price=None,
        *,
        cause="Underutilized",
        overlap=0,
        outcome="Completed",
        kind="ReplicaSet",
    ):
        """Moves a pod of each app from the old node. With a price, the target is launched first."""
        name = f"repack-{len(self.reports)}"
        described = {"nodePool": "general", "zone": "a", "capacityType": "spot", "cause": cause}
        nodes = {old: self.books.rentals[old].price or 0.0} | ({target: price} if price else {})
        removed, *added = (
            described | {"name": n, "claim": n, "instanceType": n, "hourlyCost": p} for n, p in nodes.items()
        )
        moves = [
            {"pod": f"default/{app}-1", "owner": f"{kind}/{app}", "from": old, "to": target} for app in apps
        ]
        stored = {
            "metadata": {"name": name, "creationTimestamp": second_time(self.now)},
            "spec": {"steps": [{"remove": [removed], "add": added, "moves": moves}]},
        }
        self.reports[name] = parse(ConsolidationReport, stored)
        self.wait(1e-9)
        self.launch(**{target: price} if price else {})
        self.wait(overlap or 1e-9)
        self.reports[name] = parse(ConsolidationReport, stored | {"status": {"outcome": outcome}})
        self.end(old if outcome == "Completed" else target)
        self.wait(1e-9)

    def wait(self, hours):
        for report in self.reports.values():
            self.books.note_report(self.cluster, report)
        self.now += hours * HOUR
        self.books.advance(self.now, self.cluster, self.reports, split_cluster(self.cluster))
        self.books.forget_ended(set())

    def restart(self):
        self.books = Books(msgspec.json.decode(msgspec.json.encode(self.books.stored()), type=StoredLedger))

    @property
    def ledger(self):
        return self.books.stored().for_readers()

    def saved_in(self, hours):
        before = self.ledger.total.saved
        self.wait(hours)
        return about(self.ledger.total.saved - before)


def about(dollars):
    return pytest.approx(dollars, abs=1e-5)


@pytest.fixture
def repacked():
    """Two of web's ten pods and the only one of api have moved, which saves $3 an hour."""
    world = World(web=10, api=1)
    world.launch(big=4)
    world.wait(1)
    world.repack("big", ["web", "web", "api"], "small", 1, overlap=0.5)
    return world


def test_a_saving_is_the_fall_in_price_less_the_overlap_and_survives_a_restart(repacked):
    assert repacked.ledger.total.saved == about(-0.5)
    repacked.restart()
    assert repacked.saved_in(10) == 30
    assert (repacked.ledger.hourly_saving, repacked.ledger.total.spent) == (about(3), about(6 + 10.5))


def test_it_ends_for_good_once_the_old_node_might_have_emptied(repacked):
    repacked.scale(web=9, api=0)
    assert repacked.saved_in(1) == 3
    repacked.scale(web=8)
    assert repacked.saved_in(1) == 0
    repacked.scale(web=10)
    assert repacked.saved_in(1) == 0


def test_pods_that_a_workload_gains_do_not_make_up_for_those_that_it_then_loses(repacked):
    repacked.scale(web=20, api=0)
    assert repacked.saved_in(1) == 3
    repacked.restart()
    repacked.scale(web=19)
    assert repacked.saved_in(1) == 3
    repacked.scale(web=18)
    assert repacked.saved_in(1) == 0


def test_it_ends_when_a_stateful_set_is_rolled_out():
    def run(revision):
        labels, owner = {"controller-revision-hash": revision}, Owner("StatefulSet", "db", "uid-db")
        world.cluster.put(pod("db-0", labels=labels, owner=owner, on="other"))

    world = World()
    world.launch(gpu=18, other=1)
    run("db-1111")
    world.wait(1)
    world.repack("gpu", ["db"], "small", 1, kind="StatefulSet")
    assert world.saved_in(1) == 17
    run("db-2222")
    assert world.saved_in(1) == 0


def test_later_launches_use_it_up(repacked):
    repacked.launch(more=2)
    assert repacked.saved_in(1) == 1
    repacked.launch(yet_more=2)
    assert repacked.saved_in(1) == 0


def test_it_does_not_grow_when_its_new_node_is_lost(repacked):
    repacked.end("small")
    repacked.wait(1e-9)
    assert repacked.saved_in(1) == 3
    repacked.launch(other=1)
    assert repacked.saved_in(1) == 2


def test_it_follows_prices_and_lasts_no_more_than_thirty_days(repacked):
    repacked.reprice("big", 2)
    assert repacked.saved_in(1) == 1
    assert repacked.saved_in(29 * 24) == 29 * 24
    repacked.wait(24)
    assert repacked.saved_in(1) == 0


def test_pods_that_are_repacked_again_save_the_difference_from_the_first_node(repacked):
    repacked.repack("small", ["web", "api"], "tiny", 0.25)
    repacked.wait(1)
    assert repacked.saved_in(1) == 3.75


def test_a_cluster_that_grows_and_is_repacked_again_and_again_saves_one_difference():
    world = World(web=1)
    for turn in range(50):
        world.launch(**{f"big-{turn}": 4})
        if turn:
            world.end(f"small-{turn - 1}")
        world.wait(1)
        world.repack(f"big-{turn}", ["web"], f"small-{turn}", 1)
    assert world.saved_in(1) == 3


@pytest.mark.parametrize(
    ("price", "apps", "cause"), [(4, [], "Empty"), (4, ["web"], "Drifted"), (None, ["web"], "Underutilized")]
)
def test_scale_down_drift_and_unpriced_nodes_save_nothing(price, apps, cause):
    world = World(web=1, api=1)
    world.launch(old=price, host=1)
    world.cluster.put(pod(app="api", on="host"))
    world.wait(1)
    world.repack("old", apps, "host", cause=cause)
    assert world.saved_in(5) == 0
    assert world.ledger.total.unpriced_node_hours == about(1 if price is None else 0)


def test_a_node_that_only_the_moved_pods_keep_alive_counts_against_the_saving():
    world = World(web=1, api=1)
    world.launch(old=4, host=3)
    world.cluster.put(pod(app="api", on="host"))
    world.wait(1)
    world.repack("old", ["web"], "host")
    assert world.saved_in(1) == 4
    world.scale(api=0)
    assert world.saved_in(1) == 1


@pytest.mark.parametrize(("outcome", "price", "saved"), [("RolledBack", 1, -2), ("Completed", 5, -13)])
def test_a_rollback_or_a_dearer_node_is_a_loss(outcome, price, saved):
    world = World(web=1)
    world.launch(old=4)
    world.wait(1)
    world.repack("old", ["web"], "new", price, overlap=2, outcome=outcome)
    world.wait(3)
    assert world.ledger.total.saved == about(saved)


def test_a_new_price_counts_from_when_it_is_known_and_a_late_end_is_refunded_in_its_place():
    world = World()
    world.launch(a=1)
    world.wait(2)
    world.reprice("a", 3)
    for _ in range(4):
        world.wait(1)
    world.end("a", ago=2.5)
    assert world.ledger.total.spent == about(2 + 4.5) == world.ledger.spent.total
    assert [each.cost for each in spans(world.ledger.readings)][-3:] == [about(1.5), about(0), about(0)]


def test_a_bound_above_the_cost_is_for_pods_that_have_left():
    world = World()
    world.launch(a=2, b=2)
    world.books.note_bound(3)
    world.wait(1)
    world.end("b")
    world.wait(1)
    total = world.ledger.total
    assert (total.spent, total.floor, total.spent_with_floor) == (6, 3, 4)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from(["launch", "end", "restart"]), st.floats(0.01, 3), st.floats(0, 1)),
        max_size=25,
    )
)
def test_whenever_it_learns_of_launches_and_ends_it_comes_to_the_bill(events):
    world, lives = World(), {}
    for number, (event, hours, lateness) in enumerate(events):
        world.wait(hours)
        running = [name for name, (_, end) in lives.items() if end is None]
        when = world.now - lateness * hours * HOUR
        if event == "launch":
            world.launch(**{(name := f"node-{number}"): 2.0})
            world.cluster.put(pod(app="web", cpu="3", namespace=name, on=name))
            world.books.note(replace(world.books.rentals[name], start=when))
            lives[name] = (when, None)
        elif event == "end" and running:
            world.end(running[0], ago=lateness * hours)
            lives[running[0]] = (lives[running[0]][0], when)
        else:
            world.restart()
    bill = sum(2 * ((world.now if end is None else end) - start) / HOUR for start, end in lives.values())
    ledger = world.ledger
    assert (ledger.total.spent, ledger.spent.total) == (about(bill), about(bill))
    assert min([*ledger.spent.workloads.values(), *ledger.spent.idle.values()]) >= 0


def test_any_number_of_namespaces_and_workloads_fits_a_config_map_and_adds_up():
    world, names = World(), random.Random(1)
    world.launch(a=6000)
    for hour in range(1, 4):
        payers = (Payer(names.randbytes(30).hex(), "Job", names.randbytes(120).hex()) for _ in range(4000))
        rates = dict.fromkeys(payers, 1.0) | {Payer("shop", "Deployment", "web"): 1000.0}
        world.books.advance(hour * HOUR, world.cluster, {}, CostSplit(rates, {Idle.UNUSED: 1000.0}))
        stored = world.books.stored()
    assert len(gzip.compress(msgspec.json.encode(stored))) < 300_000
    assert (world.ledger.spent.total, world.ledger.hourly.total) == (about(18000), about(6000))
    assert world.ledger.spent.by_namespace()["shop"] == 3000


def _catalog(world, price, *, in_dollars):
    """Of one type, as the controller shows it on the node of that name."""
    offering = Offering(InstanceType("small", "amd64", 4, 1024), "a", "spot", price)
    world.cluster.put(AvailableOfferings(Catalog({}, (offering,), in_dollars=in_dollars)))
    world.cluster.put(ManagedNode("small", "small", "general", offering, price, in_dollars=in_dollars))


def test_cost_units_are_never_charged_across_switches_and_restarts(repacked):
    world, before = repacked, repacked.ledger.total
    _catalog(world, 7, in_dollars=False)
    world.wait(1)
    world.restart()
    world.cluster.put(AvailableOfferings(Catalog({}, ())))  # not read yet
    world.wait(2)
    ledger = world.ledger
    assert ledger.total == replace(before, unpriced_node_hours=about(3))
    assert (ledger.has_prices, ledger.hourly.total, ledger.hourly.unpriced_nodes) == (False, 0, 1)

    _catalog(world, 2, in_dollars=True)
    world.wait(1e-9)
    world.wait(1)
    assert world.ledger.has_prices and world.ledger.total.saved == about(before.saved)
    assert world.ledger.total.spent == about(before.spent + 2) == world.ledger.spent.total


def test_a_claim_from_a_time_without_prices_does_not_stop_the_books_at_a_restart(repacked):
    world, spent = repacked, repacked.ledger.total.spent
    world.restart()
    world.cluster.put(ManagedNode("small", "small", "general", None, 7, in_dollars=False))
    assert world.saved_in(1) == 3
    assert (world.ledger.total.spent, world.ledger.hourly.total) == (about(spent + 1), about(1))
