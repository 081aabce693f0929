"""Holds a pod back from a node that it fits, while binding it now could make the kubelet get it wrong."""

import logging
from collections.abc import Callable

from scheduler.gpu import race
from scheduler.model.pod import Pod
from scheduler.numa import binding
from scheduler.state.cluster import Cluster

log = logging.getLogger(__name__)

WAITS: tuple[Callable[[Cluster, Pod, str], str], ...] = (binding.awaited, race.awaited)
"""Each says what the node must be waiting for before it gets the pod, or nothing."""

# Longer than two reports at the publishers' default interval.
_PATIENCE_SECONDS = 300.0


class Holdback:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._since: dict[str, tuple[str, float]] = {}

    def holds(self, pod: Pod, node: str, now: float) -> str:
        """What the pod waits for. A node that has fallen silent holds no pod up for ever."""
        for wait in WAITS:
            if awaited := wait(self._cluster, pod, node):
                break
        else:
            return ""
        # Each pod that gets through changes the node's pods, so a long line does not count as silence.
        situation = f"{node} {sum(1 for _ in self._cluster.bound.pods_on(node))}"
        known, since = self._since.get(pod.key, ("", now))
        self._since[pod.key] = (situation, since if known == situation else now)
        if now - self._since[pod.key][1] < _PATIENCE_SECONDS:
            return awaited
        log.warning("Binding %s although %s is still waiting for %s", pod.key, node, awaited)
        return ""

    def forget(self, key: str) -> None:
        self._since.pop(key, None)
