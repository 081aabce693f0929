"""One control plane, account and controller for each file of tests of `--cloud aws`."""

import pytest

from benchmarks.crashes.trials import Victim
from benchmarks.harness.aws import account
from benchmarks.harness.aws.census import one_to_one
from benchmarks.harness.aws.kubelets import AwsKubelets
from benchmarks.harness.leases import PATIENT_LEASES
from kubestow.dev.sandbox.api import wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from tests.support import aws_live, live, scenario
from tests.support.aws import aws_server  # noqa: F401

_FLAGS = (
    *scenario.FLAGS,
    *PATIENT_LEASES,
    "--batch-idle=0.3",
    "--collect-interval=1",
    "--node-class-interval=3",
    "--registration-timeout=40",
)


@pytest.fixture(scope="module")
def aws(aws_server):  # noqa: F811
    aws_server.reset()
    return aws_server


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox(controller_manager=True) as sandbox:
        sandbox.api.apply(live.CRDS)
        yield sandbox


@pytest.fixture(scope="module")
def kubelets(sandbox, aws):
    with AwsKubelets(sandbox, aws) as kubelets:
        yield kubelets


@pytest.fixture(scope="module")
def controller(sandbox, aws, kubelets):
    sandbox.api.apply(aws_live.node_class(aws))
    with Victim(sandbox, *account.FLAGS, *_FLAGS, env=aws.environment) as controller:
        yield controller


@pytest.fixture
def api(sandbox, aws, kubelets, controller):
    """Every test ends by deleting its pools, after which no instance, claim or node may be left."""
    api, logged = sandbox.api, len(controller.log)
    yield api
    aws.faults.clear()
    kubelets.reset()
    try:
        if controller.process.poll() is not None:  # so that one failure does not time every later test out
            controller.start()
        for kind in ("deployments", "replicasets", "daemonsets", "poddisruptionbudgets", "pods", "nodepools"):
            api.delete_all(kind)
        one_to_one(api, aws, 0)
        wait_until(
            lambda: api.delete_all("pods") or not (api.list("nodepools") or api.list("pods")), "all to go"
        )
        api.delete_all("consolidationreports")
    finally:
        print(controller.log[logged:][-20_000:])
    assert "Traceback" not in controller.log[logged:]
