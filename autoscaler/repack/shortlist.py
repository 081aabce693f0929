"""Sorts our nodes into those that may go, those that are held, and those that must take no pods."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache

from autoscaler.fleet import Machine
from autoscaler.pool import Pool
from autoscaler.repack.budgets import allowance
from autoscaler.repack.holds import Holds
from autoscaler.repack.movable import needs_moving
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Blocker, Cause, Obstacle, Removal
from autoscaler.repack.overdue import overdue
from scheduler.state.cluster import Cluster, Expected

_PASSING = (Obstacle.CONSOLIDATE_AFTER, Obstacle.NODE_BUDGET)


@dataclass(frozen=True, slots=True)
class Shortlist:
    free: list[str]
    """They may go if that saves enough."""
    drifted: dict[str, Removal]
    """They may go whatever it saves, the oldest first."""
    drift_allowances: dict[str, int]
    blockers: dict[str, Blocker]
    closed: frozenset[str]
    """They take no pods, because they are about to go or have yet to come."""

    def without(self, names: Collection[str]) -> "Shortlist":
        drifted = {name: each for name, each in self.drifted.items() if name not in names}
        return replace(self, free=[name for name in self.free if name not in names], drifted=drifted)


def shortlist(cluster: Cluster, names: Collection[str], options: RepackOptions, now: float) -> Shortlist:
    holds, machines = Holds(cluster, options, now), cluster.all(Machine)

    @cache
    def allowed(pool: str, cause: Cause) -> int:
        return allowance(cluster, cluster.all(Pool)[pool], cause, now)

    def blocker(machine: Machine, cause: Cause) -> Blocker | None:
        found = holds.first(machine, cause)
        if found is None and not allowed(machine.pool, cause):
            detail = f"the budgets of NodePool {machine.pool} let no node go now for the reason {cause}"
            return Blocker(Obstacle.NODE_BUDGET, detail)
        return found

    due = overdue(cluster, now) if options.replace_drifted else []
    drifting = (each for each in due if each.cause is Cause.DRIFTED and each.node in names)
    drifted = {each.node: each for each in drifting if not blocker(machines[each.node], Cause.DRIFTED)}
    free, blockers, closed = [], {}, {*cluster.all(Expected), *(each.node for each in due)}
    for name in sorted(names):
        empty = not any(map(needs_moving, cluster.bound.pods_on(name)))
        found = blocker(machines[name], Cause.EMPTY if empty else Cause.UNDERUTILIZED)
        if found is None:
            free.append(name)
        elif name not in drifted:
            blockers[name] = found
            if empty and found.obstacle in _PASSING:
                closed.add(name)
    allowances = {each.pool: allowed(each.pool, Cause.DRIFTED) for each in drifted.values()}
    return Shortlist(free, drifted, allowances, blockers, frozenset(closed))
