"""Why a pod waits, or where it went."""

from collections.abc import Iterator
from dataclasses import replace

from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.pool import Pool
from autoscaler.provisioning.plan import Launch, Options
from autoscaler.repack.simulate import deallocate
from autoscaler.templates.daemons import own_room
from autoscaler.wording import counted
from kubestow.offline.explain import fit
from kubestow.offline.explain.node_devices import about_devices
from kubestow.offline.explain.nodes import about_claim, about_learned
from kubestow.offline.explain.resource_claims import about_claims, devices_of, unmet_requests
from kubestow.offline.explain.sections import Section, amounts_in_words
from kubestow.offline.plan.proposal import Proposal, propose
from kubestow.offline.snapshot import Snapshot
from kubestow.wording import by_workload, listed
from scheduler.config.profile import Configuration, Profile
from scheduler.devices.claims import uses_devices
from scheduler.model.pod import Pod
from scheduler.placement import without
from scheduler.preemption.outcome import NoPreemption
from scheduler.preemption.search import preempt
from scheduler.rules.cycle_state import CycleState, Outlook
from scheduler.rules.registry import feasible
from scheduler.state.cluster import Cluster
from scheduler.state.placement import Expected, Placement


def explain_pod(
    snapshot: Snapshot, pod: Pod, configuration: Configuration, options: Options, node: str = ""
) -> list[Section]:
    """`node` is one more node to go through the rules on. The snapshot may be left with a plan in it."""
    cluster, profile = snapshot.cluster, configuration.profile_for(pod)
    sections = [Section(f"Pod {pod.key}", list(_state_of(snapshot, pod, profile)))]
    if pod.finished or (pod.terminating and not pod.node_name):
        return sections
    sections += (about_claims(cluster, pod), devices_of(cluster, pod))
    placement = cluster.get(Placement, pod.key)
    named = dict.fromkeys((placement.node if placement else "", node))
    of_interest = [name for name in named if name in cluster.planned.nodes.row_of]
    with own_room(cluster, pod), without(cluster, pod.key):
        if pod.node_name and uses_devices(cluster, pod):
            deallocate(cluster, pod)
        cycle = _as_scheduled(cluster, pod, profile)
        sections += (fit.rules_on(cycle, name) for name in of_interest)
        sections += (fit.rules_everywhere(cycle), unmet_requests(cycle), fit.reserved_for_others(cycle))
        sections += (fit.policies(cycle), fit.scores(cycle, of_interest))
        fits_somewhere = feasible(cycle).any()
    if placement is None and not (pod.gates and profile.scheduling_gates):
        if not fits_somewhere:
            sections.append(Section("Preemption", list(_preemption(cycle))))
        # All pending pods are planned together, as the controller would plan them.
        proposal = propose(snapshot, configuration.profile_for, options)
        sections.append(Section("What Kubestow would do", list(_proposed(cluster, pod, proposal))))
        sections.append(devices_of(cluster, pod))
        sections += map(about_learned, cluster.all(Pool).values())
        of_interest += (each.node for each in proposal.placements if each.pod.key == pod.key)
    for name in dict.fromkeys(of_interest):
        sections += about_devices(cluster, name)
    return sections


def _as_scheduled(cluster: Cluster, pod: Pod, profile: Profile) -> CycleState:
    """The question as the scheduling loop puts it to the rules when the pod is new."""
    if cluster.all(Pool):
        return CycleState(cluster, cluster.planned, pod, profile, Outlook.NEW_NODE)
    strict = CycleState(cluster, cluster.planned, pod, profile, Outlook.REFUSED)
    return strict if feasible(strict).any() else replace(strict, outlook=Outlook.NO_POOL)


def _state_of(snapshot: Snapshot, pod: Pod, profile: Profile) -> Iterator[str]:
    placement = snapshot.cluster.get(Placement, pod.key)
    if pod.finished:
        yield f"It has finished ({pod.status_reason or pod.phase}), and takes no room."
    elif pod.node_name:
        yield f"It is bound to {pod.node_name}. What follows is the cluster as it is now, without this pod."
    elif pod.gates and profile.scheduling_gates:
        yield f"It waits until its scheduling gates are removed: {', '.join(pod.gates)}."
    elif placement is not None:
        is_starting = placement.node in snapshot.cluster.all(Expected)
        yield f"It has a reservation on {placement.node}{', which is not ready yet' if is_starting else ''}."
        yield from about_claim(snapshot, placement.node)
    else:
        yield "It has no node."
    if pod.terminating:
        yield "It is being deleted."
    if pod.needs_node and pod.nominated_node:
        yield f"It is nominated for {pod.nominated_node}, and waits for victims to leave or for its claims."
    if pod.needs_node and pod.waiting_reason:
        yield f"Its scheduler says {pod.waiting_reason}: {pod.waiting_message}"
    yield f"It requests {amounts_in_words(pod.shape.requests)}, at priority {pod.priority}."
    if pod.scheduler_name != profile.name:
        yield f"Its schedulerName is {pod.scheduler_name}. It is judged here by the profile {profile.name}."
        if snapshot.live and placement is None and pod.needs_node and not (pod.waiting_reason or pod.gates):
            yield (
                f"No scheduler has looked at it yet. If none serves {pod.scheduler_name}, it stays Pending. "
                f"For what follows to happen, its schedulerName must be one that Kubestow serves."
            )


def _preemption(cycle: CycleState) -> Iterator[str]:
    with own_room(cycle.cluster, cycle.pod):
        outcome = preempt(cycle.cluster, cycle.pod, cycle.profile, cycle.outlook)
    if isinstance(outcome, NoPreemption):
        yield f"None is possible. {outcome.detail.removeprefix('preemption: ')}".strip()
        return
    if outcome.victims:
        victims = (f"{each.key} (priority {each.priority})" for each in outcome.victims)
        yield f"It would fit {outcome.node} in place of {listed(victims, 10)}."
    if outcome.violations:
        yield f"Disruption budgets cover {outcome.violations} of those, and no other node has fewer."
    if outcome.taken:
        yield f"It could take the room reserved on {outcome.node} for {listed(by_workload(outcome.taken))}."
    yield "`run --preempt` says whether that comes before a new node."


def _proposed(cluster: Cluster, pod: Pod, proposal: Proposal) -> Iterator[str]:
    place = next((each for each in proposal.placements if each.pod.key == pod.key), None)
    if place is None:
        reason = next((each.reason for each in proposal.unplaced if each.pod.key == pod.key), "")
        because = ":" if cluster.all(Pool) else ", as there is no NodePool."
        yield f"Launch nothing{because} {reason}"
        return
    launch = next((each for each in proposal.launches if each.name == place.node), None)
    yield from [f"Place it on {place.node}."] if launch is None else _launch(launch, pod, cost_unit(cluster))
    for key, value in sorted(place.pod.annotations.items() - pod.annotations.items()):
        yield f"Annotate it with {key}={value}."


def _launch(launch: Launch, pod: Pod, unit: CostUnit) -> Iterator[str]:
    offering = launch.offering
    place = offering.zone and f" in {offering.zone}"
    what = f"one {offering.capacity_type} {offering.instance_type.name}{place}"
    yield f"Launch {what} from the pool {launch.pool}, for {unit.hourly(launch.price)} an hour."
    yield f"That node, {launch.name}, offers {amounts_in_words(launch.node.allocatable)}."
    if others := [each for each in launch.pods if each.key != pod.key]:
        yield f"It would also take {counted(len(others), 'other pod')}: {listed(by_workload(others))}."
