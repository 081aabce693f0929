"""PodTopologySpread: prefers the domains that hold the fewest of the pod's kind."""

import math

import numpy as np

from scheduler.model.constraints import Spread
from scheduler.model.node import HOSTNAME
from scheduler.rules.ask import Ask
from scheduler.rules.spread import constraints_of, counted_pods, eligible_nodes
from scheduler.scores.points import BEST, Candidates, Floats, Points, floored, rounded
from scheduler.state.arrays import Ints, Mask
from scheduler.state.census import Census
from scheduler.state.nodes import NodeTable


def score(ask: Ask, rows: Candidates) -> Points:
    constraints = constraints_of(ask, hard=False)
    if not constraints:
        return 0
    # The system's defaults must also work in clusters without zones, so they alone need no label.
    lenient = not ask.pod.shape.spread and ask.profile.system_default_constraints
    required = () if lenient else tuple(each.topology_key for each in constraints)
    labelled = _labelled(ask.view.nodes, required)
    if labelled is None:
        return _rank(ask, constraints, required, rows)
    points, scored = np.zeros(len(rows), np.int64), labelled[rows]
    if scored.any():
        points[scored] = _rank(ask, constraints, required, rows[scored])
    return points


def _labelled(nodes: NodeTable, keys: tuple[str, ...]) -> Mask | None:
    """The nodes that have all these labels, or None when every node does."""

    def build() -> Mask | None:
        mask = nodes.present.copy()
        for key in keys:
            mask &= nodes.label(key).of_row > 0
        return None if np.count_nonzero(mask) == len(nodes) else mask

    return nodes.cached((__name__, keys), build)


def _rank(ask: Ask, constraints: list[Spread], required: tuple[str, ...], rows: Candidates) -> Points:
    total: Floats | None = None
    for spread in constraints:
        counts = _pods_per_node(ask, spread)
        if spread.topology_key == HOSTNAME:
            crowding = _by_host(ask, spread, counts, rows)
        else:
            crowding = _by_domain(ask, spread, counts, required, rows)
        total = crowding if total is None else np.add(total, crowding, out=total)
    assert total is not None
    whole = rounded(total)
    lowest, highest = int(whole.min()), int(whole.max())
    if lowest == highest:
        return BEST
    if highest < len(rows):
        # With fewer possible values than nodes, it is quicker to look the answer up.
        return _normalized(np.arange(highest + 1), lowest, highest)[whole]
    return _normalized(whole, lowest, highest)


def _normalized(crowding: Ints, lowest: int, highest: int) -> Ints:
    return floored((highest + lowest - crowding) * float(BEST) / highest)


def _pods_per_node(ask: Ask, spread: Spread) -> Ints:
    if not spread.selector:  # kube-scheduler counts no pod for an empty selector
        return np.zeros(ask.view.nodes.size, np.int64)
    return ask.view.ledger(Census).per_node(counted_pods(ask.pod, spread))


def _by_host(ask: Ask, spread: Spread, counts: Ints, rows: Candidates) -> Floats:
    crowding = _crowding(counts[rows], len(rows), spread)
    if (labelled := _labelled(ask.view.nodes, (HOSTNAME,))) is not None:
        crowding *= labelled[rows]
    return crowding


def _by_domain(ask: Ask, spread: Spread, counts: Ints, required: tuple[str, ...], rows: Candidates) -> Floats:
    domains = ask.view.nodes.label(spread.topology_key)
    holders = ((counts > 0) & eligible_nodes(ask, spread, required)).nonzero()[0]
    by_domain = np.bincount(domains.of_row[holders], counts[holders], len(domains.values))
    here = domains.of_row[rows]
    crowding = _crowding(by_domain, _distinct(here, len(domains.values)), spread)
    crowding[0] = 0
    return crowding[here]


def _distinct(codes: Ints, possible: int) -> int:
    """How many domains the candidates are in. Lacking the label counts as one, as in kube-scheduler."""
    seen = np.zeros(possible, np.bool_)
    seen[codes] = True
    return int(np.count_nonzero(seen))


def _crowding(pods: Ints | Floats, domains: int, spread: Spread) -> Floats:
    crowding = pods.astype(np.float64)
    crowding *= math.log(domains + 2)
    crowding += float(spread.max_skew - 1)
    return crowding
