"""Takes one step of a repack: dry run, launch, check again, cordon, move, remove."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from autoscaler.api.report import StepState
from autoscaler.disruption.pods import placeholder_key
from autoscaler.inventory import ManagedNode
from autoscaler.repack.outcome import Move, Step
from autoscaler.workloads import workload_of
from kubestow.controller.context import Context
from kubestow.controller.disruption.execution.admission import BUDGET_SECONDS, PoolBudgets
from kubestow.controller.disruption.execution.cleanup import NodeRemover, bring_to
from kubestow.controller.disruption.execution.failures import StepCancelled, StepFailed
from kubestow.controller.disruption.execution.in_flight import InFlight, RunningRepack, RunningStep, StepPhase
from kubestow.controller.disruption.execution.launch import StepLauncher
from kubestow.controller.disruption.execution.moves import Mover, StepMoves
from kubestow.controller.disruption.reports import RepackProgress
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.nodes import RemovalStage
from kubestow.controller.termination.evacuation_queue import EvacuationQueue
from kubestow.controller.termination.eviction_reason import EvictionReason
from kubestow.controller.termination.evictor import Evictor
from kubestow.tasks import BackgroundTasks, comes_true, surviving
from scheduler.model.node import Node
from scheduler.rules.spread import constraints_of

_SETTLING_SECONDS = 15.0
_POLL_SECONDS = 1.0
_SLOW_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class StepRunner:
    _context: Context
    _mirror: ClaimMirror
    _evictor: Evictor
    _evacuations: EvacuationQueue
    _in_flight: InFlight
    _step_launcher: StepLauncher
    _mover: Mover
    _remover: NodeRemover

    async def carry_out(self, running: RunningStep, progress: RepackProgress) -> None:
        """Raises StepFailed, and leaves the rollback to the caller."""
        step, repack = running.step, running.repack
        optional = all(each.optional for each in step.removals)
        await self._wait_for_domains(running)
        if node := self._in_flight.already_draining(step):
            raise StepCancelled(f"{node} is being drained already")
        # Some operators move a pod when they refuse its real eviction, so drift does not stop at a dry run.
        if optional and not any(each.cause.renews for each in step.removals):
            await self._mover.dry_run_all(step.moves)
        await progress.advance(running.number, StepState.LAUNCHING)
        await repack.wait_for_turn()
        await self._step_launcher.launch(running, progress)
        running.launched = bool(step.launches)
        if step.launches:  # a node that has just turned Ready can be tainted not-ready once more, briefly
            await comes_true(
                lambda: not self._in_flight.why_invalid(running), _SETTLING_SECONDS, every=_POLL_SECONDS
            )
            await self._wait_for_budgets(running)
        running.phase = StepPhase.MOVING
        await repack.wait_for_turn()
        self._in_flight.check(running)
        await progress.advance(running.number, StepState.MOVING)
        await asyncio.gather(*(bring_to(self._context, n.node, RemovalStage.CORDONED) for n in step.removals))
        await repack.wait_for_turn()
        self._in_flight.check(running)  # a pod may have landed before the taint did
        await self._move(running, progress)
        for each in step.removals:
            await self._remove(running, progress, each.node)

    async def _remove(self, running: RunningStep, progress: RepackProgress, node: str) -> None:
        """A node that must go is left to its own drain."""
        step, claim = running.step, self._mirror.claim_of(node)
        is_going = not step.migrates if claim is None else claim.deleting
        if is_going or not all(each.optional for each in step.removals):
            return
        eviction_reason = eviction_reason_for(step, node, progress)
        for blocker in self._evictor.policy().own_blockers(node, eviction_reason.cause):
            raise StepFailed(blocker.detail)
        if claim is None:
            was_empty = await self._remover.retire_if_empty(node)
        else:
            was_empty = await self._remover.delete_if_empty(claim.name, eviction_reason)
        if not was_empty:
            raise StepFailed(f"a pod was bound to {node} while it was being emptied")

    def release(self, repack: RunningRepack, moves: Sequence[Move]) -> None:
        """Only once, because an evacuation may reserve room under the same key afterwards."""
        keys = repack.placeholders.intersection(placeholder_key(move.pod) for move in moves)
        repack.placeholders -= keys
        self._mover.release(sorted(keys))

    async def _move(self, running: RunningStep, progress: RepackProgress) -> None:
        step, once = running.step, asyncio.Lock()
        claims = [claim for each in step.removals if (claim := self._mirror.claim_of(each.node))]
        for claim in claims:
            if claim.deleting:
                self._evacuations.reports[claim.name] = progress.name

        async def leave_load_balancers(node: str) -> None:
            async with once:
                await bring_to(self._context, node, RemovalStage.DRAINING)

        running.repack.moved.update((workload_of(move.pod), move.pod) for move in step.moves)
        reasons = {each.node: eviction_reason_for(step, each.node, progress) for each in step.removals}
        on_landing = partial(progress.land, running.number)
        urgent = any(claim.status.deadline for claim in claims)
        when_emptied = partial(self._remove, running, progress)
        work = StepMoves(step.moves, reasons, leave_load_balancers, on_landing, when_emptied, urgent)
        async with BackgroundTasks("repack") as background:
            background.start(self._report_waits(progress, running.number, work))
            await self._mover.move_all(work)

    async def _report_waits(self, progress: RepackProgress, number: int, work: StepMoves) -> None:
        timeout = self._context.settings.move_timeout
        while True:
            before = set(work.under_way)
            await asyncio.sleep(_SLOW_SECONDS)
            slow = ", ".join(sorted(before.intersection(work.under_way))[:3])
            note = f"it waits for {slow} to leave and for a ready replacement, for up to {timeout:g} s each"
            with surviving("repack", "a report"):
                await progress.tell(number, slow and note)

    async def _wait_for_budgets(self, running: RunningStep) -> None:
        """While its new nodes started, others may have died, or a schedule may have closed a budget."""
        gives_up = self._context.now() + BUDGET_SECONDS
        while True:
            budgets = PoolBudgets(self._context, self._in_flight.going(StepPhase.MOVING))
            if budgets.admit(running.step, may_wait=self._context.now() < gives_up):
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _wait_for_domains(self, running: RunningStep) -> None:
        """A hard spread counts a zone until its last node has ended, and the plan took those for gone."""
        cluster = self._context.cluster
        states = (self._context.cycle_state(each.pod) for each in running.step.moves)
        keys = {each.topology_key for state in states for each in constraints_of(state, hard=True)}
        earlier = (each.step for each in running.repack.steps if keys and each.wave < running.wave)
        removed = {each.node for step in earlier for each in step.removals}
        if not (ending := set(filter(self._mirror.is_draining, removed))):
            return
        machines, nodes = cluster.all(ManagedNode), cluster.all(Node)

        def domains(name: str) -> set[tuple[str, str, str | None]]:
            known = name in nodes and name in machines
            return {(machines[name].pool, key, nodes[name].labels.get(key)) for key in keys if known}

        kept = {domain for name, each in machines.items() if not each.leaving for domain in domains(name)}
        last = [name for name in ending if not domains(name) <= kept]
        await comes_true(
            lambda: nodes.keys().isdisjoint(last) or self._in_flight.already_draining(running.step),
            BUDGET_SECONDS,
            every=_POLL_SECONDS,
        )


def eviction_reason_for(step: Step, node: str, progress: RepackProgress) -> EvictionReason:
    removal = next(each for each in step.removals if each.node == node)
    saving = progress.spec.planned_savings if removal.cause.saves_money else 0.0
    return EvictionReason(removal.cause, removal.detail, progress.name, saving, unit=progress.spec.cost_unit)
