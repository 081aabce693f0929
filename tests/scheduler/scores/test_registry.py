from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scheduler.config.profile import packing_profile, stock_profile
from scheduler.model.constraints import NodePreference, WeightedTerm
from scheduler.model.node import ZONE, Node
from scheduler.model.objects import ReplicaSet
from scheduler.model.pod import Pod
from scheduler.model.selectors import equal_to
from scheduler.model.taints import PREFER_NO_SCHEDULE, Taint
from scheduler.placement import choose
from scheduler.scores.load.snapshot import Load, LoadSnapshot
from scheduler.scores.registry import SCORES, breakdown, total
from tests.support.builders import ask, cluster, node, pod, term
from tests.support.configs import plugins, profile

WEB = ReplicaSet("default/web", equal_to({"app": "web"}))


def busy_and_idle(*more, **of_busy):
    busy, idle = node("busy", zone="a", **of_busy), node("idle", zone="b")
    return cluster(busy, idle, pod(cpu="2", memory="8Gi", on="busy"), *more)


def test_the_stock_profile_spreads_and_ours_packs():
    small = pod(cpu="500m", memory="1Gi")
    assert choose(busy_and_idle(), small, stock_profile()) == "idle"
    assert choose(busy_and_idle(), small, packing_profile()) == "busy"


def test_packing_yields_to_preferences():
    ours = packing_profile()
    in_b = pod(node_preferences=(NodePreference(1, equal_to({ZONE: "b"})),))
    shy = pod(pod_preferences=(WeightedTerm(-1, term("db")),))
    assert choose(busy_and_idle(), in_b, ours) == "idle"
    assert choose(busy_and_idle(pod(app="db", on="busy")), shy, ours) == "idle"
    assert choose(busy_and_idle(taints=(Taint("spot", effect=PREFER_NO_SCHEDULE),)), pod(), ours) == "idle"


def test_packing_still_spreads_a_workload_by_default():
    state = busy_and_idle(WEB)
    chosen = []
    for _ in range(6):
        replica = pod(app="web", cpu="100m", memory="100Mi")
        chosen.append(choose(state, replica, packing_profile()))
        state.assume(replica, chosen[-1])
    assert chosen[0] == "busy"
    assert chosen.count("idle") >= 2


def test_no_rows_and_no_scores():
    state, none = busy_and_idle(), profile(score=plugins(off=["*"]))
    assert len(total(ask(state, pod()), np.array([], np.intp))) == 0
    assert total(ask(state, pod(), none), np.array([0, 1])).tolist() == [0, 0]


EVERY_SCORE = profile(
    score=plugins("TargetLoadPacking", "LoadVariationRiskBalancing", "LowRiskOverCommitment")
)
STEPS = st.tuples(
    st.sampled_from(["node", "gone", "load", "done", "ask", *["pod"] * 4]),
    st.integers(0, 19),
    st.integers(0, 3),
)


def by_name(state, candidate):
    nodes = state.planned.nodes
    names = sorted(nodes.row_of)
    rows = np.array([nodes.row_of[name] for name in names], np.intp)
    parts = breakdown(ask(state, candidate, EVERY_SCORE), rows)
    assert parts.keys() == {name for name, _ in EVERY_SCORE.scores.weights} & SCORES.keys()
    assert all(
        0 <= part.min() <= part.max() <= 100 * EVERY_SCORE.scores.weight(name) for name, part in parts.items()
    )
    assert (sum(parts.values()) == total(ask(state, candidate, EVERY_SCORE), rows)).all()
    return {name: part.tolist() for name, part in parts.items()}


@given(st.lists(STEPS, min_size=10, max_size=60))
def test_remembered_scores_equal_fresh_ones_whatever_happens(steps):
    state = cluster(WEB, node("fixed"), *(node(f"n{index}", zone="z0") for index in range(15)))
    candidate = pod(
        app="web", cpu="300m", memory="1Gi", pod_preferences=(WeightedTerm(5, term("web", ZONE)),)
    )
    by_name(state, candidate)
    for action, index, size in steps:
        if action == "node":
            state.put(node(f"n{index}", cpu=2 * size, zone=f"z{size}"))
        elif action == "gone":
            state.drop(Node, f"n{index}")
        elif action == "load":
            loads = {f"n{each}": Load(20.0 * size, 3.0 * size) for each in range(index)}
            state.put(LoadSnapshot("metrics-server", 1000.0, loads, loads))
        elif action == "pod":
            placed = pod(f"p{index}", app="web", cpu=size, memory="2Gi", on=f"n{(index + size) % 20}")
            state.put(replace(placed, started=None if index % 2 else 0.0))
        elif action == "done":
            state.drop(Pod, f"default/p{index}")
        else:
            by_name(state, candidate)
    fresh = cluster(
        *(each for kind in (ReplicaSet, Node, Pod, LoadSnapshot) for each in state.all(kind).values())
    )
    assert by_name(state, candidate) == by_name(fresh, candidate)
