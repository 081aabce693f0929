"""Takes the pending pods the way the controller does: onto nodes that have room, then to provisioning."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

from autoscaler.gpu_guard import rows_open_to
from autoscaler.plan import Assignment, Launch, Options, Plan, Unplaced
from autoscaler.pool import Pool
from autoscaler.provisioning.opening import open_node
from autoscaler.provisioning.provision import provision
from autoscaler.provisioning.quorums import Quorums
from autoscaler.repack.outcome import Removal, Repack, Stay
from autoscaler.templates.daemons import daemon_pods, hosts, stand_in
from kubestow.controller.scheduling.stand_ins import daemon_stand_in_key
from kubestow.snapshot.model import Snapshot
from scheduler.config.profile import ProfileFor
from scheduler.gangs.groups import PodGroup, gang_of
from scheduler.gangs.together import Spot, place_together
from scheduler.gangs.wording import no_room_together
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.model.selectors import NODE_NAME_FIELD, requirement
from scheduler.numa.binding import stamped
from scheduler.placement import choose
from scheduler.rules.ask import Ask
from scheduler.rules.diagnosis import diagnose
from scheduler.state.cluster import Cluster, Placement


@dataclass(frozen=True, slots=True)
class Removed:
    removal: Removal
    node: Node


@dataclass(frozen=True, slots=True)
class Proposal:
    """Money is in dollars an hour."""

    launches: tuple[Launch, ...] = ()
    placements: tuple[Assignment, ...] = ()
    unplaced: tuple[Unplaced, ...] = ()
    launch_bound: float | None = None
    """Proven: the launches that place these pods cannot cost less."""
    spread_bound: float | None = None
    """The same for plans that spread pods over every domain that a pool could open."""
    repack: Repack | None = None
    """Its launches and moves are among those above, and its bound is for the whole cluster."""
    removals: tuple[Removed, ...] = ()
    moved: int = 0
    """How many of the placements are of pods that run now."""
    blocked: tuple[Stay, ...] = ()


def propose(snapshot: Snapshot, profile_for: ProfileFor, options: Options) -> Proposal:
    """Leaves the snapshot's cluster as it will be: launches are expected, and placed pods hold their room."""
    cluster = snapshot.cluster
    promised, gated, waiting = [], [], []
    for pod in _pending(cluster):
        if held := cluster.reservations.get(pod.key):
            promised.append(Assignment(held.pod, held.node))
        elif pod.gates and profile_for(pod).scheduling_gates:
            gated.append(Unplaced(pod, f"it has the scheduling gate {', '.join(pod.gates)}"))
        else:
            waiting.append(pod)
    _, crowded_out = _fill(cluster, _missing_daemons(snapshot), profile_for)
    bound, waiting = _fill(cluster, waiting, profile_for)
    can_launch = bool(cluster.all(Pool))
    # A DaemonSet's pod is tied to its node, so no launch can help it.
    hopeless = crowded_out + [pod for pod in waiting if pod.belongs_to_node or not can_launch]
    refused = gated + _diagnosed(cluster, hopeless, profile_for)
    if not can_launch:
        return Proposal((), (*promised, *bound), tuple(refused), launch_bound=0.0)
    plan = _provisioned(cluster, waiting, bound, profile_for, options)
    for sentence in plan.unmet:
        snapshot.warn(sentence)
    for launch in plan.launches:
        open_node(cluster, launch)
    for each in plan.placements:
        cluster.reserve(each.pod, each.node)
    placements, unplaced = (*promised, *bound, *plan.placements), (*refused, *plan.unplaced)
    return Proposal(plan.launches, placements, unplaced, plan.lower_bound, plan.spread_bound)


def _provisioned(
    cluster: Cluster, waiting: list[Pod], bound: list[Assignment], profile_for: ProfileFor, options: Options
) -> Plan:
    left = [pod for pod in waiting if not pod.belongs_to_node]
    plan = provision(cluster, left, profile_for, options)
    movable = [each.pod for each in bound if not each.pod.belongs_to_node]
    if not movable or not plan.launches:
        return plan
    # That bound holds only for this filling of the existing nodes. Another could leave less to launch.
    brief = replace(options, time_limit=options.time_limit / 4)
    whole = provision(cluster, movable + left, profile_for, brief)
    if not {each.pod.key for each in plan.unplaced} <= {each.pod.key for each in whole.unplaced}:
        return replace(plan, lower_bound=None, spread_bound=None)
    return replace(plan, lower_bound=whole.lower_bound, spread_bound=whole.spread_bound)


def _pending(cluster: Cluster) -> list[Pod]:
    """In the order of the scheduler's queue."""
    pods = (pod for pod in cluster.all(Pod).values() if pod.needs_node)
    return sorted(pods, key=lambda pod: (-pod.priority, not pod.is_daemon, pod.created))


def _fill(cluster: Cluster, pods: list[Pod], profile_for: ProfileFor) -> tuple[list[Assignment], list[Pod]]:
    """Places what fits the existing nodes. One pod can make room for another, by affinity or spread."""
    placed: list[Assignment] = []
    while pods and cluster.all(Node):
        before = len(placed)
        misfits: set[Hashable] = set()
        for unit in _units(pods):
            if (likeness := _likeness(unit[0])) in misfits:
                continue
            if found := _bind(cluster, unit, profile_for):
                placed += found
                misfits.clear()
            else:
                misfits.add(likeness)
        pods = [pod for pod in pods if pod.key not in cluster.all(Placement)]
        if len(placed) == before:
            break
    return placed, pods


def _units(pods: list[Pod]) -> list[list[Pod]]:
    """Each pod alone, but a gang's members together, in the turn of the first."""
    units: dict[tuple[str, str], list[Pod]] = {}
    for pod in pods:
        gang = gang_of(pod)
        units.setdefault((gang, "" if gang else pod.key), []).append(pod)
    return list(units.values())


def _bind(cluster: Cluster, pods: list[Pod], profile_for: ProfileFor) -> list[Assignment]:
    allowed = partial(rows_open_to, cluster)
    if gang_of(first := pods[0]):
        spots = place_together(cluster, pods, profile_for, allowed)
    else:
        node = choose(cluster, first, profile_for(first), allowed(first))
        spots = [] if node is None else [Spot(first, node)]
    seated = ((stamped(cluster, each.pod, each.node, in_turn=True), each.node) for each in spots)
    return [Assignment(cluster.assume(pod, node), node) for pod, node in seated]


def _likeness(pod: Pod) -> Hashable:
    """Pods that agree in this get the same answer from the rules."""
    return (
        pod.shape,
        pod.namespace,
        pod.labels,
        pod.annotations,
        pod.owner,
        pod.claims,
        pod.disks,
        pod.scheduler_name,
    )


def _diagnosed(cluster: Cluster, pods: list[Pod], profile_for: ProfileFor) -> list[Unplaced]:
    alike = {_likeness(pod): pod for pod in pods}
    diagnoses = {
        likeness: diagnose(Ask(cluster, cluster.planned, pod, profile_for(pod)))
        for likeness, pod in alike.items()
    }
    messages = {likeness: each.message() for likeness, each in diagnoses.items()}
    quorums = Quorums(cluster, pods)

    def reason(pod: Pod) -> str:
        likeness, group = _likeness(pod), cluster.get(PodGroup, gang_of(pod))
        if group is None:
            return messages[likeness]
        own = "" if diagnoses[likeness].feasible.any() else f" {messages[likeness]}"
        return quorums.why_short(pod) or no_room_together(group) + own

    return [Unplaced(pod, reason(pod)) for pod in pods]


def _missing_daemons(snapshot: Snapshot) -> list[Pod]:
    """Stand-ins for the pods that the manifests' DaemonSets would add to the existing nodes."""
    cluster, nodes = snapshot.cluster, snapshot.cluster.bound.nodes
    running = (pod for pod in cluster.all(Pod).values() if pod.is_daemon and not pod.finished)
    present = {daemon_stand_in_key(pod) for pod in running}
    missing = []
    for daemon in daemon_pods(cluster):
        if daemon.key in snapshot.new_daemon_sets:
            names = (nodes.node(row).name for row in hosts(daemon, nodes).nonzero()[0].tolist())
            missing += [_pinned(daemon, name) for name in names if stand_in(daemon, name).key not in present]
    return sorted(missing, key=lambda pod: -pod.priority)


def _pinned(daemon: Pod, node: str) -> Pod:
    shape = replace(daemon.shape, node_affinity=((requirement(NODE_NAME_FIELD, "In", [node]),),))
    return replace(stand_in(daemon, node), shape=shape.shared())
