"""A pool's cap on the share of one workload that a node may hold."""

from collections import Counter

import numpy as np

from autoscaler.provisioning.draft import Draft
from autoscaler.share import Workload, capped_pools, room_for, workload_of
from autoscaler.solver.problem import NodeCap


def state(draft: Draft) -> None:
    if not capped_pools(draft.cluster):
        return
    groups_of: dict[Workload, list[int]] = {}
    waiting: Counter[Workload] = Counter()
    for group, batch in enumerate(draft.batches):
        if workload := workload_of(batch.ask.pod):
            groups_of.setdefault(workload, []).append(group)
            waiting[workload] += len(batch.pods)
    for workload, groups in groups_of.items():
        sites = draft.sites
        existing, new = (
            room_for(draft.cluster, view, workload, waiting[workload])
            for view in (sites.view, sites.shelf.view)
        )
        room = np.concatenate([existing[sites.rows], new[sites.templates]])
        if (room < waiting[workload]).any():
            draft.restrict(groups, room > 0)
            draft.caps.append(NodeCap(tuple(groups), room))
