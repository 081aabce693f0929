"""Puts a page together: of a cluster as it is, or as a plan leaves it."""

import math
from collections.abc import Sequence

from autoscaler.api.report import ConsolidationReport
from autoscaler.cost.allocation import CostSplit
from autoscaler.cost.ledger import CostLedger
from autoscaler.cost_unit import NOT_MONEY, cost_unit
from autoscaler.wording import counted
from kubestow.output.page.blockers import planned_blockers, reported_blockers
from kubestow.output.page.changes import planned_change, reported_change
from kubestow.output.page.history import last_search, point_now, report_time, timeline
from kubestow.output.page.model import LastSearch, Page, Point, ShownRepack, Spending, Timeline
from kubestow.output.page.shares import cost_shares, hourly_split
from kubestow.output.page.tiles import cluster_tiles
from kubestow.output.page.waiting import UNSCHEDULABLE, gangs_in, grouped, pending_in
from kubestow.output.page.work import Work, finished
from kubestow.output.report.plan import PlanReport
from kubestow.output.report.plan_range import range_lines
from scheduler.state.cluster import Cluster

_MOST_DRAWN = 5
_CURRENT_SECONDS = 15.0


def cluster_page(
    cluster: Cluster,
    reports: Sequence[ConsolidationReport],
    now: float,
    *,
    ledger: CostLedger | None = None,
    featured: str | None = None,
    notes: Sequence[str] = (),
) -> Work[Page]:
    """The repack called `featured`, or else the newest, comes first. All figures have one unit."""
    unit = cost_unit(cluster)
    others = sum(each.spec.cost_unit is not unit for each in reports)
    reports = [each for each in reports if each.spec.cost_unit is unit]
    if not unit.is_money:
        ledger, notes = None, (*notes, NOT_MONEY)
    if others:
        why = f"from while the catalog had {'no ' * unit.is_money}prices"
        notes = (*notes, f"This page leaves out {counted(others, 'report')} {why}. See `kubestow report`.")
    search = last_search(reports)
    current = yield from point_now(cluster, search, now)
    # Before the pending pods, so that one which is bound meanwhile is not counted as both.
    tiles = yield from cluster_tiles(cluster)
    waiting = yield from pending_in(cluster)
    split = _ledgers_split(ledger, current) or (yield from hourly_split(cluster))
    return Page(
        is_plan=False,
        made_at=now,
        cost=current.cost,
        bound=current.bound,
        timeline=timeline(reports, ledger, current),
        shares=(yield from cost_shares(split, None if ledger is None else ledger.spent)),
        tiles=tiles,
        changes=(yield from _changes(cluster, reports, featured)),
        blockers=[] if search is None else (yield from reported_blockers(cluster, search.spec)),
        waiting=waiting,
        gangs=(yield from gangs_in(cluster, tiles, waiting)),
        search=None if search is None else _described(search),
        spending=None if ledger is None else Spending(ledger.start, ledger.end, ledger.total),
        notes=notes,
        unit=unit,
    )


def plan_page(cluster: Cluster, report: PlanReport) -> Page:
    """The cluster must be as the plan leaves it."""
    proposal, repack, now = report.proposal, report.proposal.repack, report.made_at.timestamp()
    launches, placed = (
        {each.name for each in proposal.launches},
        {each.pod.key for each in proposal.placements},
    )
    tiles = finished(cluster_tiles(cluster, launches, placed))
    waiting = finished(
        grouped(cluster, ((each.pod, UNSCHEDULABLE, each.reason) for each in proposal.unplaced))
    )
    changes = [planned_change(cluster, proposal, repack)] if repack and repack.waves else []
    bound = report.lower_bound if math.isfinite(report.lower_bound or 0.0) else None
    priced = f", read on {report.priced_at:%Y-%m-%d}" if report.priced_at else ""
    prices = f"Prices: {report.price_source}{priced}." if report.unit.is_money else NOT_MONEY
    return Page(
        is_plan=True,
        made_at=now,
        cost=report.cost,
        bound=bound,
        timeline=_stages(report, bound),
        shares=finished(cost_shares(finished(hourly_split(cluster, planned=True)))),
        tiles=tiles,
        changes=changes,
        blockers=planned_blockers(cluster, (*proposal.blocked, *(repack.turned_down if repack else ()))),
        waiting=waiting,
        gangs=finished(gangs_in(cluster, tiles, waiting)),
        search=None if repack is None else LastSearch("", now),
        plan_saving=report.saving,
        cost_range=tuple(range_lines(report.cost_range, report.unit)),
        notes=(*report.warnings, *report.assumptions, prices),
        unit=report.unit,
    )


def _changes(
    cluster: Cluster, reports: Sequence[ConsolidationReport], featured: str | None
) -> Work[list[ShownRepack]]:
    repacks = [each for each in reports if each.spec.steps]
    repacks.sort(key=lambda each: (each.metadata.name != featured, -report_time(each)))
    departed = {node.name: node for each in repacks for step in each.spec.steps for node in step.remove}
    changes = []
    for number, report in enumerate(repacks):
        changes.append((yield from reported_change(cluster, report, departed, drawn=number < _MOST_DRAWN)))
        yield
    return changes


def _ledgers_split(ledger: CostLedger | None, now: Point) -> CostSplit | None:
    """If it is current, which spares a visit to every pod."""
    if ledger is None or now.time - ledger.end > _CURRENT_SECONDS:
        return None
    return ledger.hourly if math.isclose(ledger.hourly.total, now.cost, rel_tol=1e-3) else None


def _described(search: ConsolidationReport) -> LastSearch:
    spec = search.spec
    return LastSearch(search.metadata.name, report_time(search), not spec.steps, spec.lower_bound is not None)


def _stages(report: PlanReport, bound: float | None) -> Timeline:
    repack = report.proposal.repack
    cost = report.cost + (repack.saving if repack else 0.0)
    stages = [("Now", report.cost_before)]
    if not (repack and repack.waves) or not math.isclose(cost, report.cost_before):
        stages.append(("Pods placed", cost))
    for number, wave in enumerate(repack.waves if repack else (), 1):
        cost -= sum(step.saving for step in wave.steps)
        stages.append((f"After wave {number}", cost))
    if report.unpriced:  # A fall from a cost that leaves nodes out would overstate the saving.
        stages = [("After the plan", report.cost)]
    # The bound is for all the pods, and before the launches some of them do not run.
    points = [
        Point(number, cost, bound if number or cost >= report.cost else None)
        for number, (_, cost) in enumerate(stages)
    ]
    return Timeline(points, len(points), stages=[name for name, _ in stages])
