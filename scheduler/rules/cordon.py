"""A cordoned node takes only pods that tolerate the cordon."""

from collections.abc import Iterator

from scheduler.model.taints import CORDON, tolerated
from scheduler.rules.ask import Ask, Reason, Refusal
from scheduler.state.arrays import Rows

CORDONED = Reason("node(s) were unschedulable")


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    nodes = ask.view.nodes
    if not tolerated(CORDON, ask.pod.shape.tolerations):
        cordoned = nodes.cached(CORDON, lambda: nodes.amounts(CORDON, lambda node: node.unschedulable) > 0)
        yield CORDONED, cordoned[rows]
