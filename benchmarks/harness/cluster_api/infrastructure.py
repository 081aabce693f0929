"""Stands in for an infrastructure provider, its machines and its cloud controller manager.

Once a Node exists, the simulated kubelets run its pods.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.harness.cluster_api.bootstrap import SECRETS, read_registration
from benchmarks.harness.cluster_api.crds import INFRASTRUCTURE
from benchmarks.harness.cluster_api.hardware import build_machine
from benchmarks.harness.cluster_api.manifests import NAMESPACE
from benchmarks.harness.cluster_api.reconciler import Watches, is_deleted
from cloud.kube_api import ApiFailure, Object
from cloud.simulated.machine import POWER_ANNOTATION, node_manifest

_FINALIZER = f"{INFRASTRUCTURE}/simulated-machine"


@dataclass(frozen=True, slots=True)
class Host:
    """A machine that was asked for. Its Node has neither its Machine's name, nor an ID that holds it."""

    machine: str
    group: str
    failure_domain: str
    uid: str

    @property
    def node_name(self) -> str:
        return f"host-{self.uid[:8]}"

    @property
    def provider_id(self) -> str:
        return f"simulated-infrastructure://{self.uid}"


class InfrastructureProvider:
    """Its attributes are knobs, which `reset` puts back."""

    def __init__(self, watches: Watches) -> None:
        self._watches = watches
        self._joined: set[Host] = set()
        self.started: list[Host] = []
        """Every machine that has been powered on, ended ones included."""
        self.reset()
        watches.reconcile(watches.hosts, self._reconcile)

    def reset(self) -> None:
        self.failure: Callable[[Host], str] = lambda host: ""
        """A message with which it fails for good, before it starts."""
        self.delay: Callable[[Host], str] = lambda host: ""
        """A message with which it waits to start. Only its Ready condition has it."""
        self.joins: Callable[[Host], bool] = lambda host: True
        self.zone_label: Callable[[Host], str] = lambda host: host.failure_domain
        """What the cloud controller labels its Node with, if anything."""

    async def _reconcile(self, item: Object) -> None:
        hosts, machine = self._watches.hosts, self._watches.owner_of(item)
        if machine is None:
            return
        domain = machine["spec"].get("failureDomain", "")
        host = Host(machine["metadata"]["name"], item["spec"]["flavor"], domain, item["metadata"]["uid"])
        if is_deleted(item):
            await self._power_off(host)
            await hosts.set_finalizer(item, _FINALIZER, present=False)
            return
        item = await hosts.set_finalizer(item, _FINALIZER, present=True)
        secret = machine["spec"]["bootstrap"].get("dataSecretName")
        if not secret or "failureMessage" in item.get("status", {}):
            return
        if "providerID" not in item["spec"]:
            if message := self.failure(host):
                failed = {"failureReason": "CreateError", "failureMessage": message}
                await hosts.set_status(item, failed | _ready("False", "InstanceProvisionFailed", message))
                return
            if message := self.delay(host):
                await hosts.set_status(item, _ready("False", "InstanceNotReady", message))
                return
            if host not in self.started:
                self.started.append(host)
            item = await hosts.patch(item, {"spec": {"providerID": host.provider_id}})
        old = self._watches.version == "v1beta1"
        up: Object = {"ready": True} if old else {"initialization": {"provisioned": True}}
        await hosts.set_status(item, up | _ready("True", "Ready", ""))
        if host not in self._joined and self.joins(host):
            await self._register(host, item["spec"], secret, machine["spec"]["version"])

    async def _register(self, host: Host, spec: Object, secret_name: str, version: str) -> None:
        """Once only, as a kubelet does."""
        secret = await self._watches.management.get(SECRETS, NAMESPACE, secret_name)
        if secret is None:
            raise ApiFailure(404, f"there is no Secret {secret_name}")
        labels = {"node.kubernetes.io/instance-type": f"flavor.{host.group}"}
        if zone := self.zone_label(host):
            labels["topology.kubernetes.io/zone"] = zone
        node = node_manifest(host.node_name, build_machine(spec, read_registration(secret), labels))
        node["status"]["nodeInfo"]["kubeletVersion"] = version
        if self._watches.nodes.named(host.node_name) is None:
            await self._watches.workload.create("nodes", node)
        self._joined.add(host)

    async def _power_off(self, host: Host) -> None:
        off = {"metadata": {"annotations": {POWER_ANNOTATION: "off"}}}
        with contextlib.suppress(ApiFailure):
            await self._watches.workload.patch("nodes", "", host.node_name, off, "merge")


def _ready(status: str, reason: str, message: str) -> Object:
    return {"conditions": [{"type": "Ready", "status": status, "reason": reason, "message": message}]}
