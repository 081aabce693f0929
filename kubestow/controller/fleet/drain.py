"""Empties a node through the Eviction API: ordinary pods first, and the daemons that they depend on last."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from kubestow.controller.context import Context
from kubestow.controller.fleet.nodes import DISRUPTED
from kubestow.kube.errors import Conflict, EvictionBlocked, NotFound, ServerError
from kubestow.kube.resources import PODS
from scheduler.model.pod import Pod
from scheduler.model.taints import tolerated

_CRITICAL = ("system-cluster-critical", "system-node-critical")
_DO_NOT_DISRUPT = ("kubestow.io/do-not-disrupt", "karpenter.sh/do-not-disrupt")
_STUCK_SECONDS = 60.0


def remaining(context: Context, node: str) -> list[Pod]:
    """The pods that must leave before the node may."""
    return [pod for pod in context.cluster.bound.pods_on(node) if _must_leave(pod, context.now())]


def _must_leave(pod: Pod, now: float) -> bool:
    if pod.deleted is not None:
        return now < pod.deleted + _STUCK_SECONDS
    # A daemon that tolerates the taint would only be put back.
    return not pod.is_static and not (pod.is_daemon and tolerated(DISRUPTED, pod.shape.tolerations))


async def evict_next_wave(context: Context, pods: list[Pod], deadline: float | None) -> list[str]:
    """Evicts what may go now, and says what holds the rest. Each pod is gone by the deadline."""
    now = context.now()
    overdue = [pod for pod in pods if deadline is not None and now >= deadline - pod.grace_seconds]
    for pod in overdue:
        if deadline is not None and (pod.deleted is None or pod.deleted > max(deadline, now) + 2):
            await _delete(context, pod, max(1, int(deadline - now)))
    first = min(map(_wave, pods))
    wave = (pod for pod in pods if _wave(pod) == first and not pod.terminating and pod not in overdue)
    return [blocker for blocker in await _evict_all(context, wave) if blocker]


def _wave(pod: Pod) -> tuple[bool, bool]:
    return (pod.priority_class in _CRITICAL, pod.is_daemon)


async def _evict_all(context: Context, pods: Iterable[Pod]) -> list[str]:
    return await asyncio.gather(*(_evict(context, pod) for pod in pods))


async def _evict(context: Context, pod: Pod) -> str:
    if any(pod.annotations.get(key) == "true" for key in _DO_NOT_DISRUPT):
        return f"{pod.key} is do-not-disrupt"
    try:
        await context.client.evict(pod.namespace, pod.name, pod.uid)
    except (NotFound, Conflict):
        pass
    except (EvictionBlocked, ServerError) as error:  # a pod with several budgets gets a server error
        return f"{pod.key}: {error}"
    return ""


async def _delete(context: Context, pod: Pod, grace_seconds: int) -> None:
    with suppress(NotFound, Conflict):
        await context.client.delete(PODS, pod.name, pod.namespace, uid=pod.uid, grace_seconds=grace_seconds)
