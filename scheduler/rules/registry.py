"""The one list of rules, in kube-scheduler's order, and the questions that are put to it."""

from collections.abc import Iterator

import numpy as np

from scheduler.rules import (
    cordon,
    host_ports,
    node_affinity,
    pod_affinity,
    resources,
    spread,
    supported,
    taints,
)
from scheduler.rules.ask import Ask, Refusal, Rule
from scheduler.state.arrays import Mask, Rows

EVERY_ROW = slice(None)

RULES = (
    Rule("Supported", supported.check, always=True),
    Rule("NodeUnschedulable", cordon.check),
    Rule("TaintToleration", taints.check),
    Rule("NodeAffinity", node_affinity.check),
    Rule("NodePorts", host_ports.check),
    Rule("NodeResourcesFit", resources.check),
    Rule("PodTopologySpread", spread.check),
    Rule("InterPodAffinity", pod_affinity.check),
)


def active_rules(ask: Ask) -> Iterator[Rule]:
    return (rule for rule in RULES if rule.always or rule.name in ask.profile.filters)


def refusals(ask: Ask, rows: Rows = EVERY_ROW) -> Iterator[Refusal]:
    for rule in active_rules(ask):
        yield from rule.check(ask, rows)


def feasible(ask: Ask, rows: Rows = EVERY_ROW) -> Mask:
    """For each of the rows, whether it is a node that the pod fits."""
    refused = ~ask.view.nodes.present[rows]
    for _, mask in refusals(ask, rows):
        np.logical_or(refused, mask, out=refused)
    return ~refused


def fits(ask: Ask, node: str) -> bool:
    row = ask.view.nodes.row_of.get(node)
    return row is not None and not any(mask[0] for _, mask in refusals(ask, slice(row, row + 1)))
