"""The one list of rules, in kube-scheduler's order, and the questions that are put to it."""

from functools import lru_cache

from scheduler.rules import (
    cordon,
    gangs,
    gpu_cards,
    host_ports,
    node_affinity,
    numa,
    pod_affinity,
    resources,
    spread,
    supported,
    taints,
)
from scheduler.rules.ask import Ask, Rule
from scheduler.rules.volumes import binding, limits, restrictions, zone
from scheduler.state.arrays import Mask, Rows

EVERY_ROW = slice(None)

RESOURCES = Rule("NodeResourcesFit", resources.check)
RULES = (
    Rule("Supported", supported.check, always=True),
    Rule("NodeUnschedulable", cordon.check),
    Rule("TaintToleration", taints.check),
    Rule("NodeAffinity", node_affinity.check, first_reason_only=True),
    Rule("NodePorts", host_ports.check, obstacles=host_ports.obstacles, lasting=host_ports.lasting),
    Rule(gangs.NAME, gangs.check, always=True),
    RESOURCES,
    Rule(gpu_cards.NAME, gpu_cards.check, always=True, obstacles=gpu_cards.obstacles, first_reason_only=True),
    Rule(numa.NAME, numa.check, always=True, obstacles=numa.obstacles),
    Rule("VolumeRestrictions", restrictions.check, about_volumes=True, obstacles=restrictions.obstacles),
    Rule("NodeVolumeLimits", limits.check, about_volumes=True, obstacles=limits.obstacles),
    Rule("VolumeBinding", binding.check, about_volumes=True),
    Rule("VolumeZone", zone.check, about_volumes=True),
    Rule(
        "PodTopologySpread",
        spread.check,
        obstacles=spread.obstacles,
        lasting=spread.lasting,
        first_reason_only=True,
    ),
    Rule(
        "InterPodAffinity",
        pod_affinity.check,
        obstacles=pod_affinity.obstacles,
        lasting=pod_affinity.lasting,
        first_reason_only=True,
    ),
)


def active_rules(ask: Ask) -> tuple[Rule, ...]:
    return _enabled(ask.profile.filters, bool(ask.pod.claims or ask.pod.disks))


@lru_cache(maxsize=64)
def _enabled(filters: frozenset[str], has_volumes: bool) -> tuple[Rule, ...]:
    relevant = (rule for rule in RULES if has_volumes or not rule.about_volumes)
    return tuple(rule for rule in relevant if rule.always or rule.name in filters)


def feasible(ask: Ask, rows: Rows = EVERY_ROW) -> Mask:
    """For each of the rows, whether it is a node that the pod fits."""
    refused = ~ask.view.nodes.present[rows]
    for rule in active_rules(ask):
        for _, mask in rule.check(ask, rows):
            refused |= mask
    return ~refused


def fits(ask: Ask, node: str) -> bool:
    row = ask.view.nodes.row_of.get(node)
    if row is None:
        return False
    rows = slice(row, row + 1)
    for rule in active_rules(ask):
        for _, mask in rule.check(ask, rows):
            if mask[0]:
                return False
    return True
