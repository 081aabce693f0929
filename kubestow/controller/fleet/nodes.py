"""Changes to Node objects, each with the version that it was decided on as a precondition."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from autoscaler.api.nodeclaim import NodeClaim
from kubestow.controller.context import Context
from kubestow.kube.decode.nodes import decode_node
from kubestow.kube.errors import NotFound
from kubestow.kube.resources import NODES
from scheduler.model.node import Node
from scheduler.model.taints import NO_SCHEDULE, Taint

DISRUPTED = Taint("kubestow.io/disrupted", "", NO_SCHEDULE)
DRAINING_LABELS = {"node.kubernetes.io/exclude-from-external-load-balancers": "kubestow"}


async def edit_node(
    context: Context,
    node: Node,
    *,
    labels: Mapping[str, str | None] | None = None,
    annotations: Mapping[str, str | None] | None = None,
    add_taints: Iterable[Taint] = (),
    remove_taints: Iterable[str] = (),
    add_finalizer: str = "",
    remove_finalizer: str = "",
) -> Node:
    """Returns the node as written. A value of None removes a label or an annotation. Raises Conflict."""
    # The taints are read afresh because the list is replaced whole, and the model lacks their timeAdded.
    current = await context.client.get(NODES, node.name)
    if current["metadata"]["uid"] != node.uid:
        raise NotFound(404, f"the name {node.name} has passed to another node")
    unwanted = set(remove_taints)
    taints = [each for each in current["spec"].get("taints", ()) if each["key"] not in unwanted]
    present = {(each["key"], each["effect"]) for each in taints}
    taints += [_as_json(each) for each in add_taints if (each.key, each.effect) not in present]
    finalizers = [each for each in current["metadata"].get("finalizers", ()) if each != remove_finalizer]
    if add_finalizer and add_finalizer not in finalizers and "deletionTimestamp" not in current["metadata"]:
        finalizers.append(add_finalizer)
    metadata = {
        "uid": node.uid,
        "resourceVersion": current["metadata"]["resourceVersion"],
        "labels": dict(labels or {}),
        "annotations": dict(annotations or {}),
        "finalizers": finalizers,
    }
    written = await context.client.patch(NODES, node.name, {"metadata": metadata, "spec": {"taints": taints}})
    return decode_node(msgspec.json.encode(written))


async def still_has_node(context: Context, claim: NodeClaim) -> bool:
    """Asks the API server: the watch of nodes may be behind, and ending a good node cannot be undone."""
    found = await context.client.find(NODES, claim.status.node_name) if claim.status.node_name else None
    return found is not None and found["spec"].get("providerID") == claim.status.provider_id


def _as_json(taint: Taint) -> dict[str, Any]:
    return {"key": taint.key, "value": taint.value, "effect": taint.effect}
