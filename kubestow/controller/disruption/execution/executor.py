"""Carries out one repack: begins each step when it is due, rolls back those that fail, and reports."""

import asyncio
import logging
from dataclasses import dataclass

from autoscaler.api.report import Outcome, RefusedEviction, StepState
from autoscaler.disruption.causes import Cause
from autoscaler.disruption.history import cooldown, longest_backoff
from autoscaler.disruption.pods import needs_moving
from kubestow.controller.context import Context
from kubestow.controller.disruption.describe import describe
from kubestow.controller.disruption.execution.admission import StepAdmission
from kubestow.controller.disruption.execution.cleanup import NodeRemover
from kubestow.controller.disruption.execution.failures import EvictionRefused, StepCancelled, StepFailed
from kubestow.controller.disruption.execution.in_flight import InFlight, RunningRepack, RunningStep, StepPhase
from kubestow.controller.disruption.execution.steps import StepRunner, eviction_reason_for
from kubestow.controller.disruption.outcomes import judge_launches
from kubestow.controller.disruption.reports import RepackProgress, ReportStore
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims
from kubestow.controller.nodepool.backoffs import Backoffs
from kubestow.controller.provisioning.limit_recheck import PoolLimits
from kubestow.controller.termination.evacuation_queue import EvacuationQueue
from kubestow.controller.termination.eviction_reason import EvictionReason
from kubestow.kube.errors import Fenced
from kubestow.kube.timestamps import second_time
from kubestow.tasks import note_failure, surviving

log = logging.getLogger(__name__)

_ADMIT_SECONDS = 1.0
_USUAL_INTERVAL = 60.0
_BROKEN_OFF = "its report could not be written"
_Turns = asyncio.Queue[tuple[RunningStep, StepCancelled | None]]
"""A report's steps as they fall due, or are given up."""
_Ending = Outcome | Exception


@dataclass(frozen=True, slots=True)
class Executor:
    """A repack's steps are in flight at once. If it breaks off, `Recovery` settles it from its reports."""

    _context: Context
    _claims: Claims
    _mirror: ClaimMirror
    _backoffs: Backoffs
    _evacuations: EvacuationQueue
    _limits: PoolLimits
    _reports: ReportStore
    _in_flight: InFlight
    _steps: StepRunner
    _remover: NodeRemover

    async def run(self, repack: RunningRepack) -> bool:
        """Whether every step was done."""
        try:
            async with asyncio.TaskGroup() as group:
                reports = await self._admit(repack, group)
        finally:
            self._steps.release(repack, [move for each in repack.steps for move in each.step.moves])
            self._in_flight.remove(repack)
        results = [each.result() for each in reports]
        if errors := [each for each in results if isinstance(each, Exception)]:
            raise ExceptionGroup("reports broke off", errors)
        return all(each is Outcome.COMPLETED for each in results)

    async def _admit(self, repack: RunningRepack, group: asyncio.TaskGroup) -> list[asyncio.Task[_Ending]]:
        """The first report is written at once, and each other when the first of its steps is due."""
        admission = StepAdmission(self._context, self._limits, self._in_flight, repack)
        turns: dict[int, _Turns] = {0: asyncio.Queue()}
        reports = [group.create_task(self._run_report(repack, 0, turns[0]))]
        while any(each.phase is StepPhase.WAITING for each in repack.steps):
            for running, cancelled in admission.due():
                running.phase, number = StepPhase.BEGUN, running.report
                if number not in turns:
                    turns[number] = asyncio.Queue()
                    reports.append(group.create_task(self._run_report(repack, number, turns[number])))
                turns[number].put_nowait((running, cancelled))
            await repack.step_ended.wait(_ADMIT_SECONDS)
        return reports

    async def _run_report(self, repack: RunningRepack, number: int, turns: _Turns) -> _Ending:
        """If it breaks off, its steps are left to `Recovery`, and the other reports go on."""
        try:
            return await self._carry_out(repack, number, turns)
        except Exception as error:
            for running in repack.steps:
                if running.report == number and running.phase is not StepPhase.ENDED:
                    repack.failed_parts.setdefault(running.step.part, _BROKEN_OFF)
                    self._steps.release(repack, running.step.moves)
                    self._end(running)
            return error

    def _end(self, running: RunningStep) -> None:
        running.phase = StepPhase.ENDED
        self._in_flight.steps.discard(running)
        running.repack.step_ended.notify()
        self._evacuations.signal.notify()

    async def _carry_out(self, repack: RunningRepack, number: int, turns: _Turns) -> Outcome:
        await repack.wait_for_turn()
        waves = repack.reports[number]
        spec = describe(self._context.cluster, repack.plan_from(number), waves, repack.claims)
        async with self._reports.begin(spec) as progress:
            fields = {"causes": spec.causes, "costBefore": spec.cost_before, "costAfter": spec.cost_after}
            log.info("Repacking", extra=fields | spec.cost_unit.log_fields)
            async with asyncio.TaskGroup() as group:
                for _ in spec.steps:
                    group.create_task(self._attempt(*await turns.get(), progress))
            outcome = await progress.finish()
        ended = {"outcome": outcome.value, "saved": progress.done.saving}
        log.info("The repack has ended", extra=ended | spec.cost_unit.log_fields)
        return outcome

    async def _attempt(
        self, running: RunningStep, cancelled: StepCancelled | None, progress: RepackProgress
    ) -> None:
        began, step, number, repack = self._context.now(), running.step, running.number, running.repack
        failure: Exception | None = cancelled
        try:
            if failure is None:
                await self._steps.carry_out(running, progress)
        except Fenced:
            raise
        except Exception as error:
            failure = error
        self._steps.release(repack, step.moves)
        if moving := progress.steps[number].state is StepState.MOVING:
            repack.prepared.append(step)
        if failure is not None:
            note_failure("repack", f"the step for {step.removals[0].node}", failure, StepFailed)
            repack.failed_parts.setdefault(step.part, str(failure))
            for removed in progress.spec.steps[number].remove if moving else ():
                eviction_reason = eviction_reason_for(step, removed.name, progress)
                with surviving("repack", f"the rollback for {removed.name}", StepFailed):
                    await self._remover.undo_or_finish(removed, eviction_reason, had_moves=bool(step.moves))
        was_tried = moving or not isinstance(failure, StepCancelled)
        if running.launched and was_tried and step.removals[0].optional and not step.migrates:
            judge_launches(self._backoffs, step, began, "" if moving else str(failure))
        self._count_overspend(progress, number, began)
        # Once for each step, since another repack may later remove the nodes that it added or spared.
        progress.note_nodes(number, self._claims)
        await self._delete_unused(running, progress)
        self._note_outcome(running, failure, progress)
        self._end(running)
        await progress.save()

    def _note_outcome(
        self, running: RunningStep, failure: Exception | None, progress: RepackProgress
    ) -> None:
        now, interval = self._context.now(), self._context.settings.repack_interval or _USUAL_INTERVAL
        history, number, refusals = self._in_flight.history, running.number, []
        if failure is None:
            pause = second_time(now + cooldown(interval)) if running.step.moves else None
            progress.mark(number, StepState.DONE, pause_until=pause)
        else:
            backoff = history.backoff((each.node for each in running.step.removals), interval)
            pause = None if isinstance(failure, StepCancelled) else second_time(now + backoff)
            if isinstance(failure, EvictionRefused):
                until = None if failure.in_dry_run else second_time(now + longest_backoff(interval))
                pod, answer = failure.pod, failure.answer[:300]
                refusals = [RefusedEviction(pod=pod.key, uid=pod.uid, message=answer, until=until)]
            progress.mark(number, StepState.ROLLED_BACK, str(failure), pause_until=pause, refusals=refusals)
        self._in_flight.record(progress.spec.steps[number], progress.steps[number])

    async def _delete_unused(self, ended: RunningStep, progress: RepackProgress) -> None:
        """Ends the part's new nodes that are empty because it failed, or their pods went away meanwhile."""
        repack = ended.repack
        part = [each for each in repack.steps if each.step.part == ended.step.part]
        if failed := ended.step.part in repack.failed_parts:
            waiting = (each.step for each in part if each.phase is StepPhase.WAITING)
            self._steps.release(repack, [move for step in waiting for move in step.moves])
        # A node for headroom has no moves, and another scheduler's pod may still come to one.
        served = {move.target for each in part for move in each.step.moves if self._context.serves(move.pod)}
        over = (each for each in part if each is ended or each.phase is StepPhase.ENDED)
        for launch in [launch for each in over for launch in each.step.launches]:
            claim = repack.claims[launch.name]
            pods = self._context.cluster.planned.pods_on(self._mirror.name_of(claim))
            if not any(map(needs_moving, pods)) and (failed or launch.name in served):
                with surviving("repack", f"the unused NodeClaim {claim}", StepFailed):
                    eviction_reason = EvictionReason(Cause.EMPTY, report=progress.name)
                    if await self._remover.delete_if_empty(claim, eviction_reason):
                        progress.note_discarded(claim)

    def _count_overspend(self, progress: RepackProgress, number: int, since: float) -> None:
        added = (self._claims.by_name.get(each.claim) for each in progress.spec.steps[number].add)
        launched = (each.choice for each in added if each is not None and each.status.provider_id)
        price = sum(each.price for each in launched if each.cost_unit.is_money)
        progress.overspent += price * (self._context.now() - since) / 3600
