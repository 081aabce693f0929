"""What a repack answers. Costs are for an hour, in the repack's unit."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from autoscaler.cost_unit import CostUnit
from autoscaler.disruption.blockers import TURNED_DOWN, Blocker
from autoscaler.disruption.causes import Cause, Removal
from autoscaler.grouping import group_by
from autoscaler.provisioning.plan import Launch, Unplaced
from autoscaler.repack.memory import SearchMemory
from scheduler.model.pod import Pod

MOST_ENTRIES = 1500
"""Of moves and nodes in one report. An object may have about 1.5 MB, and each takes some 500 bytes."""


@dataclass(frozen=True, slots=True)
class BlockedNode:
    node: str
    pool: str
    blocker: Blocker
    price: float
    waste: float
    """What keeping it costs: its part of what lifting its blocker would save."""
    is_priced: bool = True
    """False, with a waste of 0, if that could not be worked out."""


@dataclass(frozen=True, slots=True)
class Move:
    pod: Pod
    """Its replacement as placed, under the key and UID of the pod to evict, and without a node name."""
    source: str
    target: str
    """A node that stays, or a launch of this step or an earlier wave. Empty if no replacement is expected."""
    surges: bool = False
    is_independent: bool = False
    """Whether its pod's constraints hold in any order of the moves, as when all stay in their zones."""


@dataclass(frozen=True, slots=True)
class Step:
    """Launch and wait, then move the pods, then remove the nodes."""

    removals: tuple[Removal, ...]
    launches: tuple[Launch, ...] = ()
    """Each one's `pods` are all that the repack brings to it, in later waves too."""
    moves: tuple[Move, ...] = ()
    """In this order each passes the rules, with its own pod evicted and those after it still bound."""
    part: int = 0
    """Steps of one part pay for each other. When one fails, give up the part's later steps."""
    ties: frozenset[Hashable] = frozenset()
    """The constraints and volumes by which the order of its moves and other steps' can matter."""
    pulls: frozenset[Hashable] = frozenset()
    """Those ties that its moves change. Two steps wait for each other only if one of them pulls their tie."""
    committed: float = 0.0
    """How much less of the nodes' prices commitments cover after it. That is paid anyway, and not saved."""

    @property
    def entries(self) -> int:
        return len(self.removals) + len(self.launches) + len(self.moves)

    @property
    def migrates(self) -> bool:
        return any(each.cause is Cause.MIGRATED for each in self.removals)

    @property
    def saving(self) -> float:
        prices = sum(each.price for each in self.removals) - sum(each.price for each in self.launches)
        return prices - self.committed


@dataclass(frozen=True, slots=True)
class Wave:
    """Steps that may run side by side, and are valid once the waves before have finished."""

    steps: tuple[Step, ...]
    overspend: float = 0.0
    """How far the cost is above `Repack.cost_before` when its launches are up and its nodes not yet gone."""


def steps_of(waves: Iterable[Wave]) -> Iterator[Step]:
    return (step for wave in waves for step in wave.steps)


def steps_by_part(waves: Iterable[Wave]) -> dict[int, list[Step]]:
    return group_by(steps_of(waves), lambda step: step.part)


@dataclass(frozen=True, slots=True)
class Repack:
    cost_before: float
    """Of all our nodes, apart from those that were leaving already, and of all that is prepaid."""
    cost_after: float
    """Once `waves` have finished."""
    waves: tuple[Wave, ...] = ()
    dry_waves: tuple[Wave, ...] = ()
    """What would follow if it were not for dry runs. To be reported, never carried out."""
    blocked: tuple[BlockedNode, ...] = ()
    """Each of our nodes that `waves` leave in place, the most wasteful first."""
    stranded: tuple[Unplaced, ...] = ()
    """Pods of an evacuated node for which no room is reserved."""
    lower_bound: float | None = None
    """Proven: no mix of our nodes and those on sale runs their pods for less, whatever blocks them now."""
    spread_bound: float | None = None
    """The same for layouts that spread pods over every domain that a pool could open, as a repack does."""
    settled: bool = True
    """Whether the search ran out of things to try, and not out of time."""
    bound_for: Mapping[str, int] | None = None
    """What the pods that the bounds are for request in all."""
    memory: SearchMemory = field(default_factory=SearchMemory, compare=False)
    """For the next repack."""
    unit: CostUnit = CostUnit.DOLLARS
    """That of the prices which it was planned with."""

    @property
    def steps(self) -> Iterator[Step]:
        return steps_of(self.waves)

    @property
    def removals(self) -> list[Removal]:
        return [each for step in self.steps for each in step.removals]

    @property
    def launches(self) -> list[Launch]:
        return [each for step in self.steps for each in step.launches]

    @property
    def moves(self) -> list[Move]:
        return [each for step in self.steps for each in step.moves]

    @property
    def saving(self) -> float:
        return self.cost_before - self.cost_after

    @property
    def dry_saving(self) -> float:
        return sum(step.saving for step in steps_of(self.dry_waves))

    @property
    def turned_down(self) -> list[BlockedNode]:
        """The nodes of the best saving that was not worth its moves. They share one blocker."""
        return [each for each in self.blocked if each.blocker.detail.startswith(TURNED_DOWN)]

    @property
    def overspend(self) -> float:
        return max((wave.overspend for wave in self.waves), default=0.0)
