"""The trials with Cluster API. Their one group also has a replica of its own, which must not be touched."""

import contextlib
import sys
from collections.abc import Iterator

from benchmarks.crashes.moments import CLUSTER_API
from benchmarks.crashes.trials import PATIENCE, Victim, filling_pod, wait_until_running
from benchmarks.harness.cluster_api import manifests
from benchmarks.harness.cluster_api.census import one_to_one
from benchmarks.harness.cluster_api.crds import REAL_CRDS
from benchmarks.harness.cluster_api.management import ManagementCluster
from benchmarks.harness.cluster_api.manifests import NAMESPACE, Group
from kubestow.dev.sandbox.api import Object
from kubestow.dev.sandbox.cluster import Sandbox

_GROUP = Group("workers", cpus=2, memory_gib=4, replicas=1)


class ClusterApiTrials:
    calls = CLUSTER_API
    verdict = "No clone was left over, and the group's own replica was never touched."

    def __init__(self, management: ManagementCluster) -> None:
        self._management, self._api = management, management.workload.api
        self._recorded: set[str] = set()
        management.apply(_GROUP)
        self._own = self._own_replicas()

    def set_up(self) -> Object:
        self._api.create(filling_pod("neighbour", "neighbour"))
        wait_until_running(self._api, "neighbour", 1)
        self._api.apply(manifests.node_class())
        return {"nodeClassRef": manifests.NODE_CLASS}

    def one_to_one(self, count: int) -> list[str]:
        return one_to_one(self._management, count, timeout=PATIENCE)

    def launched(self) -> int:
        """A second attempt counts even if its Machine was deleted before it had started."""
        records = self._management.api.list("configmaps", NAMESPACE, labels=manifests.CLUSTER_LABEL)
        self._recorded |= {each["metadata"]["name"] for each in records}
        started = [each.machine for each in self._management.infrastructure.started]
        return len(started) + len(self._recorded.difference(started))

    def check(self, count: int) -> None:
        assert self._own_replicas() == self._own, "the group or its own replica has changed"
        wait_until_running(self._api, "neighbour", 1)

    def _own_replicas(self) -> list[tuple[str, int]]:
        """A deletion raises the generation too."""
        group = self._management.api.get("machinedeployments", _GROUP.name, NAMESPACE)
        own = (each["metadata"] for each in (group, *self._management.replicas(_GROUP.name)))
        return [(each["uid"], each["generation"]) for each in own]


@contextlib.contextmanager
def on_cluster_api(sandbox: Sandbox, *flags: str) -> Iterator[tuple[ClusterApiTrials, Victim]]:
    if not REAL_CRDS.is_dir():
        sys.exit(f"{REAL_CRDS} is missing. It must hold the CRDs of Clusters, Machines and their groups.")
    with ManagementCluster(sandbox) as management:
        trials = ClusterApiTrials(management)
        with Victim(sandbox, *management.flags, *flags) as victim:
            yield trials, victim
