"""The controllers of pods that decisions read."""

from dataclasses import replace
from typing import Generic, TypeVar

import msgspec

from kubestow.kube.decode.fields import Fields, Json, Scalar, at, parse, texts
from kubestow.kube.decode.metadata import Metadata, key_of, namespace_of, owner_of
from kubestow.kube.decode.podfields import PodFields
from kubestow.kube.decode.pods import template_pod
from kubestow.kube.decode.selectors import LabelSelector, label_selector
from scheduler.admission import in_order
from scheduler.model.objects import DaemonSet, ReplicaSet, ReplicationController, StatefulSet
from scheduler.model.pod import Owner
from scheduler.model.selectors import NOTHING, Selector, equal_to
from scheduler.model.taints import NO_EXECUTE, NO_SCHEDULE, Toleration

S = TypeVar("S")

_DAEMON_TOLERATIONS = (
    Toleration("node.kubernetes.io/not-ready", None, NO_EXECUTE),
    Toleration("node.kubernetes.io/unreachable", None, NO_EXECUTE),
    Toleration("node.kubernetes.io/disk-pressure", None, NO_SCHEDULE),
    Toleration("node.kubernetes.io/memory-pressure", None, NO_SCHEDULE),
    Toleration("node.kubernetes.io/pid-pressure", None, NO_SCHEDULE),
    Toleration("node.kubernetes.io/unschedulable", None, NO_SCHEDULE),
)
_NO_NETWORK = Toleration("node.kubernetes.io/network-unavailable", None, NO_SCHEDULE)


class _Controller(Fields, Generic[S]):
    metadata: Metadata
    spec: S


class _SetSpec(Fields):
    replicas: int = 1
    selector: LabelSelector | None = None


class _TemplateLabels(Fields):
    labels: dict[str, Scalar] = {}


class _Template(Fields):
    metadata: _TemplateLabels = msgspec.field(default_factory=_TemplateLabels)


class _ReplicationSpec(Fields):
    replicas: int = 1
    selector: dict[str, Scalar] = {}
    template: _Template = msgspec.field(default_factory=_Template)


class _DaemonSpec(Fields):
    template: PodFields


def decode_replica_set(raw: Json) -> ReplicaSet:
    return ReplicaSet(*_set_fields(raw))


def decode_stateful_set(raw: Json) -> StatefulSet:
    return StatefulSet(*_set_fields(raw))


def _set_fields(raw: Json) -> tuple[str, Selector, int, Owner | None]:
    given = parse(raw, _Controller[_SetSpec])
    with at("spec.selector"):
        selector = label_selector(given.spec.selector)
    return key_of(given.metadata), selector, given.spec.replicas, owner_of(given.metadata)


def decode_replication_controller(raw: Json) -> ReplicationController:
    given = parse(raw, _Controller[_ReplicationSpec])
    selector = equal_to(texts(given.spec.selector or given.spec.template.metadata.labels)) or NOTHING
    return ReplicationController(
        key_of(given.metadata), selector, given.spec.replicas, owner_of(given.metadata)
    )


def decode_daemon_set(raw: Json, *, strict: bool = False) -> DaemonSet:
    given = parse(raw, _Controller[_DaemonSpec])
    metadata, template = given.metadata, given.spec.template
    with at("spec.template"):
        pod = template_pod(template, namespace_of(metadata), str(metadata.name), strict=strict)
    added = (*_DAEMON_TOLERATIONS, _NO_NETWORK) if template.spec.host_network else _DAEMON_TOLERATIONS
    shape = replace(pod.shape, tolerations=in_order(pod.shape.tolerations + added)).shared()
    pod = replace(pod, shape=shape, owner=Owner("DaemonSet", pod.name, metadata.uid))
    return DaemonSet(pod.key, pod, template.spec.runtime_class_name)
