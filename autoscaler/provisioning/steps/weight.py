"""Pool weight is strict: a pod's new node comes from the heaviest pools that can take it."""

import numpy as np

from autoscaler.provisioning.draft import Draft
from scheduler.model.node import HOSTNAME
from scheduler.state.arrays import Ints

_NONE = -1


def state(draft: Draft) -> None:
    sites = draft.sites
    weight = sites.of_shelf(sites.shelf.weight, _NONE)
    if len(np.unique(weight[sites.is_new])) < 2:
        return
    cells: dict[frozenset[str], Ints] = {}
    for group, batch in enumerate(draft.batches):
        # A pod that must spread gets the heaviest pool of each domain, as it cannot do without any.
        labels = frozenset(each.topology_key for each in batch.hard_spread) - {HOSTNAME}
        if labels not in cells:
            cells[labels] = sites.cells(sorted(labels))
        offered = np.where(draft.fitting(group), weight, _NONE)
        lighter = sites.is_new & (weight < _threshold(offered, cells[labels], draft.depth))
        if (offered[lighter] != _NONE).any():
            draft.restrict([group], ~lighter)
            draft.withheld.add(group)


def _threshold(offered: Ints, cell: Ints, depth: int) -> Ints:
    """For each kind, the weight that is `depth` tiers below the heaviest on offer in its cell."""
    threshold = np.full(len(cell), np.iinfo(np.int64).max)
    for _ in range(depth + 1):
        heaviest = np.full(cell.max() + 1, _NONE)
        np.maximum.at(heaviest, cell, np.where(offered < threshold, offered, _NONE))
        threshold = heaviest[cell]
    return threshold
