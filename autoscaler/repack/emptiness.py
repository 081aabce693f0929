"""Finds the empty nodes that can go at once. That takes no search."""

from collections.abc import Iterable, Iterator

from autoscaler.cost_unit import cost_unit
from autoscaler.disruption.causes import Cause, Removal
from autoscaler.headroom import may_hold_a_buffer
from autoscaler.inventory import ManagedNode
from autoscaler.pool import Pool
from autoscaler.pool_limits import staying
from autoscaler.prepaid import Coverage, beyond_nodes
from autoscaler.repack.candidates.shortlist import RemovalCheck
from autoscaler.repack.commitments import with_commitments
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Repack, Step, Wave, steps_of
from scheduler.state.cluster import Cluster


def unneeded_nodes(
    cluster: Cluster, empty: Iterable[ManagedNode], going: frozenset[str]
) -> Iterator[ManagedNode]:
    """Those that their pools do not need, the most expensive first. Spare room takes a plan to judge."""
    spare = {
        pool.name: sum(each.key not in going for each in staying(cluster, pool).nodes) - pool.min_nodes
        for pool in cluster.all(Pool).values()
        if not pool.headroom
    }
    for managed in sorted(empty, key=lambda each: (-each.price, each.key)):
        if spare.get(managed.pool, 0) > 0 and not may_hold_a_buffer(cluster, managed.key):
            spare[managed.pool] -= 1
            yield managed


def remove_empty(cluster: Cluster, options: RepackOptions, now: float, quiet: float) -> Repack:
    """A step for each, in waves that keep to the budgets.

    A pod that is stopping, or went less than `quiet` seconds ago, may be about to come back.
    """
    check, pools = RemovalCheck(cluster, options, now), cluster.all(Pool)
    ours = [m for m in cluster.all(ManagedNode).values() if not m.leaving and m.key not in options.going]
    still = (each for each in ours if now >= (each.last_pod_event or 0.0) + quiet)
    empty = (each for each in still if all(pod.belongs_to_node for pod in cluster.bound.pods_on(each.key)))
    free = (each for each in empty if not check.blocker(each, Cause.EMPTY))
    real = [each for each in free if not (options.dry_run or pools[each.pool].disruption.dry_run)]
    waves: dict[int, list[Step]] = {}
    counts = dict.fromkeys(pools, 0)
    for part, each in enumerate(unneeded_nodes(cluster, real, options.going)):
        step = Step((Removal(each.key, each.pool, Cause.EMPTY, each.price),), part=part)
        waves.setdefault(counts[each.pool] // check.allowance(each.pool, Cause.EMPTY), []).append(step)
        counts[each.pool] += 1
    found = with_commitments(cluster, [Wave(tuple(waves[number])) for number in sorted(waves)])
    cost = sum(each.price for each in ours) + beyond_nodes(cluster, Coverage.of_nodes(cluster, ours))
    return Repack(
        cost, cost - sum(step.saving for step in steps_of(found)), tuple(found), unit=cost_unit(cluster)
    )
