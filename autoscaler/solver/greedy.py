"""The quick, price-aware answer. It needs no OR-Tools, so it can stand in when the solver cannot run."""

import numpy as np

from autoscaler.solver.construction import construct
from autoscaler.solver.covering import Guide
from autoscaler.solver.deadline import NEVER, Deadline
from autoscaler.solver.model import Model
from autoscaler.solver.problem import Problem, Solution
from autoscaler.solver.transfer import to_solution
from autoscaler.solver.worth import fair_prices


def greedy(problem: Problem, *, seed: int = 0, deadline: Deadline = NEVER) -> Solution:
    """A valid plan with no lower bound. Past the deadline it packs the remaining pods with less care."""
    model = Model(problem)
    guide = Guide(fair_prices(model), model.cost, np.random.default_rng(seed), deadline)
    return to_solution(construct(model, guide))
