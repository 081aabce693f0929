"""What a Machine without a node is said to wait for, and when it is given up."""

import pytest

from cloud.cluster_api.machines import OwnMachine
from cloud.cluster_api.progress import progress_of
from cloud.cluster_api.request import Origin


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
    found = progress_of(machine(**status))
    assert (found.has_failed, found.message) == (True, "Machine m has failed: no quota")
    assert "MachineDeployment small" in found.remedy


@pytest.mark.parametrize("where", [lambda found: found, lambda found: {"v1beta2": found, "conditions": []}])
def test_the_first_unmet_condition_is_the_reason(where):
    conditions = {"conditions": unmet("Cloning", message="40%") + unmet("NodeDoesNotExist", "NodeReady")}
    found = progress_of(machine(**where(conditions)))
    assert found.message == "Machine m has not joined: InfrastructureReady is False (Cloning: 40%)"


@pytest.mark.parametrize(
    ("conditions", "is_error"),
    [
        (unmet("CloningFailed"), True),
        (unmet("Stuck", severity="Error"), True),
        (unmet("Cloning"), False),
        (unmet("InternalError"), False),
        (unmet("SettingProviderIDOnNodeFailed @ Metal3Machine/m", severity="Error"), False),
        (unmet("InspectionFailed", "NodeHealthy"), False),
    ],
)
def test_a_providers_error_is_told_from_its_waiting(conditions, is_error):
    found = progress_of(machine(conditions=conditions))
    assert (found.has_error, found.has_failed) == (is_error, False)
