"""Shows the ledger as metrics, with a bounded number of series."""

from collections import Counter

from autoscaler.cost.accounts import OTHER
from autoscaler.cost.allocation import CostSplit, Payer
from autoscaler.cost.ledger import CostLedger
from kubestow.observability import metrics

MOST_NAMESPACES = 100
MOST_WORKLOADS = 100


def export(ledger: CostLedger | None) -> None:
    """None takes the series away, so that only one replica has them."""
    for family in metrics.LEDGER:
        family.clear()
    if ledger is None:
        return
    total = ledger.total
    metrics.UNPRICED.labels("nodes").set(ledger.hourly.unpriced_nodes)
    metrics.UNPRICED.labels("node_hours").set(total.unpriced_node_hours)
    if not ledger.has_prices:  # a total that stands still would say that the nodes are free
        return
    figures = {"spent": total.spent, "floor": total.floor, "spent_with_floor": total.spent_with_floor}
    for figure, dollars in (figures | {"saved": total.saved}).items():
        metrics.LEDGER_DOLLARS.labels(figure).set(dollars)
    for period, split in (("total", ledger.spent), ("hour", ledger.hourly)):
        for state, dollars in split.idle.items():
            metrics.IDLE_DOLLARS.labels(state.value, period).set(dollars)
        _export_payers(split, period)


def _export_payers(split: CostSplit, period: str) -> None:
    for number, (namespace, dollars) in enumerate(split.by_namespace().items()):
        metrics.NAMESPACE_DOLLARS.labels(namespace if number < MOST_NAMESPACES else OTHER, period).inc(
            dollars
        )
    largest = dict(Counter(split.workloads).most_common(MOST_WORKLOADS))
    for payer, dollars in largest.items():
        metrics.WORKLOAD_DOLLARS.labels(*payer, period).inc(dollars)
    if rest := sum(dollars for payer, dollars in split.workloads.items() if payer not in largest):
        metrics.WORKLOAD_DOLLARS.labels(*Payer(OTHER, OTHER, ""), period).inc(rest)
