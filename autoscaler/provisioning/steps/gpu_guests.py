"""Pods that need no GPU stay out of GPUs' way, if a node without any can be launched for them."""

from functools import partial

import numpy as np

from autoscaler.gpu_guard import KEPT_FOR_GPUS, guarded_rows, is_guest, spare_for_guests, would_outstay
from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import UNLIMITED, NodeCap
from scheduler.gpu.stock import free_share, with_gpus
from scheduler.state.arrays import Mask


def state(draft: Draft) -> None:
    cluster, sites = draft.cluster, draft.sites
    has_gpus = sites.gather(lambda view: with_gpus(view.nodes))
    if not has_gpus.any():
        return
    guests = [
        group
        for group, batch in enumerate(draft.batches)
        if is_guest(batch.ask.pod, sites.shelf.view)
        and (draft.fitting(group) & sites.is_new & ~has_gpus).any()
    ]
    for group in guests:
        _keep_off(
            draft, group, sites.gather(partial(would_outstay, cluster, pod=draft.batches[group].ask.pod))
        )
    # On a new node the solver weighs the GPUs' price itself, so only those that there are need a guard.
    guarded = sites.of_rows(guarded_rows(cluster, sites.view) & (free_share(cluster, sites.view) > 0))
    for resource in KEPT_FOR_GPUS if guarded.any() else ():
        spare = np.where(guarded, sites.of_rows(spare_for_guests(cluster, sites.view, resource)), UNLIMITED)
        asked = {group: max(draft.batches[group].shape.requests.get(resource, 0), 1) for group in guests}
        for group, amount in asked.items():
            _keep_off(draft, group, spare < amount)
        if capped := tuple(group for group in guests if (draft.fitting(group) & guarded).any()):
            draft.caps.append(NodeCap(capped, spare, tuple(asked[group] for group in capped)))
            draft.tighten()


def _keep_off(draft: Draft, group: int, kinds: Mask) -> None:
    if (draft.fitting(group) & kinds).any():
        draft.restrict([group], ~kinds)
        draft.tighten()
