"""What can be launched, whatever the provider: instance types, and their price and count in each zone."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from fractions import Fraction
from typing import ClassVar, Literal

from cloud.node_settings import KubeletSettings, NodeSettings, PlacementGroup
from cloud.reservations import CapacityReservation
from scheduler.model.node import CATALOG_TYPE, INSTANCE_TYPE, ZONE
from scheduler.model.quantity import parse_amount
from scheduler.model.taints import Taint

CapacityType = Literal["on-demand", "spot", "reserved"]
ON_DEMAND: CapacityType = "on-demand"
SPOT: CapacityType = "spot"
RESERVED_CAPACITY: CapacityType = "reserved"

MIB = 1024**2
GIB = 1024**3

_GPU_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}
_DEFAULT_MAX_PODS = 110


@dataclass(frozen=True, slots=True)
class NumaZone:
    """One NUMA zone's share of the advertised machine. `gpus` is None if the cards' places are unknown."""

    vcpus: int
    memory_mib: int
    gpus: int | None = 0


def even_shares(amount: int, zones: int) -> tuple[int, ...]:
    return tuple(amount * (zone + 1) // zones - amount * zone // zones for zone in range(zones))


@dataclass(frozen=True, slots=True)
class NetworkCards:
    """Network cards that pods can claim, as their DRA driver publishes them."""

    driver: str
    count: int
    beside_gpus: bool
    """Whether they are spread evenly over the GPUs' PCIe roots. Otherwise each has its own."""
    attributes: tuple[tuple[str, str | bool], ...] = ()


@dataclass(frozen=True, slots=True)
class PcieLayout:
    gpus_per_root: int = 1
    nics: NetworkCards | None = None


@dataclass(frozen=True, slots=True)
class InstanceType:
    """A kind of machine as advertised, and the node that it makes with a node class's settings.

    As it stands it describes a stock kubelet. A provider's subclass overrides what its images do otherwise.
    """

    label_aliases: ClassVar[Mapping[str, str]] = {}
    """Labels that the provider's drivers add to a node, each with the label whose value it repeats."""
    has_own_kubelet: ClassVar[bool] = False
    """Whether its owner has set the kubelet up, so that a pool's policies only select among types."""
    count_setting: ClassVar[str] = "the count"
    """What an owner raises to allow more of it."""

    name: str
    arch: str
    vcpus: int
    memory_mib: int
    threads_per_core: int = 2
    gpu_count: int = 0
    gpu_manufacturer: str = ""
    gpu_name: str = ""
    gpu_memory_mib: int = 0
    """Of one card."""
    numa: tuple[NumaZone, ...] | None = None
    """None when it is unknown."""
    extra_labels: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def family_of(name: str) -> str:
        """Types of one family are the same hardware in different sizes."""
        return name

    @property
    def family(self) -> str:
        return self.family_of(self.name)

    def labels(self) -> dict[str, str]:
        """The labels that follow from the type alone."""
        labels = {
            INSTANCE_TYPE: self.name,
            "kubernetes.io/arch": self.arch,
            "kubernetes.io/os": "linux",
            **self._provider_labels(),
            **dict(self.extra_labels),
        }
        if labels[INSTANCE_TYPE] != self.name:
            labels[CATALOG_TYPE] = self.name
        return labels

    def taints(self) -> tuple[Taint, ...]:
        """Those that its nodes keep in any pool."""
        return ()

    def kubelet(self, settings: NodeSettings) -> KubeletSettings:
        """What its kubelet runs with."""
        return settings.kubelet

    def _provider_labels(self) -> dict[str, str]:
        return {}

    def opt_ins(self) -> dict[str, tuple[str, ...]]:
        """The entries of `include` that a pool needs to launch it.

        A pool does without one if it names the type in a requirement, or one of these labels of it.
        """
        return {}

    def devices(self) -> dict[str, int]:
        """The extended resources that the stock device plugins advertise."""
        resource = _GPU_RESOURCES.get(self.gpu_manufacturer.lower())
        return {resource: self.gpu_count} if resource and self.gpu_count else {}

    def network_resources(self, settings: NodeSettings) -> dict[str, int]:
        """The extended resources that stand for network interfaces. Having them makes no type special."""
        return {}

    def on_request(self, settings: NodeSettings) -> frozenset[str]:
        """Those of them that a node has only if it is launched for a pod that asks for them."""
        return frozenset()

    def is_in(self, selection: Hashable) -> bool:
        """Whether a node class with this `type_selection` launches it."""
        return selection is None

    def why_unsuited(self, settings: NodeSettings) -> str:
        """Why the cloud cannot launch it with these settings, or nothing."""
        return ""

    def pcie_layout(self, settings: NodeSettings) -> PcieLayout:
        """Of a type with GPUs. Devices that are not known to share a root are taken not to."""
        return PcieLayout()

    def attach_limits(self, settings: NodeSettings) -> dict[str, int]:
        """How many volumes its pods can have, by CSI driver, where that is known."""
        return {}

    def max_pods(self, settings: NodeSettings) -> int:
        kubelet = self.kubelet(settings)
        pods = kubelet.max_pods or _DEFAULT_MAX_PODS
        return min(pods, kubelet.pods_per_core * self.vcpus) if kubelet.pods_per_core else pods

    def kube_reserved(self, settings: NodeSettings) -> dict[str, str]:
        return dict(self.kubelet(settings).kube_reserved)

    def capacity(self, settings: NodeSettings) -> dict[str, int]:
        """What the node is expected to report, without devices: milli-CPU, bytes and pods.

        Firmware and the kernel are taken to keep 7.5% of the memory, until a real node shows otherwise.
        """
        return {
            "cpu": self.vcpus * 1000,
            "memory": (self.memory_mib - math.ceil(self.memory_mib * Fraction(75, 1000))) * MIB,
            "ephemeral-storage": settings.disk_bytes,
            "pods": self.max_pods(settings),
        }

    def overhead(self, settings: NodeSettings, capacity: Mapping[str, int] | None = None) -> dict[str, int]:
        """Capacity less allocatable. Pass `capacity` once a real node has reported it."""
        capacity = capacity or self.capacity(settings)
        overhead = dict.fromkeys(("cpu", "memory", "ephemeral-storage"), 0)
        for reserved in (self.kube_reserved(settings), self.kubelet(settings).system_reserved):
            for resource in overhead.keys() & reserved.keys():
                overhead[resource] += parse_amount(resource, reserved[resource])
        eviction = settings.eviction_hard() | dict(self.kubelet(settings).eviction_hard)
        for resource, signal in (("memory", "memory.available"), ("ephemeral-storage", "nodefs.available")):
            overhead[resource] += _threshold(resource, eviction[signal], capacity[resource])
        return overhead

    def allocatable(
        self, settings: NodeSettings, capacity: Mapping[str, int] | None = None
    ) -> dict[str, int]:
        capacity = capacity or self.capacity(settings)
        overhead = self.overhead(settings, capacity)
        return {name: max(0, amount - overhead.get(name, 0)) for name, amount in capacity.items()}


def _threshold(resource: str, threshold: str, capacity: int) -> int:
    if not threshold.endswith("%"):
        return parse_amount(resource, threshold)
    percent = Fraction(threshold[:-1])
    # The kubelet reads 100% as "this signal is off".
    if percent == 100:
        return 0
    if resource == "memory":
        return int(capacity * _float32(_float32(float(percent)) / 100))
    # A disk's size is only roughly its file system's, so the kubelet's rounding would add nothing here.
    return math.ceil(capacity * percent / 100)


def _float32(number: float) -> float:
    """The precision in which the kubelet keeps a percentage."""
    return ctypes.c_float(number).value


@dataclass(frozen=True, slots=True)
class Offering:
    """One instance type in one zone at one price. A type whose price is unknown has no offering."""

    instance_type: InstanceType
    zone: str
    """As the provider calls it. Empty where there are none."""
    capacity_type: CapacityType
    price: float
    """Dollars an hour. 0 means that a node costs nothing more, as when it is paid for already."""
    region: str = ""
    extra_labels: tuple[tuple[str, str], ...] = ()
    count: int | None = None
    """The most nodes that Kubestow may have of it, those that it has now included. None for no limit."""
    count_group: str = ""
    """Offerings of one group, such as the zones of one rack, share their count."""
    capacity_reservation: CapacityReservation | None = None
    """Set just if the capacity type is reserved."""

    @property
    def key(self) -> OfferingKey:
        if self.capacity_reservation is None:
            return (self.instance_type.name, self.zone, self.capacity_type)
        return offering_key(
            self.instance_type.name, self.zone, self.capacity_type, self.capacity_reservation.id
        )

    @property
    def worth(self) -> float:
        """Dollars an hour for the instance, whether or not they are paid already. 0 if that is unknown."""
        return self.price if self.capacity_reservation is None else self.capacity_reservation.hourly or 0.0

    @property
    def count_key(self) -> str:
        return self.count_group or "/".join(self.key)

    @property
    def zone_label(self) -> str | None:
        """Its zone as nodes, pods and volumes call it."""
        return next((value for key, value in self.extra_labels if key == ZONE), self.zone or None)

    def labels(self) -> dict[str, str]:
        """Every well-known label of a node launched from this offering, except its pool's and its name."""
        labels = self.instance_type.labels()
        if self.zone:
            labels[ZONE] = self.zone
        if self.region:
            labels["topology.kubernetes.io/region"] = self.region
        labels["karpenter.sh/capacity-type"] = self.capacity_type
        labels.update(self.extra_labels)
        return labels

    def is_open_to(self, selected: Iterable[CapacityReservation]) -> bool:
        """Whether a node class that selects these reservations may use it."""
        own = self.capacity_reservation
        return own is None or own.for_every_pool or any(each.id == own.id for each in selected)

    def suits(self, settings: NodeSettings) -> bool:
        return (
            (settings.zones is None or self.zone in settings.zones)
            and (settings.architectures is None or self.instance_type.arch in settings.architectures)
            and (settings.instance_types is None or self.instance_type.name in settings.instance_types)
            and self.instance_type.is_in(settings.type_selection)
        )


OfferingKey = tuple[str, str, str]
"""Instance type, zone and capacity type. The last is reserved:ID for a capacity reservation."""


def offering_key(instance_type: str, zone: str, capacity_type: str, reservation: str = "") -> OfferingKey:
    return instance_type, zone, f"{capacity_type}:{reservation}" if reservation else capacity_type


def reservation_in(key: OfferingKey) -> str:
    """The ID of its capacity reservation, or nothing."""
    return key[2].partition(":")[2]


@dataclass(frozen=True, eq=False)
class Catalog:
    """Everything that a provider offers. A type without a price is in `types` but has no offering.

    Catalogs compare by identity: a provider returns the same object until something changes.
    """

    types: Mapping[str, InstanceType]
    offerings: tuple[Offering, ...]
    priced_at: datetime | None = None
    """When the oldest of its prices was read; None if the source does not say."""
    source: str = ""
    warnings: tuple[str, ...] = ()
    region: str = ""
    """Where its prices hold. Empty for a user's file, which is taken to be right for their cluster."""
    placement_groups: Mapping[str, PlacementGroup] = field(default_factory=dict)
    """Of a cloud without node classes, by the name that a pool gives as its class."""
    in_dollars: bool = True
    """If not, its prices are cost units. They rank offerings, and say nothing of a bill."""
    has_real_zones: bool = False
    """Whether its types exist only in the zones of their offerings, and cannot be assumed in others."""
    reserved: tuple[Offering, ...] = field(init=False, repr=False)
    """The offerings of capacity reservations."""
    _by_key: dict[OfferingKey, Offering] = field(init=False, repr=False)
    _most_expensive: dict[tuple[str, str], Offering] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_by_key", {offering.key: offering for offering in self.offerings})
        object.__setattr__(self, "reserved", tuple(o for o in self.offerings if o.capacity_reservation))
        falling = sorted(self.offerings, key=lambda offering: -offering.price)
        by_kind = {(each.instance_type.name, each.key[2]): each for each in reversed(falling)}
        object.__setattr__(self, "_most_expensive", by_kind)

    @property
    def zones(self) -> tuple[str, ...]:
        return tuple(sorted({offering.zone for offering in self.offerings}))

    def find(self, instance_type: str, zone: str, capacity_type: str) -> Offering | None:
        return self._by_key.get((instance_type, zone, capacity_type))

    def find_in_any_zone(self, instance_type: str, capacity_type: str) -> Offering | None:
        """The most expensive, where the zones differ."""
        return self._most_expensive.get((instance_type, capacity_type))

    def with_reservations(self, reservations: Iterable[CapacityReservation]) -> Catalog:
        """With a free, counted offering for each whose type it knows, the least valuable first."""
        known = {each.capacity_reservation.id for each in self.reserved if each.capacity_reservation}
        new = {each.id: each for each in reservations if each.instance_type in self.types}
        if not (new := {name: each for name, each in new.items() if name not in known}):
            return self
        in_zone = {each.zone: each for each in self.offerings if not each.capacity_reservation}

        def offering(given: CapacityReservation) -> Offering:
            bought = self.find(given.instance_type, given.zone, ON_DEMAND)
            priced = bought or self.find_in_any_zone(given.instance_type, ON_DEMAND)
            own = replace(given, hourly=priced.price) if priced and given.hourly is None else given
            near = bought or in_zone.get(own.zone)
            return Offering(
                self.types[own.instance_type],
                own.zone,
                RESERVED_CAPACITY,
                0.0,
                near.region if near else self.region,
                (*(near.extra_labels if near else ()), *own.labels),
                own.count,
                capacity_reservation=own,
            )

        added = sorted(map(offering, new.values()), key=lambda each: (each.worth, each.key))
        return replace(self, offerings=(*self.offerings, *added))

    def age(self, now: datetime) -> timedelta | None:
        return None if self.priced_at is None else now - self.priced_at
