"""The narrow protocol behind which a cloud launches, lists and ends machines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Protocol

from cloud.node_settings import KubeletSettings, NodeSettings
from cloud.offerings import CapacityType, Catalog, Offering, OfferingKey, offering_key
from cloud.stored_catalog import StoredCatalog
from scheduler.model.taints import Taint

CLUSTER_TAG = "kubestow.io/cluster"
CLUSTER_UID_TAG = "kubestow.io/cluster-uid"
NODECLAIM_LABEL = "kubestow.io/nodeclaim"
NODEPOOL_LABEL = "kubestow.io/nodepool"
UNREGISTERED_TAINT = "kubestow.io/unregistered"

LaunchDetails = Mapping[str, Any]
"""What an instance was launched with, as text by name. Its NodeClaim stores them for the `DriftCheck`."""


class CloudError(Exception):
    """A call failed, and may or may not have taken effect. Repeat the same call later."""


class AccessError(CloudError):
    """Credentials, a region or a permission is missing. The message says which."""


class NodeClassNotReady(CloudError):
    """`prepare` was given a node class that has not been resolved, or that has faults."""


class LaunchFailed(CloudError):
    """This attempt launched nothing and never will: only now may a new attempt begin.

    `unavailable` lists the offerings to avoid for a few minutes. It is empty when they are not to blame.
    """

    def __init__(self, message: str, unavailable: Sequence[OfferingKey] = (), reason: str = "NoCapacity"):
        super().__init__(message)
        self.unavailable = tuple(unavailable)
        self.reason = reason


class CloudBusy(LaunchFailed):
    """The attempt was throttled or met a server error. Nothing is wrong with it, so wait and make another."""


@dataclass(frozen=True, slots=True)
class LaunchSpec:
    """One node to launch.

    `offerings` are in order of preference, and each must be able to hold the claim's pods. One attempt asks
    for one capacity type, that of the first; the others wait for the next attempt.

    `labels` must be true whichever offering is launched. A cloud that shares boot data between nodes leaves
    out `NODECLAIM_LABEL`, and a kubelet may not set some labels on itself. So match a Node to its claim by
    provider ID, and write all its labels before lifting `UNREGISTERED_TAINT`.
    """

    claim_name: str
    claim_uid: str
    pool: str
    offerings: tuple[Offering, ...]
    node_class: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    kubelet: KubeletSettings = field(default_factory=KubeletSettings)
    """The node class's settings with the pool's on top, exactly as planned with."""
    extended_resources: Mapping[str, int] = field(default_factory=dict)
    """What the node's device plugins are expected to advertise."""
    cluster_uid: str = ""
    """The identity of the cluster, with which all that the launch makes is tagged."""


class InstanceState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    STOPPED = "stopped"
    TERMINATING = "terminating"
    TERMINATED = "terminated"


@dataclass(frozen=True, slots=True)
class Instance:
    """A machine that Kubestow launched under this cluster's name.

    `provider_id` is its Node's `spec.providerID`, or the value of the Node's `INSTANCE_LABEL`.
    """

    provider_id: str
    claim_name: str
    claim_uid: str
    pool: str
    instance_type: str
    zone: str
    capacity_type: CapacityType
    state: InstanceState
    launched_at: datetime
    details: LaunchDetails = field(default_factory=dict)
    unavailable: tuple[OfferingKey, ...] = ()
    """Set by `launch` only: offerings that were tried first and had no capacity."""
    state_reason: str = ""
    """Why it stopped or ended, if the cloud says."""
    cluster_uid: str = ""
    """The cluster that it is tagged as belonging to. Release 0.1 set no such tag."""
    ended_at: datetime | None = None
    """When the bill for it stops, once it is stopped or ending, if the cloud says."""
    capacity_reservation: str = ""
    """The ID of the one that it was launched into, for as long as it is in it."""

    @property
    def offering(self) -> OfferingKey:
        return offering_key(self.instance_type, self.zone, self.capacity_type, self.capacity_reservation)

    @property
    def id(self) -> str:
        return instance_id(self.provider_id)


def instance_id(provider_id: str) -> str:
    """The cloud's own name for a machine: the last part of its provider ID."""
    return provider_id.rpartition("/")[2]


class InterruptionKind(StrEnum):
    SPOT_WARNING = "SpotInterruption"
    RESERVATION_WARNING = "CapacityReservationInterruption"
    REBALANCE = "RebalanceRecommendation"
    MAINTENANCE = "ScheduledMaintenance"
    DELETED = "InstanceDeleted"
    STOPPING = "InstanceStopping"
    TERMINATING = "InstanceTerminating"


@dataclass(frozen=True, slots=True)
class Interruption:
    """Notice that machines will go. It may come twice, and may name machines that are not ours."""

    kind: InterruptionKind
    instance_ids: tuple[str, ...]
    """Compare with `instance_id(provider_id)`."""
    receipt: str
    deadline: datetime | None = None


@dataclass(frozen=True, slots=True)
class Impairment:
    """A machine that fails one of the cloud's own checks. It may not be ours."""

    instance_id: str
    check: str
    """To follow "Its instance has failed"."""
    since: datetime | None = None


@dataclass(frozen=True, slots=True)
class JoinProgress:
    """What a cloud says of a machine whose node has not joined yet."""

    reason: str
    message: str
    remedy: str
    """For when it fails, or never joins."""
    has_failed: bool = False
    has_error: bool = False
    """One that the cloud may yet get over."""


@dataclass(frozen=True, slots=True)
class ClassCheck:
    """A condition of a node class that only informs: whatever it says, the class can be used."""

    condition: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a node class cannot be used. `condition` is the status condition to set False."""

    condition: str
    reason: str
    message: str
    is_outage: bool = False
    """Whether no machine can be launched or ended for now. The class is looked up again soon."""


@dataclass(frozen=True, slots=True)
class DriftCheck:
    """A provider's judge of whether an instance is still what its node class would launch.

    It is a value, so that a change is noticed and planners can have a copy. This one finds no drift.
    """

    def reason(self, offering: OfferingKey, launched: LaunchDetails) -> str:
        """How the instance differs, to follow "its node class NAME". What is unknown is no difference."""
        return ""

    def launch_details(self) -> LaunchDetails:
        """What a launch is given now, and an `Instance` will not show."""
        return {}

    def fingerprint(self) -> tuple[object, ...]:
        """What it expects of an instance. A digest of the `repr` is stored, and a change ends a back-off."""
        return ()


@dataclass(frozen=True, slots=True)
class ResolvedClass:
    """A node class after its selectors were looked up. It can launch only if it has no faults."""

    settings: NodeSettings = field(default_factory=NodeSettings)
    status: Mapping[str, Any] = field(default_factory=dict)
    """The object's `status`, without conditions."""
    faults: tuple[Fault, ...] = ()
    warnings: tuple[str, ...] = ()
    drift: DriftCheck = DriftCheck()
    spec_hash: str = ""
    """Changes when the class changes in a way that running nodes do not follow."""
    checks: tuple[ClassCheck, ...] = ()

    @property
    def has_outage(self) -> bool:
        return any(each.is_outage for each in self.faults)


class Provider(Protocol):
    """A cloud. No method blocks the event loop, and any may raise `CloudError`.

    It shows every machine that has this cluster's name. Another cluster may have the same name, so the caller
    decides whose a machine is before it tags or terminates it.
    """

    async def catalog(self) -> Catalog:
        """What can be launched. Cached, so call it freely; on failure, the last good one with a warning."""

    def fall_back_on(self, stored: StoredCatalog) -> None:
        """An earlier run's catalog, for whatever `catalog` cannot read yet. May raise ValueError."""

    async def resolve(self, name: str, spec: Mapping[str, Any]) -> ResolvedClass:
        """Look up a node class's `spec` and remember it for `prepare`. Call on change and every minute."""

    async def prepare(self, spec: LaunchSpec) -> str:
        """The exact request, to store on the claim with an attempt number. Launches nothing."""

    async def launch(self, request: str, attempt: int) -> Instance:
        """Launch one machine. The same arguments give the same machine, in any process.

        `LaunchFailed` is definite. After any other error the outcome is unknown: repeat the same call.
        """

    async def get(self, provider_id: str) -> Instance | None:
        """The machine, or None if the cloud knows none of this cluster's name by that ID.

        The ID may also be an `instance_id`, as a notice gives it.
        A cloud may not know a new machine for up to five minutes; until then None proves nothing.
        """

    async def progress(self, provider_id: str) -> JoinProgress | None:
        """How a launched machine is getting on. None from a cloud that reports all failures in `launch`."""

    async def terminate(self, provider_id: str) -> None:
        """Begin to end a machine. Does nothing for one that `get` does not show, or that has ended.

        Repeat it until `get` shows that the machine has ended.
        """

    async def tag(self, provider_id: str, cluster_uid: str) -> None:
        """Set the `cluster_uid` of a machine. Does nothing for one that `get` does not show."""

    async def instances(self) -> list[Instance]:
        """All machines of this cluster's name that have not ended. Complete, or it raises."""

    async def impairments(self) -> list[Impairment]:
        """The running machines that fail the cloud's own checks now. Complete, or it raises."""

    async def interruptions(self) -> list[Interruption]:
        """Wait up to about 20 seconds for notices. Each comes again until it is acknowledged."""

    async def acknowledge(self, interruption: Interruption) -> None:
        """Drop a notice, once what it calls for has been written down."""

    async def housekeeping(self, cluster_uid: str) -> None:
        """Remove what that cluster's launches left behind. Call every few minutes, from the leader only."""

    async def run(self) -> None:
        """What must go on between calls, if anything. Only the leader runs it, until it is cancelled."""

    async def close(self) -> None:
        """Release connections and threads. Machines keep running."""
