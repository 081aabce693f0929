"""The best plan that can be found by a deadline, and a proof of how close it is.

No one method suits every problem, so several run in turn, the cheapest first, and the search ends as soon as
the best plan meets the bound:

1. the greedy plan, which is the answer if time runs out;
2. for a handful of pods, exact methods;
3. a linear program that proves a bound and prices each pod, then greedy and local search by those prices;
4. column generation, for a tighter bound and for plans of many small nodes;
5. for a few nodes, a bound that knows that they are whole;
6. local search for as long as it helps.
"""

import time
from dataclasses import replace
from typing import Final

import numpy as np

from autoscaler.solver.construction import complete, construct
from autoscaler.solver.covering import Guide
from autoscaler.solver.deadline import Clock, Deadline
from autoscaler.solver.diving import dive
from autoscaler.solver.exact import solve_exactly
from autoscaler.solver.improvement import Best, improve
from autoscaler.solver.model import Model
from autoscaler.solver.partition import best_partition
from autoscaler.solver.plan import Plan
from autoscaler.solver.problem import Problem, Solution
from autoscaler.solver.proof import Proof
from autoscaler.solver.transfer import load, renumbered, to_solution
from autoscaler.solver.worth import fair_prices, least_penalties

_ROUNDING: Final = 1e-7
"""Dollars within which a plan meets a bound."""
_CLOSE: Final = 0.003
"""The gap at which a plan of many pods is not worth more time."""
_NEAR: Final = 0.01
"""The gap below which column generation is not worth its time."""
_FEW_PODS: Final = 16
_MOST_GROUPS_FOR_PATTERNS: Final = 700
_MOST_KICKS: Final = 30


def solve(
    problem: Problem,
    time_limit: float,
    *,
    seed: int = 0,
    clock: Clock = time.monotonic,
    start: Solution | None = None,
) -> Solution:
    """Plan for at most `time_limit` seconds on `clock`, and for less if the problem is small or easy.

    The answer is never worse than the greedy one, nor than `start` if that is a valid plan. Only the greedy
    plan is finished past the deadline, in haste, since the alternative is to leave pods unplaced.
    """
    deadline = Deadline.after(time_limit, clock)
    return _Search(Model(problem), np.random.default_rng(seed), deadline, start).run()


class _Search:
    def __init__(
        self, model: Model, rng: np.random.Generator, deadline: Deadline, start: Solution | None
    ) -> None:
        self.model, self.rng = model, rng
        self.fair = fair_prices(model)
        self.guide = Guide(self.fair, model.cost, rng, deadline)
        self.best = Best(construct(model, self.guide))
        # Writing the answer out takes time too, the more the larger it is.
        self.deadline = deadline.share(0.98 - min(0.1, len(self.best.nodes) / 50_000))
        self.guide = replace(self.guide, deadline=self.deadline)
        if start is not None:
            self._consider(load(model, renumbered(model, start)))
        self.optimal = False
        self.least_penalty = float(model.count @ least_penalties(model))
        self._proof: Proof | None = None

    def run(self) -> Solution:
        self._solve_if_tiny()
        if not self._finished():
            self._search()
        plan = self.best.plan()
        return to_solution(plan, self._bound(plan))

    @property
    def proof(self) -> Proof:
        """The proof for the pods that the best plan places."""
        placed = self.model.count - self.best.left
        if self._proof is None or (self._proof.placed != placed).any():
            self._proof = Proof(self.model, placed, self.best.used)
            self._proof.by_partition()
        return self._proof

    def _bound(self, plan: Plan) -> float:
        if plan.cost == 0 or (self.optimal and plan.penalty <= _ROUNDING and not self._could_pay_less()):
            return plan.cost
        return plan.cost if self.proof.bound >= plan.cost - _ROUNDING else self.proof.bound

    def _could_pay_less(self) -> bool:
        """Whether a plan could save on nodes by paying penalties, so that the best is not the cheapest."""
        return self.model.has_penalties or any(tally.price for tally in Plan(self.model).ledger.tallies)

    def _finished(self, gap: float = _CLOSE) -> bool:
        score = self.best.score
        if self.optimal or self.deadline.passed:
            return True
        if any(score.unplaced) or score.missing_nodes:
            return False
        gap *= self.model.count.sum() > _FEW_PODS
        avoidable = score.objective - self.least_penalty
        return avoidable <= _ROUNDING or avoidable <= self.proof.bound * (1 + gap) + _ROUNDING

    def _consider(self, plan: Plan) -> None:
        self.best.offer(complete(plan, self.guide))

    def _solve_if_tiny(self) -> None:
        best = self.best
        if self.deadline.passed or not (best.score.objective or best.left.any() or best.score.missing_nodes):
            return
        if partition := best_partition(self.model):
            self._consider(load(self.model, partition.nodes))
            unplaced = tuple(np.bincount(self.model.tier, weights=partition.left).tolist())
            self.optimal = best.score[:3] <= (unplaced, 0, partition.least_objective + _ROUNDING)
        if not self._finished() and (
            exact := solve_exactly(self.model, best.score, self.deadline.share(0.15))
        ):
            plan = load(self.model, exact.nodes)
            # The program rounds its figures, so its optimum counts only if it holds as it is.
            holds = (
                sum(sum(node.pods.values()) for node in exact.nodes) == (self.model.count - plan.left).sum()
            )
            if holds and not plan.ledger.broken:
                best.offer(plan)
                self.optimal = exact.optimal
            self._consider(plan)

    def _search(self) -> None:
        self._price_pods()
        if not self._finished():
            self._improve(self.best.plan(), share=0.12)
        if not self._finished(_NEAR) and np.count_nonzero(self.model.count) <= _MOST_GROUPS_FOR_PATTERNS:
            self._use_patterns()
        if not self._finished(_NEAR / 2):
            self.proof.by_whole_nodes(self.best.cost, self.deadline.share(0.25))
        if not self._finished():
            kicks = min(3 if self.best.left.any() else _MOST_KICKS, int(self.model.count.sum()) // 8)
            self._improve(self.best.plan(), share=0.9 if self.best.left.any() else 1, kicks=kicks)
        if self.proof.prices is None:  # Other pods are placed now, and they need a proof of their own.
            self.proof.by_fluids(self.deadline)

    def _price_pods(self) -> None:
        self.proof.by_fluids(self.deadline.share(0.4))
        if self._follow_prices() and not self._finished():
            self.best.offer(construct(self.model, self.guide))

    def _follow_prices(self) -> bool:
        """Steer by the proof's prices. They know nothing of penalties or of the pods left out."""
        if (prices := self.proof.prices) is None or self.best.left.any():
            return False
        trust = 0.5 if self.model.has_penalties else 0.97
        self.guide = replace(self.guide, worth=trust * prices.worth + (1 - trust) * self.fair)
        return True

    def _use_patterns(self) -> None:
        self.proof.by_patterns(self.rng, self.deadline.share(0.3))
        self._follow_prices()
        if not self._finished(_NEAR):
            plan = dive(
                self.model, self.best.nodes, self.proof.patterns, self.guide, self.deadline.share(0.45)
            )
            self._improve(plan, share=0.3)

    def _improve(self, plan: Plan, share: float, kicks: int = 0) -> None:
        improve(
            plan, self.best, replace(self.guide, deadline=self.deadline.share(share)), kicks, self._finished
        )
