"""A kubelet's delays."""

from collections.abc import Callable, Hashable

from cloud.simulated.api import Clock


class Timers:
    """Asking about a moment that has not come arranges another sync for then."""

    def __init__(self, clock: Clock, wake_in: Callable[[float], None]) -> None:
        self._clock = clock
        self._wake_in = wake_in
        self._starts: dict[Hashable, float] = {}

    def reached(self, moment: float) -> bool:
        wait = moment - self._clock()
        if wait > 0:
            self._wake_in(wait)
        return wait <= 0

    def elapsed(self, event: Hashable, seconds: float) -> bool:
        """Whether so long has passed since the first question about this event."""
        return self.reached(self._starts.setdefault(event, self._clock()) + seconds)
