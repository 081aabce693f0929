"""Which zone a new node should go to when that matters to none of its pods, and costs the same."""

from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from scheduler.model.node import ZONE
from scheduler.state.view import View

_VERY_MANY = 10**9


def crowding(view: View, on_offer: Iterable[str | None]) -> Counter[str | None]:
    """By zone, its nodes, or very many where a first node would skew a spread. The least is best."""
    nodes = view.nodes
    zones = nodes.label(ZONE)
    counts = np.bincount(zones.of_row[nodes.present], minlength=len(zones.values))
    found = Counter(dict(zip(zones.values, counts.tolist(), strict=True)))
    unopened = [zone for zone in on_offer if zone is not None and not found[zone]]
    if unopened and _an_empty_zone_would_skew_a_spread(view):
        found.update(dict.fromkeys(unopened, _VERY_MANY))
    return found


def _an_empty_zone_would_skew_a_spread(view: View) -> bool:
    placed: Counter[Hashable] = Counter()
    for node in map(view.nodes.node, view.nodes.present.nonzero()[0].tolist()):
        for pod in view.pods_on(node.name):
            for spread in pod.shape.spread:
                if spread.hard and spread.topology_key == ZONE and not pod.terminating:
                    placed[key := (pod.namespace, spread, node.labels.get(ZONE))] += 1
                    if placed[key] > spread.max_skew:
                        return True
    return False
