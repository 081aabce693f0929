"""Lower bounds on the cost of a problem's nodes, for callers that want one without a plan."""

from dataclasses import replace

import numpy as np

from autoscaler.solver.deadline import NEVER, Deadline
from autoscaler.solver.fluid import fluid_prices
from autoscaler.solver.model import Model
from autoscaler.solver.problem import Problem

_MOST_PAIRS = 100_000


def fractional_bound(problem: Problem, deadline: Deadline = NEVER) -> float | None:
    """The cost if nodes and pods could be divided, each pod going only to kinds that could hold it whole.

    It counts every pod that some kind can hold, and no rule but resources and limits. It is None if they
    cannot all be placed even so. For thousands of groups it is proven from a sample, and so slightly lower.
    """
    groups = tuple(replace(group, penalty=None) for group in problem.groups)
    model = Model(Problem(problem.kinds, groups, limits=problem.limits))
    prices = fluid_prices(model, deadline, pairs=_MOST_PAIRS, node_rules=False)
    return None if prices is None else max(prices.bound, 0.0)


def resource_bound(model: Model) -> float:
    """What the scarcest resource would cost at its lowest price. Weak, but it takes no time."""
    priced = model.cost > 0
    free = model.max_count[~priced].astype(np.float64) @ model.capacity[~priced]
    needed = np.maximum(model.count @ model.demand - free, 0)
    per_dollar = (model.capacity[priced] / model.cost[priced, None]).max(axis=0, initial=0)
    return float((needed[per_dollar > 0] / per_dollar[per_dollar > 0]).max(initial=0))
