"""A plan with its cost at the autoscalers' minimum and maximum, and how each output format shows those."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from autoscaler.cost_unit import CostUnit
from autoscaler.wording import counted
from kubestow.offline.plan.cost_range import END_SHARE, CostRange, RangeEnd, price_ends
from kubestow.offline.plan.search import PlanSearch
from kubestow.offline.snapshot import Snapshot
from kubestow.output.report.plan import HOURS_PER_MONTH, PlanReport, hourly_and_monthly, plan_report
from kubestow.wording import listed


def searched_report(snapshot: Snapshot, search: PlanSearch, now: datetime) -> PlanReport:
    """The ends of the autoscalers' range come first, and the plan gets the time that they leave."""
    clock, limit = search.options.clock, search.options.time_limit
    started = clock()
    ends = price_ends(
        snapshot, limit, lambda each: plan_report(each, search.run(each, END_SHARE), now).totals
    )
    share = max(1 - (clock() - started) / limit, 1 - 2 * END_SHARE) if limit else 1.0
    report = plan_report(snapshot, search.run(snapshot, share), now)
    return report if ends is None else replace(report, cost_range=ends.with_plan(report.totals))


def range_lines(costs: CostRange | None, unit: CostUnit) -> Iterator[tuple[str, str]]:
    """A label and a sentence for each end."""
    if costs is None:
        return
    for end, each in costs.ends.items():
        which = (
            f"with the autoscalers at their {end}: {counted(each.pods, 'pod')} of {listed(costs.workloads)}"
        )
        if (totals := each.totals) is None:
            yield end.capitalize(), f"not worked out {which}. See the warnings"
            continue
        is_floor = totals.unplaced or (end == "maximum" and costs.is_open_ended)
        cost = hourly_and_monthly(totals.cost, unit)
        left = f". {counted(totals.unplaced, 'pod')} would have no place" if totals.unplaced else ""
        yield end.capitalize(), f"{'at least ' if is_floor else ''}{cost}, {which}{left}"


def range_json(costs: CostRange | None) -> dict[str, object] | None:
    if costs is None:
        return None
    workloads = [
        {"workload": name, "minReplicas": each.least, "maxReplicas": each.most}
        for name, each in costs.workloads.items()
    ]
    return {**{str(end): _end(each) for end, each in costs.ends.items()}, "workloads": workloads}


def _end(end: RangeEnd) -> dict[str, object]:
    totals = end.totals
    return {
        "hourlyCost": totals and round(totals.cost - totals.per_node_cost, 9),
        "monthlyCost": totals and round((totals.cost - totals.per_node_cost) * HOURS_PER_MONTH, 2),
        "hourlyPerNodeCost": totals and round(totals.per_node_cost, 9),
        "pods": end.pods,
        "nodes": totals and totals.nodes,
        "unschedulable": totals and totals.unplaced,
    }
