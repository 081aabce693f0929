"""Pools' limits, their caps in dollars, and their minimum numbers of nodes."""

import numpy as np

from autoscaler.holdings import DOLLARS, limits_left, missing_nodes
from autoscaler.pool import NODES, Pool
from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import Floats, Limit, MinimumNodes
from autoscaler.templates.shelf import Shelf

ROUNDING = 1e-9
"""Sums of prices are not exact, and a node that just reaches a cap is within it."""


def state(draft: Draft) -> None:
    sites, shelf = draft.sites, draft.sites.shelf
    for pool in shelf.pools.values():
        for what, left in limits_left(draft.cluster, pool).items():
            usage = sites.of_shelf(usage_of(shelf, pool, what))
            if usage.any():
                draft.restrict(range(len(draft.batches)), usage <= left + ROUNDING)
                draft.limits.append(Limit(usage, left + ROUNDING))
        if draft.options.spare and (missing := missing_nodes(draft.cluster, pool)):
            draft.minimums.append(MinimumNodes(sites.of_shelf(shelf.of_pool(pool.name)), missing))


def usage_of(shelf: Shelf, pool: Pool, what: str) -> Floats:
    """What each template counts towards one of the pool's limits."""
    amounts = 1 if what == NODES else shelf.cost if what == DOLLARS else shelf.capacity(what)
    return np.where(shelf.of_pool(pool.name), amounts, 0).astype(np.float64)
