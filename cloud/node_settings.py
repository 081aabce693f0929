"""What planning must know of a node class, whatever its provider."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from cloud.reservations import CapacityReservation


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
class ManagerSettings:
    """What one source tells the kubelet's resource managers."""

    topology_policy: str | None = None
    topology_options: Mapping[str, str] = field(default_factory=dict)
    cpu_policy: str | None = None
    cpu_options: Mapping[str, str] = field(default_factory=dict)
    memory_policy: str | None = None
    reserved_memory: Mapping[int, int] | None = None
    """Bytes by NUMA zone. None leaves them to Kubestow."""


@dataclass(frozen=True, slots=True)
class UserDataKubelet:
    """What in the user's own user data can stop the kubelet of one pool or instance type, and not another."""

    config: ManagerSettings = field(default_factory=ManagerSettings)
    """A pool's policies override these."""
    flags: ManagerSettings = field(default_factory=ManagerSettings)
    """These override a pool's."""
    feature_gates: Mapping[str, bool] = field(default_factory=dict)
    highest_reserved_cpu: int = 0
    inexact_memory: str = ""
    """A flag that keeps the reserved memory from being a known number of whole bytes."""


@dataclass(frozen=True, slots=True)
class NodeExtras:
    """The dollars an hour that are billed for a node beside its instance, such as for disks."""

    hourly: float = 0.0
    by_zone: Mapping[str, float] = field(default_factory=dict)
    """In place of `hourly`, where a zone differs."""

    def in_zone(self, zone: str) -> float:
        return self.by_zone.get(zone, self.hourly)


@dataclass(frozen=True, slots=True)
class PlacementGroup:
    """Nodes that the cloud puts close together or apart: those with the `label`, whatever their pool."""

    label: tuple[str, str]
    """A key, and the group's ID."""
    strategy: str
    """The provider's word for it. Planning goes by the fields below."""
    one_zone: bool = False
    """Whether its first node decides the zone of all others."""
    most_in_a_zone: int | None = None
    foreign_instances: Mapping[str, int] = field(default_factory=dict)
    """By zone, those in it that are not this cluster's."""
    partition_key: str = ""
    """The label that says which partition a node is launched in."""
    partitions: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.label[1]


@dataclass(frozen=True, slots=True)
class NodeSettings:
    """A provider's subclass adds what its own instance types need to work out their capacity."""

    kubelet: KubeletSettings = field(default_factory=KubeletSettings)
    disk_bytes: int = 20 * 1024**3
    zones: frozenset[str] | None = None
    """The zones that it can launch in; None for all."""
    architectures: frozenset[str] | None = None
    """Likewise the architectures."""
    instance_types: frozenset[str] | None = None
    """Likewise the instance types."""
    type_selection: Hashable = None
    """The provider's own choice among instance types, which `InstanceType.is_in` reads."""
    labels: Mapping[str, str] = field(default_factory=dict)
    extras: NodeExtras | None = None
    """None while they are unknown."""
    user_data: UserDataKubelet = field(default_factory=UserDataKubelet)
    kubelet_version: tuple[int, int] | None = None
    """The newest that its nodes can run, if that is known."""
    capacity_reservations: tuple[CapacityReservation, ...] = ()
    """Those that it selects and can launch into."""
    placement_group: PlacementGroup | None = None
    has_dra_driver: bool = False
    """Whether the pool says that NVIDIA's DRA driver hands its cards out."""

    def eviction_hard(self) -> dict[str, str]:
        defaults = {"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"}
        return {**defaults, **self.kubelet.eviction_hard}
