"""All that the page may show. No pod reaches a template, only what is copied here.

Costs are for an hour and in the page's unit, and times are Unix seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import msgspec

from autoscaler.cost.dollars import Dollars
from autoscaler.cost_unit import CostUnit
from autoscaler.disruption.blockers import TURNED_DOWN
from autoscaler.wording import counted

ADDED, KEPT, STAYED, DISCARDED, GONE = "added", "kept", "stayed", "discarded", "gone since"
"""What a repack did with a node, unless it removed it. The last is for one that it filled."""

Amounts: TypeAlias = tuple[int, int, int]
"""Milli-CPU, bytes of memory, and GPUs or, where they are shared by memory, bytes of theirs.

The GPUs that DRA hands out are in thousandths.
"""


class PodTile(msgspec.Struct, frozen=True, gc=False):
    """A pod on a node. There is one for each pod of the cluster, so the collector is not told of them."""

    name: str
    namespace: str
    workload: str
    cpu: int
    memory: int
    gpu: int
    daemon: bool = False
    note: str = ""
    gang: str = ""
    reserved: bool = False
    """Only its room is there so far."""
    doubled: bool = False
    """It holds room for the replacement of a pod that another tile shows."""
    created: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True, slots=True)
class Gauge:
    label: str
    share: float
    text: str


@dataclass(frozen=True, slots=True)
class DeviceTile:
    """A GPU card, a NUMA zone, or the devices of a DRA driver."""

    name: str
    gauges: tuple[Gauge, ...]
    note: str = ""


@dataclass(frozen=True, slots=True)
class NodeTile:
    name: str
    pool: str
    instance_type: str
    zone: str
    capacity_type: str
    price: float | None
    room: Amounts
    used: Amounts
    gpu_resource: str
    pods: Sequence[PodTile]
    state: str = ""
    parts: Sequence[DeviceTile] = ()

    @property
    def head_count(self) -> str:
        reserved = sum([each.reserved for each in self.pods])
        return counted(len(self.pods) - reserved, "pod") + (
            f", and room for {reserved} more" if reserved else ""
        )

    @property
    def unpriced(self) -> bool:
        return bool(self.pool) and self.price is None and self.state != GONE

    @property
    def idle_cost(self) -> float:
        """The part of its price that even its fullest resource leaves unrequested."""
        shares = (used / room for used, room in zip(self.used, self.room, strict=True) if room)
        return (self.price or 0.0) * max(1 - max(shares, default=0.0), 0.0)


@dataclass(frozen=True, slots=True)
class Point:
    """The cost and the bound from this time until the next point."""

    time: float
    cost: float
    bound: float | None = None


@dataclass(frozen=True, slots=True)
class Timeline:
    points: Sequence[Point]
    end: float
    repacks: Sequence[tuple[float, str]] = ()
    """When each ended, with its name."""
    stages: Sequence[str] = ()
    """A plan has no times: its points are at 0, 1, 2 and so on, and have these names."""


@dataclass(frozen=True, slots=True)
class RepackCounts:
    removed: int
    added: int
    moved: int


@dataclass(frozen=True, slots=True)
class ShownRepack:
    """What a repack did or, if it is only a proposal, would do. Its tiles hold only the pods that move."""

    name: str
    outcome: str
    time: float | None
    is_proposal: bool
    tally: RepackCounts
    planned: RepackCounts
    saving: float | None
    """None if it rests on a node whose price is unknown."""
    scale_down: float
    """The price of the empty nodes that it removes, which is no saving."""
    before: Sequence[NodeTile] = ()
    after: Sequence[NodeTile] = ()
    undone: Sequence[NodeTile] = ()
    """The nodes that were to go and have not, and those that were launched in vain."""
    is_drawn: bool = True
    troubles: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class BlockerRow:
    node: str
    message: str
    remedy: str
    saving: float | None
    pods: frozenset[str] = frozenset()
    """The keys of the node's pods that it is about."""


@dataclass(frozen=True, slots=True)
class BlockerSummary:
    """What blocks the removal of some nodes."""

    reason: str
    title: str
    nodes: int
    cost: float
    saving: float | None
    """What lifting it would save. None if that is known for none of its nodes."""
    remedy: str
    """The one that most of its rows have."""
    rows: Sequence[BlockerRow]
    blocks: bool
    """False for nodes that stay although nothing blocks them."""
    is_partial: bool = False
    """Whether the saving leaves out nodes for which it is not known."""

    @property
    def turned_down(self) -> BlockerRow | None:
        return next((each for each in self.rows if each.message.startswith(TURNED_DOWN)), None)


@dataclass(frozen=True, slots=True)
class PendingGroup:
    """Pending pods of one workload or gang that wait for one reason."""

    name: str
    pods: Sequence[str]
    reason: str
    fix: str
    message: str
    requests: str
    since: float | None
    gang: str = ""

    @property
    def count(self) -> int:
        return len(self.pods)


@dataclass(frozen=True, slots=True)
class GangRow:
    key: str
    min_member: int | None
    """None without a PodGroup."""
    placed: int
    reserved: int
    waiting: int
    nodes: Sequence[str]


@dataclass(frozen=True, slots=True)
class CostShare:
    """The part of the cost that a namespace, a workload or idle capacity has."""

    name: str
    hourly: float
    spent: float
    """Dollars since the ledger began."""
    parts: Sequence["CostShare"] = ()
    kind: str = ""


@dataclass(frozen=True, slots=True)
class CostShares:
    namespaces: Sequence[CostShare]
    idle: CostShare


@dataclass(frozen=True, slots=True)
class Spending:
    """The ledger's totals."""

    start: float
    end: float
    total: Dollars


@dataclass(frozen=True, slots=True)
class LastSearch:
    """The search for a repack that found the bound and the blockers."""

    name: str
    time: float
    found_nothing: bool = False
    has_bound: bool = False


@dataclass(frozen=True, slots=True)
class Page:
    is_plan: bool
    made_at: float
    cost: float
    bound: float | None
    timeline: Timeline
    shares: CostShares
    tiles: Sequence[NodeTile]
    changes: Sequence[ShownRepack]
    blockers: Sequence[BlockerSummary]
    waiting: Sequence[PendingGroup]
    gangs: Sequence[GangRow]
    search: LastSearch | None = None
    spending: Spending | None = None
    plan_saving: float | None = None
    """None if it rests on a node whose price is unknown."""
    cost_range: Sequence[tuple[str, str]] = ()
    """For a plan, each end of the autoscalers' range with its cost in words."""
    notes: Sequence[str] = ()
    unit: CostUnit = CostUnit.DOLLARS

    @property
    def unpriced(self) -> int:
        return sum(each.unpriced for each in self.tiles)
