"""Knows whether the controller's loops are alive, and whether it is ready."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

log = logging.getLogger(__name__)


class Heartbeat:
    """Call it on every turn of a loop."""

    def __init__(self, stall_seconds: float, clock: Callable[[], float]) -> None:
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._last = clock()
        self._idle = False

    def __call__(self) -> None:
        self._last = self._clock()

    @contextmanager
    def idle(self) -> Iterator[None]:
        """Wrap a wait for work, which may rightly last for ever."""
        self._idle = True
        try:
            yield
        finally:
            self._idle = False
            self()

    def fault(self) -> str | None:
        silence = self._clock() - self._last
        return None if self._idle or silence <= self._stall_seconds else f"stalled for {silence:.0f} s"


class Health:
    """Named checks. Each result is None when all is well, and otherwise says what is wrong."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._heartbeats: dict[str, Heartbeat] = {}
        self._deaths: dict[str, str | None] = {}
        self._conditions: dict[str, Callable[[], bool]] = {}

    def heartbeat(self, name: str, stall_seconds: float = 300) -> Heartbeat:
        """Liveness fails while the result has not been called for `stall_seconds`."""
        self._heartbeats[name] = Heartbeat(stall_seconds, self._clock)
        return self._heartbeats[name]

    def watch(self, name: str, task: asyncio.Task[Any]) -> None:
        """Liveness fails once the task raises or returns. Cancelling it ends its checks instead."""
        self._deaths[name] = None
        heartbeat = self._heartbeats.get(name)

        def ended(_: object) -> None:
            if not task.cancelled():
                error = task.exception()
                log.error("The loop %s has ended", name, exc_info=error)
                self._deaths[name] = f"died of {type(error).__name__}" if error else "ended"
            elif self._heartbeats.get(name) is heartbeat:  # Unless a successor has taken the name.
                self._heartbeats.pop(name, None)

        task.add_done_callback(ended)

    def forget(self, name: str) -> None:
        """Drop the liveness checks of a loop that was stopped on purpose."""
        self._heartbeats.pop(name, None)
        self._deaths.pop(name, None)

    def ready_when(self, name: str, condition: Callable[[], bool]) -> None:
        """Readiness needs `condition` to hold, as in `ready_when("pods", informer.synced.is_set)`."""
        self._conditions[name] = condition

    def liveness(self) -> dict[str, str | None]:
        stalls = {name: heartbeat.fault() for name, heartbeat in self._heartbeats.items()}
        return {name: self._deaths.get(name) or stalls.get(name) for name in {**stalls, **self._deaths}}

    def readiness(self) -> dict[str, str | None]:
        results = self.liveness()
        for name, condition in self._conditions.items():
            results[name] = results.get(name) or (None if condition() else "not ready")
        return results
