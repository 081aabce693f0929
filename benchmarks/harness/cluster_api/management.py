"""Makes a sandbox the management cluster of itself or of another."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Self

from benchmarks.harness import simulation
from benchmarks.harness.cluster_api import crds, manifests
from benchmarks.harness.cluster_api.bootstrap import BootstrapProvider
from benchmarks.harness.cluster_api.crds import Version
from benchmarks.harness.cluster_api.infrastructure import InfrastructureProvider
from benchmarks.harness.cluster_api.machines import MachineController
from benchmarks.harness.cluster_api.manifests import CLUSTER, DEPLOYMENT_LABEL, NAMESPACE, Group
from benchmarks.harness.cluster_api.reconciler import Watches, reconciling
from kubestow.dev.sandbox.api import Object, wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from kubestow.kube.client import Client

CLONES = ("kubeadmconfigs", "simulatedmachines")
_HOOK = f"pre-terminate.delete.hook.machine.{crds.CORE}/test"


class ManagementCluster:
    """Use it in a `with`. It needs `crds.REAL_CRDS`, and leaves its CRDs in the sandbox.

    Without `kubelets`, Nodes register but never become Ready. To run Cluster API's own controllers,
    override `start_cluster_api` and `make_replicas`.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        workload: Sandbox | None = None,
        *,
        version: Version = "v1beta2",
        failure_domains: Sequence[str] = ("rack-a", "rack-b"),
        kubelets: bool = True,
    ) -> None:
        self.sandbox, self.workload, self.api = sandbox, workload or sandbox, sandbox.api
        self.version, self.failure_domains, self._kubelets = version, failure_domains, kubelets

    def __enter__(self) -> Self:
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        self.api.apply(crds.infrastructure_crds(self.version))
        clients = (Client.from_kubeconfig(each.kubeconfig) for each in (self.sandbox, self.workload))
        watches = Watches(self.version, *clients)
        self.infrastructure = InfrastructureProvider(watches)
        self.start_cluster_api(watches)
        if self._kubelets:
            simulation.start_kubelets(self.workload)
            simulation.configure(self.workload.api, kubelets="external")
        self._running = ExitStack()
        self.wake = self._running.enter_context(reconciling(watches))
        """Call it to apply a changed knob of `infrastructure` to the machines that wait."""
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def start_cluster_api(self, watches: Watches) -> None:
        """Its CRDs, the Cluster, and stand-ins for the Machine controller and the bootstrap provider."""
        self.api.apply(crds.core_crds(self.version) + crds.bootstrap_crds(self.version))
        self.apply_with_status(manifests.cluster(self.version, self.failure_domains))
        MachineController(watches)
        BootstrapProvider(watches)

    def make_replicas(self, group: Group) -> None:
        """What its MachineSet would. No stand-in replaces them, scales them down or rolls them out."""
        for number in range(group.replicas):
            if self.api.find("machines", f"{group.name}-set-{number}", NAMESPACE) is None:
                self.api.apply(manifests.replica(self.version, group, number))

    @property
    def flags(self) -> tuple[str, ...]:
        """For `run` and `doctor` in the workload cluster."""
        own = ("--cloud=cluster-api", f"--cluster-name={CLUSTER}", f"--cluster-namespace={NAMESPACE}")
        elsewhere = f"--management-kubeconfig={self.sandbox.kubeconfig}"
        return own if self.workload is self.sandbox else (*own, elsewhere)

    def apply(self, *groups: Group) -> None:
        """Makes or changes groups, and waits until their own replicas have Nodes."""
        for group in groups:
            self.apply_with_status(manifests.machine_template(group))
            self.api.apply(manifests.bootstrap_template(self.version, group))
            self.api.apply(manifests.machine_deployment(self.version, group))
            self.make_replicas(group)
        wait_until(lambda: all(map(self._has_replicas, groups)), "the groups' own Machines to join")

    def apply_with_status(self, manifest: Object) -> None:
        self.api.apply({key: value for key, value in manifest.items() if key != "status"})
        kind, name = f"{manifest['kind'].lower()}s", manifest["metadata"]["name"]
        self.api.patch(kind, name, {"status": manifest["status"]}, NAMESPACE, subresource="status")

    def pause(self, *, paused: bool = True) -> None:
        self.api.patch("clusters", CLUSTER, {"spec": {"paused": paused}}, NAMESPACE)

    def hold(self, machine: str, *, held: bool = True) -> None:
        """With a hook that keeps a deleted Machine, and its host, from going."""
        change = {"metadata": {"annotations": {_HOOK: "test" if held else None}}}
        self.api.patch("machines", machine, change, NAMESPACE)

    def standalone(self, kind: str = "machines") -> list[Object]:
        """The Machines, or the clones of one kind, that belong to no MachineDeployment."""
        return self.api.list(kind, NAMESPACE, labels=f"!{DEPLOYMENT_LABEL}")

    def replicas(self, group: str) -> list[Object]:
        return self.api.list("machines", NAMESPACE, labels=f"{DEPLOYMENT_LABEL}={group}")

    def clear(self) -> None:
        """Leaves the Cluster alone, with no group, Machine or record of a launch."""
        self.infrastructure.reset()
        self.pause(paused=False)
        for machine in self.api.list("machines", NAMESPACE):
            if _HOOK in machine["metadata"].get("annotations", {}):
                self.hold(machine["metadata"]["name"], held=False)
        for kind in ("machinedeployments", "machinesets", "machines"):
            wait_until(partial(self._is_rid_of, kind), f"the {kind} to go")
        for kind in (*CLONES, "kubeadmconfigtemplates", "simulatedmachinetemplates", "configmaps"):
            self.api.delete_all(kind, NAMESPACE)

    def _has_replicas(self, group: Group) -> bool:
        return (
            sum("nodeRef" in each.get("status", {}) for each in self.replicas(group.name)) >= group.replicas
        )

    def _is_rid_of(self, kind: str) -> bool:
        self.api.delete_all(kind, NAMESPACE)
        return not self.api.list(kind, NAMESPACE)
