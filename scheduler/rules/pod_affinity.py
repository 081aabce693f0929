"""Required pod affinity and anti-affinity, the pod's own and that of the pods already placed."""

from collections.abc import Iterator

import numpy as np

from scheduler.rules.ask import Ask, PodTest, Reason, Refusal
from scheduler.state.arrays import Rows
from scheduler.state.census import Census, PodSet, member_test
from scheduler.state.terms import PlacedTerms

NO_COMPANION = Reason("node(s) didn't match pod affinity rules")
REPELLED = Reason("node(s) didn't match pod anti-affinity rules", preemption_helps=True)
UNWELCOME = Reason("node(s) didn't satisfy existing pods anti-affinity rules", preemption_helps=True)


def companions(ask: Ask) -> PodSet:
    """kube-scheduler counts a pod towards any of the affinity terms only if it matches them all."""
    sets = [ask.pods_of(term) for term in ask.pod.shape.affinity]
    scopes = [each.namespaces for each in sets if each.namespaces is not None]
    selector = tuple(dict.fromkeys(requirement for each in sets for requirement in each.selector))
    return PodSet(selector, frozenset.intersection(*scopes) if scopes else None)


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    shape = ask.pod.shape
    if shape.affinity:
        yield from _unaccompanied(ask, rows)
    for term in shape.anti_affinity:
        domains = ask.view.ledger(Census).of(ask.pods_of(term)).by_domain(term.topology_key)
        if domains.occupied:
            yield REPELLED, domains.above(0, rows)
    if placed := ask.view.ledger(PlacedTerms).anti_affinity:
        for term, holders in placed.selecting(ask.pod, ask.namespace_labels):
            yield UNWELCOME, holders.by_domain(term.topology_key).above(0, rows)


def _unaccompanied(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    wanted = companions(ask)
    counts = ask.view.ledger(Census).of(wanted)
    by_key = {term.topology_key: counts.by_domain(term.topology_key) for term in ask.pod.shape.affinity}
    # The first of a group that seeks its own kind has to start somewhere.
    first = not any(domains.occupied for domains in by_key.values()) and ask.pod in wanted
    for key, domains in by_key.items():
        if not first:
            yield NO_COMPANION, ~domains.above(0, rows)
        elif (unlabelled := ask.view.nodes.lacking(key)) is not None:
            yield NO_COMPANION, unlabelled[rows]


def lasting(ask: Ask, may_go: PodTest) -> Iterator[Refusal]:
    census = ask.view.ledger(Census)
    if ask.pod.shape.affinity:
        yield from _left_alone(ask, may_go)
    for term in ask.pod.shape.anti_affinity:
        foes = ask.pods_of(term)
        domains = census.of(foes).by_domain(term.topology_key)
        yield REPELLED, domains.left_without(census.per_node_among(foes, may_go)) > 0
    for term, holders in ask.view.ledger(PlacedTerms).anti_affinity.selecting(ask.pod, ask.namespace_labels):
        yield UNWELCOME, holders.by_domain(term.topology_key).left_without(holders.column()) > 0


def _left_alone(ask: Ask, may_go: PodTest) -> Iterator[Refusal]:
    wanted, census = companions(ask), ask.view.ledger(Census)
    gone, counts = census.per_node_among(wanted, may_go), census.of(wanted)
    by_key = {term.topology_key: counts.by_domain(term.topology_key) for term in ask.pod.shape.affinity}
    none_left = np.all([each.counted(gone) == each.by_code.sum() for each in by_key.values()], axis=0)
    first = none_left & (ask.pod in wanted)
    for key, domains in by_key.items():
        unlabelled = ask.view.nodes.label(key).of_row == 0
        yield NO_COMPANION, np.where(first, unlabelled, domains.left_without(gone) == 0)


def obstacles(ask: Ask) -> PodTest:
    shape = ask.pod.shape
    is_named = member_test([ask.pods_of(term) for term in (*shape.affinity, *shape.anti_affinity)])
    placed = ask.view.ledger(PlacedTerms).anti_affinity
    hostile = {term for term, _ in placed.about(ask.pod, ask.namespace_labels)}
    return lambda pod: is_named(pod) or not hostile.isdisjoint(pod.shape.anti_affinity)
