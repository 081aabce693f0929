"""Finds places for the pods of nodes that must go whatever it costs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from autoscaler.cost_unit import cost_unit
from autoscaler.disruption.causes import Cause, Removal
from autoscaler.disruption.overdue import overdue
from autoscaler.disruption.pods import comes_back, placeholder_key
from autoscaler.disruption.policy import DisruptionPolicy, cause_in_drain
from autoscaler.inventory import ManagedNode
from autoscaler.prepaid import Coverage, beyond_nodes
from autoscaler.provisioning.plan import Options, Unplaced
from autoscaler.provisioning.provision import provision
from autoscaler.repack.candidates.nodes import Candidate, candidates_of, pods_to_move
from autoscaler.repack.commitments import with_commitments
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Repack, Step, Wave, steps_of
from autoscaler.repack.search.target import Target, TargetState
from autoscaler.repack.simulate import evict
from autoscaler.repack.waves.move_order import Places
from autoscaler.repack.waves.steps import split, with_parts
from scheduler.config.profile import ProfileFor
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster

_LONGEST_SEARCH = 2.0


def evacuate(
    cluster: Cluster, removals: Sequence[Removal], profile_for: ProfileFor, options: RepackOptions, now: float
) -> Repack:
    """One wave, whatever the budgets say. The cluster is left as it was.

    Pods that have a place already are left out, as are those that are blocked until a distant deadline.
    """
    removals = list({each.node: each for each in removals}.values())
    going = {each.node for each in removals}
    staying = sum(m.price for m in cluster.all(ManagedNode).values() if m.key not in going and not m.leaving)
    counted = (m for m in cluster.all(ManagedNode).values() if m.key in going or not m.leaving)
    staying += beyond_nodes(cluster, Coverage.of_nodes(cluster, counted))
    before = staying + sum(each.price for each in removals)
    if not removals:
        return Repack(before, before, unit=cost_unit(cluster))
    with cluster.trial():
        pods, stranded = _sort_out(cluster, removals, now)
        candidates = candidates_of(cluster, pods, profile_for, None, now)
        layout, unplaced = _layout(cluster, candidates, profile_for, options, now)
        stranded += unplaced
        for each in stranded:
            evict(cluster, each.pod)
        lost = {each.pod.key for each in stranded}
        places = Places(cluster, layout, profile_for)
        movers = [mover for each in candidates.values() for mover in each.movers]
        ordered = places.order([each for each in movers if each.pod.key not in lost])
        why = "the node planned for it has room only once other pods have gone"
        stranded += [Unplaced(each.pod, why) for each in ordered.left]
        places.take(ordered)
        whole = Step(tuple(removals), tuple(ordered.launches.values()), tuple(ordered.moves))
        launched = sum(each.price for each in whole.launches)
        waves = with_parts([Wave(split(cluster, whole, profile_for), launched)])
    waves = with_commitments(cluster, waves)
    after = staying + launched + sum(step.committed for step in steps_of(waves))
    return Repack(before, after, tuple(waves), stranded=tuple(stranded), unit=cost_unit(cluster))


def _sort_out(
    cluster: Cluster, removals: Iterable[Removal], now: float
) -> tuple[dict[str, list[Pod]], list[Unplaced]]:
    pods: dict[str, list[Pod]] = {}
    stranded, policy = [], DisruptionPolicy(cluster, now)
    for removal in sorted(removals, key=lambda each: each.node):
        if removal.node not in cluster.all(ManagedNode) or removal.node not in cluster.all(Node):
            continue
        pods[removal.node], cause = [], cause_in_drain(removal.cause)
        for pod in pods_to_move(cluster, removal.node):
            if not removal.deadline_is_near and (lasting := policy.lasting_blocker(pod, cause)):
                stranded.append(Unplaced(pod, lasting.detail))
            elif not (comes_back(cluster, pod) or removal.cause is Cause.MIGRATED):  # no drain follows that
                stranded.append(Unplaced(pod, "no controller would create a replacement"))
            elif placeholder_key(pod) not in cluster.reservations and not pod.is_detached:
                pods[removal.node].append(pod)
    return pods, stranded


def _layout(
    cluster: Cluster,
    candidates: dict[str, Candidate],
    profile_for: ProfileFor,
    options: RepackOptions,
    now: float,
) -> tuple[TargetState, list[Unplaced]]:
    soon_gone = frozenset(each.node for each in overdue(cluster, now) if not each.cause.voluntary)
    asked = Options(
        min(options.time_limit, _LONGEST_SEARCH),
        seed=options.seed,
        clock=options.clock,
        spare=False,  # the provisioner restores headroom and minNodes by itself
        keep_spread=True,
        avoid=soon_gone.union(candidates, options.going),
    )
    with cluster.trial():
        target = Target(cluster, candidates, profile_for)
        plan = provision(cluster, target.take_away(candidates, {}), profile_for, asked)
        target.enter(plan)
        if plan.unplaced:  # a narrower spread is better than no place
            left = [each.pod for each in plan.unplaced]
            target.enter(plan := provision(cluster, left, profile_for, replace(asked, keep_spread=False)))
        return target.layout(), list(plan.unplaced)
