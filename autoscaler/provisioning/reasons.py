"""Why a pod has no place: what to change, what keeps each pool from a launch, and what the nodes say."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import IntEnum, auto

import numpy as np

from autoscaler.api.external.provisioning_request import request_of
from autoscaler.backoff import Purpose, in_force, pods_like
from autoscaler.inventory import available_offerings, counts_in_use
from autoscaler.learning.wording import about_drivers, about_features, about_undeclared
from autoscaler.placement.default_spread import is_moving
from autoscaler.pool import DOLLARS, Pool
from autoscaler.pool_limits import ROUNDING, limits_left, limits_of
from autoscaler.provisioning.constraints.pools.limits import usage_of
from autoscaler.provisioning.constraints.pools.min_values import shortfall
from autoscaler.provisioning.constraints.volumes import tie_to_existing_nodes
from autoscaler.provisioning.device_reasons import about_devices, about_trial, tie_of_claims
from autoscaler.provisioning.numa_reasons import about_zones
from autoscaler.provisioning.problem.batches import Batch
from autoscaler.provisioning.problem.candidate_nodes import node_rules
from autoscaler.rules import device_trials
from autoscaler.templates.allocatable import settings_for
from autoscaler.templates.choices import MOST_COMBINATIONS, could_choose
from autoscaler.templates.node_templates import NodeTemplates
from autoscaler.templates.offerings import why_halted, why_lacking, with_open_labels
from autoscaler.templates.placement_groups import nodes_by_zone, settled_zone
from autoscaler.wording import (
    NO_LAUNCH,
    counted,
    spell_amount,
    spell_requirement,
    spell_shortage,
    spell_taint,
)
from cloud.node_settings import NodeSettings
from cloud.offerings import Offering
from scheduler.devices.extended import served_requests
from scheduler.gangs.groups import gang_to_blame
from scheduler.gangs.wording import ask_for_less, no_room_together
from scheduler.gpu.request import GPU_MEMORY, card_request
from scheduler.gpu.table import card_table
from scheduler.model.resources import MEMORY
from scheduler.model.selectors import Requirement
from scheduler.model.taints import Taint, blocking_taint
from scheduler.rules import declared_features, devices, gpu_cards, node_affinity, numa, resources, taints
from scheduler.rules.cycle_state import CycleState
from scheduler.rules.diagnosis import diagnose
from scheduler.rules.rule import Rule
from scheduler.rules.volumes import limits
from scheduler.state.arrays import Ints, Mask
from scheduler.state.cluster import Cluster
from scheduler.volumes.attachments import attachables

_MOST_POOLS = 8


class _Nearness(IntEnum):
    """How near a pool comes to launching a node for a pod."""

    UNRELATED = auto()
    OTHER_LABELS = auto()
    OTHER_RESOURCES = auto()
    OTHER_DEVICES = auto()
    HALTED = auto()
    TOO_SMALL = auto()
    TAINTED = auto()
    SUITED = auto()


@dataclass(frozen=True, slots=True)
class _PoolRefusal:
    reach: _Nearness
    why: str
    """Follows the pool's name."""
    fix: str = ""
    """The one thing to change. Nothing where `why` says it already."""


def why_unplaced(batch: Batch, templates: NodeTemplates) -> str:
    """It leads with what to change, for the pool that comes nearest. kube-scheduler's words come last."""
    diagnosis = diagnose(batch.cycle)
    if diagnosis.pod_fault is not None:
        return diagnosis.message()
    about_nodes = diagnosis.message() if diagnosis.nodes else ""
    if diagnosis.feasible.any():
        about_nodes = "The nodes that it fits cannot take pods now, or have half of its workload already."
    if request_of(batch.cycle.pod):
        about_nodes = "The nodes that there are have no room for all of its pods at once."
    elif group := gang_to_blame(batch.cycle.cluster, batch.cycle.pod):
        about_nodes = no_room_together(group)
    if tie := tie_to_existing_nodes(batch) or tie_of_claims(batch.cycle):
        return f"No new node would help: {tie}. {about_nodes}".strip()
    if not templates.pools:
        return f"{about_nodes} There is no NodePool to launch a node from.".strip()
    selected = templates.matching(batch.shape.node_selector)
    pools = list(templates.pools.values())
    pools.sort(key=lambda pool: (not (selected & templates.of_pool(pool.name)).any(), -pool.weight))
    refusals = [(pool.name, _why_not(batch, templates, pool)) for pool in pools[:_MOST_POOLS]]
    refusals.sort(key=lambda each: -each[1].reach)
    parts = [f"NodePool {name}: {refusal.why.rstrip('.')}." for name, refusal in refusals]
    if len(pools) > _MOST_POOLS:
        parts.append(f"The other {len(pools) - _MOST_POOLS} NodePool(s) cannot take it either.")
    fix = refusals[0][1].fix
    return " ".join(filter(None, (fix and f"Fix: {fix}.", NO_LAUNCH, *parts, about_nodes)))


def why_idle(cluster: Cluster, templates: NodeTemplates, pool: Pool) -> str:
    """Why the pool can launch nothing for any pod, limits aside, or nothing."""
    if reason := why_halted(cluster, pool) or templates.problems.get(pool.name):
        return reason
    of_pool = templates.of_pool(pool.name)
    if not (usable := of_pool & templates.fits_daemons).any():
        if not templates.view.nodes.allocatable(MEMORY)[templates.row[of_pool]].any():
            return "its hugepages and reservations leave none of its instance types any memory"
        return "none of its instance types has room for its DaemonSets"
    if missing := shortfall(templates, pool, usable.nonzero()[0]):
        return f"its offerings have fewer than {missing[1]} values of {missing[0]}, which minValues asks for"
    return ""


def short_of_minimum(cluster: Cluster, templates: NodeTemplates, pool: Pool, missing: int) -> str:
    launchable = templates.of_pool(pool.name) & templates.launchable(cluster)
    limit = _limit_in_the_way(cluster, templates, pool, launchable) if launchable.any() else ""
    otherwise = (
        f"another node would exceed {_spell_limit(pool, limit)}" if limit else "none can be launched for now"
    )
    why = why_idle(cluster, templates, pool) or otherwise
    return f"NodePool {pool.name} is {missing} node(s) short of minNodes: {why}"


def short_of_headroom(pieces: Batch, templates: NodeTemplates, pool: Pool) -> str:
    why = _why_not(pieces, templates, pool).why.replace("the pod", "a piece")
    return f"NodePool {pool.name} lacks {len(pieces.pods)} piece(s) of headroom: {why}"


def _why_not(batch: Batch, templates: NodeTemplates, pool: Pool) -> _PoolRefusal:
    cluster, cycle = batch.cycle.cluster, replace(batch.cycle, view=templates.view)
    if reason := why_idle(cluster, templates, pool):
        return _PoolRefusal(_Nearness.HALTED, reason)
    left = templates.of_pool(pool.name) & templates.fits_daemons
    # A learned taint is asked about last: it may be on just the types that would otherwise do.
    learned = blocking_taint(pool.taints, cycle.pod.shape.tolerations) is None
    for rule in sorted(node_rules(cycle), key=lambda each: learned and each is taints.RULE):
        before = left
        for refusal, mask in templates.refusals(rule, cycle, pool.name):
            if not (left := left & ~mask).any():
                if rule is device_trials.RULE:
                    return _PoolRefusal(_Nearness.SUITED, *about_trial(refusal))
                detail = _in_detail(rule, cycle, templates, pool, before)
                return detail or _PoolRefusal(
                    _Nearness.TOO_SMALL, f"{rule.name} rejects its new nodes: {refusal}"
                )
    backoffs = (in_force(cluster, pool.name, Purpose.PODS, pods_like(pod)) for pod in batch.pods)
    if backoff := next(filter(None, backoffs), None):
        return _PoolRefusal(_Nearness.SUITED, str(backoff))
    if not (left & templates.launchable(cluster)).any() and (
        full := _about_group(cluster, templates, left) or _about_counts(cluster, templates, left)
    ):
        return _PoolRefusal(_Nearness.SUITED, *full)
    if not (left := left & templates.launchable(cluster)).any():
        why = "the offerings that suit the pod are out of capacity for now"
        return _PoolRefusal(
            _Nearness.SUITED, why, f"allow more instance types or zones in NodePool {pool.name}"
        )
    if missing := shortfall(templates, pool, left.nonzero()[0]):
        key, least = missing
        why = f"the offerings that suit the pod have fewer than {least} values of {key} (minValues)"
        return _PoolRefusal(_Nearness.SUITED, why, _lower_min_values(pool, key))
    if limit := _limit_in_the_way(cluster, templates, pool, left):
        why = f"a node for the pod would exceed {_spell_limit(pool, limit)}"
        return _PoolRefusal(_Nearness.SUITED, why, _raise_limit(pool, limit))
    return _PoolRefusal(_Nearness.SUITED, *_about_neighbours(batch, pool))


def _about_group(cluster: Cluster, templates: NodeTemplates, left: Mask) -> tuple[str, str] | None:
    """Why their placement group takes none of these templates, and the fix."""
    for group, inside in templates.placement_groups:
        zones = {templates[number].offering.zone for number in (left & inside).nonzero()[0].tolist()}
        if zones and (zone := settled_zone(cluster, group)):
            why = f"its placement group {group.id} is in {zone}, where no offering for the pod can be had"
            return why, "wait for capacity, or empty the group so that it can start in another zone"
        used, most = nodes_by_zone(cluster, group) + Counter(group.foreign_instances), group.most_in_a_zone
        if zones and most is not None and all(used[each] >= most for each in zones):
            why = f"its placement group {group.id} takes only {most} instances in a zone"
            return why, "allow more zones, or use a partition group"
    return None


def _about_counts(cluster: Cluster, templates: NodeTemplates, left: Mask) -> tuple[str, str] | None:
    """Which of these templates have as many nodes as they may, and the fix."""
    used, numbers = counts_in_use(cluster), (left & templates.counted).nonzero()[0].tolist()
    offerings = (templates[number].offering for number in numbers)
    full = {
        each.instance_type.name: each
        for each in offerings
        if not each.capacity_reservation and used[each.count_key] >= (each.count or 0)
    }
    if not full:
        return None
    name, first = min(full.items(), key=lambda pair: (pair[1].price, pair[0]))
    why = f"it would take more nodes of {name} than the {first.count} that Kubestow may have"
    why += f", and {counted(len(full) - 1, 'other type')} cannot grow either" * (len(full) > 1)
    return why, f"raise {first.instance_type.count_setting} of {name}"


def _limit_in_the_way(cluster: Cluster, templates: NodeTemplates, pool: Pool, left: Mask) -> str:
    for what, room in limits_left(cluster, pool).items():
        if not (left := left & (usage_of(templates, pool, what) <= room + ROUNDING)).any():
            return what
    return ""


def _in_detail(
    rule: Rule, cycle: CycleState, templates: NodeTemplates, pool: Pool, left: Mask
) -> _PoolRefusal | None:
    shape = cycle.pod.shape
    if rule is taints.RULE and (taint := blocking_taint(pool.taints, shape.tolerations)):
        why = f"the pod does not tolerate its taint {spell_taint(taint)}"
        return _PoolRefusal(_reach_if_tolerated(cycle, templates, pool, left), why, _tolerate(taint))
    if rule is taints.RULE:
        taint = blocking_taint(templates.node(first := int(left.argmax())).taints, shape.tolerations)
        if taint and taint in (machine := templates[first].offering.instance_type).taints():
            why = f"the pod does not tolerate the taint {spell_taint(taint)} of {machine.name}"
            fix = f"{_tolerate(taint)}; if an agent removes it, add it to the pool's startupTaints"
            return _PoolRefusal(_Nearness.TAINTED, why, fix)
        return _PoolRefusal(_Nearness.SUITED, about_undeclared(taint)) if taint else None
    if rule is node_affinity.RULE:
        terms = shape.node_affinity or ()
        for each in shape.node_selector + (terms[0] if len(terms) == 1 else ()):
            if each.key and not (left & templates.matching((each,))).any():
                return _about_label(cycle.cluster, pool, each)
        why = "none of its nodes would match all of the pod's node selector and affinity"
        return _PoolRefusal(_Nearness.OTHER_LABELS, why, "loosen the pod's node selector or node affinity")
    if rule is declared_features.RULE:
        absent = shape.required_features - templates.node(int(left.argmax())).declared_features
        return _PoolRefusal(_Nearness.SUITED, about_features(absent))
    if rule is limits.RULE:
        used = {each.driver for each in attachables(cycle.cluster, cycle.pod)}
        absent = (templates.node(int(left.argmax())).absent_drivers or frozenset()) & used
        return _PoolRefusal(_Nearness.SUITED, about_drivers(absent)) if absent else None
    if rule is gpu_cards.RULE:
        return _about_cards(cycle, pool, templates.row[templates.span(pool.name)], templates.row[left])
    if rule is devices.RULE:
        why, fix, has_devices = about_devices(cycle, templates, pool, left)
        return _PoolRefusal(_Nearness.OTHER_DEVICES if has_devices else _Nearness.OTHER_RESOURCES, why, fix)
    if rule is numa.RULE and (why := about_zones(cycle, templates, pool.name, left)):
        return _PoolRefusal(_Nearness.TOO_SMALL, why)
    return _about_room(cycle, templates, pool, left) if rule is resources.RULE else None


def _reach_if_tolerated(cycle: CycleState, templates: NodeTemplates, pool: Pool, left: Mask) -> _Nearness:
    """A toleration is the fix only for a pool that would otherwise do."""
    for rule in (each for each in node_rules(cycle) if each is not taints.RULE):
        for _, mask in templates.refusals(rule, cycle, pool.name):
            left = left & ~mask
    return _Nearness.TAINTED if left.any() else _Nearness.UNRELATED


def _about_label(cluster: Cluster, pool: Pool, wanted: Requirement) -> _PoolRefusal:
    needs = f"the pod needs {spell_requirement(wanted)}"
    if could_choose(with_open_labels(pool, available_offerings(cluster).catalog), wanted):
        tried = f"a plan tries only {MOST_COMBINATIONS} sets of the pool's labels"
        return _PoolRefusal(_Nearness.SUITED, f"{needs}; {tried}, so a later one will")
    why = f"{needs}, which none of its nodes would have"
    if hint := why_lacking(pool, settings_for(cluster, pool), available_offerings(cluster).catalog, wanted):
        return _PoolRefusal(_Nearness.OTHER_RESOURCES, f"{why}: {hint}")
    fix = f"stop requiring {spell_requirement(wanted)} in the pod, or offer it in a NodePool"
    return _PoolRefusal(_Nearness.OTHER_LABELS, why, fix)


def _about_room(cycle: CycleState, templates: NodeTemplates, pool: Pool, left: Mask) -> _PoolRefusal:
    served = served_requests(cycle.cluster, cycle.pod.shape)
    by_class = {name for name in served if not templates.free(name)[left].any()}
    requests = {name: amount for name, amount in cycle.pod.shape.requests.items() if name not in by_class}
    most = {name: int(np.max(templates.free(name)[left])) for name in requests}
    for name, amount in requests.items():
        if most[name] < amount and _class_withholds(cycle.cluster, templates, pool, left, name, amount):
            why = f"the pod requests {amount} {name}, and its node class gives a node {most[name]}"
            fix = f"give the node class {pool.node_class} network interfaces for {amount} {name}"
            return _PoolRefusal(_Nearness.TOO_SMALL, why, fix)
    if lacking := next((name for name in requests if most[name] <= 0), None):
        why = f"none of its instance types that suit the pod has {lacking}"
        return _PoolRefusal(
            _Nearness.OTHER_RESOURCES, why, f"allow instance types with {lacking} in a NodePool"
        )
    for name, amount in requests.items():
        if most[name] < amount:
            asked, free = spell_shortage(name, amount, most[name])
            why = f"the pod requests {asked} {name}, and its largest instance type has room for {free}"
            return _PoolRefusal(_Nearness.TOO_SMALL, why, _request_less(pool, name, amount, most[name]))
    listed = ", ".join(f"{spell_amount(name, amount)} {name}" for name, amount in requests.items())
    why = f"none of its instance types has room for {listed or 'another pod'} at once"
    for name, amount in requests.items():
        others = [templates.free(other) >= n for other, n in requests.items() if other != name]
        room = int(np.max(templates.free(name)[np.logical_and.reduce([left, *others])], initial=0))
        if 0 < room < amount:
            return _PoolRefusal(_Nearness.TOO_SMALL, why, _request_less(pool, name, amount, room))
    return _PoolRefusal(_Nearness.TOO_SMALL, why, f"allow larger instance types in NodePool {pool.name}")


def _class_withholds(
    cluster: Cluster, templates: NodeTemplates, pool: Pool, left: Mask, resource: str, amount: int
) -> bool:
    """Whether a type takes so many of these network interfaces, and the node class attaches fewer."""
    if "/" not in resource or not pool.node_class:
        return False
    own, usual = settings_for(cluster, pool), NodeSettings()

    def withheld(offering: Offering) -> bool:
        given, most = (offering.instance_type.network_resources(each) for each in (own, usual))
        return given.get(resource, 0) < amount <= most.get(resource, 0)

    offerings = (templates[number].offering for number in left.nonzero()[0].tolist())
    return any(map(withheld, {each.instance_type.name: each for each in offerings}.values()))


def _request_less(pool: Pool, resource: str, amount: int, room: int) -> str:
    asked, free = spell_shortage(resource, amount, room)
    unit = f" {pool.gpu.memory_unit}" if resource == GPU_MEMORY and pool.gpu.memory_unit else ""
    return f"lower the pod's {resource} request from {asked}{unit} to {free}{unit}"


def _tolerate(taint: Taint) -> str:
    return f"give the pod a toleration for {spell_taint(taint)}"


def _lower_min_values(pool: Pool, key: str) -> str:
    return f"lower the minValues of {key} in NodePool {pool.name}"


def _raise_limit(pool: Pool, what: str) -> str:
    return f"raise the {'hourly cap' if what == DOLLARS else f'{what} limit'} of NodePool {pool.name}"


def _spell_limit(pool: Pool, what: str) -> str:
    most = limits_of(pool)[what]
    if what == DOLLARS:
        return f"its cap of ${most:g} an hour"
    return f"its limit of {spell_amount(what, int(most))} {what}"


def _about_neighbours(batch: Batch, pool: Pool) -> tuple[str, str]:
    """Why, and the fix."""
    shape = batch.shape
    constraints = [
        *(f"topology spread over {each.topology_key}" for each in batch.hard_spread),
        *(f"required pod affinity on {each.topology_key}" for each in shape.affinity),
        *(f"required pod anti-affinity on {each.topology_key}" for each in shape.anti_affinity),
    ]
    if request_of(batch.cycle.pod):
        limits = f", or raise the limits of NodePool {pool.name}" if limits_of(pool) else ""
        why = "it could launch nodes for some of the request's pods, but not for all"
        return why, f"ask for fewer pods{limits}"
    if group := gang_to_blame(batch.cycle.cluster, batch.cycle.pod):
        why = "it could launch a node for this pod, but not for enough of its gang"
        limits = f", or raise the limits of NodePool {pool.name}" if limits_of(pool) else ""
        return why, ask_for_less(group) + limits
    fixed = {each.topology_key for each in shape.affinity + shape.anti_affinity}
    fixed |= {each.topology_key for each in batch.hard_spread}
    if tied := next((key for key, least in pool.min_values if least > 1 and key in fixed), None):
        why = f"its minValues asks for a choice of {tied}, and the pod's spread or affinity leaves none"
        return why, _lower_min_values(pool, tied)
    if named := list(dict.fromkeys(constraints)):
        why = f"no new node would satisfy the pod's {' and '.join(named)}"
        return why, f"loosen the pod's {' or its '.join(named)}"
    if batch.replica_of is not None and is_moving(batch.cycle.cluster):
        return "a move to any node that it offers would leave the pod's workload in one zone", ""
    if batch.cycle.pod.claims:
        why = "other pods use its volumes, and it can go neither beside them nor elsewhere"
        return why, "give the pod a volume of its own, or a ReadWriteMany one"
    if pool.min_values:
        return "no launch for it would meet minValues, or other pods' anti-affinity keeps it off", ""
    why = "other pods' anti-affinity keeps it off every node that the pool could launch"
    return why, "loosen the required anti-affinity of the pods that select this one"


def _about_cards(cycle: CycleState, pool: Pool, of_pool: Ints, suiting: Ints) -> _PoolRefusal | None:
    """`cycle` and the rows are of the templates' view. None if the rule's own words say it best."""
    share = card_request(cycle.pod.shape).share
    sizes = card_table(cycle.cluster, cycle.view).size
    for which, templates in (("its largest card", of_pool), ("the largest that suits the pod", suiting)):
        if 0 < (largest := int(sizes[templates].max())) < share:
            why = f"the pod needs {share} {GPU_MEMORY} on one card, and {which} has {largest}"
            fits = int(sizes[suiting].max()) or largest
            return _PoolRefusal(_Nearness.TOO_SMALL, why, _request_less(pool, GPU_MEMORY, share, fits))
    return None
