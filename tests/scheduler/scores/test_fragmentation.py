import pytest

from scheduler.config.profile import packing_profile
from scheduler.placement import choose
from tests.support.builders import cluster, node, pod
from tests.support.gpus import shared_node, sharer

PROFILE = packing_profile()


def test_a_pod_without_gpus_prefers_any_node_without_them():
    state = cluster(node("gpu", gpu=1), pod(cpu="3", memory="12Gi", on="gpu"), node("plain"))
    assert choose(state, pod(cpu="500m"), PROFILE) == "plain"


def test_among_gpu_nodes_it_goes_where_it_strands_no_card():
    used = [pod(cpu="5", gpu=1, on="half"), pod(cpu="2", gpu=2, on="taken")]
    state = cluster(node("half", cpu="10", gpu=2), node("taken", cpu="10", gpu=2), *used)
    assert choose(state, pod(cpu="4"), PROFILE) == "taken"


def test_which_gap_is_worth_keeping_is_learned_from_the_pods_seen():
    def chosen(usual):
        past = [shared_node(f"full-{n}", 1, usual) for n in range(20)]
        seen = [sharer(usual, card=0, on=each.name) for each in past]
        gaps = [sharer(8, card=0, on="eight"), sharer(5, card=0, on="eleven")]
        state = cluster(shared_node("eight", 1), shared_node("eleven", 1), *past, *seen, *gaps)
        return choose(state, sharer(3), PROFILE)

    assert chosen(usual=8) == "eleven"
    assert chosen(usual=11) == "eight"


@pytest.mark.parametrize("unit", [1, 1021])
def test_a_gap_is_worth_only_what_the_usual_shares_would_fill_of_it(unit):
    def on_its_card(name, size, share):
        return shared_node(name, 1, size * unit), sharer(share * unit, card=0, on=name)

    seen = [each for number in range(20) for each in on_its_card(f"full-{number}", 4, 4)]
    state = cluster(*on_its_card("eight", 24, 16), *on_its_card("eleven", 21, 10), *seen)
    state.put(pod(cpu=1, on="eight"))  # which makes it the choice of packing alone
    assert choose(state, sharer(3 * unit), PROFILE) == "eleven"


def test_a_node_that_could_hold_a_large_job_is_left_whole():
    nodes = [node(name, cpu="64", gpu=count) for name, count in (("eight", 8), ("two", 2), ("busy", 8))]
    assert choose(cluster(*nodes, pod(gpu=8, on="busy")), pod(gpu=1), PROFILE) == "two"
