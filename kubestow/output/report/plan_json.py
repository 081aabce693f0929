"""A plan as JSON, for programs. Keys may be added, but none changes its meaning."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from autoscaler.grouping import group_by
from autoscaler.node_prices import offering_key_of
from autoscaler.provisioning.plan import Assignment
from autoscaler.repack.outcome import BlockedNode
from kubestow.offline.device_wording import spell_capacity
from kubestow.output.report.plan import HOURS_PER_MONTH, NodeReport, PlanReport
from kubestow.output.report.plan_range import range_json
from scheduler.devices.holdings import (
    Holding,
)
from scheduler.devices.pools import PooledDevice
from scheduler.gpu.annotations import cards_named
from scheduler.gpu.request import uses_cards
from scheduler.model.quantity import format_amount


def print_json(report: PlanReport) -> None:
    proposal, instances = report.proposal, report.instances
    instance_cost, lacks_before = report.cost - report.per_node_cost, report.unpriced and proposal.removals
    holdings = (each for node in (*report.launch, *report.existing) for each in node.holdings)
    held = group_by(holdings, lambda each: each.pod)
    document = {
        "costUnit": report.unit,
        "hourlyCost": _money(instance_cost),
        "lowerBound": _bound(instances.lower_bound),
        "spreadBound": _bound(instances.spread_bound),
        "boundsIgnore": report.bounds_ignore,
        "monthlyCost": round(instance_cost * HOURS_PER_MONTH, 2),
        "hourlyCostBefore": None if lacks_before else _money(instances.cost_before),
        "hourlyPerNodeCost": _money(report.per_node_cost),
        "total": {
            "hourlyCost": _money(report.cost),
            "lowerBound": _bound(report.lower_bound),
            "spreadBound": _bound(report.spread_bound),
            "monthlyCost": round(report.cost * HOURS_PER_MONTH, 2),
            "hourlyCostBefore": None if lacks_before else _money(report.cost_before),
        },
        "prepaid": {
            "hourlyCost": _money(report.prepaid.cost),
            "hourlyUnused": _money(report.prepaid.unused),
            "hourlyCovered": _money(report.prepaid.covered),
        },
        "autoscaling": range_json(report.cost_range),
        "launch": [_launched(each) for each in report.launch],
        "existing": [_node(each) for each in report.existing],
        "remove": [each.node.name for each in proposal.removals],
        "placements": [_placement(each, held.get(each.pod.key, ())) for each in proposal.placements],
        "unschedulable": [{"pod": each.pod.key, "reason": each.reason} for each in proposal.unplaced],
        "blocked": [_blocked(each) for each in proposal.blocked],
        "turnedDown": _turned_down(proposal.repack.turned_down if proposal.repack else []),
        "unpriced": [{"node": name, "reason": why} for name, why in report.unpriced.items()],
        "prices": {
            "source": report.price_source,
            "readAt": report.priced_at and report.priced_at.isoformat(),
        },
        "assumptions": list(report.assumptions),
        "warnings": list(report.warnings),
    }
    print(json.dumps(document, indent=2))


def _placement(each: Assignment, held: Sequence[Holding]) -> dict[str, object]:
    cards = {"gpuCards": list(cards_named(each.pod))} if uses_cards(each.pod.shape) else {}
    devices = {"devices": list(map(_held, held))} if held else {}
    return {"pod": each.pod.key, "node": each.node, **cards, **devices}


def _held(each: Holding) -> dict[str, object]:
    result = each.result
    return {
        "claim": each.claim.rpartition("/")[2].partition("@")[0],
        "request": result.request,
        "driver": result.id[0],
        "pool": result.id[1],
        "device": result.id[2],
        "adminAccess": result.admin,
        "consumedCapacity": None if result.consumed is None else _capacities(result.consumed),
    }


def _device(each: PooledDevice) -> dict[str, object]:
    attributes = sorted(each.device.attributes.items())
    return {
        "driver": each.id[0],
        "device": each.id[2],
        "attributes": {name: None if one.kind == "unknown" else one.value for name, one in attributes},
        "capacity": _capacities({name: one.value for name, one in each.device.capacity.items()}),
    }


def _capacities(thousandths: Mapping[str, int]) -> dict[str, str]:
    return {name: spell_capacity(name, amount) for name, amount in sorted(thousandths.items())}


def _blocked(each: BlockedNode) -> dict[str, Any]:
    return {
        "node": each.node,
        "reason": each.blocker.detail,
        "kind": each.blocker.reason.value,
        "remedy": each.blocker.remedy,
        "hourlyWaste": _money(each.waste),
        "priced": each.is_priced,
    }


def _turned_down(nodes: list[BlockedNode]) -> dict[str, Any] | None:
    if not nodes:
        return None
    saving, reason = _money(sum(each.waste for each in nodes)), nodes[0].blocker.detail
    return {"hourlySaving": saving, "nodes": [each.node for each in nodes], "reason": reason}


def _node(each: NodeReport) -> dict[str, Any]:
    instance_type, zone, capacity_type = offering_key_of(each.node)
    return {
        "name": each.node.name,
        "nodePool": each.pool or None,
        "instanceType": instance_type or None,
        "zone": zone or None,
        "capacityType": capacity_type or None,
        "hourlyCost": None if each.price is None else _money(each.price - each.per_node),
        "hourlyPerNodeCost": _money(each.per_node),
        "allocatable": _quantities(each.node.allocatable),
        "requested": _quantities(each.requested),
    }


def _launched(each: NodeReport) -> dict[str, Any]:
    return {
        **_node(each),
        "labels": dict(sorted(each.node.labels.items())),
        "taints": [
            {"key": taint.key, "value": taint.value, "effect": taint.effect} for taint in each.node.taints
        ],
        "daemonSets": [f"{pod.namespace}/{pod.owner.name}" for pod in each.daemons if pod.owner],
        "purpose": each.purpose,
        **({"devices": list(map(_device, each.devices))} if each.devices else {}),
    }


def _quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in sorted(amounts.items())}


def _money(dollars: float) -> float:
    return round(dollars, 9)


def _bound(dollars: float | None) -> float | None:
    return None if dollars is None or not math.isfinite(dollars) else _money(dollars)
