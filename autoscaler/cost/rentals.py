"""An instance as a bill sees it: a price, from one time to another."""

from dataclasses import dataclass

from autoscaler.cost.dollars import HOUR
from autoscaler.inventory import ManagedNode, available_offerings
from autoscaler.node_prices import extras_of, has_older_class, launch_price
from autoscaler.pool import Pool
from autoscaler.prepaid import Use, billed_offering
from cloud.offerings import OfferingKey
from scheduler.state.cluster import Cluster


@dataclass(frozen=True, slots=True)
class Rental:
    provider_id: str
    claim: str
    pool: str
    offering: OfferingKey
    price: float | None
    """Dollars an hour, or None if that is unknown."""
    start: float
    end: float | None = None

    def hours_in(self, start: float, end: float) -> float:
        return max(min(end, end if self.end is None else self.end) - max(start, self.start), 0.0) / HOUR

    def runs_at(self, time: float) -> bool:
        return self.end is None or self.end > time


class CurrentPrices(dict[tuple[str, OfferingKey], float | None]):
    """By pool and offering, each looked up once. None if the catalog, pool or class does not say."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        launched = {(each.pool, each.class_hash) for each in cluster.all(ManagedNode).values()}
        pools = cluster.all(Pool)
        older = {(p, hash) for p, hash in launched if p in pools and has_older_class(cluster, pools[p], hash)}
        nodes = cluster.all(ManagedNode).values() if older else ()
        self._older = {
            each.claim: each.known_price
            for each in nodes
            if each.in_dollars and (each.pool, each.class_hash) in older
        }

    def of(self, rental: Rental) -> float | None:
        """A node keeps the disks that it was launched with, whatever its class says now."""
        return self._older.get(rental.claim, self[rental.pool, rental.offering])

    def use(self, pool: str, offering: OfferingKey) -> Use:
        return pool, billed_offering(self._cluster, offering)

    def __missing__(self, key: tuple[str, OfferingKey]) -> float | None:
        pool = self._cluster.get(Pool, key[0])
        available = available_offerings(self._cluster)
        offering = billed_offering(self._cluster, key[1])
        if (
            pool is None
            or offering is None
            or (available.needs_node_class and not extras_of(self._cluster, pool))
        ):
            self[key] = None
        else:
            self[key] = launch_price(self._cluster, pool, offering)
        return self[key]
