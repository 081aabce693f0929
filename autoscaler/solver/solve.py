"""The best plan that can be found by a deadline."""

import time

from autoscaler.solver.deadline import Clock, Deadline
from autoscaler.solver.greedy import greedy
from autoscaler.solver.problem import Problem, Solution


def solve(
    problem: Problem,
    time_limit: float,
    *,
    seed: int = 0,
    clock: Clock = time.monotonic,
    start: Solution | None = None,
) -> Solution:
    """Plan for at most `time_limit` seconds on `clock`."""
    return greedy(problem, seed=seed, deadline=Deadline.after(time_limit, clock))
