"""What is proven about the cost of the cheapest plan."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from autoscaler.headroom import is_headroom
from autoscaler.provisioning.draft import Fidelity
from autoscaler.provisioning.rounds import Round
from autoscaler.solver.problem import Problem


def bounds_of(
    rounds: Sequence[Round], placed: Collection[str], cost: float
) -> tuple[float | None, float | None]:
    """The plan's `lower_bound` and `spread_bound`. `placed` holds the keys of the pods that have a place."""
    if not cost:
        return 0.0, 0.0
    first = rounds[0]
    sites, proven = first.draft.sites, first.solution.lower_bound
    whole = not first.repairs and {each.pod.key for each in first.placed} <= set(placed)
    fidelity = first.draft.fidelity if whole and proven is not None else Fidelity.TIGHTER
    if len(placed) != len(first.placed):
        fidelity = Fidelity.TIGHTER
    loose = proven if fidelity is Fidelity.EXACT else _relaxed_bound(first, placed)
    tight = loose if fidelity is Fidelity.TIGHTER else max(proven or 0, loose or 0)
    # The solver's costs include per-node prices, of which an instance's own is at least this share.
    share = float((sites.shelf.price / sites.shelf.cost)[sites.templates].min(initial=1.0))
    lower, spread = (None if bound is None else min(bound * share, cost) for bound in (loose, tight))
    return lower, spread


def _relaxed_bound(first: Round, placed: Collection[str]) -> float | None:
    """From a problem that keeps only what the rules are sure to demand of the pods that were placed."""
    draft = first.draft
    if draft.options.greedy_only:
        return None
    from autoscaler.solver.bounds import fractional_bound

    counts = [
        sum(pod.key in placed and not is_headroom(pod) for pod in batch.pods) for batch in draft.batches
    ]
    kept = {old: new for new, old in enumerate(group for group, count in enumerate(counts) if count)}
    groups = tuple(
        replace(first.problem.groups[old], count=counts[old], allowed=draft.suitable[old], penalty=None)
        for old in kept
    )
    caps = tuple(
        replace(cap, groups=tuple(kept[group] for group in cap.groups))
        for cap in draft.exact_caps
        if kept.keys() >= set(cap.groups)
    )
    return fractional_bound(Problem(first.problem.kinds, groups, caps)) if groups else 0.0
