"""What a pool's own settings say against removing one of its nodes."""

from autoscaler.backoff import LASTING, Purpose, in_force
from autoscaler.disruption.blockers import Blocker, BlockReason
from autoscaler.disruption.causes import Cause
from autoscaler.inventory import ManagedNode, NodeClassSettings
from autoscaler.pool import Pool
from autoscaler.templates.offerings import why_halted
from scheduler.state.cluster import Cluster


def missing_pool(name: str) -> Blocker:
    return Blocker(BlockReason.UNMANAGED, f"its NodePool {name} is missing or invalid")


def forbidden_by(pool: Pool, cause: Cause) -> Blocker | None:
    rules = pool.disruption
    if cause.saves_money and rules.consolidate_after is None:
        return Blocker(BlockReason.POLICY, f"NodePool {pool.name} has consolidateAfter: Never")
    if cause is Cause.UNDERUTILIZED and rules.policy == "WhenEmpty":
        return Blocker(BlockReason.POLICY, f"NodePool {pool.name} has consolidationPolicy: WhenEmpty")
    return None


def too_soon(cluster: Cluster, managed: ManagedNode, pool: Pool, cause: Cause, now: float) -> Blocker | None:
    """What keeps a saving from being looked for yet."""
    if not cause.saves_money:
        return None
    if (node_class := cluster.get(NodeClassSettings, pool.node_class)) and node_class.has_outage:
        detail = f"its instance could not be ended now: {node_class.problem}"
        return Blocker(BlockReason.BUSY, detail, f"Wait until the node class {pool.node_class} is Ready.")
    if cause is not Cause.EMPTY and managed.known_price is None:
        detail = "it has no price, so what moving its pods would save is unknown"
        remedy = "Have the catalog list and price the type and capacity type which the node's labels name."
        return Blocker(BlockReason.UNMANAGED, detail, remedy)
    after = pool.disruption.consolidate_after
    quiet_since = max(managed.last_pod_event or 0.0, managed.initialized or 0.0)
    if after and quiet_since and now < quiet_since + after:
        detail = f"a pod came or went within the consolidateAfter of NodePool {pool.name}, {after:g}s"
        return Blocker(BlockReason.CONSOLIDATE_AFTER, detail)
    if pool.headroom and (why := why_halted(cluster, pool)):
        return Blocker(BlockReason.HEADROOM, f"NodePool {pool.name} could not replace its headroom: {why}")
    return None


def backing_off(cluster: Cluster, pool: str, cause: Cause, drift: str) -> Blocker | None:
    """Whether such removals have missed their purpose of late. `drift` says how the node has drifted."""
    if cause is Cause.EMPTY:
        return None
    purpose, subject = (Purpose.DRIFT, drift) if cause.renews else (Purpose.SAVING, LASTING)
    found = in_force(cluster, pool, purpose) or in_force(cluster, pool, purpose, subject)
    return None if found is None else Blocker(BlockReason.BACKING_OFF, found.cause, found.remedy)
