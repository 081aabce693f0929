"""A pod with a hard requirement that is not implemented goes nowhere."""

from collections.abc import Iterator

from scheduler.rules.ask import Ask, Reason, Refusal
from scheduler.state.arrays import Rows

UNSUPPORTED = Reason("the pod uses {}, which Kubestow does not implement", about_pod=True)


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    for feature in ask.pod.shape.unsupported:
        yield UNSUPPORTED.about(feature), ask.view.nodes.present[rows]
