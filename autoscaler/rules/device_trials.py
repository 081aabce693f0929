"""A selector that only a real device can decide gets one new node, and no other unless that matched."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from autoscaler.labels import NODE_POOL
from autoscaler.learned import Trial
from autoscaler.pool import Pool
from autoscaler.templates.guesses import digest_of, guesses_in, guesses_on, marked_guesses
from scheduler.devices.allocator import Allocated
from scheduler.devices.cel.errors import SelectorError
from scheduler.devices.claims import PodClaims, uses_devices
from scheduler.devices.ledger import ledger_of
from scheduler.devices.pools import PooledDevice
from scheduler.model.devices import DeviceClass, ResourceSlice
from scheduler.model.node import Node, catalog_type
from scheduler.model.pod import Pod
from scheduler.model.resource_claims import DeviceClaim, DeviceRequest
from scheduler.model.taints import blocking_taint
from scheduler.rules.cycle_state import CycleState
from scheduler.rules.devices import claims_in, outcomes
from scheduler.rules.rule import POD_LEFT, Reason, Refusal, Rule, Scope, changes_of
from scheduler.state.arrays import Ints, Rows
from scheduler.state.cluster import Cluster
from scheduler.state.placement import Expected

UNDER_WAY = Reason("node(s) may not match the claim's selector, which a trial node is about to decide")
FAILED = Reason("node(s) may not match the claim's selector, as a trial node of NodePool {} did not")
BROKEN = Reason("node(s) may not match the claim's selector, which fails on the devices there are: {}")


def untried(cycle: CycleState, rows: Rows) -> dict[int, frozenset[str]]:
    """By row, the guesses that the pod needs there, and that no node of that pool and type has borne out."""
    cluster, nodes = cycle.cluster, cycle.view.nodes
    is_planned = cycle.view is cluster.planned
    if cycle.view is cluster.bound or (is_planned and not cluster.all(Expected)):
        return {}
    if not uses_devices(cluster, cycle.pod) or (claims := claims_in(cycle)).fault:
        return {}
    asked = nodes.numbers[rows]
    if is_planned:
        asked = asked[nodes.named(cluster.all(Expected))[asked]]
    found, classes = {}, cluster.all(DeviceClass)
    guessed = _guessed(cycle, claims, asked)
    for row, outcome in guessed.items():
        if guesses := _unproven(cluster, nodes.node(row), guesses_in(outcome.picks, classes)):
            found[row] = guesses
    doubtful = {pick.request for row in found for each in guessed[row].picks for pick in each if pick.guessed}
    if found and (rest := _without(claims, doubtful)) is not None:
        # Another alternative of `firstAvailable` may be sure to serve, so that no node is wasted.
        others = outcomes(cycle, rest, np.array(list(found), np.int64)).each
        return {r: g for r, g in found.items() if not isinstance(it := others[r], Allocated) or it.guessed}
    return found


def trial_nodes(cluster: Cluster) -> dict[str, set[str]]:
    """By guess, the expected nodes that will decide it."""
    found: dict[str, set[str]] = {}
    for name, each in cluster.all(Expected).items():
        for guess in _unproven(cluster, each.node, guesses_on(cluster, each.node)):
            found.setdefault(guess, set()).add(name)
    return found


def is_trial(cluster: Cluster, node: Node) -> bool:
    """Of a node that has been marked."""
    return bool(_unproven(cluster, node, marked_guesses(node.annotations)))


def _guessed(cycle: CycleState, claims: PodClaims, rows: Ints) -> dict[int, Allocated]:
    if not (len(rows) and (claims.unallocated or claims.served)):
        return {}
    found = outcomes(cycle, claims, rows)
    each = ((row, found.each[row]) for row in rows[found.points[rows] >= 0].tolist())
    return {row: outcome for row, outcome in each if isinstance(outcome, Allocated) and outcome.guessed}


def _without(claims: PodClaims, requests: set[DeviceRequest]) -> PodClaims | None:
    """None if a request has no other alternative."""
    rest: dict[str, DeviceClaim] = {}
    for key, spec in claims.unallocated.items():
        left = tuple(tuple(one for one in each if one not in requests) for each in spec.requests)
        if not all(left):
            return None
        rest[key] = replace(spec, requests=left)
    return replace(claims, unallocated=rest)


def _trials(pool: Pool | None) -> Mapping[str, Trial]:
    return {} if pool is None else {each.guess: each for each in pool.learned.trials}


def _unproven(cluster: Cluster, node: Node, guesses: frozenset[str]) -> frozenset[str]:
    trials = _trials(cluster.get(Pool, node.labels.get(NODE_POOL, ""))) if guesses else {}
    instance_type = catalog_type(node.labels)
    return frozenset(
        each for each in guesses if each not in trials or instance_type not in trials[each].passed_on
    )


def _could_use(pod: Pod, pool: Pool) -> bool:
    """A trial in a pool that is closed to the pod was not its trial."""
    labels, shape = {**pool.labels, NODE_POOL: pool.name}, pod.shape
    terms = (shape.node_selector + term for term in shape.node_affinity or ((),))
    selects = any(all(each.allows(labels[each.key]) for each in term if each.key in labels) for term in terms)
    return selects and blocking_taint(pool.taints, shape.tolerations) is None


def _errors(cycle: CycleState, guesses: frozenset[str], pools: Collection[str]) -> dict[str, str]:
    """By guess, the error of a selector that fails on all real devices of its class in these pools.

    A trial would only show that error again. One node stands for its pool and type.
    """
    cluster, classes = cycle.cluster, cycle.cluster.all(DeviceClass)
    nodes, ledger = cluster.bound.nodes, ledger_of(cluster, cluster.bound)
    samples: dict[tuple[str, str], tuple[PooledDevice, ...]] = {}
    for row in nodes.row_of.values():
        labels = nodes.node(row).labels
        kind = labels.get(NODE_POOL, ""), catalog_type(labels)
        if kind[0] in pools and not samples.get(kind):
            samples[kind] = ledger.devices_on(row).offer.devices
    real = [each for devices in samples.values() for each in devices if not each.pool.predicted]
    found, claims = {}, claims_in(cycle).unallocated.values()
    for request in (one for claim in claims for each in claim.requests for one in each):
        if (device_class := classes.get(request.device_class)) is None:
            continue
        selectors = device_class.selectors + request.selectors
        of_class = [each for each in real if each.verdict(device_class.selectors) is not False]
        for guess in guesses:
            driver, _, digest = guess.rpartition("/")
            if digest == digest_of(selectors):
                verdicts = [each.verdict(selectors) for each in of_class if each.id[0] == driver]
                if verdicts and all(isinstance(each, SelectorError) for each in verdicts):
                    found[guess] = f"request {request.name}: {verdicts[0]}"
    return found


def check(cycle: CycleState, rows: Rows) -> Iterable[Refusal]:
    needed = untried(cycle, rows)
    return _refusals(cycle, rows, needed) if needed else ()


def _refusals(cycle: CycleState, rows: Rows, needed: Mapping[int, frozenset[str]]) -> Iterator[Refusal]:
    cluster, nodes = cycle.cluster, cycle.view.nodes
    pools = [pool for _, pool in sorted(cluster.all(Pool).items()) if _could_use(cycle.pod, pool)]
    errors = _errors(cycle, frozenset[str]().union(*needed.values()), {pool.name for pool in pools})
    failed = {each.guess: pool.name for pool in pools for each in pool.learned.trials if each.failed}
    under_way, refused = trial_nodes(cluster), dict[Reason, list[int]]()
    for row, guesses in needed.items():
        name = nodes.node(row).name
        if error := next((errors[each] for each in sorted(guesses) if each in errors), ""):
            refused.setdefault(BROKEN.about(error), []).append(row)
        elif pool := next((failed[each] for each in sorted(guesses) if each in failed), ""):
            refused.setdefault(FAILED.about(pool), []).append(row)
        elif any(name not in under_way[each] for each in guesses if each in under_way):
            refused.setdefault(UNDER_WAY, []).append(row)
    for reason, some in refused.items():
        yield reason, np.isin(nodes.numbers[rows], some)


RULE = Rule(
    "DeviceTrials",
    check,
    scope=Scope.NODE,
    wakes_on=(POD_LEFT, *changes_of(Pool, Expected, ResourceSlice)),
    always=True,
)
