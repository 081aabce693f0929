"""Stands in for the kubeadm bootstrap provider: turns a KubeadmConfig into cloud-init data in a Secret."""

import base64
from dataclasses import dataclass

import yaml

from benchmarks.harness.cluster_api.crds import BOOTSTRAP, CORE
from benchmarks.harness.cluster_api.manifests import NAMESPACE
from benchmarks.harness.cluster_api.reconciler import Watches, is_deleted, owner_reference
from cloud.kube_api import Object

SECRETS = "secrets.v1."
UNINITIALIZED_TAINT = {"key": f"node.{CORE}/uninitialized", "effect": "NoSchedule"}
_JOIN_FILE = "/run/kubeadm/kubeadm-join-config.yaml"


@dataclass(frozen=True, slots=True)
class Registration:
    """What `kubeadm join` gives the kubelet."""

    taints: tuple[dict[str, str], ...] = ()
    flags: tuple[tuple[str, str], ...] = ()


def read_registration(secret: Object) -> Registration:
    """From this stand-in's data or the real provider's. Data that joins in another way gives nothing."""
    data = yaml.safe_load(base64.b64decode(secret["data"]["value"]))
    for file in data.get("write_files", ()) if isinstance(data, dict) else ():
        if file["path"] == _JOIN_FILE:
            given = yaml.safe_load(file["content"]).get("nodeRegistration", {})
            flags = given.get("kubeletExtraArgs", {})
            pairs = flags.items() if isinstance(flags, dict) else ((f["name"], f["value"]) for f in flags)
            return Registration(tuple(given.get("taints") or ()), tuple(pairs))
    return Registration()


class BootstrapProvider:
    def __init__(self, watches: Watches) -> None:
        self._watches = watches
        watches.reconcile(watches.configs, self._reconcile)

    async def _reconcile(self, config: Object) -> None:
        watches, name = self._watches, config["metadata"]["name"]
        if is_deleted(config) or "dataSecretName" in config.get("status", {}) or not watches.owner_of(config):
            return
        given = config.get("spec", {}).get("joinConfiguration", {}).get("nodeRegistration", {})
        registration = given | {"taints": [*given.get("taints", ()), UNINITIALIZED_TAINT]}
        join = yaml.safe_dump({"kind": "JoinConfiguration", "nodeRegistration": registration})
        data = "#cloud-config\n" + yaml.safe_dump({"write_files": [{"path": _JOIN_FILE, "content": join}]})
        owner = owner_reference(config, f"{BOOTSTRAP}/{watches.version}", "KubeadmConfig")
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "ownerReferences": [owner]},
            "data": {"value": base64.b64encode(data.encode()).decode()},
        }
        await watches.management.patch(SECRETS, NAMESPACE, name, secret, "apply")
        old = watches.version == "v1beta1"
        done: Object = {"ready": True} if old else {"initialization": {"dataSecretCreated": True}}
        await watches.configs.set_status(config, done | {"dataSecretName": name})
