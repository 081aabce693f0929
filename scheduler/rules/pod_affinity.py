"""Required pod affinity and anti-affinity, the pod's own and that of the pods already placed."""

from collections.abc import Iterator

import numpy as np

from scheduler.rules.ask import Ask, PodTest, Reason, Refusal
from scheduler.state.arrays import Mask, Rows
from scheduler.state.census import Census, PodSet, member_test
from scheduler.state.nodes import Codes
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
    nodes, shape = ask.view.nodes, ask.pod.shape
    undecided = nodes.present[rows]
    if shape.affinity:
        lonely = ~_accompanied(ask, rows)
        yield NO_COMPANION, lonely
        undecided = undecided & ~lonely
    for term in shape.anti_affinity:
        holders = ask.view.ledger(Census).per_node(ask.pods_of(term)).nonzero()[0]
        domains = nodes.label(term.topology_key)
        repelled = _occupied(domains, holders)[domains.of_row[rows]] & undecided
        yield REPELLED, repelled
        undecided = undecided & ~repelled
    for term, weights in ask.view.ledger(PlacedTerms).anti_affinity.about(ask.pod, ask.namespace_labels):
        domains = nodes.label(term.topology_key)
        holders = np.fromiter(weights, np.intp, len(weights))
        yield UNWELCOME, _occupied(domains, holders)[domains.of_row[rows]] & undecided


def _accompanied(ask: Ask, rows: Rows) -> Mask:
    nodes, wanted = ask.view.nodes, companions(ask)
    holders = ask.view.ledger(Census).per_node(wanted).nonzero()[0]
    labelled = accompanied = nodes.present[rows]
    any_anywhere = False
    for term in ask.pod.shape.affinity:
        domains = nodes.label(term.topology_key)
        occupied = _occupied(domains, holders)
        any_anywhere |= bool(occupied.any())
        labelled = labelled & (domains.of_row[rows] > 0)
        accompanied = accompanied & occupied[domains.of_row[rows]]
    # The first of a group that seeks its own kind has to start somewhere.
    return labelled if not any_anywhere and ask.pod in wanted else accompanied


def _occupied(domains: Codes, holders: Rows) -> Mask:
    """By code, whether any of these rows is in the domain."""
    occupied = np.zeros(len(domains.values), np.bool_)
    occupied[domains.of_row[holders]] = True
    occupied[0] = False
    return occupied


def obstacles(ask: Ask) -> PodTest:
    shape = ask.pod.shape
    is_named = member_test([ask.pods_of(term) for term in (*shape.affinity, *shape.anti_affinity)])
    placed = ask.view.ledger(PlacedTerms).anti_affinity
    hostile = {term for term, _ in placed.about(ask.pod, ask.namespace_labels)}
    return lambda pod: is_named(pod) or not hostile.isdisjoint(pod.shape.anti_affinity)
