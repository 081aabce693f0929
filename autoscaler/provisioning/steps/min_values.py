"""A launch must leave the cloud as many instance families, types or zones to choose from as its pool asks."""

from collections.abc import Sequence

import numpy as np

from autoscaler.pool import Pool
from autoscaler.provisioning.draft import Draft
from autoscaler.templates.shelf import Shelf
from scheduler.model.resources import CPU, MEMORY, PODS
from scheduler.state.arrays import Mask, Rows


def state(draft: Draft) -> None:
    sites, shelf = draft.sites, draft.sites.shelf
    for pool in shelf.pools.values():
        if not pool.min_values:
            continue
        in_pool, matched = sites.of_shelf(shelf.of_pool(pool.name)), sites.of_shelf(_matched(shelf, pool))
        for group in range(len(draft.batches)):
            fitting = draft.fitting(group) & in_pool
            if shortfall(shelf, pool, sites.templates[fitting[sites.first_new :]]):
                draft.restrict([group], ~in_pool)
            elif (fitting & matched).any():
                # Filled up, a node that few others match in size would have too few alternatives.
                draft.restrict([group], ~in_pool | matched)
                draft.tighten()


def shortfall(shelf: Shelf, pool: Pool, numbers: Rows | Sequence[int]) -> tuple[str, int] | None:
    """The first of the pool's minValues that these templates do not reach."""
    for key, least in pool.min_values:
        if np.count_nonzero(np.unique(shelf.view.nodes.label(key).of_row[numbers])) < least:
            return key, least
    return None


def _matched(shelf: Shelf, pool: Pool) -> Mask:
    """The pool's templates for which those that are at least as large reach its minValues."""

    def build() -> Mask:
        numbers = shelf.of_pool(pool.name).nonzero()[0]
        room = np.stack([shelf.free(name)[numbers] for name in (CPU, MEMORY, PODS)], axis=1)
        sizes, size_of = np.unique(room, axis=0, return_inverse=True)
        enough = [shortfall(shelf, pool, numbers[(room >= size).all(axis=1)]) is None for size in sizes]
        mask = np.zeros(len(shelf), np.bool_)
        mask[numbers] = np.array(enough, np.bool_)[size_of.ravel()]
        return mask

    return shelf.view.nodes.cached(("matched", pool.name), build)
