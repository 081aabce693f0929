"""A backtest's result as a table and as JSON."""

import itertools
import json
import math
from datetime import UTC, datetime
from functools import reduce

from rich.text import Text

from autoscaler.cost_unit import CostUnit
from autoscaler.wording import counted
from kubestow.kube.timestamps import second_time
from kubestow.offline.backtest.result import LEFT_OUT, BacktestResult, CostPeriod
from kubestow.output.report.terminal import console, grid

_ROWS_OVER_TIME = 12
_HOURS_A_MONTH = 730
_ROW_SECONDS = (60, 300, 600, 1800, *(3600 * hours for hours in (1, 2, 3, 6, 12, 24)))


def verdict(result: BacktestResult) -> str:
    """The one sentence that sums it up."""
    saved, recorded = result.saved_dollars, result.recorded_dollars
    if saved is None or recorded is None:
        return (
            f"Kubestow would have cost {money(result.dollars)}. No saving is stated: {result.why_no_saving}."
        )
    share = f" ({abs(saved) / recorded:.1%})" if recorded else ""
    if saved < 0:
        return f"Kubestow would have cost {money(-saved)} more{share}."
    monthly = (
        f" At that rate, {money(saved / result.hours * _HOURS_A_MONTH)} a month."
        if result.hours >= 24
        else ""
    )
    return f"Kubestow would have saved {money(saved)}{share}.{monthly}"


def money(dollars: float) -> str:
    return f"${dollars:,.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def comparison(result: BacktestResult) -> list[list[str]]:
    """The rows of the main table, after its header."""
    sides = [each for each in (result.recorded, result.kubestow) if each is not None]
    least = "at least " if result.unpriced_nodes else ""
    costs = [*(least + money(each.dollars) for each in sides), money(result.floor_dollars)]
    return [
        ["", *["Recorded"] * (len(sides) - 1), "Kubestow", "Floor"],
        ["Cost", *costs],
        ["Evictions", *(f"{each.evictions:,}" for each in sides), ""],
        ["Nodes launched", *(f"{each.launches:,}" for each in sides), ""],
        ["Mean wait", *(_seconds(each.mean_wait) for each in sides), ""],
        ["Longest wait", *(_seconds(each.longest_wait) for each in sides), ""],
    ]


def remarks(result: BacktestResult) -> list[str]:
    """What is needed to read the figures."""
    said, unserved = [], result.unserved
    if result.saved_dollars is not None and result.hours < 1:
        said.append("In less than an hour, the timing of one decision can decide which side is cheaper.")
    if result.fixed_dollars:
        said.append(f"Each cost includes {money(result.fixed_dollars)} for nodes that no autoscaler owns.")
    if unserved.pods:
        said.append(f"Unplaced: {counted(unserved.pods, 'pod')}, for {unserved.pod_hours:,.2f} hours in all.")
    if unserved.dollars and result.saved_dollars is not None:
        said.append(
            f"The saving is after {money(unserved.dollars)} for the nodes on which unplaced pods ran."
        )
    return said


def print_table(result: BacktestResult) -> None:
    out, (header, *rows) = console(), comparison(result)
    out.print(
        Text(f"{result.hours:,.2f} hours, from {_moment(result.start)} to {_moment(result.end)} UTC", "dim")
    )
    out.print(Text(verdict(result), "bold"), "", grid(header, rows), sep="\n")
    for line in remarks(result):
        out.print(line)
    if result.unserved.reasons:
        out.print(grid(("Unplaced", "Why"), result.unserved.reasons))
    if result.periods:
        out.print(Text("\nDollars an hour", "bold"))
        out.print(grid(("From (UTC)", *header[1:]), [_rates(result, each) for each in _coarse(result)]))
    for title, sentences in (("Assumed", result.assumptions), ("Left out", LEFT_OUT)):
        out.print(Text(f"\n{title}", "bold"))
        out.print(grid(None, [(each,) for each in sentences]))


def as_json(result: BacktestResult) -> dict[str, object]:
    recorded, is_priced = result.recorded, result.recorded_dollars is not None
    return {
        "start": second_time(result.start),
        "end": second_time(result.end),
        "hours": _rounded(result.hours),
        "dollars": _rounded(result.dollars),
        "floorDollars": _rounded(result.floor_dollars),
        "recordedDollars": _rounded(result.recorded_dollars),
        "savedDollars": _rounded(result.saved_dollars),
        "whyNoSaving": result.why_no_saving or None,
        "fixedDollars": _rounded(result.fixed_dollars),
        "evictions": result.kubestow.evictions,
        "launches": result.kubestow.launches,
        "meanWaitSeconds": round(result.kubestow.mean_wait or 0.0, 1),
        "longestWaitSeconds": round(result.kubestow.longest_wait or 0.0, 1),
        "recordedEvictions": recorded and recorded.evictions,
        "recordedLaunches": recorded and recorded.launches,
        "recordedMeanWaitSeconds": recorded and _rounded(recorded.mean_wait, 1),
        "recordedLongestWaitSeconds": recorded and _rounded(recorded.longest_wait, 1),
        "unplacedPods": result.unserved.pods,
        "unplacedPodHours": _rounded(result.unserved.pod_hours),
        "unplaced": [{"workload": name, "reason": why} for name, why in result.unserved.reasons],
        "unpricedNodes": result.unpriced_nodes,
        "series": [
            {
                "start": second_time(each.start),
                "seconds": _rounded(each.end - each.start, 3),
                "dollars": _rounded(each.dollars),
                "floorDollars": _rounded(each.floor_dollars),
                "recordedDollars": _rounded(each.recorded_dollars) if is_priced else None,
            }
            for each in result.periods
        ],
        "assumptions": result.assumptions,
        "leftOut": LEFT_OUT,
        "warnings": result.warnings,
    }


def print_json(result: BacktestResult) -> None:
    print(json.dumps(as_json(result), indent=2))


def _coarse(result: BacktestResult) -> list[CostPeriod]:
    least = (result.end - result.start) / _ROWS_OVER_TIME
    length = next((each for each in _ROW_SECONDS if each >= least), math.ceil(least / 86_400) * 86_400)
    rows = itertools.groupby(result.periods, lambda each: (each.start - result.start + 0.001) // length)
    return [reduce(CostPeriod.joined, periods) for _, periods in rows]


def _rates(result: BacktestResult, period: CostPeriod) -> list[str]:
    recorded, *ours = (
        CostUnit.DOLLARS.hourly(period.hourly(each))
        for each in (period.recorded_dollars, period.dollars, period.floor_dollars)
    )
    if result.recorded is None:
        return [_moment(period.start), *ours]
    return [_moment(period.start), "unknown" if result.unpriced_nodes else recorded, *ours]


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f} s"


def _rounded(value: float | None, digits: int = 6) -> float | None:
    return None if value is None else round(value, digits)


def _moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%b %d %H:%M}"
