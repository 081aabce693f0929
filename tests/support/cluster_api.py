"""A management cluster, a provider and manifests for tests of `--cloud cluster-api`."""

import pytest

from benchmarks.harness.cluster_api.crds import REAL_CRDS
from benchmarks.harness.cluster_api.management import ManagementCluster
from benchmarks.harness.cluster_api.manifests import CLUSTER, NAMESPACE, NODE_CLASS
from cloud.cluster_api.instance_type import GROUP_LABEL
from cloud.cluster_api.management import Management
from cloud.cluster_api.provider import ClusterApiProvider
from cloud.offerings import InstanceType, Offering
from kubestow.providers.api import ClientApi
from tests.support import live


def management_cluster(*sandboxes, **options):
    """Takes the arguments of `ManagementCluster`, and skips the test without Cluster API's CRDs."""
    if not REAL_CRDS.is_dir():
        pytest.skip(f"Cluster API's CRDs are not in {REAL_CRDS}")
    return ManagementCluster(*sandboxes, **options)


async def new_provider(client, **options):
    """One that has resolved the node class "default". Each stands for a process of its own."""
    api = ClientApi(client, "cluster-api")
    provider = ClusterApiProvider(Management(api, NAMESPACE, CLUSTER), api, **options)
    assert (await provider.resolve("default", {})).faults == ()
    return provider


def group_offering(group, failure_domain="rack-a", capacity_type="on-demand"):
    return Offering(InstanceType(group, "amd64", 4, 16384), failure_domain, capacity_type, 0.1)


def pool(*groups, name="general", template=None, **spec):
    """Of these groups. Nothing is repacked unless `disruption` says so."""
    manifest = live.pool(name, **{"disruption": {"consolidateAfter": "Never"}} | spec)
    requirements = [{"key": GROUP_LABEL, "operator": "In", "values": list(groups)}]
    manifest["spec"]["template"]["spec"] = {"nodeClassRef": NODE_CLASS, "requirements": requirements}
    manifest["spec"]["template"]["spec"] |= template or {}
    return manifest
