"""What an attempt at preemption comes to, and how kube-scheduler ranks the possibilities."""

import math
from dataclasses import dataclass

from scheduler.model.pod import Pod

Rank = tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Preemption:
    node: str
    victims: tuple[Pod, ...] = ()
    """The bound or assumed pods to delete, most important first."""
    taken: tuple[Pod, ...] = ()
    """The pods whose reservations must be released. That disturbs nothing that runs."""
    violations: int = 0
    """How many of the victims a disruption budget would have protected."""
    expected: bool = False
    """Whether the node is still on its way. There are never victims on such a node."""

    @property
    def rank(self) -> Rank:
        """Lower is better."""
        if not self.victims:
            return (0, self.expected, len(self.taken))
        top = self.victims[0]
        # The offset keeps a victim of negative priority from lowering the sum.
        total = sum(victim.priority + 2**31 for victim in self.victims)
        return (1, self.violations, top.priority, total, len(self.victims), -start_of(top), len(self.taken))


@dataclass(frozen=True, slots=True)
class NoPreemption:
    detail: str
    """What kube-scheduler adds to its message: `preemption: ...`, or nothing."""
    keep_nomination: bool = False
    """Whether the pod should go on waiting for the node that it was nominated for."""


def start_of(pod: Pod) -> float:
    return math.inf if pod.started is None else pod.started


def importance(pod: Pod) -> tuple[int, float, str]:
    """Sorts the most important pod first. The key settles ties, since trials reorder a node's pods."""
    return -pod.shape.priority, start_of(pod), pod.key
