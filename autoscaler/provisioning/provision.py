"""The cheapest nodes for the pods that wait, and a place for each pod."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from autoscaler.api.external.provisioning_request import request_of
from autoscaler.cost_unit import cost_unit
from autoscaler.placement.default_spread import is_moving, replica_of
from autoscaler.placement.pinning import pinning_keys
from autoscaler.provisioning.attempt import Attempt
from autoscaler.provisioning.gang_trials import with_gang_trials
from autoscaler.provisioning.gangs import with_whole_gangs
from autoscaler.provisioning.plan import NEARLY_FREE, Crowding, Options, Plan
from autoscaler.provisioning.requests.placeholders import as_gangs, out_of_gang
from autoscaler.solver.deadline import Deadline
from scheduler.config.profile import ProfileFor
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster

_DEFAULTS = Options()
_SHARE_FOR_ANOTHER_TRY = 0.4


def provision(
    cluster: Cluster, pods: Iterable[Pod], profile_for: ProfileFor, options: Options = _DEFAULTS
) -> Plan:
    """Plans the pods anew, also those that have a placement now. The cluster is left as it was."""
    waiting = list({pod.key: pod for pod in pods}.values())
    with cluster.trial():
        for pod in (waiting := as_gangs(cluster, waiting)):
            cluster.release(pod.key)
            if pod.key not in cluster.all(Pod):  # a rule may count the pods that wait
                cluster.set(Pod, pod.key, pod)
        plan = with_whole_gangs(
            cluster,
            waiting,
            profile_for,
            options,
            lambda some: _Attempts(cluster, some, profile_for, options).best(),
        )
        if not is_moving(cluster):
            plan = with_gang_trials(cluster, plan, profile_for, options)
    plan = replace(plan, unit=cost_unit(cluster))
    return _out_of_gangs(plan) if any(map(request_of, waiting)) else plan


def _out_of_gangs(plan: Plan) -> Plan:
    return replace(
        plan,
        launches=tuple(replace(each, pods=tuple(map(out_of_gang, each.pods))) for each in plan.launches),
        placements=tuple(replace(each, pod=out_of_gang(each.pod)) for each in plan.placements),
        unplaced=tuple(replace(each, pod=out_of_gang(each.pod)) for each in plan.unplaced),
    )


class _Attempts:
    """What the solver cannot weigh is tried both ways."""

    def __init__(self, cluster: Cluster, pods: list[Pod], profile_for: ProfileFor, options: Options) -> None:
        self._cluster, self._pods, self._profile_for, self._options = cluster, pods, profile_for, options
        self._deadline = Deadline.after(options.time_limit, options.clock)
        self._pinning = set() if is_moving(cluster) else pinning_keys(cluster, pods)

    def best(self) -> Plan:
        mixed = 1 < len(self._pinning) < len(self._pods)
        first = self._attempt(self._options.time_limit * (1 - mixed * _SHARE_FOR_ANOTHER_TRY))
        plan = first.plan()
        if plan.unplaced and self._options.crowding is Crowding.LAST_RESORT:
            plan = self._crowded_if_need_be(first, plan)
        return self._pinning_fewer(plan) if mixed else plan

    def _crowded_if_need_be(self, first: Attempt, plan: Plan) -> Plan:
        """Gives up the default spread of the workloads that lack places, and then of all, if that helps."""
        every = first.spread_by_default
        short = every & set(map(replica_of, first.hopeful(plan)))
        for crowded in filter(None, dict.fromkeys((short, every))):
            if not first.hopeful(plan):
                break
            options = self._options
            self._options = replace(options, crowded=options.crowded | crowded)
            other = self._attempt(self._seconds_for_another()).plan()
            if self._shortfall(other) < self._shortfall(plan):
                plan = other
            else:
                self._options = options
        return plan

    def _pinning_fewer(self, plan: Plan) -> Plan:
        """A plan that gives the pods that cannot move nodes of their own, if that is nearly free."""
        pins = [{pod.key in self._pinning for pod in each.pods} for each in plan.launches]
        if len(pins) < 2 or {True, False} not in pins:
            return plan
        other = self._attempt(self._seconds_for_another()).plan(pinning_first=True)
        extra = other.cost - plan.cost
        same_pods = {each.pod.key for each in other.unplaced} == {each.pod.key for each in plan.unplaced}
        affordable = extra <= NEARLY_FREE * plan.cost
        frees = self._pinned_price(plan) - self._pinned_price(other)
        if not (same_pods and affordable and frees > max(extra, 0) and other.unmet == plan.unmet):
            return plan
        bounds = (plan.lower_bound, plan.spread_bound)
        lower, spread = (None if each is None else min(each, other.cost) for each in bounds)
        return replace(other, lower_bound=lower, spread_bound=spread, bounds_ignore=plan.bounds_ignore)

    def _attempt(self, seconds: float) -> Attempt:
        options = replace(self._options, time_limit=seconds)
        return Attempt(self._cluster, self._pods, self._profile_for, options)

    def _seconds_for_another(self) -> float:
        return max(self._deadline.remaining, self._options.time_limit * _SHARE_FOR_ANOTHER_TRY)

    def _shortfall(self, plan: Plan) -> list[int]:
        """The unplaced pods by priority, the highest first. Less is better."""
        left = Counter(each.pod.priority for each in plan.unplaced)
        return [left[priority] for priority in sorted({pod.priority for pod in self._pods}, reverse=True)]

    def _pinned_price(self, plan: Plan) -> float:
        return sum(each.price for each in plan.launches if any(pod.key in self._pinning for pod in each.pods))
