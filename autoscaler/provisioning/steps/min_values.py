"""A launch must leave the cloud as many instance families, types or zones to choose from as its pool asks."""

from collections.abc import Sequence

import numpy as np

from autoscaler.pool import Pool
from autoscaler.provisioning.draft import Draft
from autoscaler.templates.shelf import Shelf
from scheduler.model.resources import CPU, MEMORY, PODS
from scheduler.state.arrays import Ints, Mask, Rows


def state(draft: Draft) -> None:
    sites, shelf = draft.sites, draft.sites.shelf
    for pool in shelf.pools.values():
        if not pool.min_values:
            continue
        in_pool = sites.of_shelf(shelf.of_pool(pool.name))
        for group in range(len(draft.batches)):
            fitting = draft.fitting(group) & in_pool
            if shortfall(shelf, pool, sites.templates[fitting[sites.first_new :]]):
                draft.restrict([group], ~in_pool)
                continue
            suitable = sites.templates[(draft.allowed[group] & in_pool)[sites.first_new :]]
            matched = sites.of_shelf(_matched(shelf, pool, suitable))
            if (fitting & matched).any():
                # Filled up, a node that few others match in size would have too few alternatives.
                draft.keep_as_fallbacks([group], in_pool & ~matched)
                draft.tighten()


def shortfall(shelf: Shelf, pool: Pool, numbers: Rows | Sequence[int]) -> tuple[str, int] | None:
    """The first of the pool's minValues that these templates do not reach."""
    for key, least in pool.min_values:
        if np.count_nonzero(np.unique(shelf.view.nodes.label(key).of_row[numbers])) < least:
            return key, least
    return None


def _matched(shelf: Shelf, pool: Pool, suitable: Ints) -> Mask:
    """Those of the templates for which the ones that are alike and at least as large reach minValues."""

    def build() -> Mask:
        mask, free = np.zeros(len(shelf), np.bool_), [shelf.free(name) for name in (CPU, MEMORY, PODS)]
        for variant in np.unique(shelf.variant[suitable]):
            numbers = suitable[shelf.variant[suitable] == variant]
            room = np.stack([each[numbers] for each in free], axis=1)
            sizes, size_of = np.unique(room, axis=0, return_inverse=True)
            enough = [shortfall(shelf, pool, numbers[(room >= size).all(axis=1)]) is None for size in sizes]
            mask[numbers] = np.array(enough, np.bool_)[size_of.ravel()]
        return mask

    return shelf.view.nodes.cached(("matched", suitable.tobytes()), build)
