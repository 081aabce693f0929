"""What the steps of all repacks and evacuations are doing, and have done. The next plan must know both."""

import asyncio
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

from autoscaler.api.report import ReportedStep, StepStatus
from autoscaler.cost_unit import cost_unit
from autoscaler.disruption.causes import Cause
from autoscaler.disruption.history import DisruptionHistory, Setback
from autoscaler.inventory import ManagedNode
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Repack, Step, steps_of
from autoscaler.repack.recheck import still_valid
from autoscaler.repack.waves.report_size import by_report
from autoscaler.workloads import Workload, workload_of
from kubestow.controller.context import Context
from kubestow.controller.disruption.execution.failures import StepCancelled, StepFailed
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.tasks import Signal
from scheduler.model.pod import Pod


class StepPhase(IntEnum):
    WAITING = 0
    BEGUN = 1
    """It counts against its pools' budgets."""
    MOVING = 2
    ENDED = 3


@dataclass(slots=True, eq=False)
class RunningStep:
    step: Step
    wave: int
    report: int
    """Which of the repack's reports lists it."""
    number: int
    """Its place in that report."""
    repack: "RunningRepack"
    phase: StepPhase = StepPhase.WAITING
    launched: bool = False
    """Whether it has new nodes that got ready."""

    @property
    def pools(self) -> set[str]:
        return {each.pool for each in self.step.removals} | {each.pool for each in self.step.launches}

    @property
    def overspend(self) -> float:
        return sum(each.price for each in self.step.launches)


class RunningRepack:
    """The steps of one repack or evacuation, and the state that they share."""

    def __init__(self, plan: Repack, options: RepackOptions, claim_name: Callable[[str], str]) -> None:
        self.plan, self.options, self.reports = plan, options, by_report(plan.waves)
        steps = [(wave, step) for wave, each in enumerate(plan.waves) for step in each.steps]
        self.claims = {each.name: claim_name(each.pool) for _, step in steps for each in step.launches}
        """By launch."""
        listed = {
            id(step): (report, number)
            for report, waves in enumerate(self.reports)
            for number, step in enumerate(steps_of(waves))
        }
        self.steps = [RunningStep(step, wave, *listed[id(step)], self) for wave, step in steps]
        self.prepared: list[Step] = []
        """The steps that got as far as moving pods."""
        self.failed_parts: dict[int, str] = {}
        self.withdrawn = ""
        """Why its steps are given up, unless they have begun to move pods."""
        self.placeholders: set[str] = set()
        """The keys of those that it has reserved and not yet released."""
        self.moved: dict[Workload | None, Pod] = {}
        self.step_ended, self._checking = Signal(), asyncio.Lock()

    def plan_from(self, report: int) -> Repack:
        """What is left of the plan once the steps of the reports before this one are done."""
        saved = sum(step.saving for waves in self.reports[:report] for step in steps_of(waves))
        left = tuple(wave for waves in self.reports[report:] for wave in waves)
        return replace(self.plan, cost_before=self.plan.cost_before - saved, waves=left)

    async def wait_for_turn(self) -> None:
        """Steps wake together, and their checks in a row would delay binding and the leases."""
        async with self._checking:
            await asyncio.sleep(0)


class InFlight:
    def __init__(
        self,
        context: Context,
        mirror: ClaimMirror,
        history: DisruptionHistory,
        degraded: Callable[[], Mapping[str, str]],
    ) -> None:
        """`degraded` names the nodes of the workloads that have not recovered from a move, with why."""
        self._context, self._mirror = context, mirror
        self.history, self.degraded = history, degraded
        self.steps: set[RunningStep] = set()
        """Those that have not ended."""

    def add(self, plan: Repack, options: RepackOptions) -> RunningRepack:
        self.steps.update((repack := RunningRepack(plan, options, self._context.claim_name)).steps)
        return repack

    def remove(self, repack: RunningRepack) -> None:
        self.steps.difference_update(repack.steps)
        repack.steps.clear()  # they refer back to it, and the controller rarely collects cycles

    def going(self, since: StepPhase = StepPhase.WAITING) -> frozenset[str]:
        """The nodes that steps in this phase or a later one remove."""
        return frozenset(n.node for each in self.steps if each.phase >= since for n in each.step.removals)

    def filling(self) -> frozenset[str]:
        """The nodes that steps launch, or move pods to."""
        return frozenset(
            self._mirror.name_of(each.repack.claims.get(name, name))
            for each in self.steps
            for name in {*(n.name for n in each.step.launches), *(m.target for m in each.step.moves)}
        )

    def repack_options(self) -> RepackOptions:
        """For a plan that begins now."""
        context, options = self._context, self._context.settings.repack
        if not context.settings.repack_interval:  # nodes still expire
            options = replace(options, causes=frozenset({Cause.EXPIRED}), bound=False)
        self.history = known = self.history.as_of(context.now(), context.cluster.all(ManagedNode))
        moving = (workload_of(move.pod) for each in self.steps for move in each.step.moves)
        soon = context.now() + max(context.settings.repack_interval, 60.0)
        history = replace(
            known,
            cooldowns={**known.cooldowns, **dict.fromkeys(filter(None, moving), math.inf)},
            setbacks={node: Setback(0, soon, why) for node, why in self.degraded().items()}
            | {node: each for node, each in known.setbacks.items() if each.until > context.now()},
        )
        going = self.going()
        queued = going - self.going(StepPhase.BEGUN)
        return replace(options, history=history, going=going, queued=queued, filling=self.filling())

    def record(self, step: ReportedStep, outcome: StepStatus) -> None:
        self.history = self.history.after(step, outcome)

    def lift_refusal(self, uid: str) -> None:
        left = {key: each for key, each in self.history.refusals.items() if key != uid}
        self.history = replace(self.history, refusals=left)

    def already_draining(self, step: Step) -> str:
        """A node that the step meant to empty of its own accord, and that must go now whatever it does."""
        sources = {move.source for move in step.moves} if all(n.optional for n in step.removals) else ()
        return next((name for name in sources if self._mirror.is_draining(name)), "")

    def check(self, running: RunningStep) -> None:
        if running.repack.withdrawn:
            raise StepCancelled(running.repack.withdrawn)
        is_for_saving = any(each.cause is Cause.UNDERUTILIZED for each in running.step.removals)
        if is_for_saving and running.repack.plan.unit is not cost_unit(self._context.cluster):
            raise StepCancelled("the catalog has gained or lost its prices since the saving was worked out")
        if why := self.why_invalid(running):
            raise StepFailed(why)

    def why_invalid(self, running: RunningStep) -> str | None:
        """Replays the step on the cluster as it is now."""
        context, repack = self._context, running.repack
        names = {launch: self._mirror.name_of(claim) for launch, claim in repack.claims.items()}
        others = (each.step for each in self.steps if each.phase is StepPhase.MOVING and each is not running)
        moved = {workload_of(move.pod): move.pod for step in others for move in step.moves} | repack.moved
        cluster, now, step = context.cluster, context.now(), running.step
        return still_valid(cluster, step, context.profile_for, repack.options, now, names, moved.values())
