"""Workloads and their pods, spelt as an API server returns them."""

from functools import lru_cache
from hashlib import sha256
from typing import Any

Object = dict[str, Any]
REPLICAS = 30
LONG_AGO = "2024-01-01T00:00:00Z"
_CPU = ("100m", "250m", "150m", "500m", "200m")
_MEMORY = ("256Mi", "512Mi", "1Gi", "768Mi", "1536Mi", "384Mi", "2Gi")
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def uid_of(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:36]


def image_of(workload: int) -> str:
    return f"registry.example.com/team-{workload % 40}/service-{workload}:v1.{workload % 17}"


def replica_set(workload: int) -> Object:
    labels = _labels(workload)
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": _owner(workload), "namespace": "default", "labels": labels},
        "spec": {
            "replicas": REPLICAS,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": _spec(workload)},
        },
    }


def pod(workload: int, replica: int, node: str = "") -> Object:
    owner = _owner(workload)
    reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": uid_of(owner)}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{owner}-{replica:05x}",
            "generateName": f"{owner}-",
            "namespace": "default",
            "labels": _labels(workload),
            "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
            "ownerReferences": [reference | {"controller": True, "blockOwnerDeletion": True}],
        },
        "spec": _spec(workload) | ({"nodeName": node} if node else {}),
    }


def running(bound: Object) -> Object:
    """With the status that its kubelet gives it."""
    containers = [
        {
            "name": each["name"],
            "image": each["image"],
            "containerID": f"containerd://{uid_of(bound['metadata']['name'])}",
            "resources": each["resources"],
            "state": {"running": {"startedAt": LONG_AGO}},
            "ready": True,
            "restartCount": 0,
        }
        for each in bound["spec"]["containers"]
    ]
    conditions = [{"type": each, "status": "True", "lastTransitionTime": LONG_AGO} for each in _CONDITIONS]
    status = {"phase": "Running", "startTime": LONG_AGO, "qosClass": "Burstable", "podIP": "10.0.0.1"}
    return bound | {"status": status | {"conditions": conditions, "containerStatuses": containers}}


def _owner(workload: int) -> str:
    return f"service-{workload}-7d9c6b5f4"


def _labels(workload: int) -> dict[str, str]:
    return {"app": f"service-{workload}", "team": f"team-{workload % 40}", "pod-template-hash": "7d9c6b5f4"}


@lru_cache(maxsize=4)
def _spec(workload: int) -> Object:
    """A third of the workloads spread over zones, a fifth keep replicas apart, and half have a proxy."""
    containers = [_container("main", image_of(workload), _CPU[workload % 5], _MEMORY[workload % 7])]
    if workload % 2:
        containers.append(_container("proxy", "registry.example.com/proxy:v2", "50m", "64Mi"))
    tolerations = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
        | {"tolerationSeconds": 300}
        for key in ("not-ready", "unreachable")
    ]
    spec: Object = {"schedulerName": "kubestow", "containers": containers, "tolerations": tolerations}
    own = {"labelSelector": {"matchLabels": {"app": f"service-{workload}"}}}
    if workload % 3 == 0:
        spread = {"topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [spread | own | {"maxSkew": 1}]
    if workload % 5 == 1:
        apart = [own | {"topologyKey": "kubernetes.io/hostname"}]
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    return spec


def _container(name: str, image: str, cpu: str, memory: str) -> Object:
    return {
        "name": name,
        "image": image,
        "ports": [{"name": name, "containerPort": 8080 + len(name), "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(6)],
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
    }
