"""What can be launched and what has been, as frozen values that are stored in the Cluster."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from cloud.node_settings import NodeSettings
from cloud.offerings import Catalog, Offering, OfferingKey
from cloud.provider import DriftCheck, LaunchDetails
from cloud.reservations import CapacityReservation
from scheduler.model.frozen import NO_LABELS, NO_RESOURCES, Labels, Resources

if TYPE_CHECKING:  # --help does without numpy
    from scheduler.state.cluster import Cluster

ShortageScope = tuple[tuple[str, str], ...]
"""The labels of the nodes for which an offering has no capacity. Empty for all."""


@dataclass(frozen=True, slots=True)
class NodeClassSettings:
    """What planning knows of the node class of this name."""

    key: str
    settings: NodeSettings = field(default_factory=NodeSettings)
    problem: str = ""
    """Why nothing can be launched with it, if so."""
    hash: str = ""
    """Changes when the class does in a way that running nodes do not follow."""
    drift: DriftCheck = field(default_factory=DriftCheck)
    is_looked_up: bool = True
    has_outage: bool = False
    """Whether the problem also keeps its instances from being ended."""

    def drift_of(self, offering: OfferingKey, launched: LaunchDetails) -> str:
        """How the provider says that an instance differs from this class, or nothing."""
        reason = self.drift.reason(offering, launched)
        return reason and f"its node class {self.key} {reason}"


@dataclass(frozen=True, slots=True)
class AvailableOfferings:
    """The provider's catalog, and which of its offerings have no capacity for now."""

    key: ClassVar[str] = "offerings"

    catalog: Catalog
    unavailable: frozenset[OfferingKey] = frozenset()
    needs_node_class: bool = False
    """Whether a pool without a stored node class is unusable, or gets default settings."""
    unavailable_in_groups: frozenset[tuple[ShortageScope, OfferingKey]] = frozenset()
    risks: Mapping[OfferingKey, float] = field(default_factory=dict)
    """What planning adds for the interruptions that were seen, as a share of the price."""
    shunned: frozenset[OfferingKey] = frozenset()
    """Nodes of these were lately replaced on the cloud's advice, so no repack launches them."""


def available_offerings(cluster: "Cluster") -> AvailableOfferings:
    return cluster.get(AvailableOfferings, AvailableOfferings.key) or _NO_OFFERINGS


def selected_reservations(cluster: "Cluster", now: float) -> tuple[CapacityReservation, ...]:
    """Those of all node classes that have not ended, each once."""
    classes = sorted(cluster.all(NodeClassSettings).items())
    found = {each.id: each for _, known in classes for each in known.settings.capacity_reservations}
    return tuple(each for each in found.values() if not each.has_ended(now))


def closing_offerings(catalog: Catalog, now: float, ahead: float = 0.0) -> frozenset[OfferingKey]:
    """Those of capacity reservations whose instances the cloud is about to take back."""
    reserved = ((each.key, each.capacity_reservation) for each in catalog.reserved)
    return frozenset(key for key, each in reserved if each and each.is_closing(now, ahead))


_NO_OFFERINGS = AvailableOfferings(Catalog({}, ()))


@dataclass(frozen=True, slots=True)
class ManagedNode:
    """A node that Kubestow owns. Times are Unix seconds."""

    key: str
    """The node's name, which is the claim's until the node registers."""
    claim: str
    pool: str
    offering: Offering | None
    """None when the catalog does not list it."""
    price: float
    """An hour of the instance and its per-node costs. An unknown price counts as 0 in sums."""
    capacity: Resources = NO_RESOURCES
    created: float = 0.0
    initialized: float | None = None
    last_pod_event: float | None = None
    leaving: bool = False
    """It is being drained, so it takes no pods and counts towards neither limits nor minimums."""
    deleted: float | None = None
    """When its claim was deleted."""
    expire_after: float | None = None
    """The pool's at its launch: infinite for Never, and None if that was not stored."""
    pool_hash: str = ""
    class_hash: str = ""
    """`NodeClassSettings.hash` at its launch. Empty if unknown."""
    drift: str = ""
    """How the cloud says that it differs from its node class, such as by an image no longer selected."""
    advised_away: bool = False
    """Whether the cloud has advised replacing it, and its pool takes such advice."""
    outdated: bool = False
    """Whether its claim has the condition Drifted."""
    predicted: Resources = NO_RESOURCES
    """The allocatable that its pods were planned with."""
    in_dollars: bool = True
    """Whether `price` is. Until the catalog is read, only the claim says so."""

    @property
    def known_price(self) -> float | None:
        """0 for a node that is free, and None for one whose price is unknown."""
        return None if self.offering is None and not self.price else self.price


@dataclass(frozen=True, slots=True)
class RetiringInstance:
    """A node that a trial has taken away. Its replacement is launched first, so it still uses up a count."""

    key: str
    offering: Offering | None
    labels: Labels = NO_LABELS


@dataclass(frozen=True, slots=True)
class Takeover:
    """Kubestow has taken over from another autoscaler's pool, and launches for every scheduler's pods."""

    key: str
    """The migration's name."""
    leaving: frozenset[str] = frozenset()
    """The nodes that it is still to empty. No plan brings pods to them."""


def counts_used_by(offerings: Iterable[Offering | None]) -> Counter[str]:
    """How many of these draw on each count, by `Offering.count_key`."""
    return Counter(each.count_key for each in offerings if each is not None and each.count is not None)


def counts_in_use(cluster: "Cluster") -> Counter[str]:
    """A node counts until its instance has ended, in any pool."""
    nodes = cluster.all(ManagedNode)
    retiring = (each.offering for name, each in cluster.all(RetiringInstance).items() if name not in nodes)
    return counts_used_by([*retiring, *(each.offering for each in nodes.values())])
