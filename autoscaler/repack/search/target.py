"""The cluster as it should be in the end, built up inside a trial, one change at a time.

Nothing here has happened yet, so a pod may be placed again and a launch taken back, at no further price.
What has gone and come is stored in the cluster itself, so that a nested trial undoes it with the rest.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from autoscaler.disruption.causes import Cause, Removal
from autoscaler.grouping import group_by
from autoscaler.headroom import may_hold_a_buffer
from autoscaler.inventory import ManagedNode, RetiringInstance
from autoscaler.labels import CAPACITY_TYPE
from autoscaler.placement.default_spread import baseline_of, is_worse
from autoscaler.pool import Pool
from autoscaler.provisioning.plan import Launch, Plan, open_node
from autoscaler.repack.candidates.nodes import Candidate, MovablePod
from autoscaler.repack.search.exposure import highest_price
from autoscaler.repack.simulate import close_node, evict
from cloud.offerings import SPOT
from scheduler.config.profile import ProfileFor
from scheduler.model.node import ZONE
from scheduler.model.pod import Pod
from scheduler.model.resources import CPU, MEMORY
from scheduler.rules.cycle_state import CycleState
from scheduler.rules.registry import fits
from scheduler.state.cluster import Cluster
from scheduler.state.placement import Placement

_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class RemovedNode:
    key: str
    removal: Removal
    turn: int
    part: int


@dataclass(frozen=True, slots=True)
class PartLaunch:
    """A launch that a part of a large cluster has to itself. The search does not come back to it."""

    key: str


Peers = tuple[int, int]
"""A part and a peer group. Such pods can take each other's places."""


@dataclass(frozen=True, slots=True)
class TargetState:
    """A target that outlives its trial."""

    removals: tuple[Removal, ...]
    """In the order in which they were decided, so that nodes which share launches are close together."""
    launches: Mapping[str, Launch]
    places: Mapping[Peers, list[Placement]]
    """For the pods of the nodes that go."""
    parts: Mapping[str, int]
    """By node that goes, the part of a large cluster with which it was planned, or 0."""

    def peers_of(self, mover: MovablePod) -> Peers:
        return self.parts[mover.source], mover.peer_group


class Target:
    def __init__(
        self,
        cluster: Cluster,
        candidates: Mapping[str, Candidate],
        profile_for: ProfileFor,
        free: Collection[str] = (),
    ) -> None:
        """`free` are the candidates that may go for savings. The others go only when forced."""
        self._free = free
        self.cluster, self.candidates, self._profile_for = cluster, candidates, profile_for
        self.movers = {mover.pod.key: mover for each in candidates.values() for mover in each.movers}
        cluster.put(baseline_of(cluster, (mover.pod for mover in self.movers.values())))
        self._turn = 0
        frequency = Counter(mover.batch for mover in self.movers.values())
        self._by_rarest = group_by(
            candidates.values(), lambda each: min(each.load, key=frequency.__getitem__, default=None)
        )

    def open_names(self) -> list[str]:
        """The candidates and launches that can still be taken away."""
        gone, final = self.cluster.all(RemovedNode), self.cluster.all(PartLaunch)
        launches = (name for name in self.cluster.all(Launch) if name not in final)
        return [*(name for name in self._free if name not in gone), *launches]

    def sealed(self) -> Iterator[str]:
        """The launches that take no more pods: a part's, and those that cannot do without their fallbacks."""
        yield from self.cluster.all(PartLaunch)
        for name, launch in self.cluster.all(Launch).items():
            if launch.offering.capacity_type == SPOT or self.cluster.all(Pool)[launch.pool].min_values:
                yield name

    def is_gone(self, name: str) -> bool:
        return name in self.cluster.all(RemovedNode)

    def movers_on(self, name: str) -> list[MovablePod]:
        return [self.movers[pod.key] for pod in self.cluster.planned.pods_on(name) if pod.key in self.movers]

    def take_away(self, names: Iterable[str], forced: Mapping[str, Removal], part: int = 0) -> list[Pod]:
        """Returns the pods that need a place again."""
        cluster, pods = self.cluster, []
        for name in names:
            for mover in self.movers_on(name):
                evict(cluster, mover.pod)
                pods.append(mover.constrained)
            close_node(cluster, name)
            if candidate := self.candidates.get(name):
                self._turn += 1
                cluster.put(RetiringInstance(name, candidate.managed.offering, candidate.node.labels))
                cluster.put(RemovedNode(name, forced.get(name) or _for_savings(candidate), self._turn, part))
            else:
                cluster.drop(Launch, name)
                cluster.drop(PartLaunch, name)
        return pods

    def enter(self, plan: Plan, part: int = 0) -> None:
        for launch in plan.launches:
            open_node(self.cluster, launch)
            self.cluster.put(launch)
            if part:
                self.cluster.put(PartLaunch(launch.name))
        for each in plan.placements:
            self.cluster.reserve(each.pod, each.node)

    def spare(
        self, launch: Launch, disruption_costs: Mapping[str, float], closed: Collection[str], part: int = 0
    ) -> Candidate | None:
        """Keeps a node instead of making the launch, if it holds only pods that the launch would hold too."""
        usable = (each for each in self._able_to_replace(launch, part) if each.node.name not in closed)
        # Nodes of one offering with the same load all work or all fail, and each try is slow.
        unlike: dict[Hashable, Candidate] = {}
        for each in sorted(usable, key=lambda each: -disruption_costs[each.node.name]):
            kind = each.managed.offering.key if each.managed.offering else each.node.name
            unlike.setdefault((kind, *sorted(each.load.items())), each)
        on_launch = [each.pod for each in self.movers_on(launch.name)] if unlike else []
        for candidate in unlike.values():
            with self.cluster.trial():
                works = self._bring_back(candidate, launch) and not is_worse(self.cluster, on_launch)
            if works:
                self._bring_back(candidate, launch)
                return candidate
        return None

    def layout(self) -> TargetState:
        cluster = self.cluster
        gone = sorted(cluster.all(RemovedNode).values(), key=lambda each: each.turn)
        moved = (mover for each in gone for mover in self.candidates[each.key].movers)
        placed = (mover for mover in moved if mover.pod.key in cluster.all(Placement))
        parts, places = {each.key: each.part for each in gone}, dict[Peers, list[Placement]]()
        for (part, _), movers in group_by(placed, lambda mover: (parts[mover.source], mover.batch)).items():
            for mover, place in self._matched(movers):
                places.setdefault((part, mover.peer_group), []).append(place)
        launches = {name: self._checked(each) for name, each in cluster.all(Launch).items()}
        return TargetState(tuple(each.removal for each in gone), launches, places, parts)

    def _matched(self, movers: list[MovablePod]) -> Iterator[tuple[MovablePod, Placement]]:
        """Shares one batch's places out so that pods stay in their zones where they can.

        Each zone then only gains pods or only loses them, so no order of moves passes through a single zone.
        """
        free: dict[str | None, list[Placement]] = {}
        for place in (self.cluster.all(Placement)[each.pod.key] for each in reversed(movers)):
            node = self.cluster.planned.nodes.get(place.node)
            free.setdefault(None if node is None else node.labels.get(ZONE), []).append(place)
        leaving = []
        for mover in movers:
            if at_home := free.get(self.candidates[mover.source].node.labels.get(ZONE)):
                yield mover, at_home.pop()
            else:
                leaving.append(mover)
        yield from zip(leaving, (place for places in free.values() for place in places), strict=True)

    def _checked(self, launch: Launch) -> Launch:
        """Its fallbacks were chosen for the pods that it had at first, and may not hold later arrivals."""
        same = len(self.movers_on(launch.name)) == len(launch.pods)
        return launch if same else replace(launch, fallbacks=())

    def _able_to_replace(self, launch: Launch, part: int) -> Iterator[Candidate]:
        movers = self.movers_on(launch.name)
        load = Counter(each.batch for each in movers)
        asked = {r: sum(each.pod.shape.requests.get(r, 0) for each in movers) for r in (CPU, MEMORY)}
        # A launch for headroom may need all of its room, and so only its own type can stand in for it.
        for_buffer = may_hold_a_buffer(self.cluster, launch.name)  # which may also need its zone
        exact = for_buffer or bool(self.cluster.all(Pool)[launch.pool].headroom)
        removed, pool = self.cluster.all(RemovedNode), self.cluster.all(Pool)[launch.pool]
        covering, price = pool.covering(launch.offering), highest_price(self.cluster, launch)
        for batch in (*load, None):
            for each in self._by_rarest.get(batch, ()):
                gone, managed = removed.get(each.node.name), each.managed
                if gone is None or gone.part != part:
                    continue
                if not gone.removal.cause.saves_money or managed.pool != launch.pool:
                    continue
                if managed.known_price is None or managed.price > price + _ROUNDING:
                    continue
                if managed.offering and set(covering) - set(pool.covering(managed.offering)):
                    continue  # its price is lower, but a commitment pays for the launch
                if for_buffer and each.node.labels.get(ZONE) != launch.offering.zone_label:
                    continue
                holds = each.load <= load and (each.load == load or _has_room(each, asked))
                if holds and (not exact or _same_type(managed, launch)):
                    yield each

    def _bring_back(self, candidate: Candidate, launch: Launch) -> bool:
        cluster, name = self.cluster, candidate.node.name
        on_launch = {each.pod.key: each for each in self.movers_on(launch.name)}
        displaced = [each for each in candidate.movers if on_launch.pop(each.pod.key, None) is None]
        for mover in displaced:
            counterpart = on_launch.pop(
                next(key for key, each in on_launch.items() if each.batch == mover.batch)
            )
            place = cluster.all(Placement)[mover.pod.key]
            cluster.release(mover.pod.key)
            cluster.reserve(replace(counterpart.constrained, annotations=place.pod.annotations), place.node)
        extras = [cluster.all(Placement)[key].pod for key in on_launch]
        self.take_away([launch.name], {})
        self._restore(candidate)
        planned = {ZONE: launch.offering.zone_label, CAPACITY_TYPE: launch.offering.capacity_type}
        if all(candidate.node.labels.get(key) == value for key, value in planned.items()):
            return all(self._reserve_if_it_fits(pod, name) for pod in extras)
        # Elsewhere than planned, the node suits only pods to which that is all the same.
        own = [each.constrained for each in candidate.movers]
        return all(self._reserve_if_it_fits(pod, name) for pod in (*own, *extras))

    def _restore(self, candidate: Candidate) -> None:
        cluster = self.cluster
        cluster.drop(RemovedNode, candidate.node.name)
        cluster.put(candidate.node)
        cluster.put(candidate.managed)
        for each in candidate.other_pods:
            cluster.put(each)
        for mover in candidate.movers:
            running = cluster.get(Pod, mover.pod.key) or mover.pod
            cluster.reserve(replace(mover.constrained, annotations=running.annotations), candidate.node.name)

    def _reserve_if_it_fits(self, pod: Pod, node: str) -> bool:
        cluster = self.cluster
        cluster.release(pod.key)
        if fitting := fits(CycleState(cluster, cluster.planned, pod, self._profile_for(pod)), node):
            cluster.reserve(pod, node)
        return fitting


def _for_savings(candidate: Candidate) -> Removal:
    managed, cause = candidate.managed, Cause.UNDERUTILIZED if candidate.movers else Cause.EMPTY
    return Removal(managed.key, managed.pool, cause, managed.price)


def _has_room(candidate: Candidate, asked: Mapping[str, int]) -> bool:
    fixed = [each.pod.shape.requests for each in candidate.other_pods]
    return all(
        amount + sum(each.get(resource, 0) for each in fixed) <= candidate.node.allocatable.get(resource, 0)
        for resource, amount in asked.items()
    )


def _same_type(managed: ManagedNode, launch: Launch) -> bool:
    return managed.offering is not None and managed.offering.instance_type == launch.offering.instance_type
