"""What provisioning is told, and what it answers. Costs are for an hour."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal

from autoscaler.cost_unit import CostUnit
from autoscaler.inventory import ManagedNode
from autoscaler.templates.gpus import with_dra_cards
from autoscaler.templates.slices import NVIDIA_DRIVER
from cloud.offerings import Offering
from scheduler.model.node import Node
from scheduler.model.pod import Pod

if TYPE_CHECKING:  # --help does without numpy
    from autoscaler.workloads import Workload
    from scheduler.state.cluster import Cluster

NEARLY_FREE = 0.02
"""The share of its price that a node, or a plan, may cost more for a placement that only Kubestow prefers."""


class Crowding(Enum):
    """When a plan may spread a workload worse than the default."""

    NEVER = auto()
    ONLY_ZONE = auto()
    """It may take the workload to one zone, if no other is open to it."""
    LAST_RESORT = auto()
    """Whenever a pod would otherwise have no place."""


@dataclass(frozen=True, slots=True)
class Options:
    time_limit: float = 2.0
    """Seconds for templates, search and proof. Translating and replaying a first round come on top."""
    greedy_only: bool = False
    """Take the first answer, which needs no OR-Tools."""
    preference_price: float = 0.1
    """What it is worth that one pod gets a preference of weight 100. 0 disregards preferences."""
    seed: int = 0
    clock: Callable[[], float] = time.monotonic
    spare: bool = True
    """Also launch what CapacityBuffers, and pools' headroom and minNodes, call for."""
    keep_spread: bool = False
    """Never lean on there being few nodes or zones to satisfy a hard spread. For moving pods that run."""
    details: bool = True
    """Work out fallbacks, reasons and the bound. A search that only compares costs can do without."""
    instance_bound: bool = False
    """Also prove a bound on the instances' price alone, where nodes have other costs."""
    avoid: frozenset[str] = frozenset()
    """Nodes that must receive no pod."""
    heavy_enough: int | None = None
    """Pools of at least this weight count as equally heavy. For pods that run in such a pool already."""
    crowding: Crowding = Crowding.LAST_RESORT
    crowded: frozenset["Workload"] = frozenset()
    """The workloads for which the default spread is given up."""


@dataclass(frozen=True, slots=True)
class Launch:
    name: str
    """Provisional: POOL-N, and no node's name yet."""
    pool: str
    offering: Offering
    price: float
    """Of the instance, with the pool's adjustments, and of its per-node costs."""
    node: Node
    """As it will be once it is initialized."""
    daemons: tuple[Pod, ...] = ()
    """Placeholders for its DaemonSet pods."""
    pods: tuple[Pod, ...] = ()
    fallbacks: tuple[Offering, ...] = ()
    """Others that serve as well, the same capacity type first and then by price."""
    purpose: Literal["pods", "headroom", "minNodes", "trial"] = "pods"
    is_trial: bool = False
    """Whether it is to show if a selector matches that only a real device can decide."""

    @property
    def key(self) -> str:
        return self.name

    def as_managed_node(self) -> ManagedNode:
        """As it counts towards its pool's limits and minimum."""
        capacity = self.node.capacity
        if any(each.driver == NVIDIA_DRIVER for each in self.node.predicted_slices):
            capacity = with_dra_cards(capacity, self.offering.instance_type)
        return ManagedNode(self.name, self.name, self.pool, self.offering, self.price, capacity)


@dataclass(frozen=True, slots=True)
class Assignment:
    pod: Pod
    """As placed: reserve this value, not the one that was passed in."""
    node: str


@dataclass(frozen=True, slots=True)
class Unplaced:
    pod: Pod
    reason: str


@dataclass(frozen=True, slots=True)
class BufferFit:
    """What a plan finds for a buffer."""

    key: str
    count: int
    ready: int
    """How many of the pieces fit nodes that are ready."""
    missing: int = 0
    """How many fit no node, not even a new one."""
    why_short: str = ""


@dataclass(frozen=True, slots=True)
class Plan:
    launches: tuple[Launch, ...] = ()
    placements: tuple[Assignment, ...] = ()
    """On existing, launching and new nodes alike, in an order in which each passed the rules."""
    unplaced: tuple[Unplaced, ...] = ()
    cost: float = 0.0
    """The sum of the launches' prices."""
    lower_bound: float | None = None
    """Proven: no launches that the pools allow, and on which the rules let the same pods run, cost less."""
    spread_bound: float | None = None
    """Proven for plans that also keep the default spread, and use every domain that a pool could open."""
    repairs: int = 0
    """How many of the solver's placements the replay refused."""
    unmet: tuple[str, ...] = ()
    """What pools still lack of their minNodes and headroom, and buffers of their room, and why."""
    instance_bound: float = 0.0
    """Like `lower_bound`, without per-node costs. 0 unless it was asked for and proven."""
    bounds_ignore: tuple[str, ...] = ()
    """Which of the pools' "weights", "limits" and "separation" the plan keeps to, and the bounds do not."""
    buffers: tuple[BufferFit, ...] = ()
    unit: CostUnit = CostUnit.DOLLARS
    """That of the prices which it was made with."""


def open_node(cluster: "Cluster", launch: Launch) -> None:
    """Enters a launch in the cluster, with its DaemonSet pods and without its others."""
    cluster.expect(launch.node)
    cluster.put(launch.as_managed_node())
    for daemon in launch.daemons:
        cluster.reserve(daemon, launch.name)
