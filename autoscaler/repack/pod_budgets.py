"""Whether the Eviction API would let a pod go, going by its PodDisruptionBudgets."""

import math

from scheduler.model.frozen import Labels
from scheduler.model.objects import DisruptionBudget
from scheduler.model.pod import Pod
from scheduler.state.census import Census, PodSet
from scheduler.state.cluster import Cluster
from scheduler.state.selector_index import SelectorIndex


class PodBudgets:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._indexes = cluster.derived(DisruptionBudget, PodBudgets, self._index)
        self._covering: dict[tuple[str, Labels], list[DisruptionBudget]] = {}
        self._allowed: dict[str, int] = {}

    def covering(self, pod: Pod) -> list[DisruptionBudget]:
        index = self._indexes.get(pod.namespace)
        if index is None:
            return []
        kin = (pod.namespace, pod.labels)
        if kin not in self._covering:
            self._covering[kin] = sorted(index.matching(pod.labels), key=lambda each: each.key)
        return self._covering[kin]

    def refusal(self, pod: Pod) -> str:
        """Why an eviction would be refused now, or nothing."""
        budgets = self.covering(pod)
        if len(budgets) > 1:
            return f"{pod.key} has more than one PodDisruptionBudget, so it cannot be evicted"
        if not budgets or self.allowed(budget := budgets[0]) > 0:
            return ""
        if budget.always_evicts_unhealthy and pod.phase == "Running" and not pod.ready:
            return ""
        return f"PodDisruptionBudget {budget.key} allows no eviction of {pod.key}"

    def allowed(self, budget: DisruptionBudget) -> int:
        """How many of its pods may be down. A manifest without a status is taken to have healthy pods."""
        if budget.allowed is not None:
            return budget.allowed
        if budget.key not in self._allowed:
            covered = PodSet(budget.selector, frozenset((budget.namespace,)), with_terminating=False)
            pods = int(self._cluster.bound.ledger(Census).per_node(covered).sum())
            if budget.max_unavailable is not None:
                self._allowed[budget.key] = _count(budget.max_unavailable, pods)
            else:
                self._allowed[budget.key] = pods - _count(budget.min_available or 0, pods)
        return self._allowed[budget.key]

    def _index(self) -> dict[str, SelectorIndex[DisruptionBudget]]:
        indexes: dict[str, SelectorIndex[DisruptionBudget]] = {}
        for budget in self._cluster.all(DisruptionBudget).values():
            indexes.setdefault(budget.namespace, SelectorIndex()).add(budget, budget.selector)
        return indexes


def _count(amount: int | str, total: int) -> int:
    if isinstance(amount, int):
        return amount
    number = amount.removesuffix("%")
    if not (number.isascii() and number.isdigit()):
        return 0
    return math.ceil(total * int(number) / 100) if amount.endswith("%") else int(number)
