"""Leaves the nodes of a failed step alone, for longer each time, because a try may cost a launch."""

from collections.abc import Container, Iterable

_MOST_DOUBLINGS = 6


class Setbacks:
    def __init__(self, first_pause: float) -> None:
        self._first_pause = first_pause
        self._nodes: dict[str, tuple[int, float]] = {}
        """How often each has failed, and until when it is left alone."""

    def note(self, nodes: Iterable[str], now: float) -> None:
        for name in nodes:
            failures, _ = self._nodes.get(name, (0, 0.0))
            self._nodes[name] = (failures + 1, now + self._first_pause * 2 ** min(failures, _MOST_DOUBLINGS))

    def left_alone(self, existing: Container[str], now: float) -> frozenset[str]:
        self._nodes = {name: each for name, each in self._nodes.items() if name in existing}
        return frozenset(name for name, (_, until) in self._nodes.items() if until > now)
