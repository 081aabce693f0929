"""Ledgers of the placed pods by priority, which spare preemption a look at most nodes."""

import numpy as np

from scheduler.model.pod import Pod
from scheduler.model.resources import PODS
from scheduler.state.arrays import Ints
from scheduler.state.counts import tally
from scheduler.state.view import Columns, View


class Priorities:
    """Which priorities are there at all."""

    def __init__(self, view: View) -> None:
        self._pods: dict[int, int] = {}

    def count(self, row: int, pod: Pod, sign: int) -> None:
        tally(self._pods, pod.shape.priority, sign)

    def below(self, priority: int) -> list[int]:
        return sorted(each for each in self._pods if each < priority)


class UsageByPriority:
    def __init__(self, view: View) -> None:
        self._nodes = view.nodes
        self._columns: Columns[tuple[int, str]] = Columns(view)

    def count(self, row: int, pod: Pod, sign: int) -> None:
        priority = pod.shape.priority
        self._columns.of((priority, PODS))[row] += sign
        for resource, amount in pod.shape.requests.items():
            self._columns.of((priority, resource))[row] += sign * amount

    def requested(self, priority: int, resource: str) -> Ints:
        known = (priority, resource) in self._columns
        return self._columns.of((priority, resource)) if known else np.zeros(self._nodes.size, np.int64)
