"""Enough of a gang is placed or none of it, and in one domain if its PodGroup says so."""

import numpy as np

from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import Gang
from scheduler.gangs.groups import PodGroup, gang_of, placed_members, still_needed


def state(draft: Draft) -> None:
    cluster, groups_of = draft.cluster, dict[str, list[int]]()
    for group, batch in enumerate(draft.batches):
        if gang := gang_of(batch.ask.pod):
            groups_of.setdefault(gang, []).append(group)
    for gang, groups in groups_of.items():
        if (asked := cluster.get(PodGroup, gang)) is None:
            continue
        needed, key = still_needed(cluster, cluster.planned, gang), None
        if needed > sum(len(draft.batches[group].pods) for group in groups):
            draft.restrict(groups, np.zeros(len(draft.sites), np.bool_))
            continue
        # Once a member has a place, the gang's rule allows only its domain.
        if asked.topology_key and not placed_members(cluster.planned, gang):
            key = draft.key(asked.topology_key, groups)
        if needed > 1 or key is not None:
            draft.gangs.append(Gang(tuple(groups), max(needed, 1), key))
