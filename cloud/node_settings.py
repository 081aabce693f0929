"""What a machine will hold as a node, once the image and the kubelet have taken their share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

from cloud.offerings import GIB, MIB, InstanceType, Offering
from scheduler.model.migration import EBS_DRIVER
from scheduler.model.quantity import parse_amount

ImageFamily = Literal["AL2023", "Bottlerocket", "Custom"]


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
    disks: int = 1
    """How many EBS volumes a node boots with."""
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

    def attach_limits(self, machine: InstanceType) -> dict[str, int]:
        """The volumes left for pods even once the network plugin has all the interfaces that they need."""
        if not machine.max_ebs_volumes:
            return {}
        left = machine.max_ebs_volumes - self.disks
        if not machine.dedicated_ebs_limit and machine.max_enis and machine.ipv4_per_eni > 1:
            in_use = math.ceil(self.max_pods(machine) / (machine.ipv4_per_eni - 1))
            left -= min(machine.max_enis, in_use + 1) - 1  # the plugin keeps one spare
        return {EBS_DRIVER: max(1, left)}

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
