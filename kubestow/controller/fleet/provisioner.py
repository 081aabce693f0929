"""The provisioning loop: gathers the pods that need a node, has them planned, and commits the plan."""

import logging
import time
from dataclasses import replace
from functools import partial
from typing import Any

from autoscaler.fleet import Machine, Market, NodeClassSettings
from autoscaler.plan import Assignment, Options, Plan
from autoscaler.pool import Pool
from kubestow.controller import metrics
from kubestow.controller.demand import Demand
from kubestow.controller.fleet.commit import commit
from kubestow.controller.fleet.parts import Fleet
from kubestow.controller.fleet.returns import return_unneeded
from kubestow.controller.planner.jobs import provision_for
from kubestow.controller.planner.process import Planner, PlannerFailed
from kubestow.controller.scheduling.conditions import UNSCHEDULABLE
from kubestow.controller.tasks import surviving
from scheduler.model.objects import DaemonSet, LimitRange
from scheduler.model.pod import Pod
from scheduler.state.cluster import Expected, Placement

log = logging.getLogger(__name__)

_IDLE_SECONDS = 5.0
_RECONSIDER_SECONDS = 60.0
_SETUP_SECONDS = 20.0
_SECONDS_A_POD = 0.002
_INPUTS = (Pool, Market, NodeClassSettings, DaemonSet, LimitRange)


class Provisioner:
    def __init__(self, fleet: Fleet, demand: Demand, planner: Planner) -> None:
        self._fleet, self._demand = fleet, demand
        self._context, self._cluster = fleet.context, fleet.context.cluster
        self._planner = planner
        self._reconsider_at = 0.0

    async def run(self) -> None:
        self._cluster.listeners.append(self._on_change)
        heartbeat = self._context.health.heartbeat("provisioning", 600)
        try:
            for pod in list(self._cluster.all(Pod).values()):
                self._follow_foreign(pod.key, pod)
            while True:
                heartbeat()
                await self._gather()
                with surviving("provisioning", "a plan", PlannerFailed):
                    await self._round()
        finally:
            self._cluster.listeners.remove(self._on_change)
            self._context.health.forget("provisioning")

    async def _gather(self) -> None:
        """Waits until pods have stopped coming, because a larger batch packs better."""
        settings = self._context.settings
        if not self._demand.wanted and not await self._demand.grew.wait(_IDLE_SECONDS):
            return
        closes = time.monotonic() + settings.batch_longest
        while (left := closes - time.monotonic()) > 0:
            if not await self._demand.grew.wait(min(settings.batch_idle, left)):
                return

    async def _round(self) -> None:
        await return_unneeded(self._fleet, self._demand)
        if time.monotonic() >= self._reconsider_at:
            self._reconsider_at = time.monotonic() + _RECONSIDER_SECONDS
            self._demand.ask_again(self._cluster.all(Pod))
        keys, pools = list(self._demand.wanted), self._cluster.all(Pool).values()
        if not pools:
            for key in keys:
                self._demand.refuse(key, "there is no usable NodePool")
        elif keys or any(pool.min_nodes or pool.headroom for pool in pools):
            await self._carry_out(await self._plan(keys))
        else:
            await self._planner.catch_up()

    async def _plan(self, keys: list[str]) -> Plan:
        settings, began = self._context.settings, time.monotonic()
        timeout = settings.time_limit + _SETUP_SECONDS + _SECONDS_A_POD * len(keys)
        job = partial(provision_for, keys, settings.configuration)
        options = Options(time_limit=settings.time_limit, preference_price=settings.preference_price)
        try:
            plan = await self._planner.run(partial(job, options), timeout)
        except PlannerFailed as error:
            log.error("Using the greedy answer, because %s", error)
            plan = await self._planner.run(partial(job, replace(options, greedy_only=True)), timeout)
        metrics.PLAN_SECONDS.observe(time.monotonic() - began)
        metrics.PLAN_REPAIRS.inc(plan.repairs)
        return plan

    async def _carry_out(self, plan: Plan) -> None:
        gone = sum(each.pod.key not in self._demand.wanted for each in plan.placements)
        if gone * 2 > len(plan.placements):  # its nodes would be far too large now
            return
        held = await commit(self._fleet, plan, self._still_wanted)
        for each in plan.unplaced:
            self._demand.refuse(each.pod.key, each.reason)
        if plan.launches:
            metrics.PLAN_COST.set(plan.cost)
            metrics.PLAN_BOUND.set(float("nan") if plan.lower_bound is None else plan.lower_bound)
            fields = {"pods": len(held), "nodes": len(plan.launches), "hourlyCost": round(plan.cost, 4)}
            log.info("Planned new nodes", extra=fields | {"lowerBound": plan.lower_bound})

    def _still_wanted(self, assignment: Assignment) -> bool:
        pod, machine = (
            self._demand.wanted.get(assignment.pod.key),
            self._cluster.get(Machine, assignment.node),
        )
        if pod is None or (pod.uid, pod.shape) != (assignment.pod.uid, assignment.pod.shape):
            return False
        if not self._context.serves(pod) and assignment.node not in self._cluster.all(Expected):
            self._demand.refuse(pod.key, "it fits a node that exists")  # which its own scheduler will see
            return False
        return self._cluster.get(Placement, pod.key) is None and not (machine and machine.leaving)

    def _on_change(self, kind: type, key: str, old: Any, new: Any) -> None:
        if kind is Pod:
            self._follow_foreign(key, new or old, gone=new is None)
        elif kind is Placement and (pod := self._cluster.get(Pod, key)) is not None:
            self._follow_foreign(key, pod)
        elif (kind in _INPUTS and old != new) or (kind is Machine and (new is None or new.leaving)):
            self._reconsider_at = 0.0
            if self._demand.refused or kind is Pool:
                self._demand.grew.ring()

    def _follow_foreign(self, key: str, pod: Pod, *, gone: bool = False) -> None:
        """Another scheduler's pods get nodes too, though it is that scheduler which binds them."""
        if self._context.serves(pod) or not self._context.settings.serve_other_schedulers:
            return
        stuck = (
            pod.needs_node
            and pod.waiting_reason == UNSCHEDULABLE
            and not (pod.nominated_node or pod.is_daemon)
        )
        if gone or not stuck or self._cluster.get(Placement, key) is not None:
            self._demand.withdraw(key)
        elif key not in self._demand.refused:
            self._demand.ask(pod)
