"""The cost ledger as a table, as JSON and as CSV."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from autoscaler.cost.allocation import Idle, Payer
from autoscaler.cost.dollars import DAY, Dollars, since
from autoscaler.cost.ledger import CostLedger
from autoscaler.cost_unit import CostUnit
from autoscaler.wording import counted
from kubestow.kube.timestamps import second_time
from kubestow.output.report.terminal import grid
from kubestow.output.spreadsheet import csv_text

_MOST_ROWS = 15
_DAYS = 100
NO_PRICES = "The catalog has only cost units, which are not money. Fix: give every instance type a price."
_IDLE = {
    Idle.UNUSED: "room that no pod requests",
    Idle.STARTING: "nodes that are starting",
    Idle.DRAINING: "nodes that are being removed",
    Idle.PREPAID: "unused capacity reservations and commitments",
}
_hourly = CostUnit.DOLLARS.hourly

Row = tuple[str, float, float]
"""A name, its dollars, and its dollars an hour."""


def tables(ledger: CostLedger) -> Iterator[RenderableType]:
    start, end = (datetime.fromtimestamp(each, UTC) for each in (ledger.start, ledger.end))
    yield Text(f"Cost from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC", "bold")
    yield grid(None, _figures(ledger))
    if not _has_dollars(ledger):
        return
    idle = [(f"(idle: {_IDLE[state]})", spent, rate) for state, spent, rate in _idle(ledger) if spent or rate]
    yield Text("\nBy namespace", "bold")
    yield _table("NAMESPACE", [*_shortened(_namespaces(ledger), "namespace"), *idle], ledger)
    if workloads := [(_spelt(payer), spent, rate) for payer, spent, rate in _workloads(ledger)]:
        yield Text("\nBy workload", "bold")
        yield _table("WORKLOAD", _shortened(workloads, "workload"), ledger)


def as_json(ledger: CostLedger) -> dict[str, Any]:
    return {
        "start": second_time(ledger.start),
        "end": second_time(ledger.end),
        **_totals(ledger.total),
        "hourlyCost": _rounded(ledger.hourly.total),
        "hourlySaving": _rounded(ledger.hourly_saving),
        "unpricedNodes": ledger.hourly.unpriced_nodes,
        "hasPrices": ledger.has_prices,
        "unobservedSeconds": round(ledger.unobserved_seconds),
        "namespaces": [
            {"namespace": name, **_amounts(spent, rate)} for name, spent, rate in _namespaces(ledger)
        ],
        "workloads": [payer._asdict() | _amounts(spent, rate) for payer, spent, rate in _workloads(ledger)],
        "idle": [{"state": state.value, **_amounts(spent, rate)} for state, spent, rate in _idle(ledger)],
        "days": [{"date": date, **_totals(dollars)} for date, dollars in _days(ledger)],
    }


def as_csv(ledger: CostLedger) -> str:
    """Its rows add up to what was spent."""
    idle = ((Payer("", "(idle)", state.value), spent, rate) for state, spent, rate in _idle(ledger))
    period = second_time(ledger.start), second_time(ledger.end)
    rows = [
        (*payer, _rounded(spent), _rounded(rate), *period)
        for payer, spent, rate in (*_workloads(ledger), *idle)
    ]
    return csv_text([("namespace", "kind", "name", "dollars", "hourlyCost", "start", "end"), *rows])


def _has_dollars(ledger: CostLedger) -> bool:
    return ledger.has_prices or bool(ledger.total.spent)


def _figures(ledger: CostLedger) -> Iterator[tuple[str, str]]:
    total = ledger.total
    yield from _dollar_figures(ledger) if _has_dollars(ledger) else [("Spent", "not known")]
    if total.unpriced_node_hours or ledger.hourly.unpriced_nodes or not ledger.has_prices:
        nodes = counted(ledger.hourly.unpriced_nodes, "node")
        fix = "Fix: add them to the catalog." if ledger.has_prices else NO_PRICES
        yield "Not priced", f"{total.unpriced_node_hours:,.1f} node hours, and now {nodes}. {fix}"
    if ledger.unobserved_seconds >= 600:
        yield "Estimated", f"{ledger.unobserved_seconds / 3600:,.1f} hours in which no controller ran"


def _dollar_figures(ledger: CostLedger) -> Iterator[tuple[str, str]]:
    def and_now(rate: float) -> str:
        return f", and now {_hourly(rate)} an hour" if ledger.has_prices else " while there were prices"

    total = ledger.total
    yield "Spent", _dollars(total.spent) + and_now(ledger.hourly.total)
    if total.spent_with_floor > 0.999 * total.spent:
        yield "Floor", _dollars(total.floor)
    elif total.spent_with_floor:
        yield (
            "Floor",
            f"{_dollars(total.floor)} against {_dollars(total.spent_with_floor)} spent while it was known",
        )
    yield "Saved by moves", _dollars(total.saved) + and_now(ledger.hourly_saving)


def _namespaces(ledger: CostLedger) -> list[Row]:
    rates = ledger.hourly.by_namespace()
    return [(name, spent, rates.get(name, 0.0)) for name, spent in ledger.spent.by_namespace().items()]


def _workloads(ledger: CostLedger) -> list[tuple[Payer, float, float]]:
    ranked = sorted(ledger.spent.workloads.items(), key=lambda each: (-each[1], each[0]))
    return [(payer, spent, ledger.hourly.workloads.get(payer, 0.0)) for payer, spent in ranked]


def _idle(ledger: CostLedger) -> list[tuple[Idle, float, float]]:
    rows = [(state, ledger.spent.idle.get(state, 0.0), ledger.hourly.idle.get(state, 0.0)) for state in Idle]
    return [row for row in rows if row[0] is not Idle.PREPAID or any(row[1:])]


def _days(ledger: CostLedger) -> Iterator[tuple[str, Dollars]]:
    """UTC days, as on a bill."""
    last = int(ledger.end // DAY)
    days = range(max(int(ledger.start // DAY), last - _DAYS + 1), last + 2)
    for (day, from_it), (_, from_next) in pairwise((day, since(ledger.readings, day * DAY)) for day in days):
        yield second_time(day * DAY)[:10], from_it - from_next


def _shortened(rows: list[Row], noun: str) -> list[Row]:
    if not (rest := rows[_MOST_ROWS:]):
        return rows
    more = f"({counted(len(rest), f'more {noun}')}; -o csv lists all)"
    return [*rows[:_MOST_ROWS], (more, sum(each[1] for each in rest), sum(each[2] for each in rest))]


def _table(title: str, rows: list[Row], ledger: CostLedger) -> RenderableType:
    whole = ledger.total.spent or 1.0
    cells = (
        (_dollars(spent), f"{spent / whole:.1%}", _hourly(rate) if ledger.has_prices else "unknown", name)
        for name, spent, rate in rows
    )
    return grid(("SPENT", "SHARE", "NOW/H", title), cells)


def _spelt(payer: Payer) -> str:
    if payer.name:
        return f"{payer.namespace}/{payer.name} ({payer.kind})"
    return f"{payer.namespace}: {'pods without a controller' if payer.kind == 'Pod' else 'smaller workloads'}"


def _totals(total: Dollars) -> dict[str, float]:
    return {
        "dollars": _rounded(total.spent),
        "floorDollars": _rounded(total.floor),
        "dollarsWithFloor": _rounded(total.spent_with_floor),
        "savedDollars": _rounded(total.saved),
        "unpricedNodeHours": _rounded(total.unpriced_node_hours),
    }


def _amounts(spent: float, rate: float) -> dict[str, float]:
    return {"dollars": _rounded(spent), "hourlyCost": _rounded(rate)}


def _rounded(amount: float) -> float:
    return round(amount, 8) + 0.0


def _dollars(amount: float) -> str:
    """In cents, once there is a dollar."""
    shown = round(amount, 4)
    return _hourly(shown) if abs(shown) < 1 else f"{'-' * (shown < 0)}${abs(shown):,.2f}"
