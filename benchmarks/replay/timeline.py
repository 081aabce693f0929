"""A virtual clock, with processes that are generators of the seconds they sleep."""

import heapq
import itertools
from collections.abc import Callable, Generator
from functools import partial

Process = Generator[float, None, None]


class Timeline:
    def __init__(self) -> None:
        self.now = 0.0
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """Actions that are due together run in the order in which they were entered."""
        heapq.heappush(self._due, (self.now + seconds, next(self._order), action))

    def start(self, process: Process) -> None:
        if (seconds := next(process, None)) is not None:
            self.after(seconds, partial(self.start, process))

    def run_until(self, end: float) -> None:
        while self._due and self._due[0][0] < end:
            self.now, _, action = heapq.heappop(self._due)
            action()
        self.now = end


class Batcher:
    """Calls `action` once it has not been rung for `idle` seconds, or `longest` after the first ring."""

    def __init__(self, timeline: Timeline, idle: float, longest: float, action: Callable[[], None]) -> None:
        self._timeline, self._idle, self._longest, self._action = timeline, idle, longest, action
        self._last_ring: float | None = None

    def ring(self) -> None:
        is_open, self._last_ring = self._last_ring is not None, self._timeline.now
        if not is_open:
            self._timeline.start(self._gather())

    def _gather(self) -> Process:
        closes, heard = self._timeline.now + self._longest, None
        while self._last_ring is not None and self._last_ring != heard:
            heard = self._last_ring
            yield max(min(heard + self._idle, closes) - self._timeline.now, 0.0)
            if self._timeline.now >= closes:
                break
        self._last_ring = None
        self._action()
