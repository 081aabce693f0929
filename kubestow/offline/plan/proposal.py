"""Takes the pending pods the way the controller does: onto nodes that have room, then to provisioning."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace

from autoscaler.api.external.provisioning_request import request_of
from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.disruption.causes import Removal
from autoscaler.grouping import group_by
from autoscaler.headroom import BufferRoom
from autoscaler.placement.default_spread import replica_of, uncrowded_rows
from autoscaler.pool import Pool
from autoscaler.provisioning.plan import Assignment, Launch, Options, Plan, Unplaced, open_node
from autoscaler.provisioning.provision import provision
from autoscaler.provisioning.quorums import Quorums
from autoscaler.repack.outcome import BlockedNode, Repack
from autoscaler.templates.daemons import daemon_placeholder_key, daemon_pods, hosts, placeholder
from autoscaler.wording import counted
from kubestow.offline.plan.binding import fill, reserve_for_nominees
from kubestow.offline.plan.requests import book_ready_nodes, needing_nodes, why_pod_waits
from kubestow.offline.snapshot import Snapshot
from scheduler.config.profile import ProfileFor
from scheduler.gangs.groups import gang_to_blame
from scheduler.gangs.membership import gang_of, holds_min_resources
from scheduler.gangs.min_resources import placeholders_of
from scheduler.gangs.wording import no_room_together
from scheduler.model.node import Node
from scheduler.model.pod import Pod, equivalence_key
from scheduler.model.selectors import NODE_NAME_FIELD, requirement
from scheduler.rules.cycle_state import CycleState
from scheduler.rules.diagnosis import diagnose
from scheduler.state.cluster import Cluster

_SECOND_SEARCH_SHARE = 0.25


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
    bounds_ignore: tuple[str, ...] = ()
    """What the two leave out of the pools, as in `Plan`."""
    repack: Repack | None = None
    """Its launches and moves are among those above, and its bound is for the whole cluster."""
    removals: tuple[Removed, ...] = ()
    moved: int = 0
    """How many of the placements are of pods that run now."""
    blocked: tuple[BlockedNode, ...] = ()
    instance_bound: float = 0.0
    """Like `launch_bound`, without per-node costs. 0 unless it was asked for and proven."""


def propose(snapshot: Snapshot, profile_for: ProfileFor, options: Options) -> Proposal:
    """Leaves the snapshot's cluster as it will be: launches are expected, and placed pods hold their room."""
    cluster = snapshot.cluster
    reserve_for_nominees(cluster, profile_for)
    promised, gated, waiting = [], [], []
    for pod in _pending(cluster):
        if placement := cluster.reservations.get(pod.key):
            promised.append(Assignment(placement.pod, placement.node))
        elif pod.gates and profile_for(pod).scheduling_gates:
            gated.append(Unplaced(pod, f"it has the scheduling gate {', '.join(pod.gates)}"))
        else:
            waiting.append(pod)
    _, crowded_out = fill(cluster, _missing_daemons(snapshot), profile_for)
    booked, unbooked = book_ready_nodes(snapshot, profile_for)
    promised += booked
    bound, waiting, plan = _filled_and_provisioned(snapshot, waiting, profile_for, options)
    # A DaemonSet's pod is tied to its node, so no launch can help it.
    unplaceable = crowded_out + [pod for pod in waiting if pod.belongs_to_node]
    refused = gated + _diagnosed(cluster, unplaceable, profile_for)
    refused += unbooked + [Unplaced(pod, why) for pod in waiting if (why := why_pod_waits(cluster, pod))]
    for sentence in plan.unmet:
        snapshot.warn(sentence)
    replanned = {each.pod.key for each in plan.placements} | {each.pod.key for each in plan.unplaced}
    for each in bound:
        if each.pod.key in replanned:
            cluster.release(each.pod.key)
    for launch in plan.launches:
        open_node(cluster, launch)
    for each in plan.placements:
        cluster.reserve(each.pod, each.node)
    _note_min_resources(snapshot)
    planned = (each for each in plan.placements if not holds_min_resources(each.pod))
    placements = (*promised, *(each for each in bound if each.pod.key not in replanned), *planned)
    if not cluster.all(Pool):
        refused += _diagnosed(cluster, [each.pod for each in plan.unplaced], profile_for)
        return Proposal((), placements, tuple(refused), launch_bound=0.0)
    unplaced = (*refused, *plan.unplaced)
    return Proposal(
        plan.launches,
        placements,
        unplaced,
        plan.lower_bound,
        plan.spread_bound,
        plan.bounds_ignore,
        instance_bound=plan.instance_bound,
    )


def _note_min_resources(snapshot: Snapshot) -> None:
    held = [each for each in snapshot.cluster.reservations.values() if holds_min_resources(each.pod)]
    for gang, pieces in group_by(held, lambda each: gang_of(each.pod)).items():
        nodes = counted(len({each.node for each in pieces}), "node")
        snapshot.assume(
            f"The rest of the minResources of PodGroup {gang} is reserved on {nodes}, for pods to come."
        )


def _filled_and_provisioned(
    snapshot: Snapshot, pods: list[Pod], profile_for: ProfileFor, options: Options
) -> tuple[list[Assignment], list[Pod], Plan]:
    """What is bound at once, what is not, and the plan for that."""
    cluster = snapshot.cluster
    bound, waiting = fill(cluster, pods, profile_for)
    plan = _provisioned(snapshot, waiting, bound, profile_for, options)
    # A pod that waited in vain for the sake of the default spread must not lose its turn to later ones.
    unplaced = {equivalence_key(each.pod): each.pod for each in plan.unplaced}.values()
    crowded = {replica_of(pod) for pod in unplaced if uncrowded_rows(cluster, pod) is not None}
    if not crowded or not bound:
        return bound, waiting, plan
    for each in bound:
        cluster.release(each.pod.key)
        for piece in placeholders_of(cluster, gang_of(each.pod)):
            cluster.release(piece.key)
    bound, waiting = fill(cluster, pods, profile_for, crowded)
    return bound, waiting, _provisioned(snapshot, waiting, bound, profile_for, options)


def _provisioned(
    snapshot: Snapshot, waiting: list[Pod], bound: list[Assignment], profile_for: ProfileFor, options: Options
) -> Plan:
    """A plan for the waiting pods. It takes in the bound ones too, if another filling is better."""
    cluster = snapshot.cluster
    left = [pod for pod in waiting if not pod.belongs_to_node and not why_pod_waits(cluster, pod)]
    left += needing_nodes(snapshot)
    movable = [cluster.all(Pod)[each.pod.key] for each in bound if not each.pod.belongs_to_node]
    second_search = options.time_limit * _SECOND_SEARCH_SHARE if movable else 0.0
    deadline = options.clock() + options.time_limit
    if cluster.all(Pool):
        first = replace(options, time_limit=options.time_limit - second_search)
        plan = provision(cluster, left, profile_for, first)
    else:
        unmet = provision(cluster, [], profile_for, options).unmet if cluster.all(BufferRoom) else ()
        plan = Plan(unplaced=tuple(Unplaced(pod, "") for pod in left), unmet=unmet)
    # Pods that exist have their turn in the queue. Those of manifests have none yet.
    may_rearrange = not any(pod.created for pod in movable)
    if not movable or not (plan.launches or (plan.unplaced and may_rearrange)):
        return plan
    if may_rearrange:
        second_search = max(second_search, deadline - options.clock())
    whole = provision(cluster, movable + left, profile_for, replace(options, time_limit=second_search))
    if may_rearrange and (gain := _gain(plan, whole, cost_unit(cluster))):
        snapshot.assume(
            "The pods are arranged on the existing nodes all at once. The controller binds each as it "
            f"arrives, which in the order of the input would {gain}."
        )
        return whole
    if not plan.launches:
        return plan
    # The first bound holds only for one filling of the existing nodes. Another could leave less to launch.
    if not _left_out(plan) <= _left_out(whole):
        return replace(plan, lower_bound=None, spread_bound=None, instance_bound=0.0)
    return replace(
        plan,
        lower_bound=whole.lower_bound,
        spread_bound=whole.spread_bound,
        instance_bound=whole.instance_bound,
        bounds_ignore=whole.bounds_ignore,
    )


def _gain(in_turn: Plan, at_once: Plan, unit: CostUnit) -> str:
    """What the first plan does worse, or nothing. The second must not give up one pod for others."""
    if not _left_out(at_once) <= _left_out(in_turn):
        return ""
    if more := len(in_turn.unplaced) - len(at_once.unplaced):
        return f"leave {counted(more, 'more pod')} without a place"
    saved = sum(each.price for each in in_turn.launches) - sum(each.price for each in at_once.launches)
    return f"cost {unit.hourly(saved)} an hour more" if saved > 1e-6 else ""


def _left_out(plan: Plan) -> Counter[Hashable]:
    return Counter(equivalence_key(each.pod) for each in plan.unplaced)


def _pending(cluster: Cluster) -> list[Pod]:
    """In the order of the scheduler's queue."""
    pods = (pod for pod in cluster.all(Pod).values() if pod.needs_node)
    return sorted(pods, key=lambda pod: (-pod.priority, not pod.is_daemon, pod.created))


def _diagnosed(cluster: Cluster, pods: list[Pod], profile_for: ProfileFor) -> list[Unplaced]:
    alike = {equivalence_key(pod): pod for pod in pods}
    diagnoses = {
        key: diagnose(CycleState(cluster, cluster.planned, pod, profile_for(pod)))
        for key, pod in alike.items()
    }
    messages = {key: each.message() for key, each in diagnoses.items()}
    quorums = Quorums(cluster, pods)

    def reason(pod: Pod) -> str:
        key, group = equivalence_key(pod), gang_to_blame(cluster, pod)
        if request_of(pod):
            return f"The nodes have no room for all the pods of its ProvisioningRequest. {messages[key]}"
        if group is None:
            return messages[key]
        own = "" if diagnoses[key].feasible.any() else f" {messages[key]}"
        return quorums.why_short(pod) or no_room_together(group) + own

    return [Unplaced(pod, reason(pod)) for pod in pods]


def _missing_daemons(snapshot: Snapshot) -> list[Pod]:
    """Placeholders for the pods that the manifests' DaemonSets would add to the existing nodes."""
    cluster, nodes = snapshot.cluster, snapshot.cluster.bound.nodes
    running = (pod for pod in cluster.all(Pod).values() if pod.is_daemon and not pod.finished)
    present = {daemon_placeholder_key(pod) for pod in running}
    missing = []
    for daemon in daemon_pods(cluster):
        if daemon.key in snapshot.new_daemon_sets:
            names = (nodes.node(row).name for row in hosts(daemon, nodes).nonzero()[0].tolist())
            missing += [_pinned(daemon, n) for n in names if placeholder(daemon, n).key not in present]
    return sorted(missing, key=lambda pod: -pod.priority)


def _pinned(daemon: Pod, node: str) -> Pod:
    shape = replace(daemon.shape, node_affinity=((requirement(NODE_NAME_FIELD, "In", [node]),),))
    return replace(placeholder(daemon, node), shape=shape.shared())
