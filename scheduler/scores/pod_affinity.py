"""InterPodAffinity: weighs the pod's preferred terms, and the terms of placed pods that are about it."""

from collections.abc import Iterator, Mapping

import numpy as np

from scheduler.rules.ask import Ask
from scheduler.scores.points import BEST, Candidates, Points, floored
from scheduler.state.arrays import Ints
from scheduler.state.census import Census
from scheduler.state.terms import PlacedTerms

Pull = tuple[str, Candidates, Ints]
"""A topology key, some rows, and the weight with which each draws the pod to its domain."""


def score(ask: Ask, rows: Candidates) -> Points:
    if ask.profile.scores.ignore_preferred_terms_of_existing_pods and not ask.pod.shape.pod_preferences:
        return 0
    by_key: dict[str, list[tuple[Candidates, Ints]]] = {}
    for key, holders, weights in _pulls(ask):
        by_key.setdefault(key, []).append((holders, weights))
    if not by_key:
        return 0
    sums = np.zeros(len(rows))
    for key, pulls in by_key.items():
        domains = ask.view.nodes.label(key)
        holders, weights = map(np.concatenate, zip(*pulls, strict=True))
        by_domain = np.bincount(domains.of_row[holders], weights, len(domains.values))
        by_domain[0] = 0
        sums += by_domain[domains.of_row[rows]]
    lowest, highest = sums.min(), sums.max()
    if lowest == highest:
        return 0
    sums -= lowest
    sums /= highest - lowest
    sums *= float(BEST)
    return floored(sums)


def _pulls(ask: Ask) -> Iterator[Pull]:
    for preference in ask.pod.shape.pod_preferences:
        counts = ask.view.ledger(Census).per_node(ask.pods_of(preference.term))
        holders = (counts > 0).nonzero()[0]
        if len(holders):
            yield preference.term.topology_key, holders, counts[holders] * preference.weight
    placed, labels = ask.view.ledger(PlacedTerms), ask.namespace_labels
    for term, by_row in placed.preferred.about(ask.pod, labels):
        yield _pull(term.topology_key, by_row, 1)
    if weight := ask.profile.scores.hard_pod_affinity_weight:
        for term, by_row in placed.affinity.about(ask.pod, labels):
            yield _pull(term.topology_key, by_row, weight)


def _pull(key: str, by_row: Mapping[int, int], factor: int) -> Pull:
    weights = np.fromiter(by_row.values(), np.int64, len(by_row))
    return key, np.fromiter(by_row, np.intp, len(by_row)), weights * factor
