import numpy as np
import pytest

from scheduler.model.resources import Container, Role
from scheduler.placement import choose
from scheduler.scores.load.snapshot import Load, LoadSnapshot
from scheduler.scores.registry import total
from tests.support.builders import amounts, ask, cluster, node, pod
from tests.support.configs import plugins, profile

NOW = 10_000.0
TARGET, VARIATION, RISK = "TargetLoadPacking", "LoadVariationRiskBalancing", "LowRiskOverCommitment"


def only(plugin, **arguments):
    return profile({plugin: arguments}, score=plugins(plugin, off=["*"]))


def measured(*loads, memory=None):
    """Nodes n0, n1, ... of 10 CPUs with these CPU loads. None stands for no measurement."""
    nodes = [node(f"n{index}", cpu="10", memory="10Gi") for index in range(len(loads))]
    cpu = {each.name: load for each, load in zip(nodes, loads, strict=True) if load is not None}
    return cluster(*nodes, LoadSnapshot("metrics-server", NOW, cpu, dict.fromkeys(cpu, memory or Load(0))))


def scores(state, candidate, chosen_profile):
    return total(ask(state, candidate, chosen_profile), np.arange(len(state.planned.nodes))).tolist()


def limited(request, limit, **more):
    return pod(containers=(Container(amounts(request), amounts(limit)),), **more)


@pytest.mark.parametrize(
    ("target", "percents", "expected"),
    [
        (20, [1, 5, 25, 50], [24, 40, 19, 13]),
        (40, [0, 20, 40, 41, 70, 100, 120], [40, 70, 100, 39, 20, 0, 0]),
        (100, [50, 101], [100, 0]),
    ],
)
def test_target_load_packing_rises_to_the_target_and_drops_beyond(target, percents, expected):
    state = measured(*map(Load, percents))
    assert scores(state, pod(cpu="0"), only(TARGET, targetUtilization=target)) == expected


@pytest.mark.parametrize(
    ("candidate", "percent"),
    [
        (limited("1", "2"), 20),
        (pod(cpu="2"), 30),
        (pod(), 10),
        (pod(containers=(Container(amounts("9"), role=Role.INIT), Container()), overhead=amounts("1")), 20),
        (pod(containers=(Container(), Container()), pod_level_limits=amounts("3")), 30),
    ],
)
def test_a_pods_use_is_predicted_from_its_limit_its_request_or_the_default(candidate, percent):
    assert scores(measured(Load(0)), candidate, only(TARGET)) == [40 + 60 * percent // 40]


def test_only_pods_too_new_to_be_measured_are_added():
    state = measured(Load(0), Load(0), Load(0))
    state.put(limited("1", "2", on="n0", started=NOW - 600))
    state.put(limited("1", "2", on="n1", started=NOW - 30))
    state.assume(limited("1", "2"), "n2")
    assert scores(state, pod(cpu="0"), only(TARGET)) == [40, 70, 70]


@pytest.mark.parametrize("plugin", [TARGET, VARIATION, RISK])
def test_a_new_node_without_metrics_is_not_ranked_last(plugin):
    state = measured(Load(90, 5), None)
    state.put(limited("1", "8", on="n0", started=0.0))
    assert choose(state, limited("1", "1"), only(plugin)) == "n1"


def test_without_any_metrics_requests_stand_in():
    state = cluster(node("n0", cpu="10"), node("n1", cpu="10"), pod(cpu="2", on="n0"), pod(cpu="7", on="n1"))
    assert scores(state, pod(cpu="0"), only(TARGET)) == [70, 20]
    assert scores(state, pod(cpu="0"), only(VARIATION)) == [90, 65]


@pytest.mark.parametrize(
    ("arguments", "memory", "expected"),
    [
        ({}, None, 75),
        ({}, Load(80), 60),
        ({"safeVarianceMargin": 2}, None, 70),
        ({"safeVarianceSensitivity": 2}, None, 64),
        ({"safeVarianceSensitivity": 0}, None, 80),
    ],
)
def test_variation_takes_the_riskier_resource(arguments, memory, expected):
    assert scores(measured(Load(30, 10), memory=memory), pod(cpu="1"), only(VARIATION, **arguments)) == [
        expected
    ]


def test_a_burst_does_not_all_go_to_the_idlest_node():
    state, balancing, chosen = measured(Load(10), Load(20)), only(VARIATION), []
    for _ in range(5):
        replica = pod(cpu="1")
        chosen.append(choose(state, replica, balancing))
        state.assume(replica, chosen[-1])
    assert chosen.count("n1") == 2


def test_overcommitment_by_limits():
    state = measured(Load(0), Load(0))
    state.put(limited("1", "14", on="n0"))
    # Limits of 18 and requests of 2 on 10 CPUs: (18 - 10) / (18 - 2), at a weight of one half.
    assert scores(state, limited("1", "4"), only(RISK)) == [75, 100]
    assert scores(state, pod(), only(RISK)) == [0, 0]


def test_overcommitment_by_load():
    # This mean and deviation fit the uniform distribution, whose CDF is its argument.
    uniform = Load(50, 100 / 12**0.5)
    state = measured(uniform, uniform, Load(50), Load(10))
    for name, limit in (("n0", "10"), ("n1", "5"), ("n2", "5"), ("n3", "5")):
        state.put(limited("2", limit, on=name))
    by_load = only(RISK, smoothingWindowSize=1, riskLimitWeights={"cpu": 0, "memory": 0})
    assert scores(state, pod(cpu="1"), by_load) == [20, 40, 0, 100]
