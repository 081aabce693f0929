"""A NodePool's status and conditions, worked out from the cluster."""

from collections import Counter

from autoscaler.api.base import Condition, InvalidResource, with_condition
from autoscaler.api.learned import correction_status, learned_status
from autoscaler.api.nodepool import NodePoolStatus
from autoscaler.backoff import Backoff
from autoscaler.cost_unit import cost_unit
from autoscaler.disruption.health import is_broken, left_unrepaired, running_nodes, too_many_broken
from autoscaler.inventory import ManagedNode
from autoscaler.pool import DOLLARS, Pool
from autoscaler.pool_limits import PoolNodes
from autoscaler.provisioning.reasons import why_idle
from autoscaler.templates.node_templates import templates_for
from scheduler.model.node import ZONE
from scheduler.model.quantity import format_amount
from scheduler.state.cluster import Cluster

CONVERGING, NODES_HEALTHY = "Converging", "NodesHealthy"
_MOST_TOLD = 3


def pool_status(cluster: Cluster, pool: Pool, conditions: list[Condition], now: str) -> NodePoolStatus:
    """For a pool that is stored in the cluster. `conditions` are its present ones; `now` is RFC 3339.

    The first call after a change of pools, catalog or DaemonSets builds every template.
    """
    owned = PoolNodes([each for each in cluster.all(ManagedNode).values() if each.pool == pool.name])
    if why := why_idle(cluster, templates_for(cluster), pool):
        ready = _failing("Ready", "CannotLaunch", why, now)
    else:
        note = what_is_avoided(cluster, pool)
        ready = Condition(type="Ready", status="True", reason="Ready", message=note, last_transition_time=now)
    capacity = {"cpu": 0, "memory": 0} | owned.capacity()
    return NodePoolStatus(
        conditions=with_condition(conditions, ready),
        nodes=len(owned.nodes),
        launching=sum(each.initialized is None for each in owned.nodes),
        drifted=sum(each.outdated for each in owned.nodes),
        resources={name: format_amount(name, amount) for name, amount in sorted(capacity.items())},
        hourly_cost=round(owned.amount(pool, DOLLARS), 4),
        cost_unit=cost_unit(cluster),
        corrections=list(map(correction_status, pool.corrections)),
        learned=learned_status(pool.learned),
    )


def invalid_conditions(error: InvalidResource, conditions: list[Condition], now: str) -> list[Condition]:
    """The conditions of an object that could not be read. The rest of its status should stay."""
    return with_condition(conditions, _failing("Ready", "Invalid", f"{error.field}: {error.problem}", now))


def _failing(type: str, reason: str, message: str, now: str) -> Condition:
    return Condition(type=type, status="False", reason=reason, message=message, last_transition_time=now)


def with_troubles(
    cluster: Cluster, pool: Pool, conditions: list[Condition], now: float, stamp: str
) -> list[Condition]:
    """Adds the conditions that are there only while they are False. `stamp` is `now` in RFC 3339."""
    troubles = {CONVERGING: _backing_off(cluster, pool), NODES_HEALTHY: _broken(cluster, pool, now)}
    for type, found in troubles.items():
        if found is None:
            conditions = [each for each in conditions if each.type != type]
        else:
            conditions = with_condition(conditions, _failing(type, *found, stamp))
    return conditions


def what_is_avoided(cluster: Cluster, pool: Pool) -> str:
    found = [each for each in _of_pool(cluster, pool) if each.purpose.is_suspicion]
    latest = max(found, key=lambda each: each.since, default=None)
    return "" if latest is None else f"it avoids {', '.join(each.subject for each in found[:9])}: {latest}"


def _of_pool(cluster: Cluster, pool: Pool) -> list[Backoff]:
    return [each for _, each in sorted(cluster.all(Backoff).items()) if each.pool == pool.name]


def _backing_off(cluster: Cluster, pool: Pool) -> tuple[str, str] | None:
    if not (found := [each for each in _of_pool(cluster, pool) if not each.purpose.is_suspicion]):
        return None
    more = f" And {len(found) - _MOST_TOLD} more, in status.backoffs." if len(found) > _MOST_TOLD else ""
    return f"{found[0].purpose}BackingOff", " ".join(f"{each}." for each in found[:_MOST_TOLD]) + more


def _broken(cluster: Cluster, pool: Pool, now: float) -> tuple[str, str] | None:
    running = running_nodes(cluster, pool)
    if not too_many_broken(running):
        why = next(left_unrepaired(cluster, running, now), None)
        return None if why is None else ("RepairBlocked", why)
    broken = [node for _, node in running if is_broken(node)]
    zones = Counter(each.labels.get(ZONE, "no zone") for each in broken)
    where = ", ".join(f"{count} in {zone}" for zone, count in sorted(zones.items()))
    return "TooManyUnhealthy", (
        f"{len(broken)} of {len(running)} nodes are not ready or are reported broken ({where}), such as "
        f"{broken[0].name}. That is too many to repair safely, until a newer node has worked for 30 minutes. "
        "Fix: Remove the common cause, or delete the Nodes that will not come back."
    )
