"""The repack loop: looks for a cheaper cluster and for empty nodes, while earlier finds are carried out."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from autoscaler.disruption.causes import Cause, Removal
from autoscaler.disruption.policy import DisruptionPolicy
from autoscaler.inventory import ManagedNode
from autoscaler.repack.emptiness import remove_empty
from autoscaler.repack.outcome import Repack, Step
from autoscaler.repack.waves.report_size import without_parts_of
from kubestow.controller.context import Context
from kubestow.controller.disruption.describe import describe_check
from kubestow.controller.disruption.drift import DriftReporter
from kubestow.controller.disruption.evacuator import Evacuator
from kubestow.controller.disruption.execution.admission import PoolBudgets
from kubestow.controller.disruption.execution.executor import Executor
from kubestow.controller.disruption.execution.failures import StepCancelled, StepFailed
from kubestow.controller.disruption.execution.in_flight import InFlight, StepPhase
from kubestow.controller.disruption.outcomes import Savings
from kubestow.controller.disruption.pace import Pace
from kubestow.controller.disruption.recovery import Recovery
from kubestow.controller.disruption.reports import LATEST_CHECK, ReportStore
from kubestow.controller.planner.jobs import repack_changes
from kubestow.controller.planner.process import Planner, PlannerFailed
from kubestow.observability import metrics
from kubestow.tasks import BackgroundTasks, Sweep, surviving
from scheduler.model.node import Node
from scheduler.state.cluster import Cluster

_SETUP_SECONDS = 120.0
_LOOK_SECONDS = 10.0
_SEARCH = "repack search"
"""A check of its own, because each turn named "repack" replaces and then drops the check of that name."""


class Repacker:
    def __init__(
        self,
        context: Context,
        reports: ReportStore,
        in_flight: InFlight,
        executor: Executor,
        evacuator: Evacuator,
        recovery: Recovery,
        drift: DriftReporter,
        savings: Savings,
        pace: Pace,
        planner: Planner,
    ) -> None:
        self._context, self._reports, self._in_flight, self._executor = context, reports, in_flight, executor
        self._evacuator, self._recovery, self._drift, self._savings = evacuator, recovery, drift, savings
        self._pace, self._is_reported = pace, False
        self._cluster, self._interval = context.cluster, context.settings.repack_interval
        self._planner, self._executions = planner, BackgroundTasks("repack")

    async def run(self) -> None:
        self._cluster.listeners.append(self._pace.note_write)
        try:
            async with self._executions, asyncio.TaskGroup() as loops:
                if self._interval:
                    loops.create_task(self._remove_empty_forever())
                await self._search_forever()
        finally:
            self._cluster.listeners.remove(self._pace.note_write)
            self._context.health.forget(_SEARCH)
            await self._planner.close()

    async def _search_forever(self) -> None:
        settings = self._context.settings
        timeout = 3 * settings.repack.time_limit + _SETUP_SECONDS
        heartbeat = self._context.health.heartbeat(_SEARCH, 2 * self._interval + timeout + _SETUP_SECONDS)
        began, period = self._context.monotonic(), self._interval or _LOOK_SECONDS
        while True:
            with heartbeat.idle():  # each of its waits has a timeout of its own
                # The time that a search takes does not put off all later ones.
                await asyncio.sleep(period - (self._context.monotonic() - began) % period)
                # Half of a scale-down would get a repack whose cool-downs then block the right one.
                if await self._pace.pods_changed.wait(0):
                    await self._pace.pods_changed.settle(
                        max(period / 10, settings.batch_idle), max(period / 2, settings.batch_longest)
                    )
                await self._recovery.tidy_up()
            heartbeat()
            with surviving("repack", "a repack", PlannerFailed, StepFailed):
                if found := await self._search(timeout):
                    await self._carry_out(found)

    async def _remove_empty_forever(self) -> None:
        sweep = Sweep()
        while True:
            await asyncio.sleep(max(min(self._interval, _LOOK_SECONDS), sweep.wait))
            with self._context.turn("repack", "empty nodes"), sweep.timed():
                self._remove_empty()

    def _remove_empty(self) -> None:
        options, quiet = self._in_flight.repack_options(), min(self._interval, _LOOK_SECONDS)
        if (found := remove_empty(self._cluster, options, self._context.now(), quiet)).waves:
            self._start(found)

    async def _search(self, timeout: float) -> Repack | None:
        """A repack that has something to carry out."""
        now, machines = self._context.monotonic(), self._cluster.all(ManagedNode)
        self._savings.note_growth()
        has_subject = bool(machines) or LATEST_CHECK in self._reports.by_name
        wanted = has_subject if self._interval else self._drift.any_expired
        if not wanted or not self._pace.is_due(now):
            with self._context.health.idle(_SEARCH):
                await self._planner.catch_up()
            return None
        if self._interval:
            self._remove_empty()  # first, so that the search does not count on those nodes
        unreported = bool(self._interval) and not (
            self._is_reported and LATEST_CHECK in self._reports.by_name
        )
        options = self._pace.begin(self._in_flight.repack_options(), now, needs_answer=unreported)
        job = partial(repack_changes, self._context.settings.configuration, options, self._context.now())
        with self._context.health.idle(_SEARCH):
            found = await self._planner.run(job, timeout)
        self._pace.end(found, self._context.monotonic())
        if found is None:
            return None
        metrics.REPACK_SECONDS.observe(self._context.monotonic() - now)
        dollars = found.lower_bound if found.unit.is_money else None
        metrics.CLUSTER_BOUND.set(float("nan") if dollars is None else dollars)
        for listener in self._reports.bound_listeners:
            listener(dollars, found.bound_for)
        self._drift.note_search(found)
        if found.waves:
            return found
        if self._interval:
            spec, left_out = describe_check(self._cluster, found)
            self._is_reported = False
            await self._reports.note_check(spec, left_out or why_no_cost(self._cluster))
            self._is_reported = True
        return None

    async def _carry_out(self, found: Repack) -> None:
        """Nodes may have begun to go during the search. The parts that need them are left to the next one."""
        machines, forced = self._cluster.all(ManagedNode), self._forced(found)
        named = {each.node for each in found.removals} | {each.target for each in found.moves}
        named -= {"", *(each.name for each in found.launches)}
        nodes = self._cluster.all(Node)
        gone = {name for name in named if name not in nodes or (name in machines and machines[name].leaving)}
        usages = self._savings.judge(found, self._in_flight.going())
        for_saving = (each for each in found.removals if each.cause is Cause.UNDERUTILIZED)
        gone |= {each.node for each in for_saving if self._savings.is_paused(each.pool)}
        budgets = PoolBudgets(self._context, self._in_flight.going(StepPhase.BEGUN))
        for removal in forced:
            with contextlib.suppress(StepCancelled):
                if removal.node not in gone and budgets.admit(Step((removal,)), may_wait=False):
                    await self._evacuator.delete_claim(removal)
        gone.update(self._in_flight.going(), (each.node for each in forced))
        if waves := without_parts_of(found.waves, gone):
            self._start(replace(found, waves=waves), partial(self._savings.made, usages))
        self._pace.note_change()

    def _forced(self, found: Repack) -> list[Removal]:
        """Nodes to renew whose pods will not leave, which only their terminationGracePeriod overrides."""
        circumstances = self._in_flight.repack_options().circumstances
        policy = DisruptionPolicy(self._cluster, self._context.now(), circumstances)
        asked = (each for each in found.removals if policy.is_forced(each.node, each.cause))
        return [
            each
            for each in asked
            if policy.node_blockers(each.node, each.cause) and not policy.may_begin(each.node, each.cause)
        ]

    def _start(self, found: Repack, on_completion: Callable[[], None] = lambda: None) -> None:
        repack = self._in_flight.add(found, self._context.settings.repack)

        async def run() -> None:
            with surviving("repack", "a repack", StepFailed):
                if await self._executor.run(repack):
                    on_completion()
            self._pace.note_change()

        self._executions.start(run())


def why_no_cost(cluster: Cluster) -> str:
    """A cost of $0 must not pass for that of a cluster whose nodes are another autoscaler's."""
    if cluster.all(ManagedNode) or not cluster.all(Node):
        return ""
    return (
        "none of the cluster's nodes is Kubestow's, so these figures leave them all out. "
        "Fix: use `kubestow run --shadow` to see what they cost, and what Kubestow would save"
    )
