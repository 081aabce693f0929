"""What is the same for both contestants: the delays, the bill, and the count of evictions and waiting."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from benchmarks.checker import node_faults
from benchmarks.layout import Layout, Replica
from benchmarks.machines import Machines
from benchmarks.replay.scenarios import Scenario
from benchmarks.replay.timeline import Process, Timeline

BOOT_SECONDS = 60.0
DRAIN_SECONDS = 30.0
"""From a node's evictions to the end of its bill."""
_HOUR = 3600.0
_AUDIT_SECONDS = 300.0


class Contestant(Protocol):
    def arrive(self, pod: Replica) -> None: ...
    def leave(self, pod: Replica) -> None: ...
    def layout(self) -> Layout: ...


@dataclass(frozen=True, slots=True)
class Score:
    dollars: float
    evictions: int
    launches: int
    waits: list[float]
    """Each pod's seconds without a node, after its arrival and after evictions."""
    faults: list[str]


class World:
    def __init__(self, scenario: Scenario, machines: Machines) -> None:
        self.scenario, self.machines, self.timeline = scenario, machines, Timeline()
        self.pending: dict[Replica, float] = {}
        """Since when each pod has been without a node."""
        self._alive: set[Replica] = set()
        self._waits = dict.fromkeys((life.pod for life in scenario.lives), 0.0)
        self._billed: dict[Hashable, tuple[float, float]] = {}
        self._dollars, self._evictions, self._launches = 0.0, 0, 0
        self._faults: list[str] = []

    def launched(self, node: Hashable, price: float) -> None:
        self._launches += 1
        self._billed[node] = (self.timeline.now, price)

    def terminated(self, node: Hashable) -> None:
        since, price = self._billed.pop(node)
        self._dollars += price * (self.timeline.now - since) / _HOUR

    def evicted(self, pod: Replica) -> None:
        """Its replacement is pending at once, and leaves when it would have."""
        self._evictions += 1
        self.pending[pod] = self.timeline.now

    def stopped_waiting(self, pod: Replica) -> None:
        self._waits[pod] += self.timeline.now - self.pending.pop(pod, self.timeline.now)

    def play(self, contestant: Contestant) -> Score:
        for life in self.scenario.lives:
            self.timeline.after(life.arrives, partial(self._arrive, contestant, life.pod))
            self.timeline.after(life.leaves, partial(self._leave, contestant, life.pod))
        self.timeline.start(self._audit(contestant))
        self.timeline.run_until(self.scenario.duration)
        for node in list(self._billed):
            self.terminated(node)
        for pod in list(self.pending):
            self.stopped_waiting(pod)
        return Score(self._dollars, self._evictions, self._launches, list(self._waits.values()), self._faults)

    def _arrive(self, contestant: Contestant, pod: Replica) -> None:
        self._alive.add(pod)
        self.pending[pod] = self.timeline.now
        contestant.arrive(pod)

    def _leave(self, contestant: Contestant, pod: Replica) -> None:
        self._alive.remove(pod)
        self.stopped_waiting(pod)
        contestant.leave(pod)

    def _audit(self, contestant: Contestant) -> Process:
        while True:
            yield _AUDIT_SECONDS
            layout = contestant.layout()
            found = list(node_faults(self.scenario.workload, self.machines, layout))
            if Counter(pod for node in layout for pod in node.pods) != Counter(
                self._alive - set(self.pending)
            ):
                found.append("the pods on nodes are not those that run")
            if sum(node.price for node in layout) > sum(price for _, price in self._billed.values()) + 1e-6:
                found.append("a node is missing from the bill")
            self._faults += [f"{self.scenario.workload.name} at {self.timeline.now:g} s: {x}" for x in found]
