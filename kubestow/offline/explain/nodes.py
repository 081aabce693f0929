"""Why a node is still there."""

from collections.abc import Iterator
from dataclasses import replace

from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.disruption.blockers import TURNED_DOWN
from autoscaler.disruption.causes import Cause
from autoscaler.disruption.history import history_of
from autoscaler.disruption.overdue import overdue
from autoscaler.disruption.policy import DisruptionPolicy
from autoscaler.grouping import group_by
from autoscaler.inventory import ManagedNode
from autoscaler.learning.wording import learned_facts
from autoscaler.pool import Pool
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Step, steps_of
from autoscaler.repack.planner import repack
from autoscaler.wording import counted
from kubestow.controller.disruption.reports import LATEST_CHECK
from kubestow.offline.explain.node_devices import about_devices
from kubestow.offline.explain.sections import Section, amounts_in_words
from kubestow.offline.snapshot import Snapshot
from kubestow.wording import by_workload, listed
from scheduler.config.profile import ProfileFor
from scheduler.model.pod import Pod
from scheduler.model.resources import added
from scheduler.state.cluster import Cluster

_MOST_NAMED = 10


def explain_node(
    snapshot: Snapshot, name: str, profile_for: ProfileFor, options: RepackOptions, now: float
) -> list[Section]:
    options = replace(options, history=history_of(snapshot.reports).as_of(now, [name]))
    cluster, managed = snapshot.cluster, snapshot.cluster.get(ManagedNode, name)
    pool = None if managed is None else cluster.get(Pool, managed.pool)
    why = _why_it_stays(cluster, name, profile_for, options, now)
    return [
        Section(f"Node {name}", list(_state_of(snapshot, name))),
        *about_devices(cluster, name),
        Section("Why it is still there", [*why, *_turned_down_by_controller(snapshot, name)]),
        *([] if pool is None else [about_learned(pool)]),
    ]


def about_claim(snapshot: Snapshot, node: str) -> Iterator[str]:
    managed = snapshot.cluster.get(ManagedNode, node)
    if managed is None or (claim := snapshot.claims.get(managed.claim)) is None:
        return
    choice = claim.choice
    what = f"{choice.capacity_type} {choice.instance_type}{choice.in_zone}"
    yield f"NodeClaim {claim.name} ({what}, launched for {claim.spec.purpose}) is {claim.status.phase}."
    for each in claim.status.conditions:
        if each.status == "False" and each.message:
            yield f"Not {each.type}: {each.message}"


def _state_of(snapshot: Snapshot, name: str) -> Iterator[str]:
    cluster = snapshot.cluster
    if (managed := cluster.get(ManagedNode, name)) is not None:
        price = managed.known_price
        cost = "has no known price" if price is None else f"costs {cost_unit(cluster).hourly(price)} an hour"
        yield f"It belongs to NodePool {managed.pool}, and {cost}."
        yield from about_claim(snapshot, name)
        if snapshot.live and managed.claim not in snapshot.claims:
            yield "It has no NodeClaim, so Kubestow leaves it alone. What follows is as if it had one."
    pods = list(cluster.planned.pods_on(name))
    if bound := [pod for pod in pods if pod.key not in cluster.reservations]:
        yield f"It runs {_named(bound)}."
    if held := [pod for pod in pods if pod.key in cluster.reservations]:
        yield f"It has reservations for {_named(held)}."
    if (node := cluster.planned.nodes.get(name)) is not None:
        requested = added(*(pod.shape.requests for pod in pods))
        yield f"Its pods request {amounts_in_words(requested)}, of {amounts_in_words(node.allocatable)}."


def _why_it_stays(
    cluster: Cluster, name: str, profile_for: ProfileFor, options: RepackOptions, now: float
) -> Iterator[str]:
    if (managed := cluster.get(ManagedNode, name)) is None:
        yield "It belongs to no NodePool, so Kubestow never removes it."
        return
    if managed.leaving:
        left = [pod for pod in cluster.bound.pods_on(name) if not pod.belongs_to_node]
        yield f"It is leaving, and {f'waits for {_named(left)}' if left else 'its pods have gone'}."
        return
    due = next((each for each in overdue(cluster, now) if each.node == name), None)
    if due is not None:
        yield f"It is to be replaced ({due.cause}): {due.detail}."
    if due is not None and not due.cause.voluntary:
        return
    result, unit = repack(cluster, profile_for, options, now), cost_unit(cluster)
    blocked = next((each for each in result.blocked if each.node == name), None)
    if blocked:
        yield f"{blocked.blocker.reason}: {blocked.blocker}"
        if round(blocked.waste, 4):
            yield f"Its part of what this fix would save is {unit.hourly(blocked.waste)} an hour."
        elif blocked.is_priced:
            yield "This fix was not found to save anything more."
    for step in steps_of((*result.waves, *result.dry_waves)):
        yield from _in_step(step, name, unit)
    if blocked:
        policy = DisruptionPolicy(cluster, now, options.circumstances)
        found = policy.node_blockers(name, Cause.UNDERUTILIZED if due is None else due.cause)
        others = [each for each in found if each.detail not in blocked.blocker.detail]
        yield from (f"Also {each.reason}: {each}" for each in others[:_MOST_NAMED])


def _turned_down_by_controller(snapshot: Snapshot, name: str) -> Iterator[str]:
    """Only the controller has seen how often workloads are resized, so it may ask more of a move."""
    for report in (each for each in snapshot.reports if each.metadata.name == LATEST_CHECK):
        for each in report.spec.stayed:
            if each.node == name and each.message.startswith(TURNED_DOWN):
                yield f"The controller's report {LATEST_CHECK} says that {each.in_words}"


def _in_step(step: Step, name: str, unit: CostUnit) -> Iterator[str]:
    if (removal := next((each for each in step.removals if each.node == name), None)) is None:
        return
    others = [each.node for each in step.removals if each.node != name]
    yield f"A repack would remove it ({removal.cause}){f', with {listed(others)}' if others else ''}."
    for launch in step.launches:
        instance_type = launch.offering.instance_type.name
        yield f"That launches {launch.name}, one {instance_type} at {unit.hourly(launch.price)} an hour."
    leaving = (move for move in step.moves if move.source == name)
    for target, moves in group_by(leaving, lambda move: move.target).items():
        pods = [move.pod for move in moves]
        yield f"To {target} would move {_named(pods)}." if target else f"It would end {_named(pods)}."


def _named(pods: list[Pod]) -> str:
    return f"{counted(len(pods), 'pod')}: {listed(by_workload(pods), _MOST_NAMED)}"


def about_learned(pool: Pool) -> Section:
    facts = [f"{listed(types)} nodes {fact}." for fact, types in learned_facts(pool).items()]
    return Section(f"What NodePool {pool.name} has learned from its nodes", facts)
