"""The fields of Cluster API's objects that Kubestow reads, whichever of v1beta1 and v1beta2 spells them."""

from dataclasses import dataclass
from typing import Any

from cloud.kube_api import Object

GROUP = "cluster.x-k8s.io"
VERSIONS = ("v1beta2", "v1beta1")
"""In order of preference."""
DEFINITIONS = "customresourcedefinitions.v1.apiextensions.k8s.io"
CLUSTER_NAME = f"{GROUP}/cluster-name"
DEPLOYMENT_NAME = f"{GROUP}/deployment-name"
CONTROL_PLANE = f"{GROUP}/control-plane"
MAX_SIZE = f"{GROUP}/cluster-api-autoscaler-node-group-max-size"
_PAUSED = f"{GROUP}/paused"


@dataclass(frozen=True, slots=True)
class TemplateReference:
    group: str
    kind: str
    name: str
    version: str = ""
    """Empty in v1beta2, where the kind's CRD gives it."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def field(item: Any, *path: str) -> Any:
    """None where the path ends early. Providers' kinds have no schema that could be relied on."""
    for step in path:
        item = item.get(step) if isinstance(item, dict) else None
    return item


def name_of(item: Object) -> str:
    return str(item["metadata"]["name"])


def labels_of(item: Object | None) -> dict[str, str]:
    return field(item, "metadata", "labels") or {}


def annotations_of(item: Object | None) -> dict[str, str]:
    return field(item, "metadata", "annotations") or {}


def is_paused(item: Object) -> bool:
    return field(item, "spec", "paused") is True or _PAUSED in annotations_of(item)


def is_deleted(item: Object) -> bool:
    return bool(field(item, "metadata", "deletionTimestamp"))


def machine_spec(deployment: Object) -> Object:
    return field(deployment, "spec", "template", "spec") or {}


def infrastructure_reference(deployment: Object) -> TemplateReference | None:
    return _reference(machine_spec(deployment).get("infrastructureRef"))


def bootstrap_reference(deployment: Object) -> TemplateReference | None:
    return _reference(field(machine_spec(deployment), "bootstrap", "configRef"))


def _reference(given: Any) -> TemplateReference | None:
    if not (field(given, "kind") and field(given, "name")):
        return None
    group, _, version = str(given.get("apiVersion", "")).partition("/")
    return TemplateReference(
        str(given.get("apiGroup") or group), str(given["kind"]), str(given["name"]), version
    )


def failure_domains(cluster: Object | None) -> list[str]:
    given = field(cluster, "status", "failureDomains") or ()
    return sorted(each if isinstance(each, str) else each["name"] for each in given)


def conditions_of(machine: Object) -> list[Object]:
    return field(machine, "status", "v1beta2", "conditions") or field(machine, "status", "conditions") or []


def failure_of(machine: Object) -> str:
    """What its infrastructure or bootstrap provider has called final, or nothing."""
    status = field(machine, "status", "deprecated", "v1beta1") or machine.get("status")
    return str(field(status, "failureMessage") or field(status, "failureReason") or "")
