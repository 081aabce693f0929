"""A cluster that was read once, from files or an API server, with what the reader has to say about it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from autoscaler.api.external.capacity_buffer import Scalable
from autoscaler.rules.registry import RULES
from kubestow.kube.decode.metadata import Metadata
from kubestow.kube.decode.unknown_fields import IGNORED
from kubestow.offline.workloads.declared import Declared
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster

if TYPE_CHECKING:
    from autoscaler.api.nodeclaim import NodeClaim
    from autoscaler.api.report import ConsolidationReport
    from cloud.plugin import ProviderManifest
    from cloud.stored_catalog import StoredCatalog
    from kubestow.controller.nodeclaim.mirror import ClaimMirror


@dataclass(slots=True)
class Snapshot:
    cluster: Cluster = field(default_factory=lambda: Cluster(RULES))
    live: bool = False
    """Whether an API server was read."""
    new_daemon_sets: set[str] = field(default_factory=set)
    """The keys of those from files, whose pods the existing nodes may still lack."""
    new_node_classes: set[str] = field(default_factory=set)
    """The names of those that were written by hand, which the existing nodes need not follow."""
    node_class_kinds: dict[str, str] = field(default_factory=dict)
    """By name: of each class that was read, and else as a pool states it."""
    type_manifests: list["ProviderManifest"] = field(default_factory=list)
    """Those that describe instance types, if the pools use a provider that has such."""
    claims: dict[str, "NodeClaim"] = field(default_factory=dict)
    """Those of a live cluster, by name. The cluster state shows their nodes and reservations."""
    reports: list["ConsolidationReport"] = field(default_factory=list)
    """Those of a live cluster."""
    declared: Declared = field(default_factory=Declared)
    requested: list[Pod] = field(default_factory=list)
    """The placeholders of ProvisioningRequests that have no room yet."""
    scalables: dict[str, Scalable] = field(default_factory=dict)
    """The workload that each CapacityBuffer refers to, by the buffer's key."""
    mirror: "ClaimMirror | None" = None
    """Shows the claims in the cluster state, until the catalog has priced them."""
    stored_catalogs: dict[str, "StoredCatalog"] = field(default_factory=dict)
    """What controllers have stored in a live cluster, by namespace."""
    unpriced: dict[str, str] = field(default_factory=dict)
    """The pools' nodes that have no price, each with the cause."""
    assumptions: list[str] = field(default_factory=list)
    """What was taken for granted where the input is silent."""
    warnings: list[str] = field(default_factory=list)
    """What in the input was passed over, or looks like a mistake."""

    listed: set[type] = field(default_factory=set)
    """The kinds that a live cluster serves, and let be listed."""

    def assume(self, sentence: str) -> None:
        self.assumptions.append(sentence)

    def warn(self, message: str) -> None:
        """A pod's unknown field is told of once, however many objects have it."""
        ending = f".{message.rpartition('.')[2]}"
        if message.endswith(IGNORED) and any(each.endswith(ending) for each in self.warnings):
            return
        self.warnings.append(message)

    def warn_of_unknown(self, pod: Metadata, path: str) -> None:
        self.warn(f"Pod {pod.namespace or 'default'}/{pod.name}: {path}: {IGNORED}")
