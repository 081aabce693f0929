from dataclasses import replace

from benchmarks.backlog.checker import faults
from benchmarks.backlog.race import KUBE_SCHEDULER, KUBESTOW, race
from benchmarks.backlog.scenarios import Scenario
from benchmarks.backlog.tables import markdown

SMALL = Scenario("Small", nodes=6, pods=3, constrained=True)


def on(*nodes):
    return {f"pod-{number}": f"node-{node}" for number, node in enumerate(nodes)}


def test_the_checker_finds_each_kind_of_fault():
    assert faults(SMALL, on(0, 1, 2)) == []
    assert faults(SMALL, on(0, 1)) == ["pod-2 is on no node"]
    assert faults(SMALL, on(0, 1, 3)) == ["app-0 is skewed over the zones"]
    assert faults(replace(SMALL, pods=4), on(0, 1, 2, 0)) == ["two pods of app-0 share a node"]
    assert faults(Scenario("Full", 1, 33), on(*[0] * 33)) == ["node-0 has too little cpu"]


def test_both_schedulers_get_the_whole_backlog():
    results = race(SMALL, [KUBE_SCHEDULER, KUBESTOW])

    assert [(each.faults, each.events_in_the_end) for each in results.values()] == [([], 3), ([], 3)]
    assert "×" in markdown([(SMALL, results)])
