"""A node, real or yet to be launched."""

from collections.abc import Mapping
from dataclasses import dataclass

from scheduler.model.devices import ResourceSlice
from scheduler.model.frozen import NO_LABELS, NO_RESOURCES, FrozenMap, Labels, Resources
from scheduler.model.selectors import NODE_NAME_FIELD
from scheduler.model.taints import Taint

HOSTNAME = "kubernetes.io/hostname"
INSTANCE_IMPAIRED = "InstanceImpaired"
"""Among a node's `problems`, though the cloud reports it and no condition does."""
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
CATALOG_TYPE = "kubestow.io/instance-type"
"""The name of a node's type in the catalog, where `INSTANCE_TYPE` says something else."""
INSTANCE_LABEL = "kubestow.node-restriction.kubernetes.io/instance"
"""Names a node's instance, for a provider that learns `spec.providerID` late. No kubelet may set it."""


def catalog_type(labels: Mapping[str, str]) -> str:
    return labels.get(CATALOG_TYPE) or labels.get(INSTANCE_TYPE, "")


@dataclass(frozen=True, slots=True)
class Node:
    """Times are Unix seconds."""

    name: str
    labels: Labels = NO_LABELS
    allocatable: Resources = NO_RESOURCES
    capacity: Resources = NO_RESOURCES
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False
    images: FrozenMap[int] = NO_RESOURCES
    """Size in bytes, by image name."""
    annotations: Labels = NO_LABELS
    uid: str = ""
    provider_id: str = ""
    """Its `INSTANCE_LABEL`, or else its `spec.providerID`."""
    ready: bool = True
    ready_changed: float = 0.0
    """When the Ready condition last changed."""
    problems: tuple[tuple[str, float], ...] = ()
    """The conditions by which an agent reports it as broken, each with since when."""
    created: float = 0.0
    deleted: float | None = None
    finalizers: tuple[str, ...] = ()
    resource_version: str = ""
    attach_limits: Resources = NO_RESOURCES
    """Predicted volume limits by CSI driver, which hold until the node's CSINode reports its own."""
    absent_drivers: frozenset[str] | None = None
    """For a predicted node, the CSI drivers that it will not get. A real one has those of its CSINode."""
    declared_features: frozenset[str] = frozenset()
    predicted_slices: tuple[ResourceSlice, ...] = ()
    """The devices that it will have. Those of a driver count until the driver has published its own."""

    @property
    def key(self) -> str:
        return self.name

    def value(self, key: str) -> str | None:
        """What a requirement with this key is tested against."""
        return self.name if key == NODE_NAME_FIELD else self.labels.get(key)

    def schedules_like(self, other: "Node") -> bool:
        """Whether no rule can tell the two apart, nor any score but that of their images."""
        return (
            self.labels == other.labels
            and self.allocatable == other.allocatable
            and self.capacity == other.capacity
            and self.taints == other.taints
            and self.unschedulable == other.unschedulable
            and self.annotations == other.annotations
            and self.absent_drivers == other.absent_drivers
            and self.declared_features == other.declared_features
            and self.predicted_slices == other.predicted_slices
        )
