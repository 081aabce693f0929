from dataclasses import replace

import pytest

from benchmarks.fragmentation import POLICIES, allocate, arrivals, overfull
from benchmarks.workloads import TracePod
from tests.support.gpus import shared_node, sharer

SHARE = TracePod("share", 100, 100, 1, 600, (), 0, 0)
TRACE = [SHARE, replace(SHARE, name="small", gpu_milli=400), replace(SHARE, name="whole", gpu_milli=1000)]
NODES = [shared_node(f"n{number}", 2, 1000) for number in range(5)]


def test_pods_arrive_until_they_ask_for_130_percent():
    assert 12_000 < sum(each.gpu_milli for each in arrivals(TRACE, 10_000, seed=1)) <= 13_000


@pytest.mark.parametrize("policy", POLICIES)
def test_a_policy_fills_most_of_a_small_cluster_and_overfills_nothing(policy):
    outcome = allocate(NODES, TRACE, policy, seed=1)
    assert 0.7 < outcome.allocated <= 1 and not outcome.faults


def test_the_checker_finds_an_overfull_card_and_a_pod_without_one():
    assert overfull(NODES, [(SHARE, "n0", sharer(600, card=1))] * 2) == ("n0: card 1 is overfull",)
    assert overfull(NODES, [(SHARE, "n0", sharer(600))])
