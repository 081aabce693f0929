"""What keeps the cost up, ranked by money."""

from collections.abc import Container, Iterable

from autoscaler.api.report import ConsolidationReportSpec
from autoscaler.repack.outcome import Obstacle, Stay
from kubestow.page.model import Blocker

TITLES: dict[str, str] = {
    Obstacle.DO_NOT_DISRUPT: "Marked do-not-disrupt",
    Obstacle.BARE_POD: "Pods without a controller",
    Obstacle.POD_BUDGET: "PodDisruptionBudgets",
    Obstacle.LAST_READY_REPLICA: "A workload's last ready replica",
    Obstacle.LOCAL_STORAGE: "Local storage",
    Obstacle.OTHER_SCHEDULER: "Another scheduler's pods",
    Obstacle.GANG: "Gangs",
    Obstacle.POLICY: "The pool's consolidationPolicy",
    Obstacle.CONSOLIDATE_AFTER: "Waiting for consolidateAfter",
    Obstacle.NODE_BUDGET: "The pool's disruption budget",
    Obstacle.MIN_NODES: "The pool's minNodes",
    Obstacle.HEADROOM: "The pool's headroom",
    Obstacle.BUSY: "Starting, not ready or awaiting pods",
    Obstacle.DRY_RUN: "Dry run",
    Obstacle.NEXT_REPACK: "Left for the next repack",
    Obstacle.NO_PLACE: "Pods that fit nowhere else",
    Obstacle.NO_SAFE_ORDER: "No safe order of moves",
    Obstacle.NOT_WORTH_IT: "Nothing cheaper was worth the moves",
    Obstacle.NOT_SEARCHED: "Not searched yet",
    Obstacle.UNMANAGED: "Unknown pool or price",
}
UNBLOCKED = (Obstacle.NOT_WORTH_IT, Obstacle.NOT_SEARCHED)
"""Nodes that stay although nothing holds them."""


def reported_blockers(spec: ConsolidationReportSpec, nodes: Container[str]) -> list[Blocker]:
    """Leaves out the nodes that have gone since, and so are not among `nodes`."""
    blockers = []
    for total in spec.stayed_totals:
        listed = [each for each in spec.stayed if each.reason == total.reason]
        gone = [each for each in listed if each.node not in nodes]
        examples = [(s.node, s.message, s.wasted_cost) for s in listed if s.node in nodes]
        cost = total.hourly_cost - sum(each.hourly_cost for each in gone)
        waste = total.wasted_cost - sum(each.wasted_cost for each in gone)
        if total.nodes > len(gone):
            blockers.append(Blocker(total.reason, total.nodes - len(gone), cost, waste, examples))
    return _ranked(blockers)


def planned_blockers(stays: Iterable[Stay]) -> list[Blocker]:
    groups: dict[str, list[Stay]] = {}
    for stay in stays:
        groups.setdefault(stay.obstacle.value, []).append(stay)
    return _ranked(
        Blocker(
            reason,
            len(group),
            sum(each.price for each in group),
            sum(each.waste for each in group),
            [(each.node, each.detail, each.waste) for each in group],
        )
        for reason, group in groups.items()
    )


def _ranked(blockers: Iterable[Blocker]) -> list[Blocker]:
    return sorted(blockers, key=lambda each: (each.reason in UNBLOCKED, -each.waste, -each.cost))
