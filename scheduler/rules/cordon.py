"""A cordoned node takes only pods that tolerate the cordon."""

from collections.abc import Iterator

from scheduler.model.node import Node
from scheduler.model.taints import CORDON, tolerated
from scheduler.rules.ask import Ask, Reason, Refusal
from scheduler.state.arrays import Rows

CORDONED = Reason("node(s) were unschedulable")


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    nodes = ask.view.nodes
    cordoned = nodes.cached("cordoned", lambda: nodes.unless_empty(nodes.amounts(CORDON, _is_cordoned) > 0))
    if cordoned is not None and not tolerated(CORDON, ask.pod.shape.tolerations):
        yield CORDONED, cordoned[rows]


def _is_cordoned(node: Node) -> bool:
    return node.unschedulable
