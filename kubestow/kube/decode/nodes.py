"""Nodes."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec

from kubestow.kube.decode.fields import (
    ABSENT,
    Fields,
    Json,
    Scalar,
    amounts,
    at,
    each_at,
    parse,
    parse_optional,
    seconds,
)
from kubestow.kube.decode.metadata import ObjectFields, annotations_of, labels_of
from kubestow.kube.decode.selectors import TaintFields, taint
from scheduler.model.frozen import FrozenMap
from scheduler.model.node import INSTANCE_IMPAIRED, INSTANCE_LABEL, Node

IMPAIRED_SINCE = "kubestow.io/impaired-since"
"""On a node whose instance fails the cloud's own checks."""
_NOT_READY = "node.kubernetes.io/not-ready"
_BROKEN_IF = {
    # The node problem detector's
    **dict.fromkeys(("KernelDeadlock", "ReadonlyFilesystem", "CorruptDockerOverlay2", "XfsShutdown"), "True"),
    **dict.fromkeys(("CperHardwareErrorFatal", "KubeletUnhealthy", "ContainerRuntimeUnhealthy"), "True"),
    **dict.fromkeys((f"Frequent{each}Restart" for each in ("Kubelet", "Containerd", "Docker")), "True"),
    # Those of EKS's node monitoring agent
    **dict.fromkeys(("AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady"), "False"),
    **dict.fromkeys(("NetworkingReady", "StorageReady"), "False"),
}


class _NodeSpec(Fields):
    taints: list[TaintFields] = []
    unschedulable: bool = False
    provider_id: str = msgspec.field(default="", name="providerID")


class _NodeCondition(Fields):
    type: str = ""
    status: str | bool = ""
    last_transition_time: datetime | None = None


class _ContainerImage(Fields):
    names: list[str] | None = None
    size_bytes: int = 0


class _NodeStatus(Fields):
    capacity: dict[str, Scalar] = {}
    allocatable: dict[str, Scalar] | None = None
    conditions: list[_NodeCondition] = []
    images: msgspec.Raw = ABSENT
    declared_features: frozenset[str] | None = None


class _NodeFields(ObjectFields):
    spec: _NodeSpec = msgspec.field(default_factory=_NodeSpec)
    status: _NodeStatus = msgspec.field(default_factory=_NodeStatus)


def decode_node(raw: Json) -> Node:
    given = parse(raw, _NodeFields)
    metadata, status = given.metadata, given.status
    capacity = amounts(status.capacity, "status.capacity")
    allocatable = (
        capacity if status.allocatable is None else amounts(status.allocatable, "status.allocatable")
    )
    ready = next((each for each in status.conditions if each.type == "Ready"), None)
    taints = each_at("spec.taints[{}]", given.spec.taints, taint)
    # A kubelet always reports conditions. A node without any is meant to be usable, unless it is tainted.
    is_hand_made = not status.conditions and not any(each.key == _NOT_READY for each in taints)
    labels, annotations = labels_of(metadata), annotations_of(metadata)
    return Node(
        name=intern(str(metadata.name)),
        labels=labels,
        allocatable=allocatable,
        capacity=capacity or allocatable,
        taints=taints,
        unschedulable=given.spec.unschedulable,
        images=_images(bytes(status.images)),
        annotations=annotations,
        uid=metadata.uid,
        provider_id=labels.get(INSTANCE_LABEL) or given.spec.provider_id,
        ready=is_hand_made if ready is None else ready.status in ("True", True),
        ready_changed=(ready and seconds(ready.last_transition_time)) or 0.0,
        problems=tuple(
            (each.type, seconds(each.last_transition_time) or 0.0)
            for each in status.conditions
            if _BROKEN_IF.get(each.type) == str(each.status)
        )
        + _impairment(annotations.get(IMPAIRED_SINCE)),
        created=seconds(metadata.creation_timestamp) or 0.0,
        deleted=seconds(metadata.deletion_timestamp),
        finalizers=metadata.finalizers,
        resource_version=str(metadata.resource_version),
        declared_features=_shared(status.declared_features or frozenset()),
    )


def provider_id_of(node: Mapping[str, Any]) -> str:
    """`Node.provider_id`, of a Node that is not decoded."""
    named = (node["metadata"].get("labels") or {}).get(INSTANCE_LABEL)
    return str(named or node["spec"].get("providerID", ""))


def _impairment(since: str | None) -> tuple[tuple[str, float], ...]:
    """A time that cannot be read condemns no node."""
    try:
        return ((INSTANCE_IMPAIRED, datetime.fromisoformat(since).timestamp()),) if since else ()
    except (ValueError, OverflowError):
        return ()


@lru_cache(256)
def _shared(features: frozenset[str]) -> frozenset[str]:
    return features


@lru_cache(256)
def _images(raw: bytes) -> FrozenMap[int]:
    with at("status.images"):
        images = parse_optional(raw, list[_ContainerImage]) or ()
    return FrozenMap({intern(name): image.size_bytes for image in images for name in image.names or ()})
