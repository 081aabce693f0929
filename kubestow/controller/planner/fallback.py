"""Gets a plan even when the planner fails: the greedy one, and if need be without the pods that break it."""

import logging
import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from autoscaler.plan import Options, Plan, Unplaced
from kubestow.controller.planner.jobs import provision_for
from kubestow.controller.planner.process import Planner, PlannerFailed
from kubestow.controller.settings import Settings
from scheduler.gangs.groups import gang_of
from scheduler.model.pod import Pod

log = logging.getLogger(__name__)

PLANNER_FAILS = "Kubestow's planner fails; see its log"
_SETUP_SECONDS = 20.0
_SECONDS_A_POD = 0.002
_SET_ASIDE_SECONDS = 600.0


class Fallback:
    def __init__(self, planner: Planner, settings: Settings) -> None:
        self._planner, self._settings = planner, settings
        self._set_aside_until: dict[Hashable, float] = {}

    async def plan(self, pods: Sequence[Pod]) -> Plan:
        """Raises PlannerFailed if no single workload is to blame."""
        now = time.monotonic()
        self._set_aside_until = {each: until for each, until in self._set_aside_until.items() if until > now}
        try:
            plan = await self._best_or_greedy(self._sound(pods))
        except PlannerFailed:
            await self._run([], greedy=True)
            await self._set_culprits_aside(self._sound(pods))
            plan = await self._best_or_greedy(self._sound(pods))
        aside = (Unplaced(pod, PLANNER_FAILS) for pod in pods if _workload(pod) in self._set_aside_until)
        return replace(plan, unplaced=(*plan.unplaced, *aside))

    def _sound(self, pods: Sequence[Pod]) -> list[Pod]:
        return [pod for pod in pods if _workload(pod) not in self._set_aside_until]

    async def _best_or_greedy(self, pods: Sequence[Pod]) -> Plan:
        try:
            return await self._run(pods, greedy=False)
        except PlannerFailed as error:
            log.error("Using the greedy answer, because %s", error)
            return await self._run(pods, greedy=True)

    async def _set_culprits_aside(self, failed: Sequence[Pod]) -> None:
        """Halves a batch that has failed until single workloads are left."""
        workloads = list(dict.fromkeys(map(_workload, failed)))
        if len(workloads) == 1:
            log.error("The planner fails on %s, so pods like it get no node for a while", failed[0].key)
            self._set_aside_until[workloads[0]] = time.monotonic() + _SET_ASIDE_SECONDS
            return
        first = set(workloads[: len(workloads) // 2])
        for in_first in (True, False):
            half = [pod for pod in failed if (_workload(pod) in first) == in_first]
            try:
                await self._run(half, greedy=True)
            except PlannerFailed:
                if not half:
                    raise
                await self._set_culprits_aside(half)

    async def _run(self, pods: Sequence[Pod], *, greedy: bool) -> Plan:
        settings = self._settings
        options = Options(settings.time_limit, greedy_only=greedy, preference_price=settings.preference_price)
        job = partial(provision_for, [pod.key for pod in pods], settings.configuration, options)
        return await self._planner.run(job, settings.time_limit + _SETUP_SECONDS + _SECONDS_A_POD * len(pods))


def _workload(pod: Pod) -> Hashable:
    return gang_of(pod) or (pod.namespace, pod.owner, pod.shape, pod.claims)
