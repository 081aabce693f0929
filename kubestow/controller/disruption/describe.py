"""Describes a repack as a ConsolidationReport's spec, and keeps it small enough to store."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from autoscaler.api.fields import quantities
from autoscaler.api.report import (
    BlockerTotal,
    ConsolidationReportSpec,
    ReportedBlocker,
    ReportedMove,
    ReportedNode,
    ReportedStep,
)
from autoscaler.disruption.blockers import Blocker, BlockReason
from autoscaler.disruption.causes import Cause, Removal
from autoscaler.inventory import ManagedNode
from autoscaler.labels import CAPACITY_TYPE
from autoscaler.provisioning.plan import Launch
from autoscaler.repack.outcome import BlockedNode, Move, Repack, Wave, steps_of
from autoscaler.repack.waves.report_size import by_report
from kubestow.controller.nodeclaim.planned import owner_name
from scheduler.devices.holdings import (
    MILLI_GPUS,
    holdings_on,
    may_have_devices,
    milli_gpus_held,
    with_milli_gpus,
)
from scheduler.model.node import INSTANCE_TYPE, ZONE, Node
from scheduler.model.resources import CPU, MEMORY, is_extended
from scheduler.model.shape import digest
from scheduler.state.cluster import Cluster

_MOST_BLOCKED = 500
_MOST_STRANDED = 50
_MOST_UNPRICED = 50
_LONGEST_TEXT = 400


def describe(
    cluster: Cluster, repack: Repack, waves: Sequence[Wave], claims: Mapping[str, str]
) -> ConsolidationReportSpec:
    """Of `waves`, which are among the repack's. `claims` names the claim of each launch that will get one.

    The repack's other steps are taken to come later.
    """
    steps = [(number, step) for number, wave in enumerate(waves) for step in wave.steps]
    removals = [each for _, step in steps for each in step.removals]
    saving = sum(step.saving for _, step in steps)
    before = repack.cost_before
    machines = cluster.all(ManagedNode)
    unpriced = [name for name, each in machines.items() if each.known_price is None]
    foreign = (each for each in removals if each.cause is Cause.MIGRATED and each.node not in machines)
    unpriced += (each.node for each in foreign if not each.price)
    blocked = sorted((*repack.blocked, *_postponed(repack, removals)), key=lambda each: -each.waste)
    devices = _devices_held(cluster, {each.source for _, step in steps for each in step.moves})
    return ConsolidationReportSpec(
        causes=",".join(sorted({each.cause.value for each in removals})),
        cost_unit=repack.unit,
        cost_before=rounded(before),
        cost_after=rounded(before - saving),
        planned_savings=0.0 if any(step.migrates for _, step in steps) else rounded(saving),
        lower_bound=None if repack.lower_bound is None else repack.lower_bound // 1e-4 / 1e4,
        lower_bound_for=None if repack.bound_for is None else dict(repack.bound_for),
        overspend=rounded(max((wave.overspend for wave in waves), default=0.0)),
        nodes_removed=len(removals),
        nodes_added=sum(len(step.launches) for _, step in steps),
        pods_moved=sum(len(step.moves) for _, step in steps),
        steps=[
            ReportedStep(
                wave=number,
                remove=[_removed(cluster, each) for each in step.removals],
                add=[_added(cluster, each, claims.get(each.name, each.name)) for each in step.launches],
                moves=[_moved(each, claims, devices.get(each.pod.key, {})) for each in step.moves],
                committed=rounded(step.committed) or None,
            )
            for number, step in steps
        ],
        stayed=[_stayed(each) for each in blocked[:_MOST_BLOCKED]],
        stayed_totals=_totals(blocked),
        unpriced_nodes=sorted(unpriced)[:_MOST_UNPRICED],
        stranded=[
            f"{each.pod.key}: {each.reason}"[:_LONGEST_TEXT] for each in repack.stranded[:_MOST_STRANDED]
        ],
    )


def describe_check(cluster: Cluster, repack: Repack) -> tuple[ConsolidationReportSpec, str]:
    """Of a repack that changes nothing, and a note if it lists only some steps. Its figures are for all."""
    first, *others = by_report(waves := repack.dry_waves)
    spec, steps = describe(cluster, repack, first, {}), list(steps_of(waves))
    if not others:
        return spec, ""
    whole = {
        "cost_after": rounded(repack.cost_before - repack.dry_saving),
        "planned_savings": rounded(repack.dry_saving),
        "overspend": rounded(max(wave.overspend for wave in waves)),
        "nodes_removed": sum(len(step.removals) for step in steps),
        "nodes_added": sum(len(step.launches) for step in steps),
        "pods_moved": (moves := sum(len(step.moves) for step in steps)),
    }
    note = (
        f"the figures are for all {moves:,} moves, of which this report lists the first {spec.pods_moved:,}"
    )
    return spec.model_copy(update=whole), note


def _postponed(repack: Repack, kept: Iterable[Removal]) -> Iterator[BlockedNode]:
    """The nodes of the steps in later reports. What these would save is shared out by price."""
    going = {each.node for each in kept}
    cut = [step for step in repack.steps if step.removals[0].node not in going]
    price = sum(each.price for step in cut for each in step.removals)
    share = max(sum(step.saving for step in cut), 0.0) / price if price else 0.0
    for each in (each for step in cut for each in step.removals if each.optional):
        why = "this repack will remove it too, in steps that a later report lists"
        blocker = Blocker(BlockReason.NEXT_REPACK, why)
        yield BlockedNode(each.node, each.pool, blocker, each.price, each.price * share)


def rounded(amount: float) -> float:
    return round(amount, 4) + 0.0  # never -0.0


def _rounded_down(amount: float) -> float:
    """So that many of them add up to no more than their sum."""
    return math.floor(amount * 1e4 + 1e-6) / 1e4


def _removed(cluster: Cluster, removal: Removal) -> ReportedNode:
    node = cluster.get(Node, removal.node) or Node(removal.node)
    machine = cluster.get(ManagedNode, removal.node)
    described = _node(
        with_milli_gpus(cluster, node), removal.pool, removal.price, "" if machine is None else machine.claim
    )
    return described.model_copy(update={"cause": removal.cause.value, "detail": removal.detail})


def _added(cluster: Cluster, launch: Launch, claim: str) -> ReportedNode:
    return _node(replace(with_milli_gpus(cluster, launch.node), name=claim), launch.pool, launch.price, claim)


def _node(node: Node, pool: str, price: float, claim: str) -> ReportedNode:
    return ReportedNode(
        name=node.name,
        node_pool=pool,
        instance_type=node.labels.get(INSTANCE_TYPE, ""),
        zone=node.labels.get(ZONE, ""),
        capacity_type=node.labels.get(CAPACITY_TYPE, ""),
        hourly_cost=rounded(price),
        allocatable=_worth_showing(node.allocatable),
        claim=claim,
    )


def _devices_held(cluster: Cluster, names: Iterable[str]) -> dict[str, Counter[str]]:
    """By pod, its DRA devices as resources: how many of each driver, and how much of a GPU that is."""
    found: dict[str, Counter[str]] = {}
    for node in filter(None, map(cluster.all(Node).get, names)):
        holdings = holdings_on(cluster, cluster.bound, node) if may_have_devices(cluster, node) else []
        for each in holdings:
            found.setdefault(each.pod, Counter())[f"{each.result.id[0]}/devices"] += 1
        for pod, amount in milli_gpus_held(cluster, node, holdings).items():
            found[pod][MILLI_GPUS] = amount
    return found


def _moved(move: Move, claims: Mapping[str, str], devices: Mapping[str, int]) -> ReportedMove:
    pod = move.pod
    known_by = {"pod": pod.key, "uid": pod.uid, "owner": owner_name(pod), "shape": digest(pod.shape)}
    path = {"from": move.source, "to": claims.get(move.target, move.target)}
    requests = _worth_showing({**pod.shape.requests, **devices})
    return ReportedMove.model_validate({**known_by, **path, "requests": requests})


def _worth_showing(resources: Mapping[str, int]) -> dict[str, str]:
    shown = {name: n for name, n in resources.items() if name in (CPU, MEMORY) or is_extended(name)}
    return quantities(shown)


def _stayed(node: BlockedNode) -> ReportedBlocker:
    return ReportedBlocker(
        node=node.node,
        node_pool=node.pool,
        reason=node.blocker.reason.value,
        message=node.blocker.detail[:_LONGEST_TEXT],
        remedy=node.blocker.remedy,
        hourly_cost=rounded(node.price),
        wasted_cost=_rounded_down(node.waste),
        priced=node.is_priced,
    )


def _totals(blocked: Iterable[BlockedNode]) -> list[BlockerTotal]:
    groups: dict[str, list[BlockedNode]] = {}
    for node in blocked:
        groups.setdefault(node.blocker.reason.value, []).append(node)
    totals = (
        BlockerTotal(
            reason=reason,
            nodes=len(group),
            hourly_cost=rounded(sum(each.price for each in group)),
            wasted_cost=_rounded_down(sum(each.waste for each in group)),
            unpriced=sum(not each.is_priced for each in group),
        )
        for reason, group in groups.items()
    )
    return sorted(totals, key=lambda each: -each.wasted_cost)
