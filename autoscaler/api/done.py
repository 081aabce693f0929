"""What a repack really did, as opposed to what its report's spec planned."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, repeat

from autoscaler.api.report import (
    ConsolidationReport,
    ConsolidationReportStatus,
    Outcome,
    ReportedMove,
    ReportedNode,
    ReportedStep,
    StepState,
    StepStatus,
)


@dataclass(frozen=True, slots=True)
class DoneStep:
    """Added nodes, and the targets of moves, go by the names that the spec has for them."""

    wave: int
    state: StepState
    message: str
    removed: tuple[ReportedNode, ...]
    spared: tuple[ReportedNode, ...]
    """They were to go, and have not."""
    added: tuple[ReportedNode, ...]
    """Launched and kept, with the type and price that the cloud really gave."""
    discarded: tuple[ReportedNode, ...]
    """Launched, paid for, and terminated again."""
    moved: tuple[ReportedMove, ...]
    """Each with the node that its replacement really went to."""
    unmoved: tuple[ReportedMove, ...]
    committed: float = 0.0
    """As in `ReportedStep`, for the part of it that was done."""

    @property
    def is_for_saving(self) -> bool:
        return any(each.cause == "Underutilized" for each in (*self.removed, *self.spared))

    def was_empty(self, node: ReportedNode) -> bool:
        """Also if its pods went away by themselves before they could be moved."""
        no_moves = all(move.source != node.name for move in self.moved)
        return node.cause == "Empty" or (node.cause == "Underutilized" and no_moves)


@dataclass(frozen=True, slots=True)
class DoneRepack:
    """Costs are for an hour, in the report's unit."""

    steps: tuple[DoneStep, ...]
    """One for each step of the spec."""
    cost_before: float

    @property
    def removed(self) -> list[ReportedNode]:
        return [node for step in self.steps for node in step.removed]

    @property
    def added(self) -> list[ReportedNode]:
        return [node for step in self.steps for node in step.added]

    @property
    def discarded(self) -> list[ReportedNode]:
        return [node for step in self.steps for node in step.discarded]

    @property
    def moved(self) -> list[ReportedMove]:
        return [move for step in self.steps for move in step.moved]

    @property
    def cost_after(self) -> float:
        change = sum(each.hourly_cost for each in self.added) - sum(each.hourly_cost for each in self.removed)
        return round(self.cost_before + change + sum(step.committed for step in self.steps), 4) + 0.0

    @property
    def scale_down(self) -> float:
        """The price of the removed nodes that were empty. That is no saving."""
        empty = (node for step in self.steps for node in step.removed if step.was_empty(node))
        steps = (step for step in self.steps if all(map(step.was_empty, step.removed)))
        return sum(node.hourly_cost for node in empty) - sum(step.committed for step in steps)

    @property
    def saving(self) -> float:
        """By the steps that moved pods to save money. A node that had to go anyway saves nothing."""
        steps = [step for step in self.steps if step.is_for_saving]
        nodes = ((step, node) for step in steps for node in step.removed)
        gone = sum(node.hourly_cost for step, node in nodes if not step.was_empty(node))
        gone -= sum(step.committed for step in steps if not all(map(step.was_empty, step.removed)))
        return round(gone - sum(node.hourly_cost for step in steps for node in step.added), 4) + 0.0


def what_was_done(report: ConsolidationReport) -> DoneRepack:
    """So far, if it is still running. A dry run has done nothing."""
    planned, claims = report.spec.steps, {node: claim for claim, node in report.status.node_names.items()}
    unstated = StepStatus(
        state=StepState.DONE if report.status.outcome is Outcome.COMPLETED else StepState.WAITING
    )
    statuses = chain(report.status.steps, repeat(unstated))
    used = {claims.get(each.node, each.node) for step in report.status.steps for each in step.landings}
    steps = (_done(step, status, claims, used) for step, status in zip(planned, statuses, strict=False))
    return DoneRepack(tuple(steps), report.spec.cost_before)


def done_or_proposed(report: ConsolidationReport) -> DoneRepack:
    """A dry run is taken as if it had been carried out."""
    if report.status.outcome is Outcome.DRY_RUN:
        report = report.model_copy(update={"status": ConsolidationReportStatus(outcome=Outcome.COMPLETED)})
    return what_was_done(report)


def _done(step: ReportedStep, status: StepStatus, claims: Mapping[str, str], used: set[str]) -> DoneStep:
    landed = {each.pod: claims.get(each.node, each.node) for each in status.landings}
    is_done = status.state is StepState.DONE
    vanished = {each.pod for each in status.landings if each.vanished}
    moved = tuple(
        move.model_copy(update={"target": landed[move.pod]}) if landed.get(move.pod) else move
        for move in step.moves
        if (is_done or move.pod in landed) and move.pod not in vanished
    )
    unmoved = () if is_done else tuple(move for move in step.moves if move.pod not in landed)
    gone = status.removed
    if gone is None:  # it is still running, or the report or its CRD is an older version's
        emptied = {move.source for move in moved} - {move.source for move in unmoved}
        gone = [each.name for each in step.remove if is_done or each.name in emptied]
    added, discarded = _launched(step, status, set(claims.values()), used)
    removed = tuple(each for each in step.remove if each.name in gone)
    spared = tuple(each for each in step.remove if each.name not in gone)
    committed = (step.committed or 0.0) * len(removed) / max(len(step.remove), 1)
    return DoneStep(
        step.wave, status.state, status.message, removed, spared, added, discarded, moved, unmoved, committed
    )


def _launched(
    step: ReportedStep, status: StepStatus, joined: set[str], used: set[str]
) -> tuple[tuple[ReportedNode, ...], tuple[ReportedNode, ...]]:
    """Those that were kept, and the others."""
    if status.launched is None:
        nodes = [each for each in step.add if status.state is StepState.DONE or each.name in joined]
        kept = {each.name for each in nodes if status.state is not StepState.ROLLED_BACK or each.name in used}
    else:
        real = {each.claim: each.model_dump(exclude={"kept"}) for each in status.launched}
        nodes = [each.model_copy(update=real[each.name]) for each in step.add if each.name in real]
        kept = {each.claim for each in status.launched if each.kept}
    return tuple(n for n in nodes if n.name in kept), tuple(n for n in nodes if n.name not in kept)
