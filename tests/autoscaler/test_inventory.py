"""Offerings that cost nothing, and offerings of which there are only so many, through plans and repacks."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler.disruption.blockers import BlockReason
from autoscaler.inventory import AvailableOfferings, ManagedNode, counts_in_use, counts_used_by
from autoscaler.provisioning.plan import open_node
from tests.support.builders import pod
from tests.support.planning import CATALOG, planned, reason, replicas, types, unspread_pool, where, world
from tests.support.repacking import block_reasons, launched, open_pool, removed, repacked, run

RACK = "m5.xlarge"
ONLY_RACK = where("node.kubernetes.io/instance-type", RACK)
SEARCHES = pytest.mark.parametrize(
    "search", [{}, {"greedy_only": False, "time_limit": 60}], ids=["greedy", "search"]
)


def offering_rack(*objects, **terms):
    """The usual catalog, with other terms for the on-demand offerings of one type in all zones."""
    offerings = (
        replace(each, count_group="rack", **terms)
        if (each.instance_type.name, each.capacity_type) == (RACK, "on-demand")
        else each
        for each in CATALOG.offerings
    )
    return world(AvailableOfferings(replace(CATALOG, offerings=tuple(offerings))), *objects)


def run_on_rack(state, name, *pods, **more):
    run(state, name, RACK, *pods, **more)
    offering = state.get(AvailableOfferings, AvailableOfferings.key).catalog.find(RACK, "a", "on-demand")
    state.put(replace(state.get(ManagedNode, name), offering=offering, price=offering.price))


def launch_all(state, plan):
    for launch in plan.launches:
        open_node(state, launch)
    for each in plan.placements:
        state.reserve(each.pod, each.node)


def large(count, app="web"):
    return replicas(count, app, cpu="3")


@SEARCHES
def test_free_nodes_make_a_plan_and_a_bound_of_nothing_and_are_still_filled(search):
    plan = planned(offering_rack(unspread_pool(), price=0.0), replicas(6, "web", cpu="1"), **search)
    assert (types(plan), plan.cost, plan.lower_bound) == ([RACK] * 2, 0, 0)


@SEARCHES
def test_room_on_a_running_node_is_used_before_a_free_node_is_launched(search):
    state = offering_rack(unspread_pool(), price=0.0)
    run(state, "old", "c5.xlarge")
    assert not planned(state, replicas(3, "web", cpu="1"), **search).launches


@SEARCHES
def test_a_free_count_is_used_up_first_and_the_rest_is_paid_for(search):
    plan = planned(offering_rack(unspread_pool(), price=0.0, count=2), large(3), **search)
    assert (types(plan), plan.cost) == (["c5.xlarge", RACK, RACK], 0.16)
    assert not search or plan.lower_bound == pytest.approx(0.16)


def test_a_count_lasts_across_plans_and_pools_until_an_instance_has_gone():
    state = offering_rack(unspread_pool("one", ONLY_RACK), unspread_pool("two", ONLY_RACK), count=3)
    launch_all(state, first := planned(state, large(2)))
    launch_all(state, second := planned(state, large(2, "api")))
    assert [len(each) for each in (first.launches, second.launches, second.unplaced)] == [2, 1, 1]
    assert "more nodes of m5.xlarge than the 3 that Kubestow may have" in reason(second)

    name = first.launches[0].name
    state.put(replace(state.get(ManagedNode, name), leaving=True))
    assert not planned(state, large(1, "late")).launches
    state.drop(ManagedNode, name)
    assert types(planned(state, large(1, "late"))) == [RACK]


def test_each_zone_has_its_own_count_unless_they_share_one():
    offerings = tuple(replace(each, count=1) for each in CATALOG.offerings)
    state = world(AvailableOfferings(replace(CATALOG, offerings=offerings)), unspread_pool("one", ONLY_RACK))
    assert sorted(each.offering.zone for each in planned(state, large(5)).launches) == ["a", "b", "c"]


def test_min_nodes_stops_at_the_count():
    plan = planned(offering_rack(unspread_pool("one", ONLY_RACK, minNodes=3), count=2), [])
    assert types(plan) == [RACK] * 2 and "1 node(s) short" in plan.unmet[0]


def test_no_launch_falls_back_on_a_counted_offering():
    def fallbacks(**terms):
        (launch,) = planned(offering_rack(unspread_pool(), price=0.17, **terms), large(1)).launches
        return {each.instance_type.name for each in launch.fallbacks}

    assert fallbacks() - fallbacks(count=5) == {RACK}


def test_a_counted_offering_does_not_set_the_price_of_a_spot_launchs_on_demand_fallbacks():
    state = offering_rack(unspread_pool(capacity=("spot", "on-demand")), price=0.1, count=5)
    (launch,) = planned(state, large(1)).launches
    assert launch.offering.capacity_type == "spot"
    assert "on-demand" in {each.capacity_type for each in launch.fallbacks}


def test_min_values_is_made_up_with_offerings_that_a_launch_can_fall_back_on():
    two_types = where("node.kubernetes.io/instance-type", operator="Exists", minValues=2)
    state = offering_rack(unspread_pool("one", two_types), price=0.17, count=5)
    (launch,) = planned(state, large(1)).launches
    assert len({each.instance_type.name for each in (launch.offering, *launch.fallbacks)}) == 2


@settings(max_examples=25, deadline=None)
@given(
    st.integers(0, 3),
    st.sampled_from([0.0, 0.1]),
    st.lists(st.lists(st.integers(1, 7), max_size=5), max_size=3),
)
def test_no_run_of_plans_overdraws_a_count_or_leaves_a_pod_out(count, price, batches):
    state = offering_rack(unspread_pool(), price=price, count=count)
    for number, sizes in enumerate(batches):
        pods = [pod(f"p-{number}-{index}", cpu=str(cpu)) for index, cpu in enumerate(sizes)]
        launch_all(state, plan := planned(state, pods))
        assert not plan.unplaced and counts_in_use(state)["rack"] <= count


def test_a_repack_moves_to_free_nodes_as_far_as_the_count_goes():
    state = offering_rack(open_pool(maxWorkloadShare="100%"), price=0.0, count=2)
    run_on_rack(state, "free", *large(1, "api"))
    for each in large(3):
        run(state, each.name, "c5.xlarge", each)
    result = repacked(state, bound=True)
    assert (launched(result), len(result.removals)) == ([RACK], 1)
    assert result.cost_after == pytest.approx(0.32) and 0 < result.lower_bound <= 0.32 + 1e-9


def test_a_paid_node_is_emptied_onto_a_free_one_which_is_not_taken_for_unpriced():
    state = offering_rack(open_pool(maxWorkloadShare="100%"), price=0.0, count=1)
    one, other = replicas(2, "web", cpu="1")
    run_on_rack(state, "free", one)
    run(state, "paid", "c5.large", other)
    result = repacked(state, bound=True)
    assert (removed(result), result.cost_after, result.lower_bound) == (["paid"], 0, 0)
    assert block_reasons(result)["free"] is not BlockReason.UNMANAGED


def test_among_free_nodes_only_the_empty_one_goes():
    state = offering_rack(
        open_pool(maxWorkloadShare="100%", disruption={"consolidationPolicy": "Balanced"}), price=0.0
    )
    for each in replicas(2, "web", cpu="1"):
        run_on_rack(state, each.name, each)
    run_on_rack(state, "empty")
    result = repacked(state, bound=True)
    assert (removed(result), launched(result), result.lower_bound) == (["empty"], [], 0)


@pytest.mark.parametrize(("count", "replacement"), [(1, "c5.xlarge"), (2, RACK)])
def test_a_replacement_cannot_use_the_count_of_the_node_that_it_replaces(count, replacement):
    state = offering_rack(open_pool(maxWorkloadShare="100%"), price=0.0, count=count)
    run_on_rack(state, "drifted", *large(1), pool_hash="old")
    result = repacked(state)
    assert (removed(result), launched(result)) == (["drifted"], [replacement])
    assert (counts_in_use(state) + counts_used_by(each.offering for each in result.launches))["rack"] <= count
