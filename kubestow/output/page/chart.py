"""Lays series of costs out in a box of 100 by 100, with 0 at the bottom. `chart.html` draws the result."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal, TypeAlias

from autoscaler.cost_unit import CostUnit
from kubestow.output.page.figures import hourly, moment

_HOUR, _DAY = 3600, 86400
_INTERVALS = (5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *(_HOUR * n for n in (1, 2, 3, 6, 12, 24, 48)))
_MOST_TICKS = 6
MOST_COLUMNS = 400
_SHORTEST_SECONDS = 10.0
_PRESENT = 0.03
"""The share of the width that is added on the right, so that a change a moment ago can be seen."""

Mark: TypeAlias = tuple[float, str]
Role: TypeAlias = Literal["cost", "floor", "other"]
"""Kubestow's cost, its lower bound, and a cost to compare it with. Each has its own stroke."""
_Corner: TypeAlias = tuple[float, float]


@dataclass(frozen=True, slots=True)
class ChartSeries:
    name: str
    role: Role
    points: Sequence[tuple[float, float | None]]
    """In order of time: Unix seconds, and the cost an hour until the next point, or None if unknown."""

    def mean(self, start: float, end: float) -> float | None:
        """Over the part of that time for which it is known."""
        first = max(bisect_right(self.points, start, key=lambda each: each[0]) - 1, 0)
        steps = [*self.points[first : bisect_right(self.points, end, key=lambda each: each[0])], (end, None)]
        known = [
            (v, until - max(since, start)) for (since, v), (until, _) in pairwise(steps) if v is not None
        ]
        seconds = sum(length for _, length in known)
        return sum(value * length for value, length in known) / seconds if seconds else None


@dataclass(frozen=True, slots=True)
class DrawnSeries:
    name: str
    role: Role
    path: str
    """SVG path data."""


@dataclass(frozen=True, slots=True)
class Chart:
    lines: Sequence[DrawnSeries]
    area: str
    """The path of what lies under the cost."""
    gap: str
    """The path of what lies between the cost and the other cost or, without one, the floor."""
    levels: Sequence[Mark]
    ticks: Sequence[Mark]
    repacks: Sequence[Mark]
    readings: Sequence[tuple[float, float, str]]
    """Left edge, width and the text to show under the pointer."""


def chart(
    series: Sequence[ChartSeries],
    end: float,
    *,
    repacks: Sequence[Mark] = (),
    stages: Sequence[str] = (),
    unit: CostUnit = CostUnit.DOLLARS,
) -> Chart:
    """Any number of points may be given: many are averaged. With `stages`, times are 0, 1, 2 and so on."""
    series = [each for each in series if any(value is not None for _, value in each.points)]
    times = sorted({time for each in series for time, _ in each.points if time <= end}) or [end]
    start, seconds = times[0], end - times[0]
    if len(times) > MOST_COLUMNS:
        times = [*(start + (times[-1] - start) * n / MOST_COLUMNS for n in range(MOST_COLUMNS)), times[-1]]
    if not stages:
        seconds = max(seconds, _SHORTEST_SECONDS) * (1 + _PRESENT)
    columns = list(pairwise((*times, start + seconds)))
    values = [[each.mean(*column) for column in columns] for each in series]
    levels = _levels(max((value or 0.0 for row in values for value in row), default=0.0))

    def x(time: float) -> float:
        return round(100 * (time - start) / seconds, 2)

    def y(cost: float) -> float:
        return round(100 - 100 * max(cost, 0.0) / levels[-1], 2)

    def corners(row: Sequence[float | None], run: Sequence[int]) -> list[_Corner]:
        return [(x(edge), y(row[number] or 0.0)) for number in run for edge in columns[number]]

    def between(one: Sequence[float | None], other: Sequence[float | None]) -> str:
        return "".join(
            f"M{_line((*corners(one, run), *reversed(corners(other, run))))}Z" for run in _known(one, other)
        )

    def reading(number: int) -> str:
        known = ((each.name, row[number]) for each, row in zip(series, values, strict=True))
        amounts = (f"{name} {hourly(value, unit)}" for name, value in known if value is not None)
        return " · ".join((stages[number] if stages else moment(times[number], "%b %d %H:%M:%S"), *amounts))

    by_role = {each.role: row for each, row in zip(series, values, strict=True)}
    unknown: list[float | None] = [None] * len(columns)
    cost = by_role.get("cost", unknown)
    return Chart(
        lines=[
            DrawnSeries(each.name, each.role, "".join(f"M{_line(corners(row, run))}" for run in _known(row)))
            for each, row in zip(series, values, strict=True)
        ],
        area=between(cost, [0.0] * len(columns)),
        gap=between(cost, by_role.get("other") or by_role.get("floor") or unknown),
        levels=[(y(each), f"{'$' * unit.is_money}{each:,g}") for each in levels],
        ticks=[(x(time), text) for time, text in _ticks(start, end, stages) if 3 <= x(time) <= 97],
        repacks=[(x(time), name) for time, name in repacks if start <= time <= end],
        readings=[
            (x(left), round(x(right) - x(left), 2), reading(number))
            for number, (left, right) in enumerate(columns)
            if x(right) > x(left)
        ],
    )


def _known(*rows: Sequence[float | None]) -> list[list[int]]:
    """The runs of columns in which every row has a value."""
    runs = groupby(range(len(rows[0])), lambda number: all(row[number] is not None for row in rows))
    return [list(run) for known, run in runs if known]


def _line(corners: Iterable[_Corner]) -> str:
    return " ".join(f"{x:g},{y:g}" for (x, y), _ in groupby(corners))


def _levels(highest: float) -> list[float]:
    """Round amounts from zero to just above the highest."""
    highest = max(highest * 1.02, 0.01) if highest > 0 else 1.0
    unit = 10 ** math.floor(math.log10(highest / 5))
    step = next(unit * each for each in (1, 2, 5, 10, 20) if unit * each * 5 >= highest)
    return [round(step * each, 6) for each in range(math.ceil(highest / step) + 1)]


def _ticks(start: float, end: float, stages: Sequence[str]) -> list[Mark]:
    if stages:
        named = [(number + 0.5, name) for number, name in enumerate(stages)]
        return named[:: math.ceil(len(named) / _MOST_TICKS)]
    least = (end - start) / _MOST_TICKS
    interval = next((each for each in _INTERVALS if each >= least), math.ceil(least / _DAY) * _DAY)
    pattern = "%H:%M:%S" if interval < 60 else "%H:%M" if interval < _DAY // 4 else "%b %d %H:%M"
    times = range(math.ceil(start / interval) * interval, int(end) + 1, interval)
    return [(time, moment(time, "%b %d" if interval >= _DAY else pattern)) for time in times]
