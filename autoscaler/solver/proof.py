"""Ever better lower bounds on the cost of placing one set of pods."""

from typing import Final

import numpy as np

from autoscaler.solver.bounds import resource_bound
from autoscaler.solver.columns import ColumnSearch
from autoscaler.solver.deadline import Deadline
from autoscaler.solver.filling import Pattern
from autoscaler.solver.fluid import Prices, fluid_prices, whole_node_bound
from autoscaler.solver.kind_generation import generated_prices
from autoscaler.solver.model import Model
from autoscaler.solver.partition import best_partition
from autoscaler.solver.pattern_bound import pattern_bound
from autoscaler.solver.plan import Plan
from autoscaler.solver.problem import Ints
from autoscaler.solver.relaxation import without_domains

MOST_GROUPS_FOR_PATTERNS: Final = 700
_QUICK_PAIRS: Final = 2_000
_MOST_PAIRS: Final = 24_000


class Proof:
    """Each step may raise `bound`. All of them work on a relaxation, with no zones and no penalties."""

    def __init__(self, model: Model, placed: Ints, used: Ints) -> None:
        """`placed` and `used` count the pods and nodes of a valid plan."""
        self.placed = placed
        self.relaxed = Model(without_domains(model.problem, placed, used))
        self._in_use = np.flatnonzero(np.isin(self.relaxed.cost, model.cost[used > 0]))
        self.bound = resource_bound(self.relaxed)
        self.prices: Prices | None = None
        self.patterns: list[Pattern] = []
        """Those that the relaxation's best fractional plan uses."""

    def by_partition(self) -> bool:
        """Returns whether the problem was small enough. If so, no other step can do much better."""
        partition = best_partition(self.relaxed)
        if partition is not None:
            self.bound = max(self.bound, partition.least_objective)
        return partition is not None

    def by_fluids(self, deadline: Deadline) -> None:
        """A quick proof first, so that there is one whenever time runs out."""
        relaxed, groups = self.relaxed, np.count_nonzero(self.placed)
        self._note(fluid_prices(relaxed, deadline, pairs=_QUICK_PAIRS))
        if self.prices is None or groups * len(relaxed.cost) <= _QUICK_PAIRS or deadline.passed:
            return
        if groups <= MOST_GROUPS_FOR_PATTERNS:
            self._note(generated_prices(relaxed, self.prices, self._in_use, deadline))
        else:
            self._note(fluid_prices(relaxed, deadline, pairs=_MOST_PAIRS))

    def by_patterns(self, rng: np.random.Generator, deadline: Deadline) -> None:
        if self.prices is not None and not deadline.passed:
            search = ColumnSearch(Plan(self.relaxed), self.prices.worth, rng, for_bound=True)
            self._note(pattern_bound(search, self.prices, deadline))
            self.patterns = [column.pods for _, column in search.chosen]

    def by_whole_nodes(self, ceiling: float, deadline: Deadline) -> None:
        if self.prices is not None and (
            bound := whole_node_bound(self.relaxed, self.prices, ceiling, deadline)
        ):
            self.bound = max(self.bound, bound)

    def _note(self, prices: Prices | None) -> None:
        if prices is not None:
            self.prices, self.bound = prices, max(self.bound, prices.bound)
