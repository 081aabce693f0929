"""Chooses neighbourhoods: the most wasteful nodes first, and small groups before large ones.

The choice depends on what nodes are and hold, not on their names, and a search ends only after a sweep
that changed nothing. The next repack therefore begins with that very sweep.
"""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from autoscaler.fleet import Machine
from autoscaler.provisioning.sites import open_rows
from autoscaler.repack.search import Search
from autoscaler.solver.deadline import Deadline
from scheduler.model.resources import PODS
from scheduler.model.shape import Shape
from scheduler.state.arrays import Ints
from scheduler.state.usage import Usage

_GROWTH = 4
_MOST_PODS = 10_000
_MOST_TURNS = 5
_WORKING_SIZE = 16
_SECONDS_PER_POD = 0.003
_SHORTEST_SOLVE = 0.2


@dataclass(frozen=True, slots=True)
class _Prospect:
    name: str
    pods: int
    price: float
    waste: float
    """Less its toll."""
    drainable: bool
    """Whether the free room elsewhere might hold its pods, which would save its whole price."""


class Sweeps:
    def __init__(self, search: Search, worth: Mapping[Shape, float], seed: int, largest: int | None) -> None:
        self._search, self._target, self._cluster = search, search.target, search.target.cluster
        self._worth, self._seed, self._largest = worth, seed, largest
        self._tried: dict[Hashable, int] = {}

    def run(self, deadline: Deadline) -> bool:
        """Returns whether the search came to rest."""
        again = False
        while not deadline.passed:
            before = self._search.changes
            whole = self._sweep(deadline, again)
            quiet = whole and self._search.changes == before
            if quiet and (again or not before):
                return True
            # A neighbourhood that failed may succeed once others have changed, but that is tried last.
            again = quiet
        return False

    def _sweep(self, deadline: Deadline, again: bool) -> bool:
        """Returns whether everything was tried."""
        sizes, whole = self._sizes(), True
        for done, size in enumerate(sizes):
            turns = min(len(sizes) - done, max(_MOST_TURNS - done, 2))
            if not self._try_all(size, deadline.share(1 / turns), deadline, again):
                whole = False
                if size >= _WORKING_SIZE:  # larger groups would save less for each second and each move
                    break
        return whole

    def _try_all(self, size: int, turn: Deadline, deadline: Deadline, again: bool) -> bool:
        search = self._search
        if deadline.passed:
            return False
        groups = list(self._groups(size))
        # A cluster that is too large for one repack is looked at from another place every other time.
        first = random.Random(self._seed).randrange(len(groups)) if groups and self._seed % 2 else 0
        for group in groups[first:] + groups[:first]:
            mark = frozenset((each.name, each.pods) for each in group)
            if mark in self._tried and (not again or self._tried[mark] == search.changes):
                continue
            if turn.passed:
                return False
            self._tried[mark] = search.changes
            wanted = max(_SHORTEST_SOLVE, _SECONDS_PER_POD * sum(each.pods for each in group))
            search.improve(
                [each.name for each in group], min(wanted, deadline.remaining) if size > 1 else 0.0
            )
        return True

    def _sizes(self) -> list[int]:
        # Even a lone node is given to the solver once, which may find several that are cheaper.
        count, sizes = max(len(self._target.open_names()), 2), [1]
        while sizes[-1] < min(count, self._largest or count):
            sizes.append(sizes[-1] * _GROWTH)
        return sizes

    def _groups(self, size: int) -> Iterator[list[_Prospect]]:
        prospects = self._prospects()
        if size == 1:
            hopeful = (each for each in prospects if each.waste > 0 or each.drainable)
            yield from ([each] for each in hopeful)
            return
        for first in range(0, len(prospects), size):
            group = prospects[first : first + size]
            hope = sum(each.waste for each in group) > 0 or any(each.drainable for each in group)
            if hope and sum(each.pods for each in group) <= _MOST_PODS:
                yield group

    def _prospects(self) -> list[_Prospect]:
        """The most waste for each pod first."""
        room, found = _Room(self._search), []
        for name in self._target.open_names():
            shapes = Counter(each.pod.shape for each in self._target.movers_on(name))
            price = self._target.cost_of(self._cluster.all(Machine)[name])
            worth = sum(self._worth[shape] * count for shape, count in shapes.items())
            waste = price - worth - self._search.toll(name)
            found.append(_Prospect(name, shapes.total(), price, waste, room.might_hold(shapes, name)))
        return sorted(
            found, key=lambda each: (-round(each.waste / (1 + each.pods), 9), -each.price, each.name)
        )


class _Room:
    """The free room of the nodes that may be given pods."""

    def __init__(self, search: Search) -> None:
        self._view = search.target.cluster.planned
        self._open = open_rows(search.target.cluster, ())
        self._places: dict[Shape, tuple[Ints, int]] = {}

    def might_hold(self, shapes: Counter[Shape], besides: str) -> bool:
        row = self._view.nodes.row_of[besides]
        for shape, count in shapes.items():
            if shape not in self._places:
                self._places[shape] = self._count(shape)
            each, total = self._places[shape]
            if total - each[row] < count:
                return False
        return True

    def _count(self, shape: Shape) -> tuple[Ints, int]:
        nodes, usage = self._view.nodes, self._view.ledger(Usage)
        asked = {PODS: 1, **shape.requests}.items()
        most = np.min([(nodes.allocatable(r) - usage.requested(r)) // amount for r, amount in asked], axis=0)
        each = np.maximum(most, 0) * self._open
        return each, int(each.sum())
