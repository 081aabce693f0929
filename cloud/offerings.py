"""What can be bought: instance types, their prices in each zone, and the labels that follow from them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

CapacityType = Literal["on-demand", "spot"]
ON_DEMAND: CapacityType = "on-demand"
SPOT: CapacityType = "spot"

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
    max_ebs_volumes: int = 0
    """How many it attaches, its own disks included; 0 if that is unknown."""
    dedicated_ebs_limit: bool = False
    """If not, each network interface after the first takes a volume's place."""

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
