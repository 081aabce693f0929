"""What is proven about the cost of the cheapest plan."""

from collections.abc import Sequence, Set
from dataclasses import replace

from autoscaler.headroom import is_headroom
from autoscaler.provisioning.draft import Fidelity
from autoscaler.provisioning.rounds import Round
from autoscaler.solver.deadline import Deadline
from autoscaler.solver.problem import Problem

_SHORTEST_PROOF = 2.0


def bounds_of(rounds: Sequence[Round], placed: Set[str], cost: float) -> tuple[float | None, float | None]:
    """The plan's `lower_bound` and `spread_bound`. `placed` holds the keys of the pods that have a place."""
    if not cost:
        return 0.0, 0.0
    first = rounds[0]
    sites, proven = first.draft.sites, first.solution.lower_bound
    as_solved = not first.repairs and {each.pod.key for each in first.placed} == placed
    fidelity = first.draft.fidelity if as_solved and proven is not None else Fidelity.TIGHTER
    loose = proven if fidelity is Fidelity.EXACT else _relaxed_bound(first, placed, fidelity)
    tight = loose if fidelity is Fidelity.TIGHTER else max(proven or 0, loose or 0)
    # The solver's costs include per-node prices, of which an instance's own is at least this share.
    share = float((sites.shelf.price / sites.shelf.cost)[sites.templates].min(initial=1.0))
    lower, spread = (None if bound is None else min(bound * share, cost) for bound in (loose, tight))
    return lower, spread


def _relaxed_bound(first: Round, placed: Set[str], fidelity: Fidelity) -> float | None:
    """From a problem that keeps only the rules about single nodes, for the pods that were placed."""
    draft = first.draft
    if draft.options.greedy_only:
        return None
    from autoscaler.solver.bounds import fractional_bound
    from autoscaler.solver.proof import proven_bound

    counts = [sum(pod.key in placed and not is_headroom(pod) for pod in each.pods) for each in draft.batches]
    groups = tuple(
        replace(group, count=count, allowed=suitable)
        for group, count, suitable in zip(first.problem.groups, counts, draft.suitable, strict=True)
    )
    deadline = Deadline.after(max(draft.options.time_limit / 4, _SHORTEST_PROOF), draft.options.clock)
    kinds = replace(first.problem.kinds, max_count=draft.sites.max_count)
    if not any(counts):
        return 0.0
    if fidelity is Fidelity.TIGHTER:
        return fractional_bound(Problem(kinds, groups), deadline)
    # Only the spreads were stricter than the rules, so the other caps hold for every valid plan.
    caps = tuple(cap for cap in first.problem.caps if cap not in draft.spread_caps)
    return proven_bound(Problem(kinds, groups, caps), first.solution, deadline)
