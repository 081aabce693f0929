"""The NodePool resource: Karpenter's v1 fields with their meanings, and Kubestow's own."""

from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from autoscaler.api.base import AGE, READY, WHY, Condition, CustomResource, Lenient, PrinterColumn, SpecModel
from autoscaler.api.fields import (
    CountOrPercent,
    Duration,
    DurationOrNever,
    LabelKey,
    Percent,
    PriceChange,
    Quantity,
)
from autoscaler.api.learned import CorrectionStatus, LearnedStatus
from autoscaler.api.template import NodeRequirement, Template
from autoscaler.cost_unit import CostUnit
from scheduler.model.quantity import parse_amount

_CRON_SHORTHAND = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_PLAIN_RESOURCES = ("cpu", "memory", "ephemeral-storage", "pods", "nodes")


def _cron(schedule: str) -> str:
    from cronsim import CronSim, CronSimError

    spelt_out = _CRON_SHORTHAND.get(schedule, schedule).replace("?", "*")  # Karpenter takes either
    try:
        CronSim(spelt_out, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError as error:
        raise ValueError(f"{schedule!r} is not a cron schedule like '0 9 * * mon-fri': {error}") from None
    return spelt_out


def _resource(name: str) -> str:
    if name not in _PLAIN_RESOURCES and "/" not in name and not name.startswith("hugepages-"):
        raise ValueError(
            f"{name!r} is not a resource; use {', '.join(_PLAIN_RESOURCES)} or a name like nvidia.com/gpu"
        )
    return name


ResourceName = Annotated[LabelKey, AfterValidator(_resource)]


class DisruptionLimit(SpecModel):
    nodes: CountOrPercent = "10%"
    """How many of the pool's nodes may be disrupted at once. A percentage is rounded up."""
    reasons: list[Literal["Empty", "Underutilized", "Drifted"]] = []
    """The reasons that it limits. All, if none is given. Drifted includes expiry."""
    schedule: Annotated[str, AfterValidator(_cron)] | None = None
    """When it starts to apply, as a cron schedule in UTC. Always, if unset."""
    duration: Duration | None = None
    """How long it applies after each start."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if (self.schedule is None) != (self.duration is None):
            raise ValueError("schedule and duration must be given together")
        return self


class DisruptionSpec(SpecModel):
    consolidation_policy: Literal["WhenEmptyOrUnderutilized", "WhenEmpty", "Balanced"] = (
        "WhenEmptyOrUnderutilized"
    )
    """Which nodes a repack may remove."""
    consolidate_after: DurationOrNever = "0s"
    """How long after a pod last came or went a node is left alone. Never turns repacking off."""
    budgets: list[DisruptionLimit] = Field(default_factory=lambda: [DisruptionLimit()], max_length=50)
    """The strictest active budget holds. One budget of 10% if unset."""
    move_other_schedulers_pods: bool = False
    """Evict pods of other schedulers to save money, although a repack cannot steer where they land."""
    move_local_storage: bool | None = None
    """Whether pods with a disk-backed emptyDir or a hostPath move. If unset, only those with scratch do."""
    worsen_preferences: bool = False
    """Let a repack move a pod to where a preference that is met now is not."""
    replace_on_rebalance: bool | None = None
    """Whether rebalance advice makes a spot node drift. If unset, `--replace-on-rebalance` decides."""
    dry_run: bool = False
    """Report repacks of this pool without carrying them out."""


class HeadroomSpec(SpecModel):
    resources: dict[ResourceName, Quantity] = Field(min_length=1)
    """The size of one piece of free room, which must be on one node."""
    count: int = Field(default=1, ge=0, le=10_000)
    """How many such pieces are kept free."""

    @model_validator(mode="after")
    def _what_a_pod_requests(self) -> Self:
        if {"nodes", "pods"} & self.resources.keys():
            raise ValueError("resources takes what a pod requests; for a number of nodes use spec.minNodes")
        return self


class PriceAdjustmentSpec(SpecModel):
    requirements: list[NodeRequirement] = []
    """The offerings that it applies to, by their labels. All, if none is given."""
    change: PriceChange
    """The change to the list price, such as -28%."""


class CommitmentSpec(SpecModel):
    name: str = Field(min_length=1, max_length=63)
    """Pools that give the same name share one commitment."""
    per_hour: float = Field(ge=0.001, le=1_000_000)
    """The dollars an hour that are paid for it, used or not. Give only this cluster's share."""
    change: PriceChange
    """How its rates differ from the pool's on-demand prices, such as -28%."""
    requirements: list[NodeRequirement] = []
    """The on-demand offerings that it covers, by their labels. All, if none is given."""

    @model_validator(mode="after")
    def _a_discount(self) -> Self:
        if float(self.change[:-1]) > 0:
            raise ValueError(f"change must be a discount, such as -28%, not {self.change}")
        return self


class Pricing(SpecModel):
    per_node: float | None = Field(default=None, ge=0, le=10_000)
    """Dollars an hour that each node costs beyond its instance. If unset, what its node class adds."""
    adjustments: list[PriceAdjustmentSpec] = Field(default=[], max_length=100)
    """Discounts on any amount of instances. The first that matches an offering applies."""
    commitments: list[CommitmentSpec] = Field(default=[], max_length=100)
    """Savings plans and reserved instances, which cover an amount. Those that match are used in order."""
    max_per_hour: float | None = Field(default=None, ge=0)
    """The most that the pool's nodes may cost in dollars an hour, per-node costs included."""

    @model_validator(mode="after")
    def _each_commitment_once(self) -> Self:
        names = [each.name for each in self.commitments]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"commitments has {twice[0]} twice; give each a name of its own")
        return self


class NodePoolSpec(SpecModel):
    template: Template
    """The pool's nodes."""
    weight: int = Field(default=0, ge=0, le=100)
    """A pod uses the heaviest pools that can take it. Cost is minimised among those."""
    limits: dict[ResourceName, Quantity] = {}
    """Caps on the summed capacity of the pool's nodes, and under `nodes` on their number."""
    min_nodes: int = Field(default=0, ge=0, le=5_000)
    """The pool keeps at least this many nodes, empty if need be."""
    headroom: list[HeadroomSpec] = Field(default=[], max_length=20)
    """Room that is kept free, so that new pods start without waiting for a node."""
    max_workload_share: Percent | None = None
    """The most of one workload's replicas on one node. One replica is always allowed. Unset, it is half of a
    Deployment or StatefulSet, rounded up, which yields when a pod has no other place. A value never yields,
    and 100% also gives up the second zone."""
    pricing: Pricing = Field(default_factory=Pricing)
    """What the nodes really cost, and how much they may."""
    disruption: DisruptionSpec = Field(default_factory=DisruptionSpec)
    """When nodes may be removed or replaced."""

    @model_validator(mode="after")
    def _minimum_within_limit(self) -> Self:
        if "nodes" in self.limits and self.min_nodes > parse_amount("nodes", self.limits["nodes"]):
            raise ValueError(f"minNodes ({self.min_nodes}) is above limits.nodes ({self.limits['nodes']})")
        return self


class BackoffStatus(Lenient):
    purpose: str
    """What was not achieved: Nodes, Zone, InstanceType, Pods, Drift or Saving."""
    subject: str = ""
    """The zone, type, kind of pod or kind of drift."""
    misses: int = 1
    """How many tries in a row have failed."""
    cause: str = ""
    """Why the last one did."""
    remedy: str = ""
    """What to do about it."""
    since: str
    """When the last miss was counted."""
    until: str
    """When the next try may be made."""
    settings: str = ""
    """A digest of the pool, its node class and the DaemonSets. The pause ends when they change."""


class NodePoolStatus(Lenient):
    conditions: list[Condition] = []
    """Ready is False while the pool cannot launch nodes. Converging and NodesHealthy appear when False."""
    nodes: int = 0
    """The number of nodes, launching ones included."""
    backoffs: list[BackoffStatus] = []
    """What has failed of late, and is not tried again for a while."""
    launching: int = 0
    """The number of nodes that are not initialized yet."""
    drifted: int = 0
    """The number of nodes that have drifted or expired, and are still to be replaced."""
    resources: dict[str, Quantity] = {}
    """The nodes' summed capacity."""
    hourly_cost: float = 0
    """What the nodes cost an hour, per-node costs included."""
    cost_unit: CostUnit = CostUnit.DOLLARS
    """Of hourlyCost. It is in units while the catalog has no prices."""
    corrections: list[CorrectionStatus] = []
    """What real nodes have taught about allocatable."""
    learned: LearnedStatus | None = None
    """What they have taught about labels, taints, DaemonSets and NUMA zones."""


class NodePool(CustomResource):
    """The nodes that Kubestow may launch, and when it may remove them."""

    columns: ClassVar[tuple[PrinterColumn, ...]] = (
        PrinterColumn("Nodes", ".status.nodes", "integer"),
        PrinterColumn("Drifted", ".status.drifted", "integer"),
        PrinterColumn("CPU", ".status.resources.cpu"),
        PrinterColumn("Memory", ".status.resources.memory", wide=True),
        PrinterColumn("Cost/h", ".status.hourlyCost", "number"),
        PrinterColumn("Unit", ".status.costUnit"),
        PrinterColumn("Weight", ".spec.weight", "integer", wide=True),
        READY,
        AGE,
        WHY,
    )

    kind: Literal["NodePool"] = "NodePool"
    spec: NodePoolSpec
    status: NodePoolStatus = Field(default_factory=NodePoolStatus)
