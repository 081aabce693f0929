"""A whole repack: which nodes may go, the search, the waves, and why the rest stay."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from autoscaler.cost_unit import cost_unit
from autoscaler.disruption.blockers import Blocker, BlockReason
from autoscaler.disruption.causes import Cause
from autoscaler.disruption.overdue import overdue
from autoscaler.disruption.pods import needs_moving
from autoscaler.disruption.policy import DisruptionPolicy
from autoscaler.inventory import ManagedNode, available_offerings, closing_offerings
from autoscaler.pool import Pool
from autoscaler.prepaid import beyond_nodes, least_bill
from autoscaler.repack.blocker_prices import BlockerPricer, within_gap
from autoscaler.repack.bounds import bounds_of
from autoscaler.repack.candidates.disruption_cost import disruption_costs
from autoscaler.repack.candidates.nodes import candidates_of, constrained_stayers, pods_to_move
from autoscaler.repack.candidates.preferences import MoveConstraints
from autoscaler.repack.candidates.prepaid import in_turn
from autoscaler.repack.candidates.shortlist import Shortlist, shortlist
from autoscaler.repack.candidates.waste import price_by_shape
from autoscaler.repack.changes import ClusterChanges
from autoscaler.repack.memory import SearchMemory, VainTry
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import BlockedNode, Repack, Wave, steps_of
from autoscaler.repack.requested import requested_on
from autoscaler.repack.search.improve import RepackSearch
from autoscaler.repack.search.sweeps import Sweeps
from autoscaler.repack.search.target import Target
from autoscaler.repack.search.tries import EarlierTries
from autoscaler.repack.simulate import carry_out
from autoscaler.repack.turned_down import turned_down
from autoscaler.repack.waves.fallbacks import with_affordable_fallbacks
from autoscaler.repack.waves.naming import renumbered
from autoscaler.repack.waves.route import Router
from autoscaler.solver.deadline import Deadline
from scheduler.config.profile import ProfileFor
from scheduler.model.shape import Shape
from scheduler.state.cluster import Cluster

_BOUND_SHARE = 0.2
_PRICING_SHARE = 0.1
_FIRST_ATTEMPT_SHARE = 0.9
_LEAST_RETRY_SHARE = 0.15
_DRIFT_SECONDS = 2.0
_SHORTEST_STAY_SECONDS = 3600.0

_FOR_THE_BUDGETS = Blocker(BlockReason.NODE_BUDGET, "the budgets let other nodes go first")
_FOR_A_PLACE = Blocker(
    BlockReason.BUSY, "it waits for the place that another node frees in its capacity reservation"
)
_DRY = Blocker(BlockReason.DRY_RUN, "it would go if this were not a dry run")
_STUCK = Blocker(
    BlockReason.NO_SAFE_ORDER, "no order of evictions keeps its pods' constraints and the pools' limits"
)
_FAIR = Blocker(BlockReason.NOT_WORTH_IT, "nothing was found that saves enough to be worth moving its pods")
_UNSEEN = Blocker(BlockReason.NOT_SEARCHED, "nothing that saves enough was found before the time limit")


def repack(cluster: Cluster, profile_for: ProfileFor, options: RepackOptions, now: float) -> Repack:
    """`now` is Unix seconds. The cluster is left as it was."""
    found = repack_if_changed(cluster, profile_for, replace(options, memory=SearchMemory()), now)
    assert found is not None
    return found


def repack_if_changed(
    cluster: Cluster, profile_for: ProfileFor, options: RepackOptions, now: float
) -> Repack | None:
    """Searches only what has changed since the repack that left `options.memory`. None if nothing has."""
    deadline = Deadline.after(options.time_limit, options.clock)
    with cluster.trial():
        for managed in filter(None, (cluster.get(ManagedNode, name) for name in options.going)):
            cluster.put(replace(managed, leaving=True))
        names = {name for name, each in cluster.all(ManagedNode).items() if not each.leaving}
        options = _clear_of_ending_reservations(cluster, options, now)
        _shun_advised_offerings(cluster)
        listed = shortlist(cluster, names, options, now)
        costs = disruption_costs(cluster, listed.free, options, now)
        changes = ClusterChanges(cluster, options.memory, listed, costs, now)
        if not changes.matter:
            return None
        options = replace(options, memory=changes.memory())
        found = _repack(cluster, profile_for, options, now, listed, deadline)
    if not found.waves and (found.settled or found.dry_waves):
        found = replace(found, memory=replace(found.memory, situation=changes.situation))
    if found.lower_bound is None:
        return found
    return replace(found, bound_for=requested_on(cluster, cluster.all(ManagedNode)))


def _clear_of_ending_reservations(cluster: Cluster, options: RepackOptions, now: float) -> RepackOptions:
    """No pod is moved to where it would soon be drained again. Call it inside a trial."""
    known = available_offerings(cluster)
    if not (ending := closing_offerings(known.catalog, now, _SHORTEST_STAY_SECONDS)):
        return options
    cluster.put(replace(known, unavailable=known.unavailable | ending))
    nodes = cluster.all(ManagedNode).values()
    return replace(options, ending=frozenset(m.key for m in nodes if m.offering and m.offering.key in ending))


def _shun_advised_offerings(cluster: Cluster) -> None:
    """A node that goes on the cloud's advice is not replaced by its like. Call it inside a trial."""
    known, nodes = available_offerings(cluster), cluster.all(ManagedNode).values()
    if shunned := known.shunned.union(m.offering.key for m in nodes if m.advised_away and m.offering):
        cluster.put(replace(known, unavailable=known.unavailable | shunned))


def _repack(
    cluster: Cluster,
    profile_for: ProfileFor,
    options: RepackOptions,
    now: float,
    listed: Shortlist,
    deadline: Deadline,
) -> Repack:
    ours = {name: each for name, each in sorted(cluster.all(ManagedNode).items()) if not each.leaving}
    pods = {name: [pod for pod in cluster.planned.pods_on(name) if needs_moving(pod)] for name in ours}
    pod_prices = price_by_shape(cluster, (pod for found in pods.values() for pod in found))
    searching = deadline.share(1 - _BOUND_SHARE) if options.bound else deadline
    taken = frozenset(cluster.all(ManagedNode))
    planner = _RepackPlanner(cluster, profile_for, options, now, pod_prices, taken, deadline)
    dry_names = {name for name, each in ours.items() if options.dry_run or _is_dry(cluster, each)}
    if dry_names and Cause.EXPIRED in options.causes:  # a dry run does not extend a node's life
        dry_names -= {each.node for each in overdue(cluster, now) if each.cause is Cause.EXPIRED}
    real_share = 1 - len(dry_names) / max(len(ours), 1)
    real = planner.plan(listed.only(ours.keys() - dry_names), searching.share(real_share))
    with cluster.trial():
        if dry_names and real.waves:
            carry_out(cluster, steps_of(real.waves))
            listed = shortlist(cluster, dry_names, options, now)
        dry = planner.plan(listed.only(dry_names), searching)
    # What a dry run has found stays to be found, so its nodes are all searched again after any change.
    tries = real.tries if dry.waves else real.tries | dry.tries

    beyond = beyond_nodes(cluster)
    cost = sum(each.price for each in ours.values()) + beyond
    after = cost - sum(step.saving for step in steps_of(real.waves))
    blockers = dict.fromkeys(dry_names, _DRY) | real.blockers | dry.blockers
    used = {name: sum(pod_prices[pod.shape] for pod in pods[name]) for name in blockers}
    for move in (move for step in steps_of(real.waves) for move in step.moves if move.target in used):
        used[move.target] += pod_prices.get(move.pod.shape, 0.0)
    unused = {name: max(ours[name].price - used[name], 0.0) for name in blockers}
    seconds = min(deadline.remaining, options.time_limit * _BOUND_SHARE)
    lower, spread, prices = None, None, {}
    if options.bound:
        of_nodes = after - beyond - sum(step.committed for step in steps_of(real.waves))
        bounds = bounds_of(cluster, of_nodes, profile_for, options, seconds)
        lower, spread = (least_bill(cluster, each) for each in bounds)
        pricer = BlockerPricer(
            cluster, profile_for, options, now, pod_prices, unused, real.closed | dry.closed
        )
        pricing = Deadline.after(options.time_limit * _PRICING_SHARE, options.clock)
        prices = pricer.prices(blockers, steps_of(real.waves), list(steps_of(dry.waves)), pricing)
        prices = within_gap(prices, after - (lower or 0.0))
        blockers |= turned_down(cluster, blockers, prices, options, now)
        blockers |= _with_other_reasons(cluster, blockers, prices, options, now)
    blocked = [
        BlockedNode(name, ours[name].pool, blocker, ours[name].price, prices.get(name, 0.0), name in prices)
        for name, blocker in blockers.items()
    ]
    blocked.sort(key=lambda each: (-each.waste, -unused[each.node], each.node))
    result = Repack(cost, max(after, 0.0), real.waves, dry.waves, tuple(blocked), unit=cost_unit(cluster))
    settled, memory = real.settled and dry.settled, replace(options.memory, tries=tries)
    return replace(result, lower_bound=lower, spread_bound=spread, settled=settled, memory=memory)


def _with_other_reasons(
    cluster: Cluster,
    blockers: Mapping[str, Blocker],
    prices: Mapping[str, float],
    options: RepackOptions,
    now: float,
) -> dict[str, Blocker]:
    """A node's price is saved only once all of its blockers are lifted, so a priced one names them all."""
    policy, found = DisruptionPolicy(cluster, now, options.circumstances), {}
    for name in (name for name, price in prices.items() if price > 0):
        first, every = blockers[name], policy.node_blockers(name, Cause.UNDERUTILIZED)
        if others := dict.fromkeys(each.reason for each in every if each.reason is not first.reason):
            found[name] = replace(first, detail=f"{first.detail} (also blocked by {', '.join(others)})")
    return found


def _is_dry(cluster: Cluster, managed: ManagedNode) -> bool:
    pool = cluster.get(Pool, managed.pool)
    return pool is not None and pool.disruption.dry_run


@dataclass(frozen=True, slots=True)
class _Result:
    waves: tuple[Wave, ...]
    blockers: dict[str, Blocker]
    """Why nodes stay."""
    settled: bool
    stuck: frozenset[str] = frozenset()
    """The nodes that the search would remove, but for which no valid turn was found."""
    closed: frozenset[str] = frozenset()
    tries: dict[tuple[int, str], VainTry] = field(default_factory=dict)

    def merit(self) -> tuple[int, float]:
        steps = list(steps_of(self.waves))
        renewed = sum(each.cause.renews for step in steps for each in step.removals)
        return renewed, sum(step.saving for step in steps)


@dataclass(frozen=True, slots=True)
class _RepackPlanner:
    cluster: Cluster
    profile_for: ProfileFor
    options: RepackOptions
    now: float
    pod_prices: Mapping[Shape, float]
    taken: frozenset[str]
    """Names that no launch may have."""
    limit: Deadline

    def plan(self, listed: Shortlist, deadline: Deadline) -> _Result:
        if not (names := dict.fromkeys((*listed.free, *listed.drifted, *listed.blockers))):
            return _Result((), {}, True)
        least = deadline.remaining * _LEAST_RETRY_SHARE
        best = last = self._attempt(listed, deadline.share(_FIRST_ATTEMPT_SHARE))
        stuck = set(last.stuck)
        # The search knows nothing of order. Without the nodes at fault, or one at a time, it may find a way.
        for without, only_singles in ((frozenset(stuck), False), (frozenset[str](), True)):
            if last.stuck:
                again = Deadline.after(max(deadline.remaining / 2, least), deadline.clock)
                last = self._attempt(listed.without(without), again, only_singles)
                stuck |= last.stuck
                best = max(best, last, key=_Result.merit)
        taken = {*self.cluster.planned.nodes.row_of, *self.taken}
        waves = renumbered(with_affordable_fallbacks(self.cluster, best.waves), taken)
        gone = {each.node for step in steps_of(waves) for each in step.removals}
        known = {**best.blockers, **dict.fromkeys(stuck, _STUCK), **listed.blockers}
        usual = _FAIR if best.settled else _UNSEEN
        blockers = {name: known.get(name, usual) for name in names if name not in gone}
        # A node that stays for a reason that only a search finds is searched each time.
        tries = {key: each for key, each in best.tries.items() if key[1] not in known}
        return _Result(waves, blockers, best.settled, closed=listed.closed, tries=tries)

    def _attempt(self, listed: Shortlist, deadline: Deadline, only_singles: bool = False) -> _Result:
        cluster, constraints = self.cluster, MoveConstraints(self.cluster, self.profile_for)
        pods = {name: pods_to_move(cluster, name) for name in (*listed.free, *listed.drifted)}
        candidates = candidates_of(cluster, pods, self.profile_for, constraints, self.now)
        prices = disruption_costs(cluster, candidates, self.options, self.now)
        with cluster.trial():
            for each in constrained_stayers(cluster, constraints) if candidates else ():
                cluster.put(each)
            target = Target(cluster, candidates, self.profile_for, listed.free)
            search = RepackSearch(target, prices, listed.closed, self.profile_for, self.options)
            search.drop_empty()
            self._replace_drifted(search, listed, deadline)
            tries = EarlierTries(self.options.memory)
            sweeps = Sweeps(search, self.pod_prices, self.options, tries)
            layout, settled = sweeps.run(deadline, self.limit, only_singles=only_singles)
        waves, stuck = Router(cluster, candidates, self.profile_for, self.options, self.now).route(layout)
        staying = candidates.keys() - {each.node for each in layout.removals}
        return _Result(tuple(waves), search.findings, settled, stuck, tries=tries.of(staying))

    def _replace_drifted(self, search: RepackSearch, listed: Shortlist, deadline: Deadline) -> None:
        """One wave's worth. The next repack goes on, and has seen by then whether the new nodes work."""
        for pool, allowed in listed.drift_allowances.items():
            waiting = [name for name, each in listed.drifted.items() if each.pool == pool]
            waiting = [name for name in waiting if not search.target.is_gone(name)]
            while waiting and allowed:
                if not (group := list(islice(in_turn(self.cluster, waiting, self.now), allowed))):
                    break
                waiting = [name for name in waiting if name not in group]
                search.improve(group, min(deadline.remaining / 2, _DRIFT_SECONDS), listed.drifted)
                allowed -= sum(map(search.target.is_gone, group))
                if deadline.passed:
                    break
            for name in waiting:
                why = _FOR_A_PLACE if allowed and not deadline.passed else _FOR_THE_BUDGETS
                search.findings[name] = replace(
                    why, detail=f"{listed.drifted[name].detail}, but {why.detail}"
                )
