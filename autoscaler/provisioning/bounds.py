"""What is proven about the cost of the cheapest plan."""

from collections.abc import Collection, Sequence

from autoscaler.provisioning.draft import Fidelity
from autoscaler.provisioning.rounds import Round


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
    loose = proven if fidelity is Fidelity.EXACT else None
    tight = loose if fidelity is Fidelity.TIGHTER else max(proven or 0, loose or 0)
    # The solver's costs include per-node prices, of which an instance's own is at least this share.
    share = float((sites.shelf.price / sites.shelf.cost)[sites.templates].min(initial=1.0))
    lower, spread = (None if bound is None else min(bound * share, cost) for bound in (loose, tight))
    return lower, spread
