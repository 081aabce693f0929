"""A point in time on a clock that the caller supplies."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, TypeAlias

Clock: TypeAlias = Callable[[], float]


@dataclass(frozen=True, slots=True)
class Deadline:
    """When a search must stop."""

    clock: Clock
    end: float

    @classmethod
    def after(cls, seconds: float, clock: Clock) -> "Deadline":
        return cls(clock, clock() + seconds)

    @property
    def remaining(self) -> float:
        return max(0.0, self.end - self.clock())

    @property
    def passed(self) -> bool:
        return self.clock() >= self.end

    def share(self, fraction: float, at_most: float = math.inf) -> "Deadline":
        """An earlier deadline, for a step that may have this fraction of the time left."""
        return Deadline.after(min(self.remaining * fraction, at_most), self.clock)


NEVER: Final = Deadline(lambda: 0.0, math.inf)
