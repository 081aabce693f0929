"""A pod must tolerate a node's NoSchedule and NoExecute taints."""

from collections.abc import Iterator

from scheduler.rules.ask import Ask, Reason, Refusal
from scheduler.state.arrays import Rows

UNTOLERATED = Reason("node(s) had untolerated taint(s)")


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    yield UNTOLERATED, ~ask.view.nodes.tolerated_by(ask.pod.shape.tolerations)[rows]
