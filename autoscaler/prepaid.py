"""What is paid whatever runs: capacity reservations and commitments. Money is in dollars an hour.

A node's own price is what it adds to the bill if there is no commitment. So the bill is the sum of the nodes'
prices, plus what is prepaid, less the part of those prices that commitments cover.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from autoscaler.cost_unit import cost_unit
from autoscaler.inventory import (
    AvailableOfferings,
    ManagedNode,
    NodeClassSettings,
    available_offerings,
    closing_offerings,
    selected_reservations,
)
from autoscaler.pool import Commitment, Pool
from autoscaler.templates.allocatable import settings_for
from cloud.offerings import ON_DEMAND, Catalog, Offering, OfferingKey, reservation_in
from scheduler.state.cluster import Cluster

Use = tuple[str, Offering | None]
"""An instance: its pool's name, and what it is."""
Covering = tuple[str, ...]
"""The names of the commitments that apply to an instance, in the order in which they are used."""


def offerings_at(cluster: Cluster, catalog: Catalog, now: float) -> AvailableOfferings:
    """The catalog's and the node classes' reservations, for whoever has no cloud to ask."""
    whole = catalog.with_reservations(selected_reservations(cluster, now))
    return AvailableOfferings(whole, closing_offerings(whole, now))


def billed_offering(cluster: Cluster, key: OfferingKey) -> Offering | None:
    """An instance is free only while its reservation is counted. Otherwise it costs the on-demand price."""
    available = available_offerings(cluster)
    if (found := available.catalog.find(*key)) or not reservation_in(key):
        return found
    classes = cluster.all(NodeClassSettings).values()
    if (available.needs_node_class and not classes) or not all(each.is_looked_up for each in classes):
        return None  # it may yet be found
    return available.catalog.find(*key[:2], ON_DEMAND)


def commitments_of(cluster: Cluster) -> dict[str, Commitment]:
    """By name. Where pools disagree, the one that covers least holds."""

    def merged() -> dict[str, Commitment]:
        stated = (each for pool in cluster.all(Pool).values() for each in pool.commitments)
        return {each.name: each for each in sorted(stated, key=lambda each: (-each.covers, each.hourly))}

    stated = cluster.derived(Pool, "commitments", merged)
    return stated if not stated or cost_unit(cluster).is_money else {}  # dollars cover no cost units


def disagreements(pools: Iterable[Pool]) -> Iterator[str]:
    first: dict[str, tuple[str, Commitment]] = {}
    for pool in sorted(pools, key=lambda each: each.name):
        for each in pool.commitments:
            other, stated = first.setdefault(each.name, (pool.name, each))
            if (stated.hourly, stated.covers) != (each.hourly, each.covers):
                yield (
                    f"NodePools {other} and {pool.name} differ on the commitment {each.name}, "
                    "so the one that covers less holds. Fix: Give both the same perHour and change."
                )


class Coverage:
    """How far some instances use the commitments up."""

    def __init__(self, cluster: Cluster, uses: Iterable[Use] = ()) -> None:
        self._pools, self.commitments = cluster.all(Pool), commitments_of(cluster)
        self._usage: dict[Covering, float] = {}
        self._terms: dict[tuple[str, int], tuple[Covering, float, Offering]] = {}
        for use in uses if self.commitments else ():
            self.add(use)

    @classmethod
    def of_staying(cls, cluster: Cluster) -> "Coverage":
        """Of the nodes that are not leaving."""
        return cls.of_nodes(cluster, (each for each in cluster.all(ManagedNode).values() if not each.leaving))

    @classmethod
    def of_nodes(cls, cluster: Cluster, nodes: Iterable[ManagedNode]) -> "Coverage":
        return cls(cluster, ((each.pool, each.offering) for each in nodes))

    def terms(self, use: Use) -> tuple[Covering, float]:
        """What applies to the instance, and how much of that it takes. One without a pool has any pool's."""
        name, offering = use
        if offering is None or not self.commitments:
            return (), 0.0
        if (key := (name, id(offering))) not in self._terms:
            own = self._pools.get(name)
            pools = [own] if own else [pool for _, pool in sorted(self._pools.items())]
            covering = tuple(dict.fromkeys(each for pool in pools for each in pool.covering(offering)))
            self._terms[key] = covering, own.price(offering) if own else offering.price, offering
        return self._terms[key][:2]

    def add(self, use: Use, times: float = 1.0) -> None:
        covering, price = self.terms(use)
        if covering:
            self._usage[covering] = self._usage.get(covering, 0.0) + price * times

    def change(self, added: Iterable[Use], removed: Iterable[Use]) -> float:
        """Makes the change, and returns how much more is covered after it."""
        before = self.covered
        for uses, times in ((added, 1.0), (removed, -1.0)):
            for use in uses:
                self.add(use, times)
        return self.covered - before

    def lost_without(self, uses: Iterable[Use]) -> float:
        """The part of these instances' price that would not be saved if they ended."""
        uses = list(uses)
        self.change((), uses)
        return self.change(uses, ())

    @property
    def covered(self) -> float:
        return sum(each.covers for each in self.commitments.values()) - sum(self.left().values())

    def left(self) -> dict[str, float]:
        """By commitment, how much more it would cover."""
        left = {name: each.covers for name, each in self.commitments.items()}
        for _, name, amount in self._shares():
            left[name] -= amount
        return left

    def discounts(self) -> dict[Covering, float]:
        """The share of their price that instances do not pay, at the commitments' rates."""
        found = dict.fromkeys(self._usage, 0.0)
        for covering, name, amount in self._shares():
            own = self.commitments[name]
            found[covering] += amount * (1 - own.hourly / own.covers) / self._usage[covering]
        return found

    @property
    def unused(self) -> float:
        """What is paid for commitments and covers nothing."""
        own = self.commitments
        return sum(left * own[name].hourly / own[name].covers for name, left in self.left().items())

    def _shares(self) -> Iterator[tuple[Covering, str, float]]:
        """Instances that have the fewest commitments to draw on go first."""
        left = {name: each.covers for name, each in self.commitments.items()}
        for covering in sorted(self._usage, key=lambda each: (len(each), each)):
            wanted = self._usage[covering]
            for name in covering:
                if (amount := min(wanted, left[name])) > 0:
                    wanted, left[name] = wanted - amount, left[name] - amount
                    yield covering, name, amount


def reserved_price(cluster: Cluster, offering: Offering) -> float:
    """Of one instance of a capacity reservation, used or not. The first pool that has it adjusts it."""
    pools = (pool for _, pool in sorted(cluster.all(Pool).items()) if pool.adjustments)
    having = (p for p in pools if offering.is_open_to(settings_for(cluster, p).capacity_reservations))
    return next(having, Pool("")).price(replace(offering, price=offering.worth))


def reservations_cost(cluster: Cluster) -> float:
    reserved = available_offerings(cluster).catalog.reserved
    return sum(reserved_price(cluster, each) * (each.count or 0) for each in reserved)


def unpriced_instances(cluster: Cluster) -> int:
    """Those of capacity reservations that `reservations_cost` leaves out, for lack of a price."""
    return sum(each.count or 0 for each in available_offerings(cluster).catalog.reserved if not each.worth)


def prepaid_cost(cluster: Cluster) -> float:
    return reservations_cost(cluster) + sum(each.hourly for each in commitments_of(cluster).values())


def beyond_nodes(cluster: Cluster, coverage: Coverage | None = None) -> float:
    """The bill less the nodes' prices, by default for those that stay. Commitments can make it negative."""
    return prepaid_cost(cluster) - (coverage or Coverage.of_staying(cluster)).covered


def least_bill(cluster: Cluster, bound: float | None) -> float | None:
    """From a lower bound on the sum of the nodes' prices."""
    covers = sum(each.covers for each in commitments_of(cluster).values())
    return None if bound is None else prepaid_cost(cluster) + max(bound - covers, 0.0)
