"""What reports leave open about a node, and the answer that holds whichever way it is."""

from functools import lru_cache
from typing import NamedTuple

from scheduler.model.resources import CPU
from scheduler.numa.cores import lowest, pick_threads, whole_cores
from scheduler.numa.demand import Demand, aligned
from scheduler.numa.holding import Holding
from scheduler.numa.kubelet import Verdict, admit
from scheduler.numa.layout import Layout, Policy, Stock, members

Idle = tuple[tuple[tuple[str, int], int], ...]


class Doubt(NamedTuple):
    idle: Idle = ()
    """By resource and zone, the most that init containers may have left held."""
    cores_known: bool = True


def most_idle(layout: Layout, demand: Demand, holding: Holding) -> dict[tuple[str, int], int]:
    """What a pod's init containers may hold unseen, in each zone where they may have run."""
    inits = [dict(part.amounts) for part in demand.parts if part.passing]
    lasting, most = demand.lasting(), {}
    for name, peak in demand.peak().items():
        largest = max((each.get(name, 0) for each in inits), default=0)
        # Later containers are sure to reuse CPUs and devices only when they are held to one zone.
        reused = layout.managers.policy is Policy.SINGLE_NODE or len(layout.ids) == 1
        most[name] = peak - lasting.get(name, 0) if reused else largest
    if CPU in most:
        most[CPU] += sum(each.get(CPU, 0) % layout.threads for each in inits)
    zones = holding.zones if holding.seats else layout.everywhere
    for seat in holding.seats:
        zones |= seat
    return {(name, zone): amount for name, amount in most.items() if amount for zone in members(zones)}


@lru_cache(maxsize=16384)
def foresee(stock: Stock, doubt: Doubt, demand: Demand) -> Holding | Verdict:
    """Admits a pod only if the kubelet does in every case. The holding says what the cases disagree on."""
    first = admit(stock, demand)
    if not isinstance(first, Holding) or doubt == Doubt():
        return first
    pairing_matters = not doubt.cores_known and aligned(demand, stock.layout).has_init
    cases = _with_idle(stock, doubt.idle)
    for case in cases + ([other for each in cases for other in _pairings(each)] if pairing_matters else []):
        outcome = admit(case, demand)
        if not isinstance(outcome, Holding):
            return outcome
        if outcome.visible().counts() != first.visible().counts():
            first = first._replace(sure=False)
        if outcome.counts() != first.counts() and demand.has_init:
            first = first._replace(idle_known=False)
    return first


def leanest(stock: Stock, doubt: Doubt) -> Stock:
    return _without(stock, doubt.idle) if doubt.idle else stock


def _with_idle(stock: Stock, idle: Idle) -> list[Stock]:
    """Less that is free does not only refuse more: it can also steer a container to a better zone."""
    cases = [stock]
    for (name, zone), most in idle:
        amounts = range(1, min(most, stock.cpus[zone].bit_count()) + 1) if name == CPU else (most,)
        cases += [_without(stock, (((name, zone), amount),)) for amount in amounts]
    return list(dict.fromkeys([*cases, _without(stock, idle)]))


def _without(stock: Stock, idle: Idle) -> Stock:
    cpus, amounts = list(stock.cpus), list(map(list, stock.amounts))
    for (name, zone), amount in idle:
        if name == CPU:
            cpus[zone] ^= pick_threads(cpus[zone], amount, stock.layout.threads)
        else:
            row = amounts[stock.layout.resources.index(name)]
            row[zone] = max(0, row[zone] - amount)
    return stock._replace(cpus=tuple(cpus), amounts=tuple(map(tuple, amounts)))


def _pairings(stock: Stock) -> list[Stock]:
    """The same counts on as few cores as can be, with one more core broken, and with one thread a core."""
    layout = stock.layout
    packed = [
        ((1 << mask.bit_count()) - 1) << n - mask.bit_count()
        for mask, n in zip(stock.cpus, layout.cpus, strict=True)
    ]
    cases = [
        stock._replace(cpus=tuple(packed)),
        stock._replace(cpus=tuple(_broken(m, layout) for m in packed)),
    ]
    return cases if layout.threads_known else [*cases, stock._replace(layout=layout._replace(threads=1))]


def _broken(packed: int, layout: Layout) -> int:
    cores = whole_cores(packed, layout.threads)
    if not cores or sum(cores) != packed or packed & 1:
        return packed
    moved = lowest(cores[0], 1)
    return packed ^ moved | moved >> 1
