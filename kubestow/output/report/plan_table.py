"""A plan as text for a terminal or a log. The totals come last, where they stay on the screen."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import typer

from autoscaler.cost_unit import NOT_MONEY
from autoscaler.grouping import group_by
from autoscaler.node_prices import offering_key_of
from autoscaler.repack.outcome import Repack
from autoscaler.wording import counted
from kubestow.offline.device_wording import by_kind, device_kind, held_kind
from kubestow.output.report.plan import NodeReport, PlanReport, hourly_and_monthly
from kubestow.output.report.plan_range import range_lines
from kubestow.wording import by_workload, listed, printable
from scheduler.model.resources import CPU, MEMORY, PODS, is_extended
from scheduler.model.shape import Shape

_BAR_CELLS = 5
_NARROW = 110
_NO_GAP = 1e-6
_MANY_NODES = 10
_TEXT_COLUMNS = ("NODE", "TYPE", "ZONE", "CAPACITY")
_JOINED = "\0"
"""A space at which a line must not break."""


def print_table(report: PlanReport) -> None:
    """Colours are dropped when the output is not a terminal."""
    encoding = sys.stdout.encoding or "ascii"
    width = max(shutil.get_terminal_size((120, 24)).columns, 60)
    text = "\n".join(_PlanText(report, width, bars=width >= _NARROW and "utf" in encoding.lower()).lines())
    if "utf" not in encoding.lower():
        text = text.replace("×", "x").encode(encoding, "backslashreplace").decode(encoding)
    typer.echo(text, color=False if os.environ.get("NO_COLOR") else None)


class _PlanText:
    def __init__(self, report: PlanReport, width: int, *, bars: bool) -> None:
        self._report, self._width, self._bars = report, width, bars
        self._per_hour = f"{report.unit.symbol}/HOUR"

    def lines(self) -> Iterator[str]:
        report = self._report
        if receiving := [each for each in report.existing if each.arriving]:
            yield from _section(f"Use {counted(len(receiving), 'existing node')}", self._nodes(receiving))
        if report.launch:
            yield from _section(f"Launch {counted(len(report.launch), 'node')}", self._nodes(report.launch))
        if len(report.launch) > _MANY_NODES:
            yield from _section("Launches by type", self._by_type())
        if removals := report.proposal.removals:
            yield from _section(f"Remove {counted(len(removals), 'node')}", self._removed())
        if blocked := report.proposal.blocked:
            yield from _section(f"Cannot remove {counted(len(blocked), 'node')}", self._blocked(), "yellow")
        if unplaced := report.proposal.unplaced:
            yield from _section(f"No place for {counted(len(unplaced), 'pod')}", self._unplaced(), "red")
        if report.warnings:
            yield from _section("Warnings", self._bullets(report.warnings), "yellow")
        if report.assumptions:
            yield from _section("Assumptions", self._bullets(report.assumptions))
        for label, text in _totals(report):
            first, *rest = self._wrapped(text, 8)
            yield typer.style(f"{label:<8}", bold=True) + first[8:]
            yield from rest

    def _nodes(self, nodes: Sequence[NodeReport]) -> Iterator[str]:
        devices = sorted({name for each in nodes for name in each.requested if is_extended(name)})
        names = (name.rpartition("/")[2].upper() for name in devices)
        header = (*_TEXT_COLUMNS, self._per_hour, "CPU", "MEMORY", "PODS", *names)
        cells = [(*self._cells(each, devices), _dra_gpus(each)) for each in nodes]
        head, *rows = _table((*header, "DRA GPU"), cells, len(_TEXT_COLUMNS))
        yield head
        for row, each in zip(rows, nodes, strict=True):
            yield row
            yield from self._list(_contents(each), 4)
            for line in _device_lines(each):
                yield from self._wrapped(printable(line), 4)

    def _cells(self, each: NodeReport, devices: list[str]) -> tuple[str, ...]:
        requested, room = each.requested, each.node.allocatable
        counts = (
            f"{requested.get(name, 0)}/{room[name]}" if name in room else "" for name in (PODS, *devices)
        )
        return (
            *(each.node.name, *offering_key_of(each.node)),
            "" if each.price is None else f"{each.price:.4f}",
            self._fullness(requested.get(CPU, 0), room.get(CPU, 0), 1000, " cores"),
            self._fullness(requested.get(MEMORY, 0), room.get(MEMORY, 0), 2**30, "Gi"),
            *counts,
        )

    def _fullness(self, requested: int, room: int, unit: int, suffix: str) -> str:
        if not room:
            return ""
        # Rounded down, so that 100% means that nothing is left.
        percent = f"{requested * 100 // room:>3}%"
        if not self._bars:
            return percent
        filled = min(round(_BAR_CELLS * requested / room), _BAR_CELLS)
        return f"{room / unit:.1f}{suffix} {'█' * filled}{'░' * (_BAR_CELLS - filled)} {percent}"

    def _by_type(self) -> list[str]:
        prices: dict[tuple[str, str, str], list[float]] = {}
        for each in self._report.launch:
            instance_type, _, capacity_type = offering_key_of(each.node)
            prices.setdefault((each.pool, instance_type, capacity_type), []).append(each.price or 0)
        costliest_first = sorted(prices, key=lambda kind: -sum(prices[kind]))
        rows = [(*kind, f"{len(prices[kind]):,}", f"{sum(prices[kind]):.4f}") for kind in costliest_first]
        return _table(("POOL", "TYPE", "CAPACITY", "NODES", self._per_hour), rows, 3)

    def _removed(self) -> list[str]:
        rows = []
        for each in self._report.proposal.removals:
            price = "unknown" if each.node.name in self._report.unpriced else f"{each.removal.price:.4f}"
            rows.append((each.node.name, *offering_key_of(each.node)[:2], each.removal.cause, price))
        return _table(("NODE", "TYPE", "ZONE", "WHY", self._per_hour), rows, 4)

    def _blocked(self) -> Iterator[str]:
        blocked, hourly = self._report.proposal.blocked, self._report.unit.hourly
        for each in blocked[:_MANY_NODES]:
            waste = f", whose fix would save {hourly(each.waste)} an hour" if round(each.waste, 4) else ""
            yield typer.style(f"  {printable(each.node)}{waste}", fg="cyan")
            yield from self._wrapped(printable(str(each.blocker)), 4)
        if rest := blocked[_MANY_NODES:]:
            waste = hourly(sum(each.waste for each in rest))
            yield f"  and {len(rest):,} more, whose fixes would save {waste} an hour; -o json lists them"
        if unknown := sum(not each.is_priced for each in blocked):
            yield f"  What a fix would save was not worked out for {counted(unknown, 'node')}."

    def _unplaced(self) -> Iterator[str]:
        for reason, unplaced in group_by(self._report.proposal.unplaced, lambda each: each.reason).items():
            yield from self._list(by_workload(each.pod for each in unplaced), 2)
            yield from self._wrapped(printable(reason), 4)

    def _bullets(self, sentences: Sequence[str]) -> Iterator[str]:
        for sentence in sentences:
            first, *rest = self._wrapped(printable(sentence), 4)
            yield "  - " + first[4:]
            yield from rest

    def _list(self, entries: list[str], indent: int) -> list[str]:
        text = ", ".join(printable(each).replace(" ", _JOINED) for each in entries)
        return [typer.style(line.replace(_JOINED, " "), fg="cyan") for line in self._wrapped(text, indent)]

    def _wrapped(self, text: str, indent: int) -> list[str]:
        lines = textwrap.wrap(text, self._width - indent, break_long_words=False, break_on_hyphens=False)
        return [" " * indent + line for line in lines or [""]]


def _section(title: str, lines: Iterable[str], colour: str | None = None) -> Iterator[str]:
    yield typer.style(title, bold=True, fg=colour)
    yield from lines
    yield ""


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], first_number: int) -> list[str]:
    """Text goes to the left and numbers to the right. Empty columns are left out."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    used = [column for column in range(len(cells[0])) if any(row[column] for row in cells[1:])]
    formats = {c: f"{'<' if c < first_number else '>'}{max(len(row[c]) for row in cells)}" for c in used}
    head, *lines = [("  " + "  ".join(format(row[c], formats[c]) for c in used)).rstrip() for row in cells]
    return [typer.style(head, dim=True), *lines]


def _contents(each: NodeReport) -> list[str]:
    also = " or a CapacityBuffer" if each.purpose == "headroom" else ""
    entries = by_workload(each.arriving) or [f"kept free for the pool's {each.purpose}{also}"]
    if each.daemons:
        entries.append(f"+ {counted(len(each.daemons), 'DaemonSet pod')}")
    if each.staying:
        entries.append(f"+ {counted(len(each.staying), 'pod')} there already")
    return entries


def _dra_gpus(each: NodeReport) -> str:
    held, cards = each.milli_gpus
    return f"{round(held / 1000, 2):g}/{cards // 1000}" if cards else ""


def _device_lines(each: NodeReport) -> Iterator[str]:
    """What the node has, and what the arriving pods get. Pods that get the same share a line."""
    if each.devices:
        yield f"has {listed(by_kind(device_kind(one.id[0], one.device) for one in each.devices), 6)}"
    held = group_by(each.holdings, lambda one: one.pod)
    users = (pod for pod in each.arriving if pod.key in held)
    for kinds, pods in group_by(users, lambda pod: tuple(by_kind(map(held_kind, held[pod.key])))).items():
        claims = {frozenset(one.claim for one in held[pod.key]) for pod in pods}
        verb = "gets" if len(pods) == 1 else "share" if len(claims) == 1 else "each get"
        yield f"{listed(by_workload(pods), 6)} {verb} {', '.join(kinds)}"


def _totals(report: PlanReport) -> Iterator[tuple[str, str]]:
    proposal, repack = report.proposal, report.proposal.repack
    placed, unplaced = len(proposal.placements) - proposal.moved, len(proposal.unplaced)
    without = f", {unplaced:,} without a place" if unplaced else ""
    yield "Pods", f"{placed:,} placed{without}" if placed or unplaced else "none is waiting for a node"
    existing = f", {len(report.existing):,} existing" if report.existing else ""
    yield "Nodes", f"{len(report.launch):,} to launch{existing}"
    if repack is not None:
        yield "Repack", _repack(report, repack)
        if repack.turned_down:
            yield "Skipped", repack.turned_down[0].blocker.detail
    has_cost = (
        report.prepaid.cost
        or proposal.removals
        or any(each.pool for each in (*report.launch, *report.existing))
    )
    if has_cost:
        yield "Cost", _cost(report)
    if report.prepaid.cost:
        yield "Prepaid", _prepaid(report)
    yield from ((label, printable(text)) for label, text in range_lines(report.cost_range, report.unit))
    if not has_cost:
        return
    if (report.launch or repack) and (gap := report.gap_to(report.lower_bound)) is not None:
        yield "Bound", _bound(report, gap)
    elif report.launch and (gap := report.gap_to(report.spread_bound)) is not None:
        yield "Bound", f"at most {gap:.1%} above the cheapest plan that also spreads replicas over every zone"
    yield "Prices", printable(_prices(report))


def _repack(report: PlanReport, repack: Repack) -> str:
    proposal = report.proposal
    text = "no other node is worth removing" if proposal.blocked else "no node is worth removing"
    if not repack.settled:
        text = "the search ran out of time before it found a node to remove"
    if not any(each.pool for each in (*report.launch, *report.existing)):
        text = "no node belongs to a known NodePool, so none can go"
    elif len(proposal.blocked) == sum(bool(each.pool) for each in (*report.launch, *report.existing)):
        text = "every node of a NodePool is blocked"
    if proposal.removals:
        removed, moved = counted(len(proposal.removals), "node"), counted(proposal.moved, "pod")
        text = f"{removed} to remove and {moved} to move, in {counted(len(repack.waves), 'wave')}"
    gap = report.gap_to(report.lower_bound)
    return (
        text
        if repack.settled or (gap is not None and gap < _NO_GAP)
        else f"{text}. A longer --time-limit may find more"
    )


def _cost(report: PlanReport) -> str:
    text, hourly = hourly_and_monthly(report.cost, report.unit), report.unit.hourly
    saving = round(report.saving or 0.0, 4)
    if report.cost_before and saving and hourly(report.cost_before) != hourly(report.cost):
        text += f" ({'down' if saving > 0 else 'up'} from {hourly(report.cost_before)} an hour)"
    if report.per_node_cost:
        text += f". That includes {hourly(report.per_node_cost)} an hour of per-node costs, such as disks"
    if report.unpriced:
        nodes = f"{counted(len(report.unpriced), 'node')} without a price ({listed(report.unpriced)})"
        text += f". That leaves out {nodes}, so no saving is stated. See the warnings"
    if outside := sum(not each.pool for each in report.existing):
        text += f". Not counted: {counted(outside, 'node')} outside the NodePools"
    return printable(text)


def _prepaid(report: PlanReport) -> str:
    prepaid, hourly = report.prepaid, report.unit.hourly
    text = f"{hourly(prepaid.cost)} an hour of that is for capacity reservations and commitments"
    text += f", of which {hourly(prepaid.unused)} is unused" if round(prepaid.unused, 4) else ", all used"
    if round(prepaid.covered, 4):
        text += f". Commitments pay for {hourly(prepaid.covered)} of the nodes' prices"
    return text


def _bound(report: PlanReport, gap: float) -> str:
    if gap < _NO_GAP:
        return "this is the cheapest possible plan for these pods (proven)"
    hourly = report.unit.hourly
    bound, blocked = (
        report.lower_bound or 0.0,
        " even with nothing blocked" if report.proposal.blocked else "",
    )
    text = (
        f"a perfect plan could save at most {hourly(report.cost - bound)} an hour more: it is proven that "
        f"these pods cannot run for less than {hourly(bound)}{blocked}. This plan is {gap:.1%} above that"
    )
    if ignored := report.bounds_ignore:
        return (
            f"it is proven that these pods cannot run for less than {hourly(bound)} an hour, and this "
            f"plan is {gap:.1%} above that. The proof leaves out the NodePools' {' and '.join(ignored)}, "
            "which the plan keeps to. So the gap includes their cost, and a longer search cannot save that"
        )
    spread_gap = report.gap_to(report.spread_bound)
    if spread_gap is not None and spread_gap < gap - 0.001:
        text += (
            f". If replicas must also be spread over zones and nodes, as here, the least is "
            f"{hourly(report.spread_bound or 0)}, and this plan is {spread_gap:.1%} above it"
        )
    if report.launch and any(_has_preferences(each.pod.shape) for each in report.proposal.placements):
        text += ". The gap includes what is paid for the pods' preferences, which --preference-price sets"
    return text


def _has_preferences(shape: Shape) -> bool:
    return bool(shape.node_preferences or shape.pod_preferences) or not all(
        each.hard for each in shape.spread
    )


def _prices(report: PlanReport) -> str:
    if not report.unit.is_money:
        return f"{report.price_source}. {NOT_MONEY}"
    if report.priced_at is None:
        return report.price_source + ", which does not say how old they are" * report.prices_can_age
    age = counted(max((report.made_at - report.priced_at).days, 0), "day")
    return f"{report.price_source}, read on {report.priced_at:%Y-%m-%d} ({age} old)"
