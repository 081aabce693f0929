"""ConsolidationReports as text for a terminal or a log."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from autoscaler.api.done import DoneRepack, DoneStep, done_or_proposed, what_was_done
from autoscaler.api.report import (
    ConsolidationReport,
    ConsolidationReportSpec,
    Outcome,
    ReportedNode,
)
from autoscaler.cost_unit import CostUnit
from autoscaler.disruption.blockers import TURNED_DOWN
from autoscaler.grouping import group_by
from autoscaler.wording import counted
from kubestow.output.report.terminal import grid
from kubestow.wording import listed, printable

_COLOURS = {Outcome.COMPLETED: "green", Outcome.PARTIAL: "yellow", Outcome.ROLLED_BACK: "red"}
_MOST_BLOCKED = 15
_ROW = "{:<29} {:<15} {:>10} {:>10} {:>10} {:>7} {:>5} {:>5}  {}"
HEADING = _ROW.format(
    "NAME", "OUTCOME", "BEFORE/H", "AFTER/H", "SAVED/H", "REMOVED", "ADDED", "MOVED", "CAUSE"
)


def summary_row(report: ConsolidationReport) -> str:
    done, hourly = done_or_proposed(report), report.spec.cost_unit.hourly
    amounts = done.cost_before, done.cost_after, what_was_done(report).saving
    money = [hourly(each).replace(" units", " u") for each in amounts]  # to keep to the columns
    if report.spec.unpriced_nodes:
        money[:2] = ["unknown"] * 2
    counts = (len(done.removed), len(done.added), len(done.moved))
    row = _ROW.format(report.metadata.name, report.status.outcome.value, *money, *counts, report.spec.causes)
    return printable(row).rstrip()


def as_json(report: ConsolidationReport) -> dict[str, Any]:
    """The object as it is stored, and in `status.done` what that comes to."""
    stored, done = report.to_json(), what_was_done(report)
    if not report.spec.cost_unit.is_money:
        stored["status"].pop("overspentDollars", None)
    stored["status"]["done"] = {
        "costAfter": done.cost_after,
        "saving": done.saving,
        "scaleDown": round(done.scale_down, 4),
        "nodesRemoved": len(done.removed),
        "nodesAdded": len(done.added),
        "nodesDiscarded": len(done.discarded),
        "podsMoved": len(done.moved),
    }
    return stored


def details(report: ConsolidationReport) -> Iterator[RenderableType]:
    spec, status, done = report.spec, report.status, done_or_proposed(report)
    outcome = (status.outcome.value, _COLOURS.get(status.outcome, ""))
    yield Text.assemble((printable(report.metadata.name), "bold"), "  ", outcome)
    yield grid(None, _figures(report, done))
    if rows := list(_step_rows(done, report)):
        yield Text("\nSteps", "bold")
        per_hour = f"{spec.cost_unit.symbol}/HOUR"
        yield grid(("WAVE", "", "NODE", "TYPE", "ZONE", per_hour, "WHY, AND WHICH PODS"), rows)
    if spec.stranded:
        reasons = group_by((each.partition(": ") for each in spec.stranded), lambda each: each[2])
        yield Text("\nNo room was found for", "bold")
        yield grid(None, ((f"{listed(pod for pod, *_ in pods)}: {why}",) for why, pods in reasons.items()))
    if spec.stayed:
        yield from _stayed(spec)


def _figures(report: ConsolidationReport, done: DoneRepack) -> Iterator[tuple[str, str]]:
    spec, status, hourly = report.spec, report.status, report.spec.cost_unit.hourly
    when = {Outcome.DRY_RUN: "if it were carried out: ", Outcome.RUNNING: "so far: "}.get(status.outcome, "")
    if spec.unpriced_nodes:
        left_out = f"without {listed(spec.unpriced_nodes)}, which the catalog has no price for"
        yield "Cost", f"{when}{hourly(done.cost_after)} an hour, {left_out}. Fix: add the type to the catalog"
    elif done.cost_after == done.cost_before:
        yield "Cost", f"{hourly(spec.cost_before)} an hour"
    else:
        yield "Cost", f"{when}{hourly(done.cost_before)} an hour before, {hourly(done.cost_after)} after"
    if not spec.cost_unit.is_money:
        yield "Unit", "cost units (u), which are not money: the catalog had no prices"
    if done.saving:
        yield "Saving", f"{hourly(done.saving)} an hour by moving pods"
    if done.scale_down:
        yield "Scale-down", f"{hourly(done.scale_down)} an hour by removing empty nodes"
    if spec.steps:
        changes = _changes(len(done.removed), len(done.added), len(done.moved))
        discarded = f", {counted(len(done.discarded), 'node')} launched and given back" * bool(done.discarded)
        yield "Changes", changes + discarded
        if (planned := _changes(spec.nodes_removed, spec.nodes_added, spec.pods_moved)) != changes:
            yield "Planned", f"{planned}, for {hourly(spec.cost_after)} an hour"
    told = group_by((step for step in done.steps if step.message), lambda step: (step.state, step.message))
    for (state, message), steps in told.items():
        nodes = listed(each.name for step in steps for each in (*step.removed, *step.spared))
        yield state.value, f"{nodes}: {message}"
    best = next((each for each in spec.stayed if each.message.startswith(TURNED_DOWN)), None)
    if best is not None and not spec.steps:
        yield "Skipped", best.message
    if spec.lower_bound is not None and not spec.unpriced_nodes:
        yield "Bound", f"no nodes can run these pods for less than {hourly(spec.lower_bound)} an hour"
    if status.message and all(status.message != message for _, message in told):
        is_check = status.outcome in (Outcome.DRY_RUN, Outcome.NOTHING_TO_DO)
        yield "Note" if is_check else "Problem", status.message


def _changes(removed: int, added: int, moved: int) -> str:
    return f"{counted(removed, 'node')} removed, {added} added, {counted(moved, 'pod')} moved"


def _step_rows(done: DoneRepack, report: ConsolidationReport) -> Iterator[tuple[str, ...]]:
    names, said, hourly = report.status.node_names, set[str](), report.spec.cost_unit.hourly
    spared = "to remove" if report.status.outcome is Outcome.RUNNING else "kept"

    def row(step: DoneStep, action: str, node: ReportedNode, *notes: str) -> tuple[str, ...]:
        name, note = names.get(node.name, node.name), ": ".join(filter(None, notes))
        return str(step.wave + 1), action, name, node.instance_type, node.zone, hourly(node.hourly_cost), note

    for step in done.steps:
        for node in step.added:
            yield row(step, "add", node, _pods(step, "receives", node.name))
        for node in step.discarded:
            yield row(step, "give back", node)
        for node in step.removed:
            detail = "" if node.detail in said else node.detail
            said.add(node.detail)
            yield row(step, "remove", node, node.cause, detail, _pods(step, "evicts", node.name))
        for node in step.spared:
            yield row(step, spared, node, _pods(step, "evicts", node.name))
        targets = {move.target for move in step.moved if move.target} - {node.name for node in step.added}
        for target in sorted(targets):
            pods = _pods(step, "receives", target)
            yield str(step.wave + 1), "fill", names.get(target, target), "", "", "", pods


def _pods(step: DoneStep, verb: str, node: str) -> str:
    moves = (move for move in step.moved if node == (move.target if verb == "receives" else move.source))
    owners = Counter(move.owner.partition("/")[2] or move.pod for move in moves)
    names = ", ".join(f"{owner} ×{count}" for owner, count in owners.most_common())
    return names and f"{verb} {names}"


def _stayed(spec: ConsolidationReportSpec) -> Iterator[RenderableType]:
    """Nodes that the same thing holds share a row, and each remedy is given once."""
    groups = list(group_by(spec.stayed, lambda each: each.message).values())
    rows, remedies, unit = [], set[str](), spec.cost_unit
    for group in groups[:_MOST_BLOCKED]:
        first = group[0]
        price, waste = sum(each.hourly_cost for each in group), sum(each.wasted_cost for each in group)
        why = first.message if first.remedy in remedies else first.in_words
        remedies.add(first.remedy)
        saves = _fix_saves(unit, waste, len(group), sum(not each.priced for each in group))
        rows.append((listed((each.node for each in group), 1), unit.hourly(price), saves, why))
    yield Text("\nNodes that stayed", "bold")
    yield grid(("NODE", f"{unit.symbol}/HOUR", "FIX SAVES", "BLOCKED BY"), rows)
    if len(groups) > _MOST_BLOCKED or len(spec.stayed) < sum(each.nodes for each in spec.stayed_totals):
        totals = (
            (
                t.reason,
                str(t.nodes),
                unit.hourly(t.hourly_cost),
                _fix_saves(unit, t.wasted_cost, t.nodes, t.unpriced),
            )
            for t in spec.stayed_totals
        )
        yield Text("\nAll that stayed, by reason", "bold")
        yield grid(("REASON", "NODES", f"{unit.symbol}/HOUR", "FIX SAVES"), totals)


def _fix_saves(unit: CostUnit, saving: float, nodes: int, unpriced: int) -> str:
    return "unknown" if unpriced == nodes else "at least " * bool(unpriced) + unit.hourly(saving)
