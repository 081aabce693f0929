"""Spares the solver the thousands of nodes of a large cluster when only a few pods wait.

N pods use at most N nodes. So it is enough that each group keeps, in each combination of domains,
the N nodes that it likes best: whatever the others do, one of those is left for each of its pods.
"""

import numpy as np

from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import NODE, Floats
from scheduler.model.resources import CPU

_WORTH_IT_FROM = 4
"""Existing nodes for each waiting pod."""


def state(draft: Draft) -> None:
    existing, pods = draft.sites.first_new, sum(len(batch.pods) for batch in draft.batches)
    if not pods or existing < _WORTH_IT_FROM * pods:
        return
    cell = draft.sites.cells(draft.keys)[:existing]
    fullest_first = np.lexsort((draft.free(CPU)[:existing], cell))
    together = {
        group for each in draft.affinities if each.key == NODE for group in each.groups + each.companions
    }
    for group in set(range(len(draft.batches))) - together:
        kinds = fullest_first[draft.fitting(group)[fullest_first]]
        if (dislike := _dislike(draft, group)[kinds]).any():
            kinds = kinds[np.lexsort((dislike, cell[kinds]))]
        rank = np.arange(len(kinds)) - np.searchsorted(cell[kinds], cell[kinds])
        kept = draft.sites.is_new.copy()
        kept[kinds[rank < pods]] = True
        draft.restrict([group], kept)


def _dislike(draft: Draft, group: int) -> Floats:
    penalty = draft.penalty[group]
    total = np.zeros(len(draft.sites)) if penalty is None else penalty
    for cap in draft.caps:
        if cap.price is not None and group in cap.groups:
            total = total + cap.price * (np.asarray(cap.limit) <= 0)
    return total
