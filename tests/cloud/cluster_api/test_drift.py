"""Which changes of a MachineDeployment make its Machines outdated."""

import pytest

from cloud.cluster_api.drift import expectation
from tests.support.machine_groups import NOON, group, kubeadm, node_class, template

AS_LAUNCHED = {"bootstrap": kubeadm(), "infrastructure": template(cpus=4)}


def drift(**changes):
    details = dict(expectation(group(**AS_LAUNCHED), NOON).details)
    return node_class(group(**AS_LAUNCHED | changes)).drift.reason(("small", "a", "on-demand"), details)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"machine": {"version": "v1.34.4"}}, "now has the version v1.34.4"),
        ({"infrastructure": template(name="second", cpus=4)}, "template VSphereMachineTemplate second"),
        ({"infrastructure": template(generation=2, cpus=8)}, "an edited machine template"),
        ({"infrastructure": template(uid="made-again", cpus=8)}, "an edited machine template"),
        ({"taints": "team=ml:NoSchedule"}, "other labels or taints"),
        ({"labels": "disk=ssd"}, "other labels or taints"),
        ({"bootstrap": template("KubeadmConfigTemplate", generation=2)}, "an edited bootstrap template"),
        ({"bootstrap": None}, "bootstrapped by Secret join"),
        ({"machine": {"failureDomain": "b"}}, "is now in b"),
        ({"machine_labels": {"node-role.kubernetes.io/db": ""}}, "other labels or taints"),
        ({"spec": {"rollout": {"after": "2026-06-01T11:00:00Z"}}}, "rolled out again"),
        ({"spec": {"rolloutAfter": "2026-06-01T11:00:00Z"}}, "rolled out again"),
        ({"most": None}, "no longer selects a MachineDeployment small"),
    ],
)
def test_a_change_to_what_a_machine_is_made_from_is_drift(changes, said):
    assert said in drift(**changes)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"price": 3, "most": 0, "spec": {"replicas": 5}, "machine_labels": {"team": "a"}},
        {"machine": {"failureDomain": "a"}},
        {"infrastructure": template(version="v1", numCPUs=4)},
        {"infrastructure": template(cpus=4, newDefault="host")},
        {"infrastructure": template(uid="moved", cpus=4)},
        {"spec": {"rollout": {"after": "2026-06-01T13:00:00Z"}}},
        {"machine": {"version": "v1.34.4"}, "spec": {"paused": True}},
        {"machine": {"version": "v1.34.4"}, "price": "a typo"},
    ],
)
def test_other_changes_are_not_and_nor_is_any_while_the_group_could_not_replace_it(changes):
    assert drift(**changes) == ""
