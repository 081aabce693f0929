"""Binds pods to the room that a plan reserves for them, as soon as the node and the rules allow."""

from collections import Counter
from collections.abc import Iterator

from autoscaler.inventory import ManagedNode
from autoscaler.learning.taints import undeclared_taints
from autoscaler.pool import Pool
from kubestow.controller.context import Context, Divergence, about
from kubestow.controller.scheduling.bind_delay import BindDelay
from kubestow.controller.scheduling.gang_gate import GangGate, Permit
from kubestow.controller.scheduling.queue import Queue, QueuedPod
from kubestow.tasks import note_failure
from scheduler.model.node import Node
from scheduler.model.pod import Owner, Pod
from scheduler.numa.binding import AWAITS_TURN
from scheduler.placement import can_bind
from scheduler.rules import devices, taints
from scheduler.rules.cycle_state import CycleState
from scheduler.rules.diagnosis import reasons_on
from scheduler.rules.registry import active_rules
from scheduler.rules.rule import Rule, Scope
from scheduler.state.cluster import Cluster
from scheduler.state.counts import tally
from scheduler.state.placement import Expected, Placement
from scheduler.state.view import View

_SETTLING_SECONDS = 15.0


class Reservations:
    def __init__(self, context: Context, queue: Queue) -> None:
        self._context, self._queue = context, queue
        self._due: dict[str, None] = {}
        self._blocked_since: dict[str, float] = {}
        self._last_leaver_at: dict[str, float] = {}
        self._retry_blocked = False
        self.bind_delay = BindDelay(context)
        self.nominated: set[str] = set()
        """Pods whose reservation comes from preemption. They stay in the queue, free to go elsewhere."""

    @property
    def has_work(self) -> bool:
        return bool(self._due) or (self._retry_blocked and bool(self._blocked_since))

    def consider(self, key: str) -> None:
        self._due[key] = None

    def consider_node(self, node: str) -> None:
        cluster = self._context.cluster
        self._due.update(
            (pod.key, None) for pod in cluster.planned.pods_on(node) if pod.key in cluster.reservations
        )

    def reconsider_blocked(self) -> None:
        self._retry_blocked = True

    def forget(self, key: str) -> None:
        self._blocked_since.pop(key, None)
        self._last_leaver_at.pop(key, None)
        self.nominated.discard(key)

    def bindable(self, now: float) -> Iterator[tuple[QueuedPod, Placement] | None]:
        """Yields once for each pod looked at: what to bind at once, or None if the pod must wait."""
        keys, self._due = self._due, {}
        if self._retry_blocked:
            keys.update(dict.fromkeys(self._blocked_since))
            self._retry_blocked = False
        cluster = self._context.cluster
        gate = GangGate(self._context, self._is_ready, lambda placement: self._awaits_node(placement, now))
        for key in keys:
            placement, entry = cluster.reservations.get(key), self._queue.entries.get(key)
            if entry is None or placement is None or not self._is_ready(placement):
                continue
            try:
                may_bind = self._may_bind(entry, placement, gate, now)
            except Exception as error:  # the pod goes back to the queue, where a failure is its own
                note_failure("scheduling", key, error)
                cluster.release(key)
                may_bind = False
            yield (entry, placement) if may_bind else None

    def _is_ready(self, placement: Placement) -> bool:
        """Whether it waits neither for victims to leave nor for its node to come."""
        return placement.key not in self.nominated and placement.node not in self._context.cluster.all(
            Expected
        )

    def _may_bind(self, entry: QueuedPod, placement: Placement, gate: GangGate, now: float) -> bool:
        pod, node = placement.pod, placement.node
        if entry.not_before > now:  # its last binding was refused
            self._blocked_since.setdefault(placement.key, now)
        elif (permit := gate.permit_for(pod)) is Permit.WAIT:
            self._blocked_since[placement.key] = now
        elif permit is Permit.BLOCKS_GANG:
            self._wait_or_give_up(placement, now)
        elif self.bind_delay.waits_for(pod, node, now):
            self._blocked_since[placement.key] = now
        elif can_bind(self._context.cluster, pod, node, self._context.profile_for(pod)):
            return True
        else:
            self._wait_or_give_up(placement, now)
        return False

    def _awaits_node(self, placement: Placement, now: float) -> bool:
        """The turn that a member of a gang waits for may be another member's, so that does not count."""
        return self.bind_delay.waits_for(placement.pod, placement.node, now) not in ("", AWAITS_TURN)

    def _wait_or_give_up(self, placement: Placement, now: float) -> None:
        cluster = self._context.cluster
        waited = now - self._blocked_since.setdefault(placement.key, now)
        if cluster.get(Node, placement.node) is None:
            return self._give_up(placement, Divergence.NODE_LOST, "the node is gone")
        refusals = self._refusals(placement)
        local = {rule: reason for rule, reason in refusals.items() if rule.scope is not Scope.TOPOLOGY}
        leaving = any(pod.terminating for pod in cluster.bound.pods_on(placement.node))
        no_room = next((reason for rule, reason in refusals.items() if rule.scope is Scope.RESOURCES), "")
        if no_room and not leaving:
            return self._give_up(placement, _why_no_room(cluster, placement), no_room)
        patience = _SETTLING_SECONDS
        if devices.RULE in refusals:  # a claim is deallocated a moment after its pod has gone
            leaving = leaving or placement.pod.owner in cluster.bound.ledger(_Leaving).owners.keys() - {None}
            if leaving:
                self._last_leaver_at[placement.key] = now
            patience += max(0.0, waited - now + self._last_leaver_at.get(placement.key, 0.0))
        if leaving or (not local and self._plan_may_still_work(placement)):
            patience = self._context.settings.registration_timeout
        only_tainted = set(local.values()) == {str(taints.UNTOLERATED)}
        if waited > patience and not (only_tainted and self._is_settling(placement.node)):
            self._give_up(placement, Divergence.RULES_BROKEN, ", ".join(refusals.values()))
        return None

    def _is_settling(self, name: str) -> bool:
        """Whether a new node has a taint that may go by itself. If it stays, the pool learns it first."""
        cluster, context = self._context.cluster, self._context
        managed = cluster.get(ManagedNode, name)
        pool = None if managed is None else cluster.get(Pool, managed.pool)
        if managed is None or pool is None or managed.initialized is None:
            return False
        is_new = context.now() < managed.initialized + context.settings.settling_time + _SETTLING_SECONDS
        return is_new and bool(undeclared_taints(pool, cluster.all(Node)[name], managed.offering))

    def _plan_may_still_work(self, placement: Placement) -> bool:
        """Whether nodes that the pod may be waiting for are on their way, or pods in its way are leaving."""
        cluster, owner = self._context.cluster, placement.pod.owner
        if cluster.all(Expected):
            return True
        return owner is not None and owner in cluster.bound.ledger(_Leaving).owners

    def _refusals(self, placement: Placement) -> dict[Rule, str]:
        """The first reason of each rule that keeps the pod off its node, among the pods really bound."""
        cluster = self._context.cluster
        cycle = CycleState(cluster, cluster.bound, placement.pod, self._context.profile_for(placement.pod))
        found = {rule: reasons_on(cycle, placement.node, (rule,)) for rule in active_rules(cycle)}
        return {rule: str(reasons[0]) for rule, reasons in found.items() if reasons}

    def _give_up(self, placement: Placement, why: Divergence, detail: str) -> None:
        note = f"it cannot go to {placement.node} as planned: {detail}"
        self._context.diverged(why, about(placement.pod), note)
        self._context.cluster.release(placement.key)


def _why_no_room(cluster: Cluster, placement: Placement) -> Divergence:
    managed, node = cluster.get(ManagedNode, placement.node), cluster.get(Node, placement.node)
    predicted = {} if managed is None else managed.predicted
    smaller = node is not None and any(
        node.allocatable.get(name, 0) < predicted.get(name, 0) for name in placement.pod.shape.requests
    )
    return Divergence.NODE_SMALLER if smaller else Divergence.ROOM_TAKEN


class _Leaving:
    """The controllers that have a terminating pod."""

    def __init__(self, view: View) -> None:
        self.owners: Counter[Owner | None] = Counter()

    def count(self, row: int, pod: Pod, sign: int) -> None:
        if pod.terminating:
            tally(self.owners, pod.owner, sign)
