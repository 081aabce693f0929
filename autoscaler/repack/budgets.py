"""How many of a pool's nodes its disruption budgets let go at once."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from autoscaler.fleet import Machine
from autoscaler.pool import Budget, Pool
from autoscaler.repack.outcome import Cause, Removal
from scheduler.model.node import Node
from scheduler.state.cluster import Cluster, Expected


def allowance(cluster: Cluster, pool: Pool, cause: Cause, now: float) -> int:
    """How many more of the pool's nodes may start to go. Those leaving or not ready count against it."""
    total = disrupted = 0
    for machine in cluster.all(Machine).values():
        node = cluster.get(Node, machine.key) if machine.pool == pool.name else None
        if node is not None and machine.key not in cluster.all(Expected):
            total += 1
            disrupted += machine.leaving or not node.ready or node.deleted is not None
    if not cause.voluntary:
        return total
    active = [each.nodes_of(total) for each in pool.disruption.budgets if applies(each, cause, now)]
    return max(0, min(active) - disrupted) if active else total


def overdrawn(
    cluster: Cluster, removals: Collection[Removal], begun: Iterable[Removal], now: float
) -> str | None:
    """A pool whose budgets forbid these removals now, on top of those `begun`, which may not show yet."""
    machines, pools = cluster.all(Machine), cluster.all(Pool)
    unseen = (
        each for each in (*removals, *begun) if each.node in machines and not machines[each.node].leaving
    )
    going = Counter(each.pool for each in unseen)
    for name, cause in sorted({(each.pool, each.cause) for each in removals if each.cause.voluntary}):
        if name in pools and going[name] > allowance(cluster, pools[name], cause, now):
            return name
    return None


def applies(budget: Budget, cause: Cause, now: float) -> bool:
    if budget.reasons and cause.value not in budget.reasons:
        return False
    if budget.schedule is None:
        return True
    from cronsim import CronSim

    opened = datetime.fromtimestamp(max(now - budget.duration, 0.0), UTC)
    fired = next(CronSim(budget.schedule, opened), None)
    return fired is not None and fired.timestamp() <= now
