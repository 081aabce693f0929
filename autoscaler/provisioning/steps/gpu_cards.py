"""The cards of shared nodes, as compartments in which the solver seats shares and whole cards."""

from functools import partial

import numpy as np

from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import Compartments, Layout, Need
from scheduler.gpu.annotations import on_cards
from scheduler.gpu.cards import card_size
from scheduler.gpu.request import GPU_MEMORY, card_request, uses_cards
from scheduler.gpu.table import card_table
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.state.arrays import Ints
from scheduler.state.cluster import Cluster
from scheduler.state.view import View


def state(draft: Draft) -> None:
    asking = {g: card_request(b.shape) for g, b in enumerate(draft.batches) if uses_cards(b.shape)}
    if not asking:
        return
    sites = draft.sites
    size = sites.gather(partial(_sizes, draft.cluster))
    real, new = (card_table(draft.cluster, view) for view in (sites.view, sites.shelf.view))
    rows = [*real.free[sites.rows].tolist(), *new.free[sites.templates].tolist()]
    counts = [*real.count[sites.rows].tolist(), *new.count[sites.templates].tolist()]
    numbers: dict[Layout, int] = {}
    layout_of = [
        numbers.setdefault(_layout(free[:count], whole), len(numbers)) if count else -1
        for free, count, whole in zip(rows, counts, size.tolist(), strict=True)
    ]
    needs = {}
    for group, request in asking.items():
        needs[group] = Need((request.share,), request.whole or 1, exclusive=bool(request.whole))
        # The search and the bound steer by totals, in which a whole card is at least the smallest.
        fitting = size[draft.fitting(group)]
        least = request.whole * int(fitting.min()) if len(fitting) else 0
        draft.least_demand[group] = {GPU_MEMORY: max(request.share, least)}
    draft.divide(Compartments(tuple(numbers), np.array(layout_of, np.int64), needs), _seat)


def _sizes(cluster: Cluster, view: View) -> Ints:
    return card_table(cluster, view).size


def _layout(free: list[int], size: int) -> Layout:
    busy = frozenset(index for index, room in enumerate(free) if room != size)
    return Layout(tuple((max(room, 0),) for room in free), busy)


def _seat(pod: Pod, node: Node, cards: tuple[int, ...]) -> Pod:
    return on_cards(pod, cards, card_size(node))
