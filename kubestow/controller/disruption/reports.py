"""The ConsolidationReports: as last seen, and written so that their number stays bounded."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import UTC, datetime

import msgspec

from autoscaler.api.base import Condition, parse
from autoscaler.api.done import DoneRepack, what_was_done
from autoscaler.api.nodeclaim import NodeClaim
from autoscaler.api.report import (
    TRANSITIONS,
    ConsolidationReport,
    ConsolidationReportSpec,
    ConsolidationReportStatus,
    Landing,
    LaunchedNode,
    Outcome,
    ReportedNode,
    StepState,
    StepStatus,
)
from autoscaler.disruption.causes import Cause
from autoscaler.disruption.history import history_of
from autoscaler.migration.scope import is_ending
from kubestow.controller.context import Context
from kubestow.controller.disruption.describe import rounded
from kubestow.controller.nodeclaim.store import Claims
from kubestow.kube.errors import AlreadyExists, Conflict, NotFound
from kubestow.kube.resources import CONSOLIDATION_REPORTS
from kubestow.kube.timestamps import second_time, unix_time
from kubestow.observability import metrics
from kubestow.tasks import surviving, with_retries
from scheduler.model.node import Node

LATEST_CHECK = "latest-check"
"""The one report that every repack which changes nothing overwrites."""
_KEPT = 50


def decode_report(raw: bytes | msgspec.Raw) -> ConsolidationReport:
    return parse(ConsolidationReport, msgspec.json.decode(raw))


class ReportStore:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.by_name: dict[str, ConsolidationReport] = {}
        self.attended: set[str] = set()
        """Reports that this instance is carrying out, or has finished though the watch may not show it."""
        self.bound_listeners: list[Callable[[float | None, Mapping[str, int] | None], None]] = []
        """Each is told every search's bound in dollars and what its pods request, even without a report."""

    def seen(self, report: ConsolidationReport) -> None:
        self.by_name[report.metadata.name] = report

    def gone(self, name: str, uid: str = "") -> None:
        self.by_name.pop(name, None)
        self.attended.discard(name)

    def unfinished(self) -> list[ConsolidationReport]:
        """The repacks that nobody is carrying out any more."""
        running = (each for each in self.by_name.values() if each.status.outcome is Outcome.RUNNING)
        return [each for each in running if each.metadata.name not in {LATEST_CHECK, *self.attended}]

    @contextlib.asynccontextmanager
    async def begin(self, spec: ConsolidationReportSpec) -> AsyncIterator["RepackProgress"]:
        """Stores the steps before the block may take any. If the block breaks off, they are `unfinished`."""
        stamp = datetime.fromtimestamp(self._context.now(), UTC).strftime("%Y%m%d-%H%M%S")
        self.attended.add(name := f"repack-{stamp}-{secrets.token_hex(2)}")
        try:
            client, body = self._context.client, {"metadata": {"name": name}, "spec": spec.to_json()}
            try:
                written = await with_retries(lambda: client.create(CONSOLIDATION_REPORTS, body))
            except AlreadyExists:  # an earlier try arrived, though its reply did not
                written = await with_retries(lambda: client.get(CONSOLIDATION_REPORTS, name))
            report = parse(ConsolidationReport, written)
            self.by_name.setdefault(name, report)  # the ledger must know of it before any of its launches
            with surviving("repack", "old reports"):
                await self._prune()
            yield RepackProgress(self._context, report)
        except BaseException:
            self.attended.discard(name)
            raise

    async def note_check(self, spec: ConsolidationReportSpec, message: str) -> None:
        outcome = Outcome.DRY_RUN if spec.steps else Outcome.NOTHING_TO_DO
        known, news = self.by_name.get(LATEST_CHECK), (spec, outcome, message)
        if known is not None and (known.spec, known.status.outcome, known.status.message) == news:
            return
        if known is None:
            body = {"metadata": {"name": LATEST_CHECK}, "spec": spec.to_json()}
            written = await self._context.client.create(CONSOLIDATION_REPORTS, body)
        else:
            patch = [{"op": "add", "path": "/spec", "value": spec.to_json()}]
            written = await self._context.client.patch(CONSOLIDATION_REPORTS, LATEST_CHECK, patch, how="json")
        planned = spec.model_dump(include={"cost_after", "nodes_removed", "nodes_added", "pods_moved"})
        planned["overspent_dollars"] = 0.0 if spec.cost_unit.is_money else None
        status = _finished(self._context, outcome, message).model_copy(update=planned)
        await _write_status(self._context, LATEST_CHECK, written["metadata"]["uid"], status)

    async def _prune(self) -> None:
        dated = (each for name, each in sorted(self.by_name.items()) if name != LATEST_CHECK)
        old = [each for each in dated if each.status.outcome is not Outcome.RUNNING][: 1 - _KEPT]
        # The next leader learns of pauses and refusals from the reports.
        needed = [each for each in old if _has_lasting_effect(each, self._context.now())][-_KEPT:]
        for metadata in (each.metadata for each in old if each not in needed):
            with contextlib.suppress(NotFound, Conflict):
                await self._context.client.delete(CONSOLIDATION_REPORTS, metadata.name, uid=metadata.uid)


def _has_lasting_effect(report: ConsolidationReport, now: float) -> bool:
    history = history_of([report]).as_of(now, ())
    paused = ((unix_time(each.pause_until) or 0.0) > now for each in report.status.steps)
    return bool(history.refusals) or any(paused)


class RepackProgress:
    """The status of one repack that is under way."""

    def __init__(self, context: Context, report: ConsolidationReport) -> None:
        self._context, self.spec, self._metadata = context, report.spec, report.metadata
        self.steps = list(report.status.steps) or [StepStatus() for _ in report.spec.steps]
        self.node_names = dict(report.status.node_names)
        self.name, self._report = report.metadata.name, report
        self._launched: dict[str, LaunchedNode] = {}
        self.overspent = report.status.overspent_dollars or 0.0
        self._writing = asyncio.Lock()
        self._marked = self._written = 0

    def land(self, step: int, landing: Landing) -> None:
        self._change(step, landings=[*self.steps[step].landings, landing])

    def note_nodes(self, step: int, claims: Claims) -> None:
        """Records which nodes went and which were launched. Call it once, when the step has ended."""
        planned, launched = self.spec.steps[step], []
        for name in (each.claim for each in planned.add):
            claim = claims.by_name.get(name)
            if claim is not None and claim.status.offering is not None:
                self.note_launch(claim)
            if (node := self._launched.get(name)) is not None:
                launched.append(node.model_copy(update={"kept": claim is not None and not claim.deleting}))
        removed = [each.name for each in planned.remove if self._has_gone(each, claims)]
        self._change(step, removed=removed, launched=launched)

    def note_launch(self, claim: NodeClaim) -> None:
        launched = claim.choice.model_dump()
        if claim.choice.cost_unit is not self.spec.cost_unit:  # the planned price stands in
            planned = (each for step in self.spec.steps for each in step.add if each.claim == claim.name)
            launched["hourly_cost"] = sum(each.hourly_cost for each in planned)
        self._launched[claim.name] = LaunchedNode(claim=claim.name, **launched)

    def note_discarded(self, claim: str) -> None:
        for number, step in enumerate(self.steps):
            if any(each.claim == claim for each in step.launched or ()):
                nodes = (
                    n.model_copy(update={"kept": n.kept and n.claim != claim}) for n in step.launched or ()
                )
                self._change(number, launched=list(nodes))

    def mark(self, step: int, state: StepState, message: str = "", **more: object) -> None:
        assert (self.steps[step].state, state) in TRANSITIONS, f"a step cannot go on to {state}"
        self._change(step, state=state, message=message[:400], **more)
        self._marked += 1

    async def advance(self, step: int, state: StepState) -> None:
        self.mark(step, state)
        await self.save()

    async def tell(self, step: int, message: str) -> None:
        if self.steps[step].message != message[:400]:
            self._change(step, message=message[:400])
            self._marked += 1
            await self.save()

    async def save(self) -> None:
        """Returns once what has been marked is stored. Steps that advance together share one write."""
        mine = self._marked
        async with self._writing:
            if self._written < mine:
                marked = self._marked
                await self._write(ConsolidationReportStatus())
                self._written = marked

    async def finish(self) -> Outcome:
        failed = [each for each in self.steps if each.state is not StepState.DONE]
        outcome = Outcome.COMPLETED
        if failed:
            outcome = Outcome.ROLLED_BACK if len(failed) == len(self.steps) else Outcome.PARTIAL
        await self._write(_finished(self._context, outcome, failed[0].message if failed else ""))
        metrics.REPACKS.labels(outcome.value).inc()
        if self.spec.cost_unit.is_money:
            metrics.REPACK_SAVINGS.inc(max(self.done.saving, 0.0))
        return outcome

    @property
    def done(self) -> DoneRepack:
        """By the steps that have ended."""
        ended = [each if each.removed is not None else StepStatus() for each in self.steps]
        status = ConsolidationReportStatus(steps=ended, node_names=self.node_names)
        return what_was_done(self._report.model_copy(update={"status": status}))

    def _has_gone(self, removed: ReportedNode, claims: Claims) -> bool:
        if removed.claim:
            return (claim := claims.by_name.get(removed.claim)) is None or claim.deleting
        node = self._context.cluster.get(Node, removed.name)  # another autoscaler's, in a migration
        return node is None or is_ending(self._context.cluster, node)

    def _change(self, step: int, **changes: object) -> None:
        self.steps[step] = self.steps[step].model_copy(update=changes)

    async def _write(self, status: ConsolidationReportStatus) -> None:
        done = self.done
        change = 0.0 if self.spec.causes == Cause.MIGRATED else done.cost_before - done.cost_after
        figures = {
            "achieved_savings": rounded(change),
            "saved_by_moves": done.saving,
            "cost_after": done.cost_after,
            "nodes_removed": len(done.removed),
            "nodes_added": len(done.added),
            "pods_moved": len(done.moved),
            "overspent_dollars": rounded(self.overspent) if self.spec.cost_unit.is_money else None,
        }
        status = status.model_copy(update={"steps": self.steps, "node_names": self.node_names, **figures})
        await _write_status(self._context, self._metadata.name, self._metadata.uid, status)


def _finished(context: Context, outcome: Outcome, message: str) -> ConsolidationReportStatus:
    now = second_time(context.now())
    finished = Condition(
        type="Finished", status="True", reason=outcome.value, message=message, last_transition_time=now
    )
    return ConsolidationReportStatus(outcome=outcome, message=message, conditions=[finished], finish_time=now)


async def _write_status(
    context: Context, name: str, uid: str | None, status: ConsolidationReportStatus
) -> None:
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": uid},
        {"op": "add", "path": "/status", "value": status.to_json()},
    ]
    with contextlib.suppress(NotFound):  # someone has deleted the report, which need not stop the work
        await with_retries(
            lambda: context.client.patch(CONSOLIDATION_REPORTS, name, patch, how="json", subresource="status")
        )
