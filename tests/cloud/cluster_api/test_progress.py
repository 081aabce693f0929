"""What a Machine without a node is said to wait for, and when it is given up."""

from datetime import timedelta

import pytest

from cloud.cluster_api.machines import OwnMachine
from cloud.cluster_api.progress import ProgressReader
from cloud.cluster_api.request import Origin
from tests.support.machine_groups import NOON


def machine(**status):
    origin = Origin("general-1", "uid", "general", "small", "", "on-demand", {})
    return OwnMachine({"metadata": {"name": "m"}, "status": status}, origin)


def unmet(reason, type="InfrastructureReady", **more):
    return [
        {"type": "BootstrapConfigReady", "status": "True"},
        {"type": type, "status": "False", "reason": reason, **more},
    ]


@pytest.mark.parametrize(
    "status", [{"failureMessage": "no quota"}, {"deprecated": {"v1beta1": {"failureMessage": "no\nquota"}}}]
)
def test_a_failure_message_is_final(status):
    found = ProgressReader().read(machine(**status), NOON)
    assert (found.has_failed, found.message) == (True, "Machine m has failed: no quota")
    assert "MachineDeployment small" in found.remedy


@pytest.mark.parametrize("where", [lambda found: found, lambda found: {"v1beta2": found, "conditions": []}])
def test_the_first_unmet_condition_is_the_reason(where):
    conditions = {"conditions": unmet("Cloning", message="40%") + unmet("NodeDoesNotExist", "NodeReady")}
    found = ProgressReader().read(machine(**where(conditions)), NOON)
    assert found.message == "Machine m has not joined: InfrastructureReady is False (Cloning: 40%)"


def minutes_until_failed(*states):
    reader = ProgressReader()
    found = (
        reader.read(machine(conditions=each), NOON + timedelta(minutes=n)) for n, each in enumerate(states)
    )
    return next((n for n, each in enumerate(found) if each.has_failed), None)


def test_an_error_is_final_only_once_it_has_lasted():
    error, working = unmet("CloningFailed"), unmet("Cloning")

    assert minutes_until_failed(*[working] * 5, *[error] * 5) == 8
    assert minutes_until_failed(*[unmet("Stuck", severity="Error")] * 5) == 3
    assert minutes_until_failed(error, error, error, working, error, error) is None
    assert minutes_until_failed(*[unmet("InternalError")] * 9) is None
    assert minutes_until_failed(*[unmet("InspectionFailed", "NodeHealthy")] * 9) is None
