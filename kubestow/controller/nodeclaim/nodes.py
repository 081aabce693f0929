"""Changes to Node objects, each with the version that it was decided on as a precondition."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto

import msgspec

from autoscaler.api.nodeclaim import NodeClaim
from autoscaler.migration.scope import EMPTIED
from cloud.provider import NODECLAIM_LABEL
from kubestow.controller.nodeclaim.store import FINALIZER
from kubestow.kube.client import Client, Object
from kubestow.kube.decode.nodes import decode_node, provider_id_of
from kubestow.kube.errors import Conflict, NotFound
from kubestow.kube.resources import NODES
from scheduler.model.node import INSTANCE_LABEL, Node
from scheduler.model.taints import NO_SCHEDULE, Taint

DISRUPTED = Taint("kubestow.io/disrupted", "", NO_SCHEDULE)
DRAINING_LABELS = {"node.kubernetes.io/exclude-from-external-load-balancers": "kubestow"}
CORDONED = "kubestow.io/cordoned"
"""On a node that Kubestow has cordoned. Anyone else's cordon is never lifted."""
DRAIN_REQUESTED = "kubestow.io/drain-requested"
"""On a node whose drain a person or the cloud has asked for, so that the drain outlasts a lost claim."""


class RemovalStage(Enum):
    """How far a node is on its way out. Operators and storage drivers know the cordon, and not our taint."""

    OPEN = auto()
    CORDONED = auto()
    DRAINING = auto()
    """Load balancers are told to send it no more connections, too."""
    EMPTIED = auto()
    """Another autoscaler's node has no pods left, and waits to be removed."""

    def shows_on(self, node: Node) -> bool:
        if self is RemovalStage.OPEN:
            ours = CORDONED in node.annotations or DRAINING_LABELS.items() <= node.labels.items()
            return not ours and EMPTIED not in node.annotations and DISRUPTED not in node.taints
        if self is RemovalStage.EMPTIED and EMPTIED not in node.annotations:
            return False
        excluded = self is RemovalStage.CORDONED or DRAINING_LABELS.keys() <= node.labels.keys()
        return excluded and node.unschedulable and DISRUPTED in node.taints


def without_cordon_taints(node: Node) -> tuple[Taint, ...]:
    cordon = (DISRUPTED.key, "node.kubernetes.io/unschedulable")
    return tuple(each for each in node.taints if each.key not in cordon)


async def set_stage(client: Client, node: Node, stage: RemovalStage, *, requested: bool = False) -> None:
    """Raises Conflict."""
    current = await _read_afresh(client, node)
    labels, annotations = (current["metadata"].get(part) or {} for part in ("labels", "annotations"))
    taints = [each for each in current["spec"].get("taints", ()) if each["key"] != DISRUPTED.key]
    metadata: Object = {}
    spec: Object = {"taints": taints}
    if stage is RemovalStage.OPEN:
        spec |= {"unschedulable": None} if CORDONED in annotations else {}
        metadata["annotations"] = {CORDONED: None, EMPTIED: None}
        metadata["labels"] = {key: None for key, value in DRAINING_LABELS.items() if labels.get(key) == value}
    else:
        spec = {"taints": [*taints, _as_json(DISRUPTED)], "unschedulable": True}
        marks = {CORDONED: not current["spec"].get("unschedulable"), EMPTIED: stage is RemovalStage.EMPTIED}
        marks[DRAIN_REQUESTED] = requested
        metadata["annotations"] = {key: "true" for key, applies in marks.items() if applies}
        if stage is not RemovalStage.CORDONED:
            metadata["labels"] = {key: value for key, value in DRAINING_LABELS.items() if key not in labels}
    await _write(client, current, metadata, spec)


async def edit_node(
    client: Client,
    node: Node,
    *,
    labels: Mapping[str, str | None] | None = None,
    annotations: Mapping[str, str] | None = None,
    add_taints: Iterable[Taint] = (),
    remove_taint: str = "",
    add_finalizer: str = "",
    remove_finalizer: str = "",
) -> Node:
    """Returns the node as written. Raises Conflict."""
    current = await _read_afresh(client, node)
    taints = [each for each in current["spec"].get("taints", ()) if each["key"] != remove_taint]
    present = {(each["key"], each["effect"]) for each in taints}
    taints += [_as_json(each) for each in add_taints if (each.key, each.effect) not in present]
    finalizers = [each for each in current["metadata"].get("finalizers", ()) if each != remove_finalizer]
    if add_finalizer and add_finalizer not in finalizers and "deletionTimestamp" not in current["metadata"]:
        finalizers.append(add_finalizer)
    metadata = {
        "labels": dict(labels or {}),
        "annotations": dict(annotations or {}),
        "finalizers": finalizers,
    }
    return decode_node(msgspec.json.encode(await _write(client, current, metadata, {"taints": taints})))


async def remove_node(client: Client, node: Node) -> None:
    """Removes the Node of an instance that has ended."""
    with suppress(NotFound):
        with suppress(Conflict):  # its name has passed to another node
            await client.delete(NODES, node.name, uid=node.uid)
        await edit_node(client, node, remove_finalizer=FINALIZER)


async def _read_afresh(client: Client, node: Node) -> Object:
    """The list of taints is replaced whole, and the model lacks their timeAdded."""
    current = await client.get(NODES, node.name)
    if current["metadata"]["uid"] != node.uid:
        raise NotFound(404, f"the name {node.name} has passed to another node")
    return current


async def _write(client: Client, current: Object, metadata: Object, spec: Object) -> Object:
    version = {key: current["metadata"][key] for key in ("uid", "resourceVersion")}
    patch = {"metadata": version | metadata, "spec": spec}
    return await client.patch(NODES, current["metadata"]["name"], patch)


async def still_has_node(client: Client, claim: NodeClaim) -> bool:
    """Asks the API server: the watch of nodes may be behind, and ending a good node cannot be undone."""
    found = await client.find(NODES, claim.status.node_name) if claim.status.node_name else None
    if found is None:
        return False
    # Whoever takes the instance's label off a node must not have it ended without a drain.
    labels = found["metadata"].get("labels") or {}
    is_unlabelled = INSTANCE_LABEL not in labels and labels.get(NODECLAIM_LABEL) == claim.name
    return is_unlabelled or provider_id_of(found) == claim.status.provider_id


def _as_json(taint: Taint) -> Object:
    return {"key": taint.key, "value": taint.value, "effect": taint.effect}
