"""Registers and initializes the Node of a launched claim, and maintains it once it is Ready."""

import logging
from dataclasses import dataclass

from autoscaler.api.base import Condition
from autoscaler.api.nodeclaim import ClaimPhase, NodeClaim
from autoscaler.inventory import ManagedNode
from autoscaler.labels import OF_LIFECYCLE, OF_PLACE, REGISTERED
from autoscaler.learning.taints import READINESS
from autoscaler.pool import Pool
from cloud.provider import NODECLAIM_LABEL, UNREGISTERED_TAINT
from kubestow.controller.context import Context, Divergence
from kubestow.controller.lifecycle import initialization, slices
from kubestow.controller.lifecycle.deletion import ClaimDeleter
from kubestow.controller.lifecycle.joining import Joining
from kubestow.controller.nodeclaim import planned
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.nodes import edit_node, still_has_node
from kubestow.controller.nodeclaim.store import FINALIZER, Claims, about_claim, created_at
from kubestow.controller.nodepool.blame import Blame
from kubestow.controller.nodepool.learning import Learner
from kubestow.kube.timestamps import second_time, unix_time
from scheduler.gpu.request import GPU_COUNT, GPU_MEMORY
from scheduler.model.node import INSTANCE_TYPE, Node
from scheduler.model.pod import Pod
from scheduler.model.resources import is_extended

log = logging.getLogger(__name__)

_PASSING_TAINTS = {
    UNREGISTERED_TAINT,
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
}
# How long a new node's room is kept for pods that something else must make or bind.
_KEPT_SECONDS = 60.0
_AFTER_OUTAGE_SECONDS = 300.0
_MINUTE = 60.0
_SETTLED = "Settled"


@dataclass(frozen=True, slots=True)
class Registrar:
    _context: Context
    _claims: Claims
    _mirror: ClaimMirror
    _learner: Learner
    _blame: Blame
    _deleter: ClaimDeleter
    _term_began: float
    """When this instance took the autoscaler's lease."""
    _joining: Joining | None = None

    async def register(self, claim: NodeClaim) -> float | None:
        """Launched to Registered."""
        node = self._mirror.node_of(claim)
        if node is None:
            if self._joining and (pause := await self._joining.follow(claim, self._seconds_left(claim))):
                return pause
            return await self._wait(claim, "Registered", "NodeNotFound", "its node has not joined")
        await self._sync_node(claim, node)
        await self._claims.set_condition(
            claim, "Registered", True, "Registered", phase=ClaimPhase.REGISTERED, node_name=node.name
        )
        return None

    def forget(self, claim: str) -> None:
        if self._joining is not None:
            self._joining.forget(claim)

    async def _sync_node(self, claim: NodeClaim, node: Node) -> Node:
        seen = {key: node.labels[meant] for key, meant in OF_PLACE.items() if meant in node.labels}
        return await edit_node(
            self._context.client,
            node,
            labels={**claim.spec.node.labels, **seen, REGISTERED: "true", NODECLAIM_LABEL: claim.name},
            annotations=claim.spec.node.annotations,
            add_taints=planned.taints_of(claim.spec.node.taints),
            remove_taint=UNREGISTERED_TAINT,
            add_finalizer=FINALIZER,
        )

    async def _sync_if_unregistered(self, claim: NodeClaim, node: Node) -> None:
        """The taint returns if the kubelet registers again, or someone writes back a stale list of taints.

        The controller manager can do that before Kubernetes 1.26.
        """
        if any(each.key == UNREGISTERED_TAINT for each in node.taints):
            await self._sync_node(claim, node)

    async def initialize(self, claim: NodeClaim) -> float | None:
        """Registered to Ready."""
        if (node := await self._node_or_delete(claim)) is None:
            return None
        await self._sync_if_unregistered(claim, node)
        self._learner.catch_up(claim.spec.node_pool)
        initialization.make_room_for_daemons(self._context, node)
        if missing := self._why_not_ready(claim, node):
            return await self._wait(claim, "Ready", *missing)
        if claim.spec.node.labels.get(INSTANCE_TYPE) not in (None, node.labels.get(INSTANCE_TYPE)):
            node = await self._sync_node(claim, node)  # a cloud controller has come after the registration
        if drivers := slices.indispensable_drivers(self._context.cluster, claim, node):
            return await self._await_slices(claim, node, drivers)
        # Before the wait for operators, which may themselves wait for this label.
        node = await self._label_as_initialized(node)
        self._check_features(claim, node)
        if (left := await self._settle(claim, node)) is not None:
            return left
        self._check_devices(claim, node)
        conditions = _without(_SETTLED, self._claims.conditions(claim, "Ready", True, "Ready"))
        await self._claims.write_status(
            claim, phase=ClaimPhase.READY, ready_time=second_time(self._context.now()), conditions=conditions
        )
        self._blame.node_ready(claim)
        note = f"Node {node.name} is ready"
        self._context.events.record(about_claim(claim), "Normal", "Ready", "Initializing", note)
        log.info("A node is ready", extra={"nodeclaim": claim.name, "node": node.name})
        return None

    async def _label_as_initialized(self, node: Node) -> Node:
        if OF_LIFECYCLE.keys() <= node.labels.keys():
            return node
        return await edit_node(self._context.client, node, labels=OF_LIFECYCLE)

    def _check_features(self, claim: NodeClaim, node: Node) -> None:
        """The pool learns first, so that the pods do not get another node like this one."""
        if pods := initialization.kept_off_by_features(self._context, node):
            self._learner.learn(claim.spec.node_pool, ready=[node.name])
        for pod in pods:
            absent = ", ".join(sorted(pod.shape.required_features - node.declared_features))
            detail = f"its node does not declare {absent}"
            initialization.give_up(self._context, pod, node, Divergence.RULES_BROKEN, detail)

    async def _await_slices(self, claim: NodeClaim, node: Node, drivers: list[str]) -> float | None:
        if self._seconds_left(claim) <= 0:  # before its pods are free to get another node like it
            self._learner.learn(claim.spec.node_pool, overdue=[node.name])
        return await self._wait(claim, "Ready", slices.NOT_PUBLISHED, slices.about_unpublished(drivers))

    def _check_devices(self, claim: NodeClaim, node: Node) -> None:
        """The pool learns first, so that the pods get a true plan, and no second trial."""
        if claim.spec.node.slices:
            self._learner.learn(claim.spec.node_pool, ready=[node.name])
            for pod, detail in slices.unserved(self._context.cluster, node):
                initialization.give_up(self._context, pod, node, Divergence.RULES_BROKEN, detail)

    async def _settle(self, claim: NodeClaim, node: Node) -> float | None:
        """How much longer the node gets to become what was predicted. After that, the prediction changes.

        The pool learns before the node's pods are tried, so that those that do not fit get a true plan.
        """
        context = self._context
        if not (differences := list(initialization.differences(context.cluster, claim, node))):
            if initialization.is_smaller(context.cluster, claim, node):
                self._learner.learn(claim.spec.node_pool, ready=[node.name])
            return None
        first = differences[0]
        conditions = self._claims.conditions(claim, _SETTLED, False, first.reason, first.message)
        began = next(unix_time(each.last_transition_time) for each in conditions if each.type == _SETTLED)
        if (left := (began or 0.0) + context.settings.settling_time - context.now()) > 0:
            # What Ready last gave as its reason is over.
            await self._claims.write_status(claim, conditions=_without("Ready", conditions))
            return left
        self._learner.learn(claim.spec.node_pool, overdue=[node.name])
        for each in differences:
            for pod in each.pods:
                initialization.give_up(self._context, pod, node, Divergence.RULES_BROKEN, each.message)
        return None

    async def maintain(self, claim: NodeClaim) -> float | None:
        """Looks after a Ready claim."""
        if (node := await self._node_or_delete(claim)) is None:
            return None
        await self._sync_if_unregistered(claim, node)
        await self._label_as_initialized(node)
        context = self._context
        age = context.now() - (unix_time(claim.status.ready_time) or 0.0)
        if age < _KEPT_SECONDS:
            return _KEPT_SECONDS - age
        settled = age >= context.settings.settling_time  # a late label brings its daemons until then
        for pod in planned.reserved_on(self._context.cluster, node.name):
            needed = not (settled and pod.is_daemon) if pod.is_placeholder else context.serves(pod)
            nominated = not pod.is_placeholder and _is_nominated(context, pod.key, node)
            if not (needed or nominated):
                context.cluster.release(pod.key)
        pool = context.cluster.get(Pool, claim.spec.node_pool)
        machine = context.cluster.get(ManagedNode, node.name)
        if pool and machine and machine.last_pod_event and (pool.disruption.consolidate_after or 0) > _MINUTE:
            minute = second_time(machine.last_pod_event // _MINUTE * _MINUTE)
            await self._claims.write_status(claim, last_pod_event_time=minute)
        return _MINUTE

    async def _node_or_delete(self, claim: NodeClaim) -> Node | None:
        """The claim's node. If someone has deleted it, the claim follows."""
        node = self._mirror.node_of(claim)
        if node is not None and node.deleted is None:
            return node
        if node is None and await still_has_node(self._context.client, claim):
            return None
        if claim.status.phase is ClaimPhase.READY:
            await self._claims.delete(claim)
        else:
            why = "its node was deleted before it was ready"
            await self._deleter.abandon(claim, Divergence.NODE_LOST, why)
        return None

    def _why_not_ready(self, claim: NodeClaim, node: Node) -> tuple[str, str] | None:
        """What the node still lacks, as a reason and a message."""
        if not node.ready:
            return "NodeNotReady", "its node is not Ready"
        passing = _PASSING_TAINTS | {each.key for each in claim.spec.node.startup_taints}
        for taint in node.taints:
            if taint.key in passing or _is_readiness_gate(claim, taint.key):
                return "StartupTaint", f"its node still has the taint {taint.key}"
        if node.labels.get(NODECLAIM_LABEL) != claim.name:
            return "NodeNotLabelled", "its node does not show its labels yet"
        # Only devices that its pods ask for: a cluster need not run a plugin for everything that a type has.
        pods = planned.reserved_on(self._context.cluster, node.name)
        asked = {name for pod in pods for name in pod.shape.requests if is_extended(name)}
        if asked & {GPU_MEMORY, GPU_COUNT}:
            asked |= {GPU_MEMORY, GPU_COUNT}  # it takes both to tell the size of a card
        asked &= claim.spec.node.capacity.keys()
        if absent := sorted(name for name in asked if not node.allocatable.get(name)):
            return "DevicesNotAdvertised", f"its node does not advertise {', '.join(absent)}"
        return None

    def _seconds_left(self, claim: NodeClaim) -> float:
        launched = max(unix_time(claim.status.launch_time) or 0.0, created_at(claim))
        timeout = self._context.settings.registration_timeout
        # A node cannot get ready while nobody registers it and binds its daemons, so outages do not count.
        expires = max(launched + timeout, self._term_began + min(timeout, _AFTER_OUTAGE_SECONDS))
        return expires - self._context.now()

    async def _wait(self, claim: NodeClaim, condition: str, reason: str, message: str) -> float | None:
        if (left := self._seconds_left(claim)) > 0:
            await self._claims.set_condition(claim, condition, False, reason, message)
            return left
        why = f"after {self._context.settings.registration_timeout:g} s, {message}"
        self._blame.node_failed(claim, why)
        others = self._blame.stranded_with(claim) if claim.status.phase is ClaimPhase.LAUNCHED else []
        await self._deleter.give_up(claim, self._mirror.node_of(claim), why)
        for other in others:
            note = f"nodes in {claim.choice.zone} do not join"
            await self._deleter.abandon(other, Divergence.NODE_NEVER_READY, note)
        return None


def _is_nominated(context: Context, key: str, node: Node) -> bool:
    pod = context.cluster.get(Pod, key)
    return pod is not None and pod.nominated_node == node.name


def _is_readiness_gate(claim: NodeClaim, key: str) -> bool:
    """Unless the pool declares it as a taint that stays."""
    return key.startswith(READINESS) and all(each.key != key for each in claim.spec.node.taints)


def _without(type: str, conditions: list[Condition]) -> list[Condition]:
    return [each for each in conditions if each.type != type]
