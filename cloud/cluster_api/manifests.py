"""The catalog that a Cluster's groups make, from their manifests alone."""

import difflib
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from cloud.cluster_api.catalog import catalog_of
from cloud.cluster_api.groups import GroupObjects, MachineGroup, read_group
from cloud.cluster_api.instance_type import GroupSelection
from cloud.cluster_api.nodeclass import KIND
from cloud.cluster_api.objects import (
    GROUP,
    MAX_SIZE,
    TemplateReference,
    bootstrap_reference,
    field,
    infrastructure_reference,
    name_of,
)
from cloud.kube_api import Object
from cloud.offerings import Catalog
from cloud.plugin import ProviderManifest
from scheduler.parsing.source import InputError

_DEPLOYMENT, _CLUSTER, _MACHINE = "MachineDeployment", "Cluster", "Machine"
_Name = Annotated[str, msgspec.Meta(min_length=1)]


class _CheckedFields(msgspec.Struct, rename="camel"):
    """Of the fields that are read. A cluster has checked these, but nothing has checked a file's."""


class _LabelsOutline(_CheckedFields):
    labels: dict[str, str] = {}
    annotations: dict[str, str | int | float | bool] = {}


class _MetadataOutline(_LabelsOutline, kw_only=True):
    name: _Name
    namespace: str = ""


class _ReferenceOutline(_CheckedFields):
    kind: _Name
    name: _Name


class _BootstrapOutline(_CheckedFields):
    config_ref: _ReferenceOutline | None = None


class _TaintOutline(_CheckedFields):
    key: _Name
    effect: _Name
    value: str = ""


class _MachineSpecOutline(_CheckedFields):
    infrastructure_ref: _ReferenceOutline
    bootstrap: _BootstrapOutline | None = None
    failure_domain: str | int = ""
    taints: list[_TaintOutline] = []


class _MachineTemplateOutline(_CheckedFields):
    spec: _MachineSpecOutline
    metadata: _LabelsOutline | None = None


class _DeploymentSpecOutline(_CheckedFields):
    cluster_name: _Name
    template: _MachineTemplateOutline
    replicas: Annotated[int, msgspec.Meta(ge=0)] = 0


class _DomainOutline(_CheckedFields):
    name: _Name


class _StatusOutline(_CheckedFields):
    failure_domains: dict[str, Any] | list[_DomainOutline] = []
    capacity: dict[str, str | int | float] = {}


class _ObjectOutline(_CheckedFields):
    metadata: _MetadataOutline
    spec: dict[str, Any] = {}
    status: _StatusOutline | None = None


class _DeploymentOutline(_CheckedFields):
    metadata: _MetadataOutline
    spec: _DeploymentSpecOutline


def catalog_from(
    manifests: Sequence[ProviderManifest], selections: Sequence[Hashable], flags: Mapping[str, str]
) -> tuple[Catalog, list[str]] | None:
    """With what was assumed. None if there is no group. Raises InputError."""
    for each in manifests:
        _check_kind(each)
    if not (every := [_checked(each, _DeploymentOutline) for each in _of_kind(manifests, _DEPLOYMENT)]):
        return None
    namespace, name = _one_cluster(every, flags)
    # Of two with one name the later counts, as it would if they were applied.
    near = {
        (_group_of(each), each.body["kind"], str(field(each.body, "metadata", "name"))): each
        for each in manifests
        if _namespace_of(each) == namespace
    }

    def find(reference: TemplateReference | None) -> Object | None:
        found = reference and near.get((reference.group, reference.kind, reference.name))
        return _checked(found, _ObjectOutline).body if found else None

    def own(kind: str) -> list[ProviderManifest]:
        alike = _of_kind(list(near.values()), kind)
        return [each for each in alike if field(each.body, "spec", "clusterName") == name]

    cluster = find(TemplateReference(GROUP, _CLUSTER, name))
    machines = [_checked(each, _ObjectOutline).body for each in own(_MACHINE)]
    chosen = [each for each in selections if isinstance(each, GroupSelection)] or [GroupSelection()]
    groups, selected = [], []
    for each in sorted(own(_DEPLOYMENT), key=lambda each: name_of(each.body)):
        templates = find(infrastructure_reference(each.body)), find(bootstrap_reference(each.body))
        group = read_group(GroupObjects(each.body, *templates), cluster, machines, {})
        if group.is_selected_by(*chosen):
            selected.append(group)
            if group.description is None and not each.stored:
                raise InputError(each.where, _with_hint(group))
        if group.description is not None or group.is_selected_by(*chosen):
            groups.append(group)
    source = f"the MachineDeployments of Cluster {namespace}/{name} in the input"
    return catalog_of(groups, source), list(_assumptions(groups, selected, cluster))


def _with_hint(group: MachineGroup) -> str:
    if group.objects.infrastructure is None and group.problem.startswith("its size is not known"):
        template = infrastructure_reference(group.objects.deployment)
        return f"{group.problem}, or add {template} to the input with its status.capacity"
    return group.problem


def _assumptions(
    groups: Sequence[MachineGroup], selected: Sequence[MachineGroup], cluster: Object | None
) -> Iterator[str]:
    if passed := sorted({each.name for each in groups} - {each.name for each in selected}):
        yield (
            f"No {KIND} selects MachineDeployment {', '.join(passed)}. "
            f"One without a selector takes those with the annotation {MAX_SIZE}."
        )
    usable = [each for each in selected if each.description]
    absent = {
        str(reference)
        for each in (each.objects for each in usable)
        for found, reference in (
            (each.infrastructure, infrastructure_reference(each.deployment)),
            (each.bootstrap, bootstrap_reference(each.deployment)),
        )
        if reference and found is None
    }
    if absent:
        yield (
            f"{', '.join(sorted(absent))} is not in the input, "
            "so machines and kubelets are taken to be as the MachineDeployments' annotations say."
        )
    nowhere = [each.name for each in usable if not any(domain.zone for domain in each.domains)]
    if nowhere and not field(cluster, "status"):
        yield (
            f"The nodes of MachineDeployment {', '.join(nowhere)} are taken to have no zone. "
            "If the Cluster has failure domains, add it to the input with its status.failureDomains."
        )


def _one_cluster(deployments: Sequence[ProviderManifest], flags: Mapping[str, str]) -> tuple[str, str]:
    found = {(_namespace_of(each), each.body["spec"]["clusterName"]): each for each in deployments}
    wanted = [
        (namespace, name)
        for namespace, name in found
        if (flags.get("cluster-namespace", namespace), flags.get("cluster-name", name)) == (namespace, name)
    ]
    if len(wanted) == 1:
        return wanted[0]
    names = ", ".join(map("/".join, sorted(wanted or found)))
    if wanted:
        problem = f"the input has the MachineDeployments of several Clusters: {names}"
    else:
        problem = f"the flags name none of the Clusters that the input's MachineDeployments have: {names}"
    remedy = "Choose one with --cluster-name and --cluster-namespace"
    raise InputError(found[(wanted or list(found))[-1]].where, f"spec.clusterName: {problem}. {remedy}")


def _check_kind(manifest: ProviderManifest) -> None:
    """A group that is passed over for a typing mistake would make the plan wrong."""
    kind, group = manifest.body["kind"], _group_of(manifest)
    if kind == _DEPLOYMENT and group != GROUP and "clusterName" in str(field(manifest.body, "spec")):
        raise InputError(manifest.where, f"apiVersion: a {kind} belongs to the group {GROUP}")
    known = {each.lower(): each for each in (_DEPLOYMENT, _CLUSTER)}
    close = difflib.get_close_matches(kind.lower(), known, 1, 0.85)
    if group == GROUP and close and (meant := known[close[0]]) != kind:
        raise InputError(manifest.where, f"kind: {GROUP} has no {kind}; did you mean {meant}?")


def _checked(manifest: ProviderManifest, outline: type[_CheckedFields]) -> ProviderManifest:
    try:
        msgspec.convert(manifest.body, outline)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).replace("`", "").partition(" - at $.")
        if missing := re.fullmatch(r"Object missing required field (\w+)", problem):
            problem, path = "is missing", f"{path}.{missing[1]}".lstrip(".")
        raise InputError(manifest.where, f"{path}: {problem[0].lower()}{problem[1:]}") from None
    return manifest


def _of_kind(manifests: Sequence[ProviderManifest], kind: str) -> list[ProviderManifest]:
    return [each for each in manifests if (_group_of(each), each.body["kind"]) == (GROUP, kind)]


def _group_of(manifest: ProviderManifest) -> str:
    return str(manifest.body["apiVersion"]).partition("/")[0]


def _namespace_of(manifest: ProviderManifest) -> str:
    return str(field(manifest.body, "metadata", "namespace") or "default")
