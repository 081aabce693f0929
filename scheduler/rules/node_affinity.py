"""A node must match the pod's node selector and required node affinity, and the profile's."""

from collections.abc import Iterator

from scheduler.model.shape import Shape
from scheduler.rules.ask import Ask, Reason, Refusal
from scheduler.state.arrays import Mask, Rows
from scheduler.state.nodes import NodeTable

NOT_SELECTED = Reason("node(s) didn't match Pod's node affinity/selector")
NOT_ENFORCED = Reason("node(s) didn't match scheduler-enforced node affinity")


def selected_nodes(nodes: NodeTable, shape: Shape) -> Mask:
    selected = nodes.matching(shape.node_selector)
    return selected if shape.node_affinity is None else selected & nodes.matching_any(shape.node_affinity)


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    nodes, shape, added = ask.view.nodes, ask.pod.shape, ask.profile.added_affinity
    allowed = nodes.present[rows]
    if added is not None and added.required is not None:
        allowed = nodes.matching_any(added.required)[rows]
        yield NOT_ENFORCED, ~allowed
    if shape.node_selector or shape.node_affinity is not None:
        yield NOT_SELECTED, allowed & ~selected_nodes(nodes, shape)[rows]
