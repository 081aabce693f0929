"""Waiting pods that are tied to NUMA zones must fit them together.

The solver packs zones as it likes. That is enough for pods that take one zone each, since the kubelet's
first fit reproduces any such packing when they are bound zone by zone. Other pods get a cap as well.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import repeat

import numpy as np

from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import UNLIMITED, Compartments, Layout, Need, NodeCap
from scheduler.model.resources import CPU
from scheduler.numa.account import Accounts
from scheduler.numa.columns import managed_rows
from scheduler.numa.demand import Demand, aligned, demand_of
from scheduler.numa.doubt import leanest
from scheduler.numa.holding import Holding, taken
from scheduler.numa.kubelet import admit
from scheduler.numa.layout import Stock
from scheduler.numa.order import hardest_first, holdings_in_turn, working_order, zones_matter

Kinds = dict[Stock, list[int]]


def state(draft: Draft) -> None:
    found = ((group, demand_of(batch.ask.pod)) for group, batch in enumerate(draft.batches))
    demands = {group: demand for group, demand in found if demand is not None}
    if sum(len(draft.batches[group].pods) for group in demands) < 2:
        return
    kinds = _stocks(draft, demands)
    families: dict[object, Kinds] = {}
    for stock, numbers in kinds.items():
        layout = stock.layout
        if len(layout.ids) > 1:
            families.setdefault((layout.managers, layout.resources), {})[stock] = numbers
    seated: set[tuple[int, Stock]] = set()
    for family in families.values():
        seated.update((group, stock) for group in _divide(draft, family, demands) for stock in family)
    for group, demand in demands.items():
        _cap(draft, group, demand, kinds, {stock for stock in kinds if (group, stock) in seated})


def _stocks(draft: Draft, demands: Mapping[int, Demand]) -> Kinds:
    """The kinds on which zones matter to these pods, by what they have free."""
    sites, kinds = draft.sites, Kinds()
    wanted = np.logical_or.reduce([draft.fitting(group) for group in demands])
    distinct, matters = set(demands.values()), {}
    for view, rows, first in (
        (sites.view, sites.rows, 0),
        (sites.shelf.view, sites.templates, sites.first_new),
    ):
        managed = managed_rows(draft.cluster, view)
        for place in (
            () if managed is None else (managed[rows] & wanted[first:][: len(rows)]).nonzero()[0].tolist()
        ):
            if (account := view.ledger(Accounts).at(draft.cluster, int(rows[place]))) is None:
                continue
            if account.layout not in matters:
                matters[account.layout] = zones_matter(account.layout, distinct)
            if matters[account.layout]:
                waiting = hardest_first(demand for _, demand in account.waiting)
                stock = _after(leanest(account.stock, account.doubt), waiting)
                kinds.setdefault(stock, []).append(first + place)
    return kinds


def _after(stock: Stock, waiting: tuple[Demand, ...]) -> Stock:
    for holding in holdings_in_turn(stock, working_order(stock, waiting) or waiting) if waiting else ():
        stock = taken(stock, holding)
    return stock


def _divide(draft: Draft, family: Kinds, demands: Mapping[int, Demand]) -> list[int]:
    """Adds the zones of kinds that have the same settings. Returns the groups that they say all about."""
    layout = next(iter(family)).layout
    seats = {}
    for group, demand in demands.items():
        fitting = draft.fitting(group)
        stocks = [stock for stock, numbers in family.items() if fitting[numbers].any()]
        if stocks and (seat := _one_zone_need(demand, stocks)):
            seats[group] = seat
    if not seats:
        return []
    names = sorted({name for seat in seats.values() for name in seat})
    layout_of = np.full(len(draft.sites), -1, np.int64)
    rooms: dict[Layout, int] = {}
    for stock, numbers in family.items():
        room = Layout(tuple(zip(*(_usable(stock, name) for name in names), strict=True)))
        layout_of[numbers] = rooms.setdefault(room, len(rooms))
    needs = {group: Need(tuple(seat.get(name, 0) for name in names)) for group, seat in seats.items()}
    draft.compartments.append(Compartments(tuple(rooms), layout_of, needs))
    tied = {group: aligned(demands[group], layout) for group in seats}
    return [group for group, each in tied.items() if not each.has_init and seats[group] == each.peak()]


def _usable(stock: Stock, name: str) -> list[int]:
    return [max(0, amount) for amount in stock.free(name)]


def _one_zone_need(demand: Demand, stocks: list[Stock]) -> dict[str, int]:
    """What the pod must find in one zone on all of these nodes: all of it, or its largest container."""
    layout = stocks[0].layout
    tied = aligned(demand, layout)
    if not tied.parts or not (layout.managers.strict or demand.single_zone):
        return {}
    for stock in stocks:
        outcome = admit(stock, demand)
        if isinstance(outcome, Holding) and any(seat.bit_count() > 1 for seat in outcome.seats):
            return {}
    if layout.managers.pod_scope or demand.single_zone:
        return tied.peak()
    lasting = (dict(part.amounts) for part in tied.parts if not part.passing)
    return max(lasting, key=lambda each: (each.get(CPU, 0), sum(each.values())), default={})


def _cap(draft: Draft, group: int, demand: Demand, kinds: Kinds, seated: set[Stock]) -> None:
    """No more copies on a node than its kubelet admits in a row. Other pods between them could allow more."""
    count, fitting = len(draft.batches[group].pods), draft.fitting(group)
    limit = np.full(len(draft.sites), UNLIMITED, np.int64)
    for stock, numbers in kinds.items() if count > 1 else ():
        if stock not in seated and fitting[numbers].any() and zones_matter(stock.layout, [demand]):
            most = _in_a_row(stock, demand, count)
            limit[numbers] = max(most, 1) if most < count else UNLIMITED
    if (limit < UNLIMITED).any():
        draft.caps.append(NodeCap((group,), limit))
        draft.tighten()


@lru_cache(maxsize=16384)
def _in_a_row(stock: Stock, demand: Demand, most: int) -> int:
    if not aligned(demand, stock.layout).parts:
        return most
    return len(holdings_in_turn(stock, repeat(demand, most)))
