"""The status that Cluster API gives a Machine, from its two clones and its Node."""

from dataclasses import dataclass

from benchmarks.harness.cluster_api.crds import INFRASTRUCTURE, INFRASTRUCTURE_VERSION, Version
from benchmarks.harness.cluster_api.reconciler import is_deleted
from cloud.kube_api import Object
from cloud.simulated.api import condition

_OLD_TYPES = {
    "BootstrapConfigReady": "BootstrapReady",
    "InfrastructureReady": "InfrastructureReady",
    "NodeHealthy": "NodeHealthy",
}
_NO_PROVIDER_ID = {"severity": "Info", "reason": "WaitingForNodeRef"}
_NO_NODE = {"severity": "Warning", "reason": "NodeProvisioning", "message": "No Node has its provider ID yet"}


@dataclass(frozen=True, slots=True)
class Parts:
    config: Object | None
    host: Object | None
    node: Object | None


def machine_status(version: Version, machine: Object, parts: Parts) -> Object:
    """In v1beta1 it is as releases before 1.9 gave it, with the old conditions alone."""
    spec, status = machine["spec"], Object()
    has_data, is_up = "dataSecretName" in spec["bootstrap"], "providerID" in spec
    if parts.node and "nodeRef" not in machine.get("status", {}):
        kind = {"apiVersion": "v1", "kind": "Node"} if version == "v1beta1" else {}
        status["nodeRef"] = kind | {"name": parts.node["metadata"]["name"]}
    has_joined = "nodeRef" in status | machine.get("status", {})
    phase = "Running" if has_joined else "Provisioned" if is_up else "Provisioning" if has_data else "Pending"
    conditions = [_bootstrap(has_data), _infrastructure(parts.host), *_node(machine, parts.node, has_joined)]
    failure = _failure(parts.host)
    if version == "v1beta1":
        phase = "Failed" if failure else phase
        old = [_as_v1beta1(each, is_up) for each in conditions if each["type"] in _OLD_TYPES]
        status |= {"bootstrapReady": has_data, "infrastructureReady": is_up, "conditions": old} | failure
    else:
        status["conditions"] = conditions
        steps = {"bootstrapDataSecretCreated": has_data, "infrastructureProvisioned": is_up}
        if done := {step: True for step, is_done in steps.items() if is_done}:
            status["initialization"] = done
        if failure:
            status["deprecated"] = {"v1beta1": failure}
    return status | {"phase": "Deleting" if is_deleted(machine) else phase}


def _failure(host: Object | None) -> Object:
    if host is None or "failureMessage" not in (status := host.get("status", {})):
        return {}
    kind = f"{INFRASTRUCTURE}/{INFRASTRUCTURE_VERSION}, Kind=SimulatedMachine"
    source = f'{kind} with name "{host["metadata"]["name"]}"'
    message = f"Failure detected from referenced resource {source}: {status['failureMessage']}"
    return {"failureReason": status["failureReason"], "failureMessage": message}


def _bootstrap(has_data: bool) -> Object:
    if has_data:
        return _condition("BootstrapConfigReady", "True", "Ready")
    return _condition("BootstrapConfigReady", "False", "NotReady", "KubeadmConfig has no data yet")


def _infrastructure(host: Object | None) -> Object:
    if host is None:
        return _condition("InfrastructureReady", "False", "DoesNotExist", "SimulatedMachine does not exist")
    if ready := condition(host, "Ready"):
        return _condition("InfrastructureReady", ready["status"], ready["reason"], ready["message"])
    return _condition("InfrastructureReady", "False", "NotReady", "SimulatedMachine is not provisioned")


def _node(machine: Object, node: Object | None, has_joined: bool) -> list[Object]:
    if node:
        ready = condition(node, "Ready")
        is_ready = ready.get("status") == "True"
        message = "" if is_ready else f"* Node.Ready: {ready.get('message', '')}"
        said = ready.get("status", "Unknown"), "NodeReady" if is_ready else "NodeNotReady", message
    elif has_joined:
        said = "False", "NodeDeleted", "The Node has been deleted while the Machine still exists"
    elif provider_id := machine["spec"].get("providerID"):
        said = (
            "Unknown",
            "InspectionFailed",
            f"Waiting for a Node with spec.providerID {provider_id} to exist",
        )
    else:
        said = "Unknown", "InspectionFailed", "Waiting for SimulatedMachine to report spec.providerID"
    return [_condition(kind, *said) for kind in ("NodeHealthy", "NodeReady")]


def _condition(kind: str, status: str, reason: str, message: str = "") -> Object:
    return {"type": kind, "status": status, "reason": reason, "message": message}


def _as_v1beta1(new: Object, is_up: bool) -> Object:
    kind = _OLD_TYPES[new["type"]]
    if new["status"] == "True":
        return {"type": kind, "status": "True"}
    if new["reason"] == "InspectionFailed":
        return {"type": kind, "status": "False"} | (_NO_NODE if is_up else _NO_PROVIDER_ID)
    return new | {"type": kind, "status": "False", "severity": "Info"}
