from dataclasses import replace

import numpy as np
import pytest

from scheduler.config.profile import Scores, stock_profile
from scheduler.config.settings import NumaStrategy, NumaTopology
from scheduler.scores.registry import total
from tests.support.builders import ask, cluster, node, pod
from tests.support.numa import Box, part, pinned


def scores(state, candidate, strategy):
    only = Scores((("NodeResourceTopologyMatch", 1),))
    profile = replace(stock_profile(), scores=only, numa=NumaTopology(NumaStrategy(strategy)))
    return total(ask(state, candidate, profile), np.arange(len(state.planned.nodes))).tolist()


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("LeastAllocated", [75, 62, 0]), ("MostAllocated", [25, 25, 0]), ("BalancedAllocation", [100, 96, 0])],
)
def test_a_node_scores_as_its_worst_zone(strategy, expected):
    state = cluster()
    Box(state, "empty")
    Box(state, "used").bind(pinned(4))
    state.put(node("plain"))
    assert scores(state, pinned(part(2, "4Gi")), strategy) == expected


def test_fewer_zones_score_higher():
    state = cluster()
    Box(state, "wide", cpus=16, policy="restricted")
    Box(state, "narrow", cpus=8, policy="restricted")
    assert scores(state, pinned(12), "LeastNUMANodes") == [94, 82]


def test_a_pod_that_is_not_guaranteed_scores_the_same_everywhere():
    state = cluster(node("plain"))
    Box(state)
    assert scores(state, pod(cpu=1), "LeastAllocated") == [100, 100]
