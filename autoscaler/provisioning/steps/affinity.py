"""Required pod affinity and anti-affinity: masks for placed pods, constraints for those that wait."""

from collections.abc import Mapping

import numpy as np

from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import NO_DOMAIN, NODE, Affinity, AntiAffinity, NodeCap
from scheduler.model.constraints import AffinityTerm
from scheduler.model.node import HOSTNAME
from scheduler.rules.pod_affinity import companions
from scheduler.state.arrays import Ints
from scheduler.state.census import Census, PodSet
from scheduler.state.terms import PlacedTerms, TermTally
from scheduler.state.view import View


def state(draft: Draft) -> None:
    avoiding: dict[tuple[PodSet, str], list[int]] = {}
    seeking: dict[tuple[PodSet, str], list[int]] = {}
    for group, batch in enumerate(draft.batches):
        if not batch.obeys("InterPodAffinity"):
            continue
        for weights in placed_terms_about(draft, group, preferred=False):
            draft.restrict([group], weights == 0)
        for each in dict.fromkeys(
            (batch.ask.pods_of(term), term.topology_key) for term in batch.shape.anti_affinity
        ):
            avoiding.setdefault(each, []).append(group)
        for label in dict.fromkeys(term.topology_key for term in batch.shape.affinity):
            seeking.setdefault((companions(batch.ask), label), []).append(group)
    for (pods, label), groups in avoiding.items():
        draft.restrict(groups, draft.nearby(pods, label) == 0)
        keep_apart(draft, tuple(groups), draft.members(pods), label)
    for (pods, label), groups in seeking.items():
        _keep_together(draft, tuple(groups), pods, label)


def keep_apart(
    draft: Draft, groups: tuple[int, ...], others: tuple[int, ...], label: str, price: float | None = None
) -> None:
    alone = groups == others and len(groups) == 1 and len(draft.batches[groups[0]].pods) == 1
    if not others or alone:
        return
    key = draft.key(label, groups + others)
    if key == NODE and (draft.sites.domains(HOSTNAME).of_kind == NO_DOMAIN).any():
        draft.tighten()  # the rules let anything share a node that lacks the label
    if key == NODE and groups == others:
        draft.caps.append(NodeCap(groups, 1, price=price))
    else:
        draft.anti_affinities.append(AntiAffinity(key, groups, others, price))


def placed_terms_about(draft: Draft, group: int, *, preferred: bool) -> list[Ints]:
    """For each term by which placed pods and daemons select the group, its weight in each kind's domain."""
    sites, ask = draft.sites, draft.batches[group].ask

    def terms_in(view: View) -> TermTally:
        return view.ledger(PlacedTerms).preferred if preferred else view.ledger(PlacedTerms).anti_affinity

    def weigh(view: View, term: AffinityTerm, by_row: Mapping[int, int]) -> Ints:
        column = np.zeros(view.nodes.size, np.int64)
        column[list(by_row)] = list(by_row.values())
        if view is not sites.view:
            return sites.of_shelf(column)
        if term.topology_key == HOSTNAME:
            return sites.of_rows(column)
        domains = sites.domains(term.topology_key)
        return domains.at_kinds(domains.total(column))

    return [
        weigh(view, term, by_row)
        for view in (sites.view, sites.shelf.view)
        for term, by_row in terms_in(view).about(ask.pod, ask.namespace_labels)
    ]


def _keep_together(draft: Draft, groups: tuple[int, ...], pods: PodSet, label: str) -> None:
    sites = draft.sites
    domains, accompanied = sites.domains(label), draft.nearby(pods, label) > 0
    draft.restrict(groups, domains.of_kind != NO_DOMAIN)
    others = draft.members(pods)
    if accompanied.any() or domains.total(sites.view.ledger(Census).per_node(pods)).any():
        # The first of their kind is placed already, so these pods cannot start a domain for each other.
        others = tuple(group for group in others if group not in groups)
    if not others:
        draft.restrict(groups, accompanied)
        if label != HOSTNAME and sites.shelf.view.ledger(Census).per_node(pods).any():
            draft.tighten()  # a daemon on another new node of the domain would do too
        return
    key = draft.key(label, groups + others)
    present = accompanied.nonzero()[0] if key == NODE else domains.of_kind[accompanied]
    draft.affinities.append(Affinity(key, groups, others, frozenset(present.tolist())))
