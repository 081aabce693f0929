"""What a claim stores of a launch, and the three objects that are made from it.

Templates are stored by name only. A bootstrap template can hold secrets, which stay in their cluster.
"""

import copy
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import msgspec

from cloud.cluster_api import kubeadm
from cloud.cluster_api.drift import expectation
from cloud.cluster_api.groups import MachineGroup
from cloud.cluster_api.instance_type import GROUP_LABEL
from cloud.cluster_api.objects import (
    CLUSTER_NAME,
    GROUP,
    TemplateReference,
    annotations_of,
    field,
    labels_of,
    name_of,
)
from cloud.kube_api import Object
from cloud.offerings import CapacityType, OfferingKey
from cloud.provider import CLUSTER_UID_TAG, NODECLAIM_LABEL, NODEPOOL_LABEL, LaunchSpec, NodeClassNotReady
from scheduler.model.node import INSTANCE_LABEL
from scheduler.model.taints import Taint

ORIGIN = "kubestow.io/launch"
"""The annotation with a Machine's `Origin`."""
_WATCH_FILTER = f"{GROUP}/watch-filter"
# With these, a MachineSet, a MachineDeployment or a topology would take the Machine for its own.
_OF_OWNERS = re.compile(
    r"cluster\.x-k8s\.io/(deployment-name|set-name|control-plane)|topology\.cluster\.x-k8s\.io/|machine-template-hash"
)
_LONGEST_PREFIX = 42
"""With its hash, a name must suit a hostname, and a label after "adopted-"."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Whose a Machine is, and what it was made from."""

    claim_name: str
    claim_uid: str
    pool: str
    group: str
    zone: str
    capacity_type: CapacityType
    details: dict[str, str]

    @property
    def offering(self) -> OfferingKey:
        return self.group, self.zone, self.capacity_type


@dataclass(frozen=True, slots=True)
class Blueprint:
    """A group as it was planned with."""

    version: str
    """Of Cluster API."""
    template: Object
    """The MachineDeployment's."""
    infrastructure: TemplateReference
    bootstrap: TemplateReference | None
    details: dict[str, str]


@dataclass(frozen=True, slots=True)
class MachineChoice:
    offering: tuple[str, str, CapacityType]
    failure_domain: str


@dataclass(frozen=True, slots=True)
class MachineRequest:
    claim_name: str
    claim_uid: str
    pool: str
    cluster_uid: str
    taints: tuple[Taint, ...]
    choices: tuple[MachineChoice, ...]
    blueprints: dict[str, Blueprint]
    """By group."""

    def name(self, attempt: int) -> str:
        """Of all the objects of one attempt."""
        digest = hashlib.sha256(f"{self.claim_name} {self.claim_uid} {attempt}".encode()).hexdigest()[:10]
        prefix = self.claim_name.replace(".", "-")
        return f"{(prefix if prefix[0].isalpha() else f'n{prefix}')[:_LONGEST_PREFIX].rstrip('-')}-{digest}"

    def origin(self, choice: MachineChoice) -> Origin:
        details = self.blueprints[choice.offering[0]].details
        return Origin(self.claim_name, self.claim_uid, self.pool, *choice.offering, details)


def request_for(spec: LaunchSpec, groups: Mapping[str, MachineGroup], now: datetime) -> MachineRequest:
    """`groups` are those of the claim's node class that can launch."""
    kind = spec.offerings[0].capacity_type
    choices = tuple(
        MachineChoice((name, each.zone, kind), domain.failure_domain)
        for each in spec.offerings
        if each.capacity_type == kind and (name := each.instance_type.name) in groups
        for domain in groups[name].domains
        if domain.zone == each.zone
    )
    if not choices:
        first = spec.offerings[0].instance_type.name
        raise NodeClassNotReady(
            f"the node class {spec.node_class} cannot launch from MachineDeployment {first} now"
        )
    blueprints = {name: _blueprint(groups[name], now) for name in {each.offering[0] for each in choices}}
    return MachineRequest(
        spec.claim_name, spec.claim_uid, spec.pool, spec.cluster_uid, spec.taints, choices, blueprints
    )


def _blueprint(group: MachineGroup, now: datetime) -> Blueprint:
    deployment, infrastructure, bootstrap = (
        group.objects.deployment,
        group.objects.infrastructure,
        group.objects.bootstrap,
    )
    assert infrastructure is not None
    template = deployment["spec"]["template"]
    labels = {key: value for key, value in labels_of(template).items() if not _OF_OWNERS.match(key)}
    labels |= {key: value for key, value in labels_of(deployment).items() if key == _WATCH_FILTER}
    return Blueprint(
        deployment["apiVersion"].partition("/")[2],
        {"metadata": {"labels": labels, "annotations": annotations_of(template)}, "spec": template["spec"]},
        _reference_to(infrastructure),
        _reference_to(bootstrap) if bootstrap else None,
        dict(expectation(group, now).details),
    )


def _reference_to(template: Object) -> TemplateReference:
    group, _, version = template["apiVersion"].partition("/")
    return TemplateReference(group, template["kind"], name_of(template), version)


def clone_reference(template: TemplateReference, name: str) -> TemplateReference:
    return TemplateReference(template.group, template.kind.removesuffix("Template"), name, template.version)


def clone_manifest(request: MachineRequest, choice: MachineChoice, name: str, template: Object) -> Object:
    """Cluster API makes the Machine its owner, and until then no provider acts on it."""
    given, source = copy.deepcopy(field(template, "spec", "template") or {}), _reference_to(template)
    shared = _metadata(request, choice, name)
    origin = {
        f"{GROUP}/cloned-from-name": source.name,
        f"{GROUP}/cloned-from-groupkind": f"{source.kind}.{source.group}",
    }
    if field(template, "spec", "nodeReuse"):
        origin = {}  # By these Metal3 would look for a MachineSet, and never finish deleting the machine.
    metadata = {
        "name": name,
        "labels": labels_of(given) | shared["labels"],
        "annotations": annotations_of(given) | shared["annotations"] | origin,
    }
    kind = clone_reference(source, name).kind
    clone: Object = {
        "spec": {},
        **given,
        "apiVersion": template["apiVersion"],
        "kind": kind,
        "metadata": metadata,
    }
    if source.kind == kubeadm.TEMPLATE:
        kubeadm.add_taints(clone, request.taints)
    return clone


def machine_manifest(request: MachineRequest, choice: MachineChoice, name: str) -> Object:
    blueprint, metadata = request.blueprints[choice.offering[0]], _metadata(request, choice, name)
    metadata["annotations"] |= {
        ORIGIN: msgspec.json.encode(request.origin(choice)).decode(),
        # Nothing would replace it. Kubestow repairs its own nodes, within their pods' budgets.
        f"{GROUP}/skip-remediation": "",
    }

    def reference(template: TemplateReference) -> Object:
        clone = clone_reference(template, name)
        if blueprint.version == "v1beta1":
            return {"apiVersion": f"{clone.group}/{clone.version}", "kind": clone.kind, "name": name}
        return {"apiGroup": clone.group, "kind": clone.kind, "name": name}

    spec = {key: value for key, value in blueprint.template["spec"].items() if key != "providerID"}
    spec["infrastructureRef"] = reference(blueprint.infrastructure)
    if blueprint.bootstrap is not None:
        spec["bootstrap"] = {"configRef": reference(blueprint.bootstrap)}
    if choice.failure_domain:
        spec["failureDomain"] = choice.failure_domain
    return {
        "apiVersion": f"{GROUP}/{blueprint.version}",
        "kind": "Machine",
        "metadata": metadata,
        "spec": spec,
    }


def _metadata(request: MachineRequest, choice: MachineChoice, name: str) -> Object:
    template = request.blueprints[choice.offering[0]].template
    ours = {
        CLUSTER_NAME: template["spec"]["clusterName"],
        INSTANCE_LABEL: name,
        GROUP_LABEL: choice.offering[0],
        NODECLAIM_LABEL: request.claim_name,
        NODEPOOL_LABEL: request.pool,
        CLUSTER_UID_TAG: request.cluster_uid,
    }
    return {"name": name, "labels": labels_of(template) | ours, "annotations": dict(annotations_of(template))}
