"""Manifests and a management cluster for tests of `--cloud cluster-api`."""

import pytest

from benchmarks.harness.cluster_api.crds import REAL_CRDS
from benchmarks.harness.cluster_api.management import ManagementCluster


def management_cluster(*sandboxes, **options):
    """Takes the arguments of `ManagementCluster`, and skips the test without Cluster API's CRDs."""
    if not REAL_CRDS.is_dir():
        pytest.skip(f"Cluster API's CRDs are not in {REAL_CRDS}")
    return ManagementCluster(*sandboxes, **options)
