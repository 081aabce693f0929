"""Whether the standalone Machines, their clones, the NodeClaims and the Nodes match one to one."""

from benchmarks.harness.cluster_api.management import CLONES, ManagementCluster
from benchmarks.harness.cluster_api.manifests import DEPLOYMENT_LABEL, NAMESPACE
from benchmarks.harness.matching import claimed_instances, wait_for_match


def census(management: ManagementCluster) -> dict[str, list[str]]:
    """The sorted names of the Machines that each kind stands for. Nodes are matched as Cluster API does."""
    api, machines = management.workload.api, management.api.list("machines", NAMESPACE)
    by_id = {each["spec"].get("providerID"): each["metadata"] for each in machines}
    behind = (by_id.get(each["spec"].get("providerID", ""), {}) for each in api.list("nodes"))
    return {
        **{
            kind: sorted(each["metadata"]["name"] for each in management.standalone(kind))
            for kind in ("machines", *CLONES)
        },
        "claims": claimed_instances(api),
        "nodes": sorted(
            each.get("name", "no Machine")
            for each in behind
            if DEPLOYMENT_LABEL not in each.get("labels", {})
        ),
    }


def one_to_one(management: ManagementCluster, count: int, *, timeout: float = 180) -> list[str]:
    """Waits for just this many Machines, each with its clones, a Ready claim and a node, and names them."""
    return wait_for_match(lambda: census(management), count, timeout)
