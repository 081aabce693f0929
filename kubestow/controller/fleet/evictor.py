"""Keeps a workload from losing all of its ready replicas to evictions, whether or not it has a budget."""

from collections import OrderedDict
from typing import Any

from autoscaler.repack.movable import do_not_disrupt
from autoscaler.share import Workload, workload_of
from kubestow.controller import metrics
from kubestow.controller.context import Context
from kubestow.controller.fleet.replicas import members, replica_count, replicas_wanted
from kubestow.kube.errors import Conflict, EvictionBlocked, NotFound, ServerError
from scheduler.model.pod import Pod

_WATCH_LAG_SECONDS = 30.0
_REMEMBERED_SECONDS = 600.0


class Evictor:
    """Every eviction goes through the one instance, which knows of those that the watch does not show yet."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._asked: OrderedDict[str, float] = OrderedDict()
        self._spared: OrderedDict[str, float] = OrderedDict()
        self._thinned: OrderedDict[Workload | None, float] = OrderedDict()
        """When each workload last lost one of several pods, which may leave it looking like a single one."""

    async def evict(self, pod: Pod, *, spare_last: bool = True) -> str:
        """Returns what forbids it for now, or nothing if the pod is on its way out.

        Even without `spare_last`, a last ready replica's siblings get the move timeout to come back.
        """
        now = self._context.now()
        _forget_before(self._asked, now - _WATCH_LAG_SECONDS)
        _forget_before(self._thinned, now - self._context.settings.move_timeout)
        if protection := do_not_disrupt(pod, now):
            return f"{pod.key} has {protection}"
        if self._is_last_ready(pod) and (self._is_newly_spared(pod, now) or spare_last):
            return f"{pod.key} is the last ready replica of its workload"
        self._asked[pod.uid] = now
        self._asked.move_to_end(pod.uid)
        cluster = self._context.cluster
        if replicas_wanted(cluster, pod) is None and len(members(cluster, pod)) > 1:
            self._thinned[workload_of(pod)] = now
            self._thinned.move_to_end(workload_of(pod))
        try:
            await self._context.client.evict(pod.namespace, pod.name, pod.uid)
        except (NotFound, Conflict):
            pass
        except (EvictionBlocked, ServerError) as error:  # a pod with several budgets gets a server error
            if isinstance(error, EvictionBlocked):
                self._asked.pop(pod.uid, None)
            return f"{pod.key}: {error}"
        else:
            metrics.EVICTIONS.inc()
        return ""

    def _is_newly_spared(self, pod: Pod, now: float) -> bool:
        patience = self._context.settings.move_timeout
        _forget_before(self._spared, now - patience - _REMEMBERED_SECONDS)
        return now < self._spared.setdefault(pod.uid, now) + patience

    def _is_last_ready(self, pod: Pod) -> bool:
        cluster = self._context.cluster
        if not pod.ready or (replica_count(cluster, pod) < 2 and workload_of(pod) not in self._thinned):
            return False
        others = (each for each in members(cluster, pod) if each.key != pod.key)
        return not any(each.ready and each.uid not in self._asked for each in others)


def _forget_before(times: OrderedDict[Any, float], moment: float) -> None:
    while times and next(iter(times.values())) < moment:
        times.popitem(last=False)
