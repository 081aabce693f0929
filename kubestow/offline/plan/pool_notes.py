"""What the catalog lacks of what the pools allow. An estimate would otherwise pass over it in silence."""

from collections.abc import Iterable, Iterator

from autoscaler.inventory import available_offerings
from autoscaler.labels import CAPACITY_TYPE, KARPENTER_NODE_POOL, NODE_POOL
from autoscaler.pool import Pool
from autoscaler.prepaid import disagreements
from autoscaler.templates.allocatable import settings_for
from autoscaler.templates.offerings import offerings_of, why_it_needs_prices, why_no_kubelet, why_no_offering
from autoscaler.templates.slices import NVIDIA_DRIVER
from cloud.offerings import ON_DEMAND, RESERVED_CAPACITY, SPOT
from kubestow.offline.plan.prepaid_notes import unusable_commitments, unusable_reservations
from kubestow.wording import listed
from scheduler.devices.pools import only_node
from scheduler.model.devices import ResourceSlice
from scheduler.model.node import Node
from scheduler.state.cluster import Cluster

_OTHER_PRICES = "--prices aws or --catalog"
_GIVE_STATUS = "Read the class from the cluster, or write its status.capacityReservations."
_CAPACITY_TYPES = frozenset({ON_DEMAND, SPOT, RESERVED_CAPACITY})


def pool_warnings(cluster: Cluster, pools: Iterable[Pool]) -> Iterator[str]:
    """For each pool that can launch nothing, that asks for spot and will get none, or that lacks gpu.dra."""
    catalog = available_offerings(cluster).catalog
    has_spot = any(each.capacity_type == SPOT for each in catalog.offerings)
    pools = sorted(pools, key=lambda each: each.name)
    yield from lacking_dra(cluster, pools)
    yield from disagreements(pools)
    yield from unusable_commitments(cluster, pools)
    yield from unusable_reservations(cluster, pools)
    for pool in pools:
        settings = settings_for(cluster, pool)
        yield from _unknown_capacity_types(pool)
        lacks_reservation = _names_reserved(pool) and not any(
            each.is_open_to(settings.capacity_reservations) for each in catalog.reserved
        )
        if why := why_it_needs_prices(pool, catalog) or why_no_kubelet(pool, settings, catalog):
            yield f"NodePool {pool.name} can launch nothing: {why}."
        elif not any(offerings_of(pool, settings, catalog)):
            other = "its node class" if catalog.has_real_zones else f"give other prices with {_OTHER_PRICES}"
            fix = f"Change its requirements, or {other}."
            if lacks_reservation and not (_allows(pool, ON_DEMAND) or _allows(pool, SPOT)):
                fix = _GIVE_STATUS
            why = why_no_offering(pool, settings, catalog)
            yield f"NodePool {pool.name} can launch nothing: {why}. Fix: {fix}"
        elif not (has_spot or catalog.has_real_zones) and _asks_for_spot(pool):
            yield (
                f"NodePool {pool.name} allows spot, but the catalog has no spot prices, so its new nodes "
                f"are all on-demand here. Fix: Give spot prices with {_OTHER_PRICES}."
            )
        elif lacks_reservation and not catalog.has_real_zones:
            yield (
                f"NodePool {pool.name} allows reserved capacity, but its node class's status lists no active "
                "reservation with an instanceCount and a known type, so none is used here. "
                f"Fix: {_GIVE_STATUS}"
            )


def lacking_dra(cluster: Cluster, pools: Iterable[Pool]) -> Iterator[str]:
    slices = (each for each in cluster.all(ResourceSlice).values() if each.driver == NVIDIA_DRIVER)
    nodes = filter(None, (cluster.get(Node, only_node([each])) for each in slices))
    names = {node.labels.get(NODE_POOL) or node.labels.get(KARPENTER_NODE_POOL, "") for node in nodes}
    for pool in (each for each in pools if each.name in names and not each.gpu.dra):
        yield (
            f"The nodes of NodePool {pool.name} run NVIDIA's DRA driver, but the pool does not say so, "
            "so new nodes are expected to run a device plugin. Fix: Set template.spec.gpu.dra: {}."
        )


def _unknown_capacity_types(pool: Pool) -> Iterator[str]:
    named = {value for each in pool.requirements if each.key == CAPACITY_TYPE for value in each.values}
    if unknown := named - _CAPACITY_TYPES:
        yield (
            f"NodePool {pool.name} names the capacity type {listed(unknown)}, which no node has. "
            f"Fix: Write {ON_DEMAND}, {SPOT} or {RESERVED_CAPACITY}."
        )


def _allows(pool: Pool, capacity_type: str) -> bool:
    return all(each.allows(capacity_type) for each in pool.requirements if each.key == CAPACITY_TYPE)


def _names_reserved(pool: Pool) -> bool:
    stated = (each for each in pool.requirements if each.key == CAPACITY_TYPE and not each.complement)
    return any(RESERVED_CAPACITY in each.values for each in stated)


def _asks_for_spot(pool: Pool) -> bool:
    return any(each.key == CAPACITY_TYPE for each in pool.requirements) and _allows(pool, SPOT)
