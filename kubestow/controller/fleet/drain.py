"""Empties a node through the Eviction API: ordinary pods first, and the daemons that they depend on last."""

import asyncio
from contextlib import suppress
from functools import partial

from kubestow.controller.context import Context
from kubestow.controller.fleet.nodes import DISRUPTED
from kubestow.controller.fleet.parts import Fleet
from kubestow.controller.fleet.stalemate import is_stalemate
from kubestow.kube.errors import Conflict, NotFound
from kubestow.kube.resources import PODS
from scheduler.model.pod import Pod
from scheduler.model.taints import tolerated

_CRITICAL = ("system-cluster-critical", "system-node-critical")
_MARGIN_SECONDS = 10.0
_STUCK_SECONDS = 60.0


def remaining(context: Context, node: str, since: float) -> list[Pod]:
    """The pods that must leave before the node may, whose drain began at `since`."""
    return [pod for pod in context.cluster.bound.pods_on(node) if _must_leave(pod, since, context.now())]


def _must_leave(pod: Pod, since: float, now: float) -> bool:
    if pod.deleted is not None:
        return now < pod.deleted + _STUCK_SECONDS
    # A daemon that tolerates the taint would only be put back, as would a pod that came in spite of it.
    comes_back = pod.is_daemon or pod.created > since
    return not pod.is_static and not (comes_back and tolerated(DISRUPTED, pod.shape.tolerations))


def is_urgent(context: Context, pods: list[Pod], deadline: float | None) -> bool:
    """Whether waiting any longer, even for a new node, would cut some pod's grace period short."""
    longest = max(pod.grace_seconds for pod in pods)
    return deadline is not None and context.now() >= deadline - longest - _MARGIN_SECONDS


async def evict_next_wave(fleet: Fleet, pods: list[Pod], deadline: float | None) -> list[str]:
    """Evicts what may go now, and says what holds the rest. Each pod is gone by the deadline."""
    context, now = fleet.context, fleet.context.now()
    overdue = [pod for pod in pods if deadline is not None and now >= deadline - pod.grace_seconds]
    for pod in overdue:
        if deadline is not None and (pod.deleted is None or pod.deleted > max(deadline, now) + 2):
            await _delete(context, pod, max(1, int(deadline - now)))
    first = min(map(_wave, pods))
    wave = (pod for pod in pods if _wave(pod) == first and not pod.terminating and pod not in overdue)
    blockers = await asyncio.gather(
        *(fleet.evictor.evict(pod, partial(is_stalemate, context)) for pod in wave)
    )
    return [each for each in blockers if each]


def _wave(pod: Pod) -> tuple[bool, bool]:
    return (pod.priority_class in _CRITICAL, pod.is_daemon)


async def _delete(context: Context, pod: Pod, grace_seconds: int) -> None:
    with suppress(NotFound, Conflict):
        await context.client.delete(PODS, pod.name, pod.namespace, uid=pod.uid, grace_seconds=grace_seconds)
