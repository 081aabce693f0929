"""Says what the nodes that nothing blocks could have saved, and why that was not enough."""

from collections.abc import Mapping

from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.disruption.blockers import TURNED_DOWN, Blocker, BlockReason
from autoscaler.disruption.pods import needs_moving
from autoscaler.repack.candidates.disruption_cost import RequiredSaving, required_savings
from autoscaler.repack.options import RepackOptions
from autoscaler.wording import counted
from scheduler.state.cluster import Cluster

_LEAST_SHOWN = 0.0001


def turned_down(
    cluster: Cluster,
    blockers: Mapping[str, Blocker],
    prices: Mapping[str, float],
    options: RepackOptions,
    now: float,
) -> dict[str, Blocker]:
    """One blocker for the nodes that would go if moves were free. `prices` are their parts of the saving."""
    names = [n for n, price in prices.items() if price > 0 and blockers[n].reason is BlockReason.NOT_WORTH_IT]
    if (saving := sum(map(prices.__getitem__, names))) < _LEAST_SHOWN:
        return {}
    pods = sum(needs_moving(pod) for name in names for pod in cluster.bound.pods_on(name))
    unit = cost_unit(cluster)
    why, remedy = _why(saving, list(required_savings(cluster, names, options, now).values()), unit)
    moves = f"{counted(pods, 'pod')} off {counted(len(names), 'node')}"
    detail = f"{TURNED_DOWN} {unit.hourly(saving)} an hour, by moving {moves}. {why}"
    return dict.fromkeys(names, Blocker(BlockReason.NOT_WORTH_IT, detail, remedy))


def _why(saving: float, required: list[RequiredSaving], unit: CostUnit) -> tuple[str, str]:
    """The cause and its remedy, by the largest part of what was required."""
    if saving > (total := sum(each.total for each in required)):
        why = "No part of it that the search found is large enough to start a repack"
        return why, "Lower --min-saving, or raise --repack-time-limit."
    lasts = len(required) / sum(1 / each.lasts for each in required)
    causes = [
        (sum(each.share for each in required), "mostly as a share of the price", "Lower --min-saving."),
        (sum(each.moves for each in required), "mostly as the price of the moves", "Lower --move-price."),
        (
            sum(each.payback for each in required),
            f"since it may last only {_spell(lasts)}: the pods are young, or workloads are often resized",
            "Wait for demand to settle, or lower --young-saving.",
        ),
        (
            sum(each.balance for each in required),
            "because of consolidationPolicy: Balanced",
            "Set the NodePool's consolidationPolicy to WhenEmptyOrUnderutilized.",
        ),
    ]
    _, cause, remedy = max(causes)
    return f"That must save {unit.hourly(total)} an hour, {cause}", remedy


def _spell(seconds: float) -> str:
    return f"{max(seconds / 60, 1):.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
