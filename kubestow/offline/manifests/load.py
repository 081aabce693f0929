"""Adds the objects of manifests to a snapshot, as if they had been applied to its cluster."""

import difflib
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial

import msgspec

from autoscaler.api.external.capacity_buffer import CapacityBuffer
from autoscaler.pool import Pool
from kubestow.kube.decode.autoscaling import decode_scalable
from kubestow.kube.decode.controllers import decode_daemon_set
from kubestow.kube.decode.fields import parse
from kubestow.kube.decode.kinds import KINDS
from kubestow.kube.decode.pod_fields import PodFields
from kubestow.kube.decode.pods import pod_from
from kubestow.kube.decode.unknown_fields import PodDecoder
from kubestow.offline.gang_notes import note_gangs
from kubestow.offline.manifests import assumptions
from kubestow.offline.manifests.device_versions import DRA_GROUP, as_v1, stray_fields
from kubestow.offline.manifests.devices import presume_devices
from kubestow.offline.manifests.documents import Document, read_documents
from kubestow.offline.manifests.karpenter import IMPORTED_KINDS, RETIRED_KINDS
from kubestow.offline.manifests.other_kinds import OtherKinds
from kubestow.offline.manifests.own_types import add_type_manifests, may_describe_types
from kubestow.offline.manifests.pools import POOL_KINDS, add_pool_object, is_karpenters
from kubestow.offline.manifests.workloads import BUILT_IN_KINDS, WORKLOAD_KINDS, read_workload
from kubestow.offline.snapshot import Snapshot
from kubestow.offline.workloads.autoscalers import AUTOSCALERS, ScaleTarget
from kubestow.offline.workloads.built_in import require_containers
from kubestow.offline.workloads.expansion import add_ephemeral_claims, expand, presumed_uid
from kubestow.offline.workloads.gangs import add_gangs
from kubestow.offline.workloads.model import Identity, Workload, spell
from kubestow.offline.workloads.quotas import decode_quota
from kubestow.offline.workloads.spelling import misspellings
from scheduler.admission import admitted
from scheduler.gangs.markers import FOREIGN_API_GROUPS
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.model.volumes import VolumeClaim
from scheduler.parsing.limits import MAX_NODES, MAX_OBJECTS, MAX_PODS
from scheduler.parsing.source import InputError
from scheduler.parsing.yaml_reader import TOO_MANY
from scheduler.state.cluster import Keyed

_QUOTA = ("", "ResourceQuota")
_DECODED = {(each.resource.group, each.resource.kind): each for each in KINDS}
_READ = {*_DECODED, *WORKLOAD_KINDS, *POOL_KINDS, *AUTOSCALERS, _QUOTA}
_CLUSTER_WIDE = {*POOL_KINDS, *(name for name, each in _DECODED.items() if not each.resource.namespaced)}
_MAKES_PODS = {*BUILT_IN_KINDS, ("apps", "DaemonSet"), ("", "Pod")}


def load_manifests(paths: Iterable[str], snapshot: Snapshot | None = None) -> Snapshot:
    """Reads files, directories and `-`. Raises InputError, which names the file, object and field."""
    loader = _Loader(snapshot or Snapshot())
    documents = loader.read(paths)
    # Karpenter's objects go in first, so that ours win where both have a name.
    for document in sorted(documents, key=lambda each: not is_karpenters(each)):
        loader.add(document)
    return loader.finish()


class _Loader:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._cluster = snapshot.cluster
        self._new_pods: list[tuple[Pod, PodFields, Document]] = []
        self._declared = snapshot.declared
        self._others = OtherKinds()
        self._of_types: list[Document] = []
        self._is_empty = False
        self._stored_pods = PodDecoder(snapshot.warn_of_unknown)
        self._built_in: dict[Identity, Document] = {}
        self._autoscalers: list[tuple[ScaleTarget, Document]] = []

    def read(self, paths: Iterable[str]) -> list[Document]:
        """The objects of the kinds that are read. Of two with one name, the later counts."""
        found: dict[tuple[str, ...], Document] = {}
        warnings: list[str] = []
        pods = 0
        for document in read_documents(paths, warnings):
            kind = (document.group, document.kind)
            if kind not in _READ or not document.api_version:
                self._skip(document)
                continue
            if kind in _DECODED and not _DECODED[kind].covers(document.namespace, document.name):
                continue
            if not document.name and not document.generate_name:
                raise document.error("metadata.name: is missing")
            namespace = "" if kind in _CLUSTER_WIDE else document.namespace or "default"
            name = document.name or f"{document.generate_name}{len(found)}"
            earlier = found.get(identity := (*kind, namespace, name))
            if earlier is None:
                if document.kind == "Pod" and (pods := pods + 1) > MAX_PODS:
                    raise document.error(f"brings the input above the limit of {MAX_PODS:,} pods")
            elif earlier.raw != document.raw and earlier.body() != document.body():
                warnings.append(f"{document.where}: takes the place of the one at {earlier.origin}")
            found[identity] = document
        for (group, kind_name, namespace, name), document in found.items():
            found[group, kind_name, namespace, name] = document = _named(document, name)
            if (group, kind_name) in BUILT_IN_KINDS or (group, kind_name) == ("", "PodTemplate"):
                self._built_in[kind_name, namespace, name] = document
        self._is_empty = not found
        self._snapshot.warnings += warnings
        return list(found.values())

    def _skip(self, document: Document) -> None:
        check_kind(document)
        if document.kind == "PodGroup":
            self._snapshot.warn(f"{document.where}: Kubestow does not read the PodGroups of {document.group}")
        self._others.add(document)
        if may_describe_types(document):
            self._of_types.append(document)

    def add(self, document: Document) -> None:
        kind = (document.group, document.kind)
        if document.group == DRA_GROUP:
            document = as_v1(document)
            self._snapshot.warnings += (f"{document.where}: {each}" for each in stray_fields(document))
        if (kind in _MAKES_PODS or document.kind == "PodGroup") and not document.stored:
            for message in misspellings(document.body()):
                self._snapshot.warn(f"{document.where}: {message}")
        if kind in WORKLOAD_KINDS:
            self._add_workload(document)
        if kind in POOL_KINDS:
            add_pool_object(self._snapshot, document)
        elif kind in AUTOSCALERS:
            self._autoscalers.append((document.decode(AUTOSCALERS[kind]), document))
        elif kind == _QUOTA:
            quota = document.decode(decode_quota)
            earlier = self._declared.quotas.get(quota.key, quota)
            self._declared.quotas[quota.key] = replace(quota, used=quota.used or earlier.used)
        elif document.kind == "Pod":
            self._add_pod(document)
        elif document.kind == "DaemonSet":
            daemon_set = document.decode(partial(decode_daemon_set, strict=True))
            self._cluster.put(daemon_set)
            self._snapshot.new_daemon_sets.add(daemon_set.key)
        elif kind in _DECODED:
            self._add_value(document.decode(_DECODED[kind].decode), document)

    def _add_workload(self, document: Document) -> None:
        workload = read_workload(
            document, lambda wanted: self._built_in.get(wanted) or self._others.take(wanted)
        )
        self._declared.workloads[workload.identity] = workload
        for message in workload.warnings:
            self._snapshot.warn(f"{document.where}: {message}")

    def _add_value(self, value: Keyed, document: Document) -> None:
        has_status = isinstance(value, Node | VolumeClaim)
        if has_status and not document.stored and self._cluster.get(type(value), value.key):
            return  # The live cluster's copy has a status, which applying a manifest would keep.
        if isinstance(value, Node):
            if not value.allocatable:
                self._snapshot.warn(f"{document.where}: status.allocatable: is missing, so it has no room")
            value = assumptions.as_registered(value)
        self._cluster.put(value)

    def _add_pod(self, document: Document) -> None:
        # The fields of one that is written by hand have been checked with its spelling.
        read = self._stored_pods.parse if document.stored else partial(parse, kind=PodFields)
        pod, given = document.decode(lambda raw: _strict_pod(read(raw)))
        if given.spec.active_deadline_seconds is not None:
            self._declared.with_deadline.add(pod.key)
        if document.stored:
            self._cluster.put(pod)
        elif self._cluster.get(Pod, pod.key) is None:
            self._new_pods.append((pod, given, document))

    def finish(self) -> Snapshot:
        """Admission comes last, because a class or a LimitRange may follow its pods in the input."""
        add_type_manifests(self._snapshot, self._of_types)
        if self._is_empty and not self._snapshot.type_manifests:
            self._snapshot.warn(
                "The manifests hold no pod, workload, node or other object that bears on a plan"
            )
        for pod, given, document in self._new_pods:
            pod = admitted(self._cluster, pod, given.spec.runtime_class_name)
            pod = replace(pod, uid=pod.uid or presumed_uid(pod))
            with document.reading():
                add_ephemeral_claims(self._cluster, pod, given)
            self._cluster.put(pod)
            if not pod.node_name:
                self._declared.written.add(pod.key)
        self._add_ranges()
        self._add_scalables()
        _check_what_multiplies(self._snapshot)
        self._name_other_kinds()
        expand(self._cluster, self._declared)
        add_gangs(self._cluster, self._declared)
        note_gangs(self._snapshot)
        by_hand = (each for each in self._declared.workloads.values() if not each.stored)
        written = [given.spec for _, given, _ in self._new_pods]
        written += [pod_set.template.spec for each in by_hand for pod_set in each.pod_sets]
        assumptions.note_missing_classes(
            self._snapshot,
            (each.priority_class_name for each in written if not each.priority),
            (each.runtime_class_name for each in written),
        )
        assumptions.note_missing_nodes(self._snapshot)
        assumptions.presume_daemon_sets(self._snapshot)
        assumptions.presume_namespaces(self._snapshot)
        assumptions.presume_storage_classes(self._snapshot)
        presume_devices(self._snapshot)
        return self._snapshot

    def _add_ranges(self) -> None:
        # KEDA makes a HorizontalPodAutoscaler of its own, whose minimum is never zero.
        for target, document in sorted(self._autoscalers, key=lambda each: each[1].kind == "ScaledObject"):
            self._declared.ranges[target.identity] = target.range
            if target.identity not in self._declared.workloads:
                problem = f"{spell(target.identity)} is not among the workloads that were read"
                self._snapshot.warn(f"{document.where}: {problem}, so its range is not priced")

    def _add_scalables(self) -> None:
        for buffer in self._cluster.all(CapacityBuffer).values():
            if (ref := buffer.scalable) is not None and ref.is_known:
                namespace, _, name = ref.key.partition("/")
                if (document := self._built_in.get((ref.kind, namespace, name))) is not None:
                    self._snapshot.scalables[buffer.key] = document.decode(decode_scalable)

    def _name_other_kinds(self) -> None:
        children: list[Pod | Workload] = [
            *self._cluster.all(Pod).values(),
            *self._declared.workloads.values(),
        ]
        owners = ((each.namespace, each.owner) for each in children if each.owner)
        self._snapshot.warnings += self._others.warnings(owners)


def _check_what_multiplies(snapshot: Snapshot) -> None:
    """Pools and DaemonSets add pods and nodes to a plan too."""
    cluster, nodes = snapshot.cluster, 0
    pods = len(cluster.all(Pod))
    for pool in cluster.all(Pool).values():
        where, pieces = f"NodePool {pool.name}", sum(each.count for each in pool.headroom)
        if pieces and (pods := pods + pieces) > MAX_PODS:
            raise InputError(where, f"spec.headroom: brings the input above the limit of {MAX_PODS:,} pods")
        if (nodes := nodes + pool.min_nodes) > MAX_NODES:
            raise InputError(where, f"spec.minNodes: brings the pools above the limit of {MAX_NODES:,} nodes")
    sets, nodes = len(snapshot.new_daemon_sets), nodes + len(cluster.all(Node))
    if sets * nodes > MAX_OBJECTS:
        raise InputError(f"{sets:,} DaemonSets on {nodes:,} nodes", TOO_MANY)


def _strict_pod(given: PodFields) -> tuple[Pod, PodFields]:
    require_containers(given)
    return assumptions.as_running(pod_from(given, strict=True), given), given


def _named(document: Document, name: str) -> Document:
    """For one with generateName."""
    if document.name:
        return document
    body = document.body()
    body["metadata"]["name"] = name
    return replace(document, name=name, raw=msgspec.json.encode(body))


def check_kind(document: Document) -> None:
    """Raises InputError if its version or kind looks like a misspelling of one that is read."""
    is_read = document.api_version and (document.group, document.kind) in _READ
    if not is_read and (problem := _mistake(document.api_version, document.group, document.kind)):
        raise document.error(problem)


@lru_cache(1024)
def _mistake(api_version: str, group: str, kind: str) -> str | None:
    """Why an object that is not read should not simply be skipped."""
    if not (api_version + kind).isascii():
        return "apiVersion and kind: hold a character that is not ASCII; type them again"
    groups = sorted(each for each, name in _READ if name == kind)
    if groups and not api_version:
        return "apiVersion: is missing"
    if group.startswith("karpenter.") and kind in RETIRED_KINDS:
        readable = " and ".join(IMPORTED_KINDS)
        return f"kind: only Karpenter's v1 {readable} can be read; upgrade the object first"
    is_built_in = "." not in group
    # Several groups have a PodGroup, for example.
    is_real = group in FOREIGN_API_GROUPS or any(each == group for each, _ in _READ)
    if groups and (is_built_in or (not is_real and difflib.get_close_matches(group, groups, 1, 0.85))):
        wanted = " or ".join(f"the group {each}" if each else "plain v1" for each in groups)
        return f"apiVersion: {api_version} has no {kind}; it belongs to {wanted}"
    siblings = {name.lower(): name for each, name in _READ if each == group}
    if close := difflib.get_close_matches(kind.lower(), siblings, 1, 0.86):
        return f"kind: {api_version} has no {kind}; did you mean {siblings[close[0]]}?"
    return None
