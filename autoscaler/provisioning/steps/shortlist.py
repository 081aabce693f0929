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
    free = draft.free(CPU)[:existing]
    emptiest_first, fullest_first = np.lexsort((-free, cell)), np.lexsort((free, cell))
    on_one_node = (each for each in draft.affinities if each.key == NODE)
    together = {group for each in on_one_node for group in each.groups + each.companions}
    draft.shortlisted = draft.sites.is_new.copy()
    for group, batch in enumerate(draft.batches):
        fitting, dislike = draft.fitting(group), _dislike(draft, group)
        # The emptiest are much the same for all groups. The fullest are there to be packed tightly.
        for order, most in ((emptiest_first, pods), (fullest_first, len(batch.pods) + 1)):
            kinds = order[fitting[order]]
            if dislike.any():
                kinds = kinds[np.lexsort((dislike[kinds], cell[kinds]))]
            rank = np.arange(len(kinds)) - np.searchsorted(cell[kinds], cell[kinds])
            draft.shortlisted[kinds if group in together else kinds[rank < most]] = True


def _dislike(draft: Draft, group: int) -> Floats:
    penalty = draft.penalty[group]
    total = np.zeros(len(draft.sites)) if penalty is None else penalty
    for cap in draft.caps:
        if cap.price is not None and group in cap.groups:
            total = total + cap.price * (np.asarray(cap.limit) <= 0)
    return total
