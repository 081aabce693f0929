"""What can be bought, and what a machine will look like as a node: the part of a cloud that planning sees."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Literal

from scheduler.model.quantity import parse_amount

CapacityType = Literal["on-demand", "spot"]
ON_DEMAND: CapacityType = "on-demand"
SPOT: CapacityType = "spot"

ImageFamily = Literal["AL2023", "Bottlerocket", "Custom"]

MIB = 1024**2
GIB = 1024**3

_FAMILY = re.compile(r"([a-z]+)(?:-\d+tb)?(\d+)")
_GPU_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}
_INSTANCE_LABEL = "karpenter.k8s.aws/instance-"


@dataclass(frozen=True, slots=True)
class NumaZone:
    """One NUMA zone's share of the advertised machine. `gpus` is None if the cards' places are unknown."""

    vcpus: int
    memory_mib: int
    gpus: int | None = 0


@dataclass(frozen=True, slots=True)
class Accelerator:
    """Devices other than GPUs, and the extended resource that their plugin advertises."""

    name: str
    manufacturer: str
    count: int
    resource: str | None = None


@dataclass(frozen=True, slots=True)
class InstanceType:
    """A kind of machine, as advertised. `gpu_memory_mib` is per card; `numa` is None when it is unknown."""

    name: str
    arch: str
    vcpus: int
    memory_mib: int
    threads_per_core: int = 2
    gpu_count: int = 0
    gpu_manufacturer: str = ""
    gpu_name: str = ""
    gpu_memory_mib: int = 0
    max_enis: int = 0
    ipv4_per_eni: int = 0
    local_nvme_gb: int = 0
    bare_metal: bool = False
    burstable: bool = False
    current_generation: bool = True
    numa: tuple[NumaZone, ...] | None = None
    accelerator: Accelerator | None = None
    extra_labels: tuple[tuple[str, str], ...] = ()
    """Labels that only a live cloud can tell, such as the network bandwidth."""

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def size(self) -> str:
        return self.name.partition(".")[2]

    @property
    def eni_pods(self) -> int:
        """How many pods the VPC network plugin has addresses for; the kubelet's 110 if that is unknown."""
        if not self.max_enis or not self.ipv4_per_eni:
            return 110
        return self.max_enis * (self.ipv4_per_eni - 1) + 2

    def devices(self) -> dict[str, int]:
        """The extended resources that the stock device plugins advertise on this type."""
        found: dict[str, int] = {}
        if self.gpu_count and (resource := _GPU_RESOURCES.get(self.gpu_manufacturer.lower())):
            found[resource] = self.gpu_count
        if self.accelerator and self.accelerator.resource:
            found[self.accelerator.resource] = self.accelerator.count
        return found

    def labels(self) -> dict[str, str]:
        """The well-known labels that follow from the type alone."""
        facts: dict[str, object] = {
            "family": self.family,
            "size": self.size,
            "cpu": self.vcpus,
            "memory": self.memory_mib,
            "cpu-manufacturer": self._cpu_manufacturer(),
            "capability-flex": "true" if self.family.endswith("-flex") else "false",
            "local-nvme": self.local_nvme_gb,
            "tenancy": "default",
        }
        if parts := _FAMILY.match(self.family):
            facts["category"], facts["generation"] = parts.groups()
        if self.gpu_count:
            facts["gpu-name"] = self.gpu_name
            facts["gpu-manufacturer"] = self.gpu_manufacturer
            facts["gpu-count"] = self.gpu_count
            facts["gpu-memory"] = self.gpu_memory_mib
        if self.accelerator:
            facts["accelerator-name"] = self.accelerator.name
            facts["accelerator-manufacturer"] = self.accelerator.manufacturer
            facts["accelerator-count"] = self.accelerator.count
        return {
            "node.kubernetes.io/instance-type": self.name,
            "kubernetes.io/arch": self.arch,
            "kubernetes.io/os": "linux",
            **{_INSTANCE_LABEL + key: label_value(str(value)) for key, value in facts.items() if value},
            **dict(self.extra_labels),
        }

    def _cpu_manufacturer(self) -> str:
        """Read from EC2's naming scheme; empty for GPU families, whose names do not say."""
        if self.arch == "arm64":
            return "aws"
        parts = _FAMILY.match(self.family)
        if not parts or self.gpu_count or self.accelerator:
            return ""
        return "amd" if self.family[parts.end() :].startswith("a") else "intel"


def label_value(text: str) -> str:
    """A product name as it appears in a label: lower-case and hyphenated."""
    return re.sub(r"[^a-z0-9._]+", "-", text.lower()).strip("-._")


@dataclass(frozen=True, slots=True)
class Offering:
    """One type in one zone at one price, in dollars an hour. The price is always known and above zero."""

    instance_type: InstanceType
    zone: str
    capacity_type: CapacityType
    price: float
    region: str = "us-east-1"
    zone_id: str = ""

    @property
    def key(self) -> OfferingKey:
        return (self.instance_type.name, self.zone, self.capacity_type)

    def labels(self) -> dict[str, str]:
        """Every well-known label of a node launched from this offering, except its pool's and its name."""
        labels = self.instance_type.labels()
        labels["topology.kubernetes.io/zone"] = self.zone
        labels["topology.kubernetes.io/region"] = self.region
        labels["karpenter.sh/capacity-type"] = self.capacity_type
        if self.zone_id:
            labels["topology.k8s.aws/zone-id"] = self.zone_id
        return labels


OfferingKey = tuple[str, str, str]
"""Instance type, zone and capacity type."""


@dataclass(frozen=True, eq=False)
class Catalog:
    """Everything on sale. A type without a price is in `types` but has no offering.

    Catalogs compare by identity: a provider returns the same object until something changes.
    """

    types: Mapping[str, InstanceType]
    offerings: tuple[Offering, ...]
    priced_at: datetime | None = None
    """When the oldest of its prices was read; None if the source does not say."""
    source: str = ""
    warnings: tuple[str, ...] = ()
    _by_key: dict[OfferingKey, Offering] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_by_key", {offering.key: offering for offering in self.offerings})

    @property
    def zones(self) -> tuple[str, ...]:
        return tuple(sorted({offering.zone for offering in self.offerings}))

    def find(self, instance_type: str, zone: str, capacity_type: str) -> Offering | None:
        return self._by_key.get((instance_type, zone, capacity_type))

    def age(self, now: datetime) -> timedelta | None:
        return None if self.priced_at is None else now - self.priced_at


@dataclass(frozen=True, slots=True)
class KubeletSettings:
    """What is asked of the kubelet; None or empty leaves the image's default.

    Quantities stay as the user wrote them ("100m", "10%"), because they are passed on to the kubelet.
    """

    max_pods: int | None = None
    pods_per_core: int | None = None
    kube_reserved: Mapping[str, str] = field(default_factory=dict)
    system_reserved: Mapping[str, str] = field(default_factory=dict)
    eviction_hard: Mapping[str, str] = field(default_factory=dict)
    topology_manager_policy: str | None = None
    topology_manager_scope: str | None = None
    topology_manager_policy_options: Mapping[str, str] = field(default_factory=dict)
    cpu_manager_policy: str | None = None
    cpu_manager_policy_options: Mapping[str, str] = field(default_factory=dict)
    memory_manager_policy: str | None = None


@dataclass(frozen=True, slots=True)
class NodeSettings:
    """What planning needs to know of a node class.

    The arithmetic of reservations is here so that the prediction and the user data cannot disagree.
    """

    kubelet: KubeletSettings = field(default_factory=KubeletSettings)
    image_family: ImageFamily = "AL2023"
    disk_bytes: int = 20 * GIB
    use_instance_store: bool = False
    zones: frozenset[str] | None = None
    """Zones with a usable subnet; None for all."""
    architectures: frozenset[str] | None = None
    """Architectures with an image; None for all."""
    instance_types: frozenset[str] | None = None
    """Types with a suitable image; None for all."""
    labels: Mapping[str, str] = field(default_factory=dict)

    def with_kubelet(self, kubelet: KubeletSettings) -> NodeSettings:
        return replace(self, kubelet=kubelet)

    def allows(self, offering: Offering) -> bool:
        return (
            (self.zones is None or offering.zone in self.zones)
            and (self.architectures is None or offering.instance_type.arch in self.architectures)
            and (self.instance_types is None or offering.instance_type.name in self.instance_types)
        )

    def max_pods(self, machine: InstanceType) -> int:
        pods = machine.eni_pods if self.kubelet.max_pods is None else self.kubelet.max_pods
        if self.kubelet.pods_per_core and self.image_family != "Bottlerocket":
            return min(pods, self.kubelet.pods_per_core * machine.vcpus)
        return pods

    def kube_reserved(self, machine: InstanceType) -> dict[str, str]:
        """The EKS images' reservations for this type, with the user's on top."""
        pods = self.max_pods(machine) if self.image_family == "Bottlerocket" else machine.eni_pods
        return {
            "cpu": f"{_reserved_millicpu(machine.vcpus)}m",
            "memory": f"{255 + 11 * pods}Mi",
            "ephemeral-storage": "1Gi",
            **self.kubelet.kube_reserved,
        }

    def eviction_hard(self) -> dict[str, str]:
        defaults = {"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"}
        return {**defaults, **self.kubelet.eviction_hard}

    def capacity(self, machine: InstanceType) -> dict[str, int]:
        """The capacity that the node is expected to report, without devices: milli-CPU, bytes and pods."""
        memory_mib = machine.memory_mib - (64 if machine.arch == "arm64" else 0)
        on_store = self.use_instance_store and machine.local_nvme_gb
        return {
            "cpu": machine.vcpus * 1000,
            "memory": (memory_mib - math.ceil(memory_mib * Fraction(75, 1000))) * MIB,
            "ephemeral-storage": machine.local_nvme_gb * 10**9 if on_store else self.disk_bytes,
            "pods": self.max_pods(machine),
        }

    def overhead(self, machine: InstanceType, capacity: Mapping[str, int] | None = None) -> dict[str, int]:
        """Capacity less allocatable. Pass `capacity` once a real node has reported it."""
        capacity = capacity or self.capacity(machine)
        held = dict.fromkeys(("cpu", "memory", "ephemeral-storage"), 0)
        for reserved in (self.kube_reserved(machine), self.kubelet.system_reserved):
            for resource in held.keys() & reserved.keys():
                held[resource] += parse_amount(resource, reserved[resource])
        eviction = self.eviction_hard()
        for resource, signal in (("memory", "memory.available"), ("ephemeral-storage", "nodefs.available")):
            held[resource] += _threshold(resource, eviction[signal], capacity[resource])
        return held

    def allocatable(self, machine: InstanceType, capacity: Mapping[str, int] | None = None) -> dict[str, int]:
        capacity = capacity or self.capacity(machine)
        held = self.overhead(machine, capacity)
        return {resource: max(0, amount - held.get(resource, 0)) for resource, amount in capacity.items()}


def _reserved_millicpu(vcpus: int) -> int:
    """6% of the first CPU, 1% of the second, 0.5% of the next two and 0.25% of the rest."""
    return 60 + 10 * min(vcpus - 1, 1) + 5 * min(max(vcpus - 2, 0), 2) + 5 * max(vcpus - 4, 0) // 2


def _threshold(resource: str, threshold: str, capacity: int) -> int:
    if not threshold.endswith("%"):
        return parse_amount(resource, threshold)
    percent = Fraction(threshold[:-1])
    # The kubelet reads 100% as "this signal is off".
    return 0 if percent == 100 else math.ceil(capacity * percent / 100)
