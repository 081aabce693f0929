"""NodePools and node classes, Kubestow's or Karpenter's, for a plan that is made without the cloud."""

import difflib
import time
from typing import Any

from pydantic import BaseModel

from autoscaler.api.base import InvalidResource, naming_the_field
from autoscaler.api.read import read_pool
from autoscaler.inventory import NodeClassSettings
from cloud.plugin import NodeClassType
from kubestow.kube import resources
from kubestow.kube.decode.backoffs import read_backoffs
from kubestow.offline.manifests.documents import Document
from kubestow.offline.manifests.karpenter import NODE_CLASSES, imported_pool, with_placeholders_filled
from kubestow.offline.snapshot import Snapshot
from kubestow.providers.resources import karpenter_resource, node_class_resource

POOL_RESOURCES = (
    *filter(None, map(karpenter_resource, NODE_CLASSES.values())),
    resources.KARPENTER_NODE_POOLS,
    *map(node_class_resource, NODE_CLASSES.values()),
    resources.NODE_POOLS,
)
"""Ours come last, and so take the place of Karpenter's of the same name."""
POOL_KINDS = frozenset((each.group, each.kind) for each in POOL_RESOURCES)


def is_karpenters(document: Document) -> bool:
    return document.group.startswith("karpenter.")


def add_pool_object(snapshot: Snapshot, document: Document) -> None:
    """Raises InputError for an object that is not valid."""
    body = document.body()
    with document.reading():
        if document.kind == "NodePool":
            snapshot.cluster.put(read_pool(body))
            _note_class_kind(snapshot, body)
            _add_backoffs(snapshot, document.name, body.get("status"))
            imported = imported_pool(body) if is_karpenters(document) else None
            notes = () if imported is None else (*imported.losses, *imported.notes)
        else:
            spec = body.get("spec")
            if not isinstance(spec, dict):
                raise document.error("spec: must be a mapping")
            node_class = NODE_CLASSES[document.kind]
            notes = _launch_faults(node_class, spec)
            other = snapshot.node_class_kinds.get(document.name, document.kind)
            if other != document.kind and snapshot.cluster.get(NodeClassSettings, document.name):
                notes += (f"takes the place of the {other}, because pools find a class by its name alone",)
            status = given if isinstance(given := body.get("status"), dict) else {}
            if not (document.stored or is_karpenters(document)):
                _check_status(node_class, status)
            with naming_the_field(document.kind, document.name, under=("spec",)):
                settings = node_class.offline_settings(document.name, spec, status)
            snapshot.cluster.put(NodeClassSettings(document.name, settings))
            snapshot.node_class_kinds[document.name] = document.kind
            if not document.stored:
                snapshot.new_node_classes.add(document.name)
    for note in notes:
        snapshot.warn(f"{document.where}: {note}")


def _note_class_kind(snapshot: Snapshot, pool: dict[str, Any]) -> None:
    """A pool finds its class by the name alone, so the class's own kind counts first."""
    match pool:
        case {"spec": {"template": {"spec": {"nodeClassRef": {"name": str(name), "kind": str(kind)}}}}}:
            if kind in NODE_CLASSES:
                snapshot.node_class_kinds.setdefault(name, kind)


def _add_backoffs(snapshot: Snapshot, pool: str, status: object) -> None:
    stored = status.get("backoffs") if isinstance(status, dict) else None
    for each in read_backoffs(pool, stored if isinstance(stored, list) else ()):
        if each.until > time.time():
            snapshot.cluster.put(each)


def _launch_faults(node_class: NodeClassType, given: dict[str, Any]) -> tuple[str, ...]:
    """What would stop a launch, though not a plan. A misspelt field is raised, as it may change the plan."""
    _known_fields(node_class.kind, "spec", node_class.spec, given)
    try:
        with naming_the_field(node_class.kind, "", under=("spec",)):
            node_class.spec.model_validate(with_placeholders_filled(given))
    except InvalidResource as error:
        return (f"nodes are planned with it, but could not be launched: {error.field}: {error.problem}",)
    return ()


def _check_status(node_class: NodeClassType, given: dict[str, Any]) -> None:
    """People write one to ask "what if". What cannot be read in it would be left out of the plan."""
    known = _known_fields(node_class.kind, "status", node_class.status, given)
    with naming_the_field(node_class.kind, "", under=("status",)):
        node_class.status.model_validate(known)


def _known_fields(kind: str, part: str, model: type[BaseModel], given: dict[str, Any]) -> dict[str, Any]:
    """Raises InvalidResource for one that is misspelt."""
    known = [each.alias or name for name, each in model.model_fields.items()]
    for field in sorted(given.keys() - known):
        if close := difflib.get_close_matches(field, known, 1, 0.8):
            raise InvalidResource(kind, "", f"{part}.{field}", f"unknown field; did you mean {close[0]}?")
    return {field: given[field] for field in known if given.get(field) is not None}
