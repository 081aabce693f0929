"""The NodeClaim resource: one node, its life cycle and its reservations. Only Kubestow writes it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, ClassVar, Literal

from pydantic import Field

from autoscaler.api.base import AGE, READY, Condition, CustomResource, Lenient, PrinterColumn, StoredTaint
from autoscaler.api.fields import DurationOrNever
from autoscaler.cost_unit import CostUnit
from cloud.offerings import offering_key


class ClaimPhase(StrEnum):
    PENDING = "Pending"
    LAUNCHING = "Launching"
    LAUNCHED = "Launched"
    REGISTERED = "Registered"
    READY = "Ready"
    DRAINING = "Draining"
    TERMINATING = "Terminating"


DRIFTED = "Drifted"
AT_RISK, REPLACING, KEEPING = "AtRisk", "Replacing", "Keeping"
"""The condition that records rebalance advice, and its reasons."""
_DELETED = "the claim was deleted"
TRANSITIONS: dict[tuple[ClaimPhase, ClaimPhase], str] = {
    (ClaimPhase.PENDING, ClaimPhase.LAUNCHING): "the request to the cloud is stored",
    (ClaimPhase.PENDING, ClaimPhase.LAUNCHED): "it adopts an instance that exists",
    (ClaimPhase.LAUNCHING, ClaimPhase.PENDING): "the attempt definitely launched nothing",
    (ClaimPhase.LAUNCHING, ClaimPhase.LAUNCHED): "the cloud returned an instance",
    (ClaimPhase.LAUNCHED, ClaimPhase.REGISTERED): "its node has joined and has been given its labels",
    (ClaimPhase.REGISTERED, ClaimPhase.READY): "its node is Ready, has its devices and no startup taint",
    (ClaimPhase.LAUNCHED, ClaimPhase.DRAINING): _DELETED,
    (ClaimPhase.REGISTERED, ClaimPhase.DRAINING): _DELETED,
    (ClaimPhase.READY, ClaimPhase.DRAINING): _DELETED,
    (ClaimPhase.DRAINING, ClaimPhase.TERMINATING): "its pods and their volumes have left, or time is up",
}
"""Every legal step, with its cause. A claim ends from Pending or from Terminating."""


class Choice(Lenient):
    instance_type: str
    """The instance type."""
    zone: str
    """The zone."""
    capacity_type: Literal["on-demand", "spot", "reserved"]
    """How it is bought."""
    hourly_cost: float
    """Its price an hour when it was chosen, with the pool's adjustments."""
    cost_unit: CostUnit = CostUnit.DOLLARS
    """Of that price. It is in units if the catalog had no prices."""
    per_node_cost: float = 0
    """What was added to that for disks and addresses, or by the pool's pricing.perNode."""
    capacity_reservation: str | None = None
    """The ID of the capacity reservation that it is in. That is paid for already, so hourlyCost is 0."""
    reclaim_time: str | None = None
    """When the cloud will begin to terminate the instances of that reservation, if it will."""

    @property
    def price(self) -> float:
        return self.hourly_cost + self.per_node_cost

    @property
    def in_zone(self) -> str:
        """For a sentence. Some clouds have no zones."""
        return self.zone and f" in {self.zone}"

    @property
    def key(self) -> tuple[str, str, str]:
        return offering_key(
            self.instance_type, self.zone, self.capacity_type, self.capacity_reservation or ""
        )


class PlannedNode(Lenient):
    labels: dict[str, str] = {}
    """Written to the node when it registers."""
    annotations: dict[str, str] = {}
    """Written to the node when it registers."""
    taints: list[StoredTaint] = []
    """The taints that it keeps."""
    startup_taints: list[StoredTaint] = []
    """The taints that must go before pods are bound."""
    capacity: dict[str, str] = {}
    """The predicted capacity."""
    allocatable: dict[str, str] = {}
    """The predicted allocatable."""
    attach_limits: dict[str, int] = {}
    """How many volumes it is predicted to take, by storage driver."""
    slices: dict[str, str] = {}
    """The devices that each DRA driver is predicted to publish, as compressed JSON."""


class Reservation(Lenient):
    pod: str
    """NAMESPACE/NAME. With @moved after it, the room is for that pod's replacement."""
    uid: str = ""
    """The pod's UID."""
    owner: str = ""
    """KIND/NAME of the pod's controller."""
    shape: str = ""
    """A digest of what decides where the pod may go."""
    annotations: dict[str, str] = {}
    """What the pod is to be annotated with when it is bound, such as its GPU card."""


class NodeClaimSpec(Lenient):
    node_pool: str
    """The pool that the node belongs to."""
    pool_hash: str = ""
    """A digest of the pool's template at the launch, by which drift is noticed."""
    node_class: str = ""
    """The node class that it is launched with."""
    purpose: str = "pods"
    """Why it was launched: pods, headroom, minNodes, trial, replacement or adopted."""
    adopts: str = ""
    """The provider ID of an instance that was found without a claim. Nothing is launched."""
    offerings: list[Choice] = Field(min_length=1)
    """What the plan chose, followed by the fallbacks on which its pods fit as well."""
    node: PlannedNode = Field(default_factory=PlannedNode)
    """The node as it is expected to be."""
    termination_grace_seconds: float | None = None
    """The pool's terminationGracePeriod at the launch."""
    expire_after: DurationOrNever | None = None
    """The pool's expireAfter at the launch."""
    reservations: list[Reservation] = []
    """The pods that have a reservation here and are not bound yet."""


class LaunchAttempt(Lenient):
    number: int = 0
    """Counts the attempts. The cloud's idempotency token is derived from it and the request."""
    request: str = ""
    """Exactly what is asked of the cloud, stored before the call. Empty once the outcome is known."""
    refused: list[str] = []
    """TYPE/ZONE/CAPACITY-TYPE of the offerings that had no capacity."""


_OWN_FIELDS: dict[str, Any] = {"image_id": "", "subnet_id": "", "security_group_ids": []}
"""The launch details that have a field of their own in the status."""


class NodeClaimStatus(Lenient):
    phase: ClaimPhase = ClaimPhase.PENDING
    """Where the claim is in its life."""
    conditions: list[Condition] = []
    """Launched, Registered, Ready and Drained, with the reason while False. Drifted, while it is True."""
    launch: LaunchAttempt = Field(default_factory=LaunchAttempt)
    """The latest launch attempt."""
    provider_id: str = Field(default="", alias="providerID")
    """The instance, as its Node's spec.providerID names it. With Cluster API, the name of its Machine."""
    image_id: str = Field(default="", alias="imageID")
    """The image that it was launched from."""
    subnet_id: str = Field(default="", alias="subnetID")
    """The subnet that it was launched into."""
    security_group_ids: list[str] = Field(default=[], alias="securityGroupIDs")
    """The security groups that it was launched with, whatever others have added since."""
    provider_details: dict[str, str] | None = None
    """Whatever else the provider notes of the launch, to judge drift."""
    node_class_hash: str = ""
    """A digest of the node class at the launch, by which drift is noticed."""
    offering: Choice | None = None
    """What was launched."""
    node_name: str = ""
    """Its Node, once that has registered."""
    launch_time: str | None = None
    """When the cloud returned the instance."""
    ready_time: str | None = None
    """When the node was initialized."""
    last_pod_event_time: str | None = None
    """When a pod last came or went, to the minute. Kept only where consolidateAfter needs it."""
    deadline: str | None = None
    """When the cloud will take the instance away, if it has given notice."""

    @property
    def launch_details(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in _OWN_FIELDS} | (self.provider_details or {})


def detail_fields(details: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a status that stores just these launch details."""
    others = {key: value for key, value in details.items() if key not in _OWN_FIELDS}
    own = {field: details.get(field, empty) for field, empty in _OWN_FIELDS.items()}
    return own | {"provider_details": others or None}


class NodeClaim(CustomResource):
    """One node that Kubestow owns. Deleting the claim drains the node and ends its instance."""

    columns: ClassVar[tuple[PrinterColumn, ...]] = (
        PrinterColumn("Pool", ".spec.nodePool"),
        PrinterColumn("Type", ".status.offering.instanceType"),
        PrinterColumn("Zone", ".status.offering.zone"),
        PrinterColumn("Capacity", ".status.offering.capacityType"),
        PrinterColumn("Cost/h", ".status.offering.hourlyCost", "number"),
        PrinterColumn("Unit", ".status.offering.costUnit"),
        PrinterColumn("Node", ".status.nodeName"),
        PrinterColumn("Phase", ".status.phase"),
        READY,
        PrinterColumn("Drifted", '.status.conditions[?(@.type=="Drifted")].status'),
        AGE,
        PrinterColumn("ID", ".status.providerID", wide=True),
    )

    kind: Literal["NodeClaim"] = "NodeClaim"
    spec: NodeClaimSpec
    status: NodeClaimStatus = Field(default_factory=NodeClaimStatus)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def drifted(self) -> Condition | None:
        return next((each for each in self.status.conditions if each.type == DRIFTED), None)

    @property
    def advice(self) -> str:
        """What was decided on rebalance advice, or nothing if none has come."""
        return next((each.reason for each in self.status.conditions if each.type == AT_RISK), "")

    @property
    def choice(self) -> Choice:
        """What was launched, or until then what is planned."""
        return self.status.offering or self.spec.offerings[0]
