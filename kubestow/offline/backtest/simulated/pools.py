"""Gives Kubestow pools and offerings like the history's own, where the input has none."""

import itertools
from collections.abc import Hashable
from dataclasses import replace

from autoscaler.inventory import (
    available_offerings,
    closing_offerings,
    selected_reservations,
)
from autoscaler.labels import CAPACITY_TYPE, OF_GPU_MODEL, OF_LIFECYCLE, RESERVED, describes_offering
from autoscaler.pool import NODES, Pool
from autoscaler.prepaid import offerings_at
from cloud.ec2.offline import GENERAL_PURPOSE, regions_of
from cloud.ec2.zone_ids import moved_to
from cloud.offerings import ON_DEMAND, Catalog, InstanceType, Offering
from kubestow.offline.backtest.notes import BacktestNotes
from kubestow.offline.backtest.recorded.roles import group_of, pool_of
from kubestow.offline.backtest.simulated.cluster import SimulatedCluster
from kubestow.offline.plan.assumed_pools import assume_pools
from kubestow.offline.snapshot import Snapshot
from scheduler.devices.claims import claims_of
from scheduler.model.devices import DeviceClass
from scheduler.model.frozen import FrozenMap
from scheduler.model.node import INSTANCE_TYPE, ZONE, Node
from scheduler.model.pod import Pod
from scheduler.model.resource_claims import ResourceClaim, ResourceClaimTemplate
from scheduler.model.resources import is_extended
from scheduler.model.selectors import equal_to, matches, requirement
from scheduler.model.shape import Shape

_NO_LAUNCHES = FrozenMap({NODES: 0})
_ASSUMED = (
    "NodePool {} is assumed, for recorded nodes that have none. It has their taints, labels and capacity "
    "type, and offers their types"
)
_LIKE_ITS_NODES = f"{_ASSUMED} and, unless they have GPUs, the c, m and r types. Give others with -f."
_OF_ITS_TYPES = f"{_ASSUMED}. Give others with -f."


class AssumedPools:
    def __init__(self, simulated: SimulatedCluster, catalog: Catalog, assumptions: BacktestNotes) -> None:
        self._simulated, self._cluster, self._catalog = simulated, simulated.state, catalog
        self._assumptions = assumptions
        self._zones: set[str] = set()
        self._selected: set[str] = set()
        self._shapes: dict[frozenset[str], Shape] = {}
        """One for each set of devices that pods ask for."""
        self._by_likeness: dict[Hashable, str] = {}
        self._names: set[str] = set()
        self._offer(catalog)

    def _offer(self, catalog: Catalog) -> None:
        now = self._simulated.loop.now()
        self._on_sale, self._reserved = catalog, selected_reservations(self._cluster, now)
        self._cluster.put(offerings_at(self._cluster, catalog, now))

    def follow_reservations(self) -> None:
        """They come and go with their node classes, and with time."""
        now, known = self._simulated.loop.now(), available_offerings(self._cluster)
        is_same = selected_reservations(self._cluster, now) == self._reserved
        if not is_same or closing_offerings(known.catalog, now) != known.unavailable:
            self._offer(self._on_sale)

    def note_shape(self, shape: Shape) -> None:
        """As early as possible: a label that nothing selects is left out of the pools."""
        terms = (shape.node_selector, *(shape.node_affinity or ()))
        self._selected.update(each.key for term in terms for each in term)
        self._selected.update(each.topology_key for each in shape.spread)
        self._selected.update(each.topology_key for each in shape.affinity + shape.anti_affinity)

    def lacks_zone(self, zone: str) -> bool:
        return zone not in self._zones and not self._catalog.has_real_zones and bool(regions_of([zone]))

    def add_zone(self, zone: str) -> None:
        """Pods and volumes of a cluster in another region could otherwise use no new node at all."""
        self._zones.add(zone)
        self._offer_in_known_zones()

    def reprice(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._offer(catalog)
        self._offer_in_known_zones()

    def _offer_in_known_zones(self) -> None:
        if self._catalog.has_real_zones:
            return
        if self._zones <= set(self._catalog.zones):
            self._offer_no_bargain_elsewhere()
        else:
            regions = regions_of(self._zones)
            distinct = {
                (each.instance_type.name, each.capacity_type): each
                for each in self._catalog.offerings
                if not each.capacity_reservation
            }
            moved = (
                self._catalog.find(o.instance_type.name, zone, o.capacity_type) or moved_to(o, zone, region)
                for o in distinct.values()
                for zone, region in regions.items()
            )
            self._offer(replace(self._catalog, offerings=(*moved, *self._catalog.reserved)))
            for each in regions:
                self._assumptions.add(
                    "Every type is taken to be on sale in {}, at the catalog's prices.", each
                )

    def _offer_no_bargain_elsewhere(self) -> None:
        """A history does not say where the cluster has subnets, and spot prices differ much by zone."""
        asked = (r for pool in self._cluster.all(Pool).values() for r in pool.requirements if r.key == ZONE)
        zones = self._zones.union(*(each.values for each in asked if not each.complement))

        def priced(offering: Offering) -> Offering:
            name, zone, bought = offering.key
            alike = () if zone in zones else (self._catalog.find(name, each, bought) for each in zones)
            least = min((each.price for each in alike if each is not None), default=0.0)
            return replace(offering, price=least) if least > offering.price else offering

        offerings = tuple(map(priced, self._catalog.offerings))
        if offerings != self._on_sale.offerings:
            self._offer(replace(self._catalog, offerings=offerings))
            self._assumptions.add("No zone is taken to be cheaper than those that nodes or pools name.")

    def for_pods(self, pod: Pod) -> list[Pool]:
        """What to add for a history that has neither pools nor nodes to go by."""
        if self._by_likeness:
            return []
        specs = claims_of(self._cluster, replace(pod, is_replacement=True)).unallocated.values()
        classes = (each.device_class for spec in specs for request in spec.requests for each in request)
        devices = frozenset((*filter(is_extended, pod.shape.requests), *classes))
        if devices in self._shapes:
            return []
        self._shapes[devices], scratch = pod.shape, Snapshot()
        for kind in (DeviceClass, ResourceClaim, ResourceClaimTemplate):
            for each in self._cluster.all(kind).values():
                scratch.cluster.put(each)
        assume_pools(scratch, available_offerings(self._cluster).catalog, self._shapes.values())
        for sentence in scratch.assumptions:
            self._assumptions.add(sentence)
        self._names.update(scratch.cluster.all(Pool))
        return list(scratch.cluster.all(Pool).values())

    def is_assumed(self, name: str) -> bool:
        return name in self._names

    def retired(self, real: str) -> list[Pool]:
        """A real pool has come, so the assumed ones launch no more."""
        self._names.discard(real)
        pools = filter(None, (self._cluster.get(Pool, name) for name in sorted(self._names)))
        return [replace(each, limits=_NO_LAUNCHES) for each in pools]

    def for_node(self, node: Node, offering: Offering | None, *, launches: bool) -> Pool:
        """Nodes that no pod can tell apart share one. Without `launches`, its nodes can only go."""
        labels = FrozenMap({key: value for key, value in node.labels.items() if self._is_telling(key, node)})
        machine = None if offering is None else offering.instance_type
        bought = ON_DEMAND if offering is None else offering.capacity_type
        likeness = pool_of(node) or (
            labels,
            node.taints,
            bought,
            machine and (machine.arch, bool(machine.devices())),
        )
        if (name := self._by_likeness.get(likeness)) is None:
            stem = pool_of(node) or group_of(node)
            names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
            name = next(each for each in names if each not in self._cluster.all(Pool))
            self._by_likeness[likeness] = name
            self._names.add(name)
        known = self._cluster.get(Pool, name) or Pool(
            name, labels=labels, taints=node.taints, expire_after=None
        )
        types, kinds = (
            (set(each.values) for each in known.requirements) if known.requirements else (set(), set())
        )
        own = node.labels.get(INSTANCE_TYPE, "") if machine is None else machine.name
        if own not in types:
            types |= {own, *(self._types_like(machine) if machine and launches else ())}
        requirements = (
            requirement(INSTANCE_TYPE, "In", sorted(types)),
            requirement(CAPACITY_TYPE, "In", sorted({*kinds, bought})),
        )
        real = (pool for key, pool in sorted(self._cluster.all(Pool).items()) if key not in self._names)
        if launches:
            self._assumptions.add(_OF_ITS_TYPES if self._catalog.has_real_zones else _LIKE_ITS_NODES, name)
        elif (model := next(real, None)) is not None:
            known = replace(known, disruption=model.disruption)
        return replace(known, requirements=requirements, limits=known.limits if launches else _NO_LAUNCHES)

    def _is_telling(self, key: str, node: Node) -> bool:
        is_given = describes_offering(key) or key in (*RESERVED, *OF_LIFECYCLE, *OF_GPU_MODEL)
        return key in self._selected and not is_given and node.labels[key] != node.name

    def _types_like(self, machine: InstanceType) -> set[str]:
        if machine.devices():
            return {name for name, each in self._catalog.types.items() if each.family == machine.family}
        usual = (*equal_to({"kubernetes.io/arch": machine.arch}), *GENERAL_PURPOSE[2:])
        return {each.instance_type.name for each in self._catalog.offerings if matches(usual, each.labels())}
