"""The ConsolidationReport resource: one repack, written before it begins. Costs are for an hour."""

from enum import StrEnum
from typing import ClassVar, Literal

from pydantic import Field

from autoscaler.api.base import AGE, Condition, CustomResource, Lenient, PrinterColumn
from autoscaler.cost_unit import CostUnit


class Outcome(StrEnum):
    RUNNING = "Running"
    COMPLETED = "Completed"
    PARTIAL = "PartlyCompleted"
    ROLLED_BACK = "RolledBack"
    DRY_RUN = "DryRun"
    NOTHING_TO_DO = "NothingToDo"


class StepState(StrEnum):
    WAITING = "Waiting"
    LAUNCHING = "Launching"
    MOVING = "Moving"
    DONE = "Done"
    ROLLED_BACK = "RolledBack"


_FAILED = "something failed or stalled, or the controller was restarted"
TRANSITIONS: dict[tuple[StepState, StepState], str] = {
    (StepState.WAITING, StepState.LAUNCHING): "its turn has come, and the step still holds",
    (StepState.LAUNCHING, StepState.MOVING): "its new nodes are ready, and the step still holds",
    (StepState.MOVING, StepState.DONE): "its pods have landed, and its old nodes' claims are deleted",
    (StepState.WAITING, StepState.ROLLED_BACK): _FAILED,
    (StepState.LAUNCHING, StepState.ROLLED_BACK): _FAILED,
    (StepState.MOVING, StepState.ROLLED_BACK): _FAILED,
}
"""Every legal change of a step's state, with its cause."""


class ReportedNode(Lenient):
    name: str
    """A node's name. For a node that is added, its NodeClaim's."""
    node_pool: str = ""
    """Its pool."""
    instance_type: str = ""
    """Its instance type."""
    zone: str = ""
    """Its zone."""
    capacity_type: str = ""
    """How it is bought."""
    hourly_cost: float = 0
    """Its price."""
    allocatable: dict[str, str] = {}
    """Its allocatable."""
    claim: str = ""
    """Its NodeClaim."""
    cause: str = ""
    """Why it goes: Empty, Underutilized, Drifted, Expired, Migrated, Unhealthy, Deleted or Interrupted."""
    detail: str = ""
    """The cause in words."""


class ReportedMove(Lenient):
    pod: str
    """NAMESPACE/NAME of the pod that is evicted."""
    uid: str = ""
    """Its UID."""
    owner: str = ""
    """KIND/NAME of its controller, by which its replacement is known."""
    shape: str = ""
    """A digest of what decides where it may go, by which its replacement is known."""
    source: str = Field(alias="from")
    """The node that it leaves."""
    target: str = Field(alias="to")
    """The node, or the added node's NodeClaim, that its replacement goes to. Empty if none is expected."""
    requests: dict[str, str] = {}
    """Its requests."""


class ReportedStep(Lenient):
    wave: int = 0
    """Steps run side by side. One of a later wave waits for the earlier ones that it depends on."""
    remove: list[ReportedNode] = []
    """The nodes that go."""
    add: list[ReportedNode] = []
    """The nodes that are launched first."""
    moves: list[ReportedMove] = []
    """The pods that move, in order."""
    committed: float | None = None
    """How much less of the nodes' prices commitments cover after it. That is paid anyway, and not saved."""


class ReportedBlocker(Lenient):
    node: str
    """The node's name."""
    node_pool: str = ""
    """Its pool."""
    reason: str
    """What holds it, in one word."""
    message: str = ""
    """What holds it, naming the pod, budget or setting."""
    remedy: str = ""
    """What would let it go."""
    hourly_cost: float = 0
    """Its price."""
    wasted_cost: float = 0
    """Its part of what lifting its blocker would save."""
    priced: bool = True
    """False, with a wastedCost of 0, if that could not be worked out."""

    @property
    def in_words(self) -> str:
        return f"{self.message.rstrip('.')}. Fix: {self.remedy}" if self.remedy else self.message


class BlockerTotal(Lenient):
    reason: str
    """What holds the nodes, in one word."""
    nodes: int = 0
    """How many it holds."""
    hourly_cost: float = 0
    """Their summed price."""
    wasted_cost: float = 0
    """What lifting it would save."""
    unpriced: int = 0
    """How many of its nodes wastedCost leaves out, because that could not be worked out."""


class ConsolidationReportSpec(Lenient):
    causes: str = ""
    """The causes of its removals."""
    cost_unit: CostUnit = CostUnit.DOLLARS
    """Of every price, cost and saving here and in the status. They are units if the catalog had no prices."""
    cost_before: float = 0
    """The price of all pool nodes when it was planned, with capacity reservations and commitments."""
    cost_after: float = 0
    """Their price once every step is done."""
    planned_savings: float = 0
    """costBefore less costAfter."""
    lower_bound: float | None = None
    """Proven: no nodes from the pools run the same pods for less. Absent when none was proven."""
    lower_bound_for: dict[str, int] | None = None
    """How many pods the bound is for, and what they request in all. CPU is in thousandths."""
    overspend: float = 0
    """The most by which the cost is above costBefore on the way."""
    nodes_removed: int = 0
    """How many nodes are to go."""
    nodes_added: int = 0
    """How many are to be launched."""
    pods_moved: int = 0
    """How many pods are to move."""
    steps: list[ReportedStep] = []
    """What is to be done."""
    stayed: list[ReportedBlocker] = []
    """The nodes that stay, the highest wastedCost first. At most 500 are listed."""
    stayed_totals: list[BlockerTotal] = []
    """All the nodes that stay, by what holds them."""
    unpriced_nodes: list[str] = []
    """Nodes that the costs leave out, because they have no price. At most 50 are listed."""
    stranded: list[str] = []
    """Pods of a node that must go for which no room was found, each with the reason."""


class Landing(Lenient):
    pod: str
    """The pod that was evicted."""
    replacement: str = ""
    """The pod that took its place. Empty if none came."""
    node: str = ""
    """Where that was bound."""
    vanished: bool | None = None
    """True if the pod had gone by itself before its turn, so that nothing was moved."""


class RefusedEviction(Lenient):
    pod: str
    """NAMESPACE/NAME."""
    uid: str = ""
    """Its UID."""
    message: str = ""
    """What the API server answered."""
    until: str | None = None
    """When it may be tried again. Absent if a dry run is refused too: it is then tried once one passes."""


class LaunchedNode(Lenient):
    claim: str
    """Its NodeClaim."""
    instance_type: str = ""
    """The instance type that was launched, which may be a fallback."""
    zone: str = ""
    """Its zone."""
    capacity_type: str = ""
    """How it is bought."""
    hourly_cost: float = 0
    """Its price."""
    kept: bool = True
    """False if the repack terminated it again."""


class StepStatus(Lenient):
    state: StepState = StepState.WAITING
    """How far the step has got."""
    message: str = ""
    """Why it was rolled back."""
    pause_until: str | None = None
    """When the cool-down of its workloads ends or, after a rollback, when its nodes may be tried again."""
    landings: list[Landing] = []
    """The moves that have been made."""
    removed: list[str] | None = None
    """The nodes that really went. Absent until the step has ended."""
    launched: list[LaunchedNode] | None = None
    """The instances that were really launched. Absent until the step has ended."""
    refusals: list[RefusedEviction] = []
    """The evictions that something other than a PodDisruptionBudget refused."""


class ConsolidationReportStatus(Lenient):
    outcome: Outcome = Outcome.RUNNING
    """How the repack has ended."""
    message: str = ""
    """What went wrong, if anything did."""
    conditions: list[Condition] = []
    """Finished is True once nothing more will be done."""
    achieved_savings: float = 0
    """The price of the nodes that went, less that of the added ones that stayed. Empty nodes count too."""
    saved_by_moves: float | None = None
    """That part of achievedSavings which comes from moving pods to save money."""
    cost_after: float | None = None
    """spec.costBefore, changed by what was really done. For a dry run, these four give its plan."""
    nodes_removed: int | None = None
    """How many nodes really went."""
    nodes_added: int | None = None
    """How many were launched and kept."""
    pods_moved: int | None = None
    """How many pods really moved."""
    overspent_dollars: float | None = 0
    """What the added nodes cost, in dollars, while the nodes that they replace were still there.
    Absent if the catalog had no prices."""
    steps: list[StepStatus] = []
    """One for each step of the spec."""
    node_names: dict[str, str] = {}
    """The names of the added nodes, by NodeClaim."""
    finish_time: str | None = None
    """When it ended. For a repack that changes nothing, when its findings last changed."""


class ConsolidationReport(CustomResource):
    """One repack: the cost before and after, the moves, what blocked more, and the outcome."""

    columns: ClassVar[tuple[PrinterColumn, ...]] = (
        PrinterColumn("Outcome", ".status.outcome"),
        PrinterColumn("Cause", ".spec.causes"),
        PrinterColumn("Before/h", ".spec.costBefore", "number"),
        PrinterColumn("After/h", ".status.costAfter", "number"),
        PrinterColumn("Saved/h", ".status.savedByMoves", "number"),
        PrinterColumn("Bound/h", ".spec.lowerBound", "number", wide=True),
        PrinterColumn("Unit", ".spec.costUnit"),
        PrinterColumn("Removed", ".status.nodesRemoved", "integer"),
        PrinterColumn("Added", ".status.nodesAdded", "integer"),
        PrinterColumn("Moved", ".status.podsMoved", "integer"),
        AGE,
        PrinterColumn("Message", ".status.message", wide=True),
    )

    kind: Literal["ConsolidationReport"] = "ConsolidationReport"
    spec: ConsolidationReportSpec
    status: ConsolidationReportStatus = Field(default_factory=ConsolidationReportStatus)
