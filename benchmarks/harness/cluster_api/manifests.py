"""Builds a Cluster, its MachineDeployments with their templates, and a MachineSet's Machines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.harness.cluster_api.crds import (
    BOOTSTRAP,
    CORE,
    INFRASTRUCTURE,
    INFRASTRUCTURE_VERSION,
    Version,
)
from kubestow.dev.sandbox.api import Object

CLUSTER = "workload"
NAMESPACE = "fleet"
CLUSTER_LABEL = f"{CORE}/cluster-name"
DEPLOYMENT_LABEL = f"{CORE}/deployment-name"
MAX_SIZE = f"{CORE}/cluster-api-autoscaler-node-group-max-size"
GPU = "nvidia.com/gpu"
NODE_CLASS = {"group": "kubestow.io", "kind": "ClusterAPINodeClass", "name": "default"}


@dataclass(frozen=True, slots=True)
class Group:
    """A MachineDeployment and its two templates.

    The hardware and the `kubelet` flags go in the machine template's spec, from which the machines are built.
    The annotations say the same to Kubestow, unless `annotations` overrides one, or takes it away with None.
    """

    name: str
    cpus: int = 4
    memory_gib: int = 16
    gpus: int = 0
    numa_zones: int = 1
    kubelet: Mapping[str, str] = field(default_factory=dict)
    price: float | None = None
    max_size: int = 10
    replicas: int = 0
    failure_domain: str = ""
    version: str = "v1.34.3"
    revision: int = 1
    """Templates are not edited but replaced. It ends the machine template's name."""
    extra_args: Mapping[str, str] = field(default_factory=dict)
    """Flags for the kubelet in the bootstrap template. They override `kubelet`."""
    taints: Sequence[Mapping[str, str]] = ()
    """Those in the bootstrap template."""
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def template(self) -> str:
        return f"{self.name}-{self.revision}"


def cluster(version: Version, failure_domains: Sequence[str]) -> Object:
    """With the status that it has once it is up."""
    status: Object = {"phase": "Provisioned"}
    if version == "v1beta1":
        status |= {"infrastructureReady": True, "controlPlaneReady": True}
    else:
        status["initialization"] = {"infrastructureProvisioned": True, "controlPlaneInitialized": True}
    if failure_domains:
        status["failureDomains"] = failure_domains_field(version, failure_domains)
    return _object(f"{CORE}/{version}", "Cluster", CLUSTER, {"paused": False}) | {"status": status}


def failure_domains_field(version: Version, names: Sequence[str]) -> Object | list[Object]:
    if version == "v1beta1":
        return {name: {"controlPlane": True} for name in names}
    return [{"name": name, "controlPlane": True} for name in names]


def machine_template(group: Group) -> Object:
    """With the status that a provider gives for scaling from zero."""
    capacity = {"cpu": str(group.cpus), "memory": f"{group.memory_gib}Gi"}
    status = {
        "capacity": capacity | ({GPU: str(group.gpus)} if group.gpus else {}),
        "nodeInfo": {"architecture": "amd64", "operatingSystem": "linux"},
    }
    spec = {"template": {"spec": _hardware(group)}}
    return _infrastructure("SimulatedMachineTemplate", group.template, spec) | {"status": status}


def bootstrap_template(version: Version, group: Group) -> Object:
    spec = {"template": {"spec": _join(version, group)}}
    return _object(f"{BOOTSTRAP}/{version}", "KubeadmConfigTemplate", group.name, spec)


def machine_deployment(version: Version, group: Group) -> Object:
    own = {CLUSTER_LABEL: CLUSTER, DEPLOYMENT_LABEL: group.name}
    machine = _machine_spec(version, group, bootstrap_template(version, group), machine_template(group))
    spec = {
        "clusterName": CLUSTER,
        "replicas": group.replicas,
        "selector": {"matchLabels": own},
        "template": {"metadata": {"labels": own}, "spec": machine},
    }
    annotations = {
        f"{CORE}/cluster-api-autoscaler-node-group-min-size": "0",
        MAX_SIZE: str(group.max_size),
        "kubestow.io/price": None if group.price is None else str(group.price),
        "kubestow.io/numa-zones": str(group.numa_zones) if group.numa_zones > 1 else None,
        **{f"kubestow.io/{flag}": value for flag, value in group.kubelet.items()},
        **group.annotations,
    }
    deployment = _object(f"{CORE}/{version}", "MachineDeployment", group.name, spec)
    deployment["metadata"] |= {
        "labels": {CLUSTER_LABEL: CLUSTER, **group.labels},
        "annotations": {key: value for key, value in annotations.items() if value is not None},
    }
    return deployment


def replica(version: Version, group: Group, number: int) -> list[Object]:
    """The two clones and the Machine that the group's MachineSet would make."""
    name = f"{group.name}-set-{number}"
    config = _object(f"{BOOTSTRAP}/{version}", "KubeadmConfig", name, _join(version, group))
    host = _infrastructure("SimulatedMachine", name, _hardware(group))
    machine = _object(f"{CORE}/{version}", "Machine", name, _machine_spec(version, group, config, host))
    labels = {CLUSTER_LABEL: CLUSTER, DEPLOYMENT_LABEL: group.name, f"{CORE}/set-name": f"{group.name}-set"}
    for each in (config, host, machine):
        each["metadata"]["labels"] = dict(labels)
    return [config, host, machine]


def node_class(**spec: object) -> Object:
    """For the workload cluster."""
    head = {"apiVersion": "kubestow.io/v1alpha1", "kind": NODE_CLASS["kind"]}
    return head | {"metadata": {"name": NODE_CLASS["name"]}, "spec": spec}


def _hardware(group: Group) -> Object:
    return {
        "flavor": group.name,
        "cpus": group.cpus,
        "memoryGiB": group.memory_gib,
        "gpus": group.gpus,
        "numaZones": group.numa_zones,
        "kubelet": dict(group.kubelet),
    }


def _join(version: Version, group: Group) -> Object:
    registration: Object = {"criSocket": "unix:///run/containerd/containerd.sock"}
    if group.extra_args:
        listed = [{"name": name, "value": value} for name, value in group.extra_args.items()]
        registration["kubeletExtraArgs"] = dict(group.extra_args) if version == "v1beta1" else listed
    if group.taints:
        registration["taints"] = [dict(each) for each in group.taints]
    return {"joinConfiguration": {"nodeRegistration": registration}}


def _machine_spec(version: Version, group: Group, bootstrap: Object, infrastructure: Object) -> Object:
    return {
        "clusterName": CLUSTER,
        "version": group.version,
        "bootstrap": {"configRef": reference(version, bootstrap)},
        "infrastructureRef": reference(version, infrastructure),
    } | ({"failureDomain": group.failure_domain} if group.failure_domain else {})


def reference(version: Version, target: Object) -> Object:
    named = {"kind": target["kind"], "name": target["metadata"]["name"]}
    if version == "v1beta1":
        return named | {"apiVersion": target["apiVersion"]}
    return named | {"apiGroup": target["apiVersion"].partition("/")[0]}


def _infrastructure(kind: str, name: str, spec: Object) -> Object:
    return _object(f"{INFRASTRUCTURE}/{INFRASTRUCTURE_VERSION}", kind, name, spec)


def _object(api_version: str, kind: str, name: str, spec: Object) -> Object:
    metadata = {"name": name, "namespace": NAMESPACE}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
