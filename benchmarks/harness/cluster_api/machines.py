"""Stands in for Cluster API's Machine controller, in the order in which that one works."""

from benchmarks.harness.cluster_api.bootstrap import UNINITIALIZED_TAINT
from benchmarks.harness.cluster_api.crds import CORE
from benchmarks.harness.cluster_api.machine_status import Parts, machine_status
from benchmarks.harness.cluster_api.manifests import CLUSTER_LABEL, NAMESPACE
from benchmarks.harness.cluster_api.reconciler import Watched, Watches, is_deleted, owner_reference
from cloud.kube_api import ApiFailure, Object
from cloud.simulated.api import annotations, labels
from kubestow.kube.errors import KubeError

_FINALIZER = f"machine.{CORE}"
_NO_DRAIN = f"machine.{CORE}/exclude-node-draining"
_PRE_DRAIN, _PRE_TERMINATE = (f"pre-{step}.delete.hook.machine.{CORE}" for step in ("drain", "terminate"))
_SYNCED_DOMAINS = (".node-restriction.kubernetes.io", f".node.{CORE}")
_SYNCED_LABELS = f"{CORE}/labels-from-machine"


class MachineController:
    def __init__(self, watches: Watches) -> None:
        self._watches, self._api_version = watches, f"{CORE}/{watches.version}"
        watches.reconcile(watches.machines, self._reconcile)

    async def _reconcile(self, machine: Object) -> None:
        watches, spec = self._watches, machine["spec"]
        if (cluster := watches.clusters.named(spec["clusterName"])) is None:
            return
        if not is_deleted(machine):
            machine = await watches.machines.set_finalizer(machine, _FINALIZER, present=True)
        if watches.is_paused(machine):
            return
        config = await self._own(machine, watches.configs, spec["bootstrap"].get("configRef"))
        host = await self._own(machine, watches.hosts, spec["infrastructureRef"])
        machine = await self._fill_in(machine, cluster, config, host)
        if node := self._node_of(machine):
            await self._sync_node(machine, node)
        status = machine_status(watches.version, machine, Parts(config, host, node))
        machine = await watches.machines.set_status(machine, status)
        if is_deleted(machine):
            await self._delete(machine, node)

    async def _own(self, machine: Object, watched: Watched, reference: Object | None) -> Object | None:
        clone = watched.named(reference["name"]) if reference else None
        owner = owner_reference(machine, self._api_version, "Machine") | {"controller": True}
        if clone is None or any(
            o["uid"] == owner["uid"] for o in clone["metadata"].get("ownerReferences", ())
        ):
            return clone
        owners = [*clone["metadata"].get("ownerReferences", ()), owner | {"blockOwnerDeletion": True}]
        change = {"ownerReferences": owners, "labels": {CLUSTER_LABEL: machine["spec"]["clusterName"]}}
        return await watched.patch(clone, {"metadata": change})

    async def _fill_in(
        self, machine: Object, cluster: Object, config: Object | None, host: Object | None
    ) -> Object:
        spec, change = machine["spec"], Object()
        if not machine["metadata"].get("ownerReferences"):
            change["metadata"] = {
                "ownerReferences": [owner_reference(cluster, self._api_version, "Cluster")],
                "labels": {CLUSTER_LABEL: spec["clusterName"]},
            }
        secret = (config or {}).get("status", {}).get("dataSecretName")
        if secret and "dataSecretName" not in spec["bootstrap"]:
            change["spec"] = {"bootstrap": {"dataSecretName": secret}}
        status = (host or {}).get("status", {})
        if host and "providerID" not in spec and (status.get("ready") or status.get("initialization")):
            change.setdefault("spec", {})["providerID"] = host["spec"]["providerID"]
        return await self._watches.machines.patch(machine, change) if change else machine

    def _node_of(self, machine: Object) -> Object | None:
        wanted, nodes = machine["spec"].get("providerID"), self._watches.nodes.items.values()
        return next((each for each in nodes if wanted and each["spec"].get("providerID") == wanted), None)

    async def _sync_node(self, machine: Object, node: Object) -> None:
        synced = {key: value for key, value in labels(machine).items() if _is_synced(key)}
        notes = {
            f"{CORE}/machine": machine["metadata"]["name"],
            f"{CORE}/cluster-name": machine["spec"]["clusterName"],
            f"{CORE}/cluster-namespace": NAMESPACE,
            _SYNCED_LABELS: ",".join(sorted(synced)),
        }
        taints = node["spec"].get("taints", [])
        kept = [each for each in taints if each["key"] != UNINITIALIZED_TAINT["key"]]
        if (
            kept == taints
            and synced.items() <= labels(node).items()
            and notes.items() <= annotations(node).items()
        ):
            return
        dropped = dict.fromkeys(filter(None, annotations(node).get(_SYNCED_LABELS, "").split(",")))
        metadata = {
            "resourceVersion": node["metadata"]["resourceVersion"],
            "labels": dropped | synced,
            "annotations": notes,
        }
        await self._watches.nodes.patch(node, {"metadata": metadata, "spec": {"taints": kept}})

    async def _delete(self, machine: Object, node: Object | None) -> None:
        watches, spec, notes = self._watches, machine["spec"], annotations(machine)
        if node and any(key.startswith(_PRE_DRAIN) for key in notes):
            return
        if node and _NO_DRAIN not in notes:
            await self._drain(node)
        if any(key.startswith(_PRE_TERMINATE) for key in notes):
            return
        references = spec["infrastructureRef"], spec["bootstrap"].get("configRef")
        for watched, reference in zip((watches.hosts, watches.configs), references, strict=True):
            # The watch may not have shown a new clone yet.
            clone = reference and await watches.management.get(watched.kind, NAMESPACE, reference["name"])
            if clone:
                if not is_deleted(clone):
                    await watches.management.delete(watched.kind, NAMESPACE, reference["name"])
                return
        if node:
            await watches.workload.delete("nodes", "", node["metadata"]["name"])
        await watches.machines.set_finalizer(machine, _FINALIZER, present=False)

    async def _drain(self, node: Object) -> None:
        """Raises, and so is tried again, until the Node is empty."""
        watches, name = self._watches, node["metadata"]["name"]
        if not node["spec"].get("unschedulable"):
            await watches.nodes.patch(node, {"spec": {"unschedulable": True}})
        pods = [
            pod["metadata"]
            for pod in await watches.workload.select("pods", "", "")
            if pod["spec"].get("nodeName") == name
            and all(each["kind"] != "DaemonSet" for each in pod["metadata"].get("ownerReferences", ()))
        ]
        for pod in pods:
            path = f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}/eviction"
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["name"]}}
            try:
                await watches.workload_client.request("POST", path, eviction)
            except KubeError:
                continue
        if pods:
            raise ApiFailure(409, f"Node {name} still has pods")


def _is_synced(key: str) -> bool:
    domain = key.partition("/")[0]
    return domain == "node-role.kubernetes.io" or f".{domain}".endswith(_SYNCED_DOMAINS)
