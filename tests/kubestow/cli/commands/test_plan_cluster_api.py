"""`plan`, `explain` and `backtest` with MachineDeployments from files, and what is refused."""

import json
import re
from collections import Counter
from copy import deepcopy

import pytest
import yaml

from cloud.cluster_api.checks import of_groups
from cloud.cluster_api.groups import GroupObjects, read_group
from cloud.cluster_api.instance_type import GroupSelection
from tests.support.manifests import manifest, node_pool, pod, run, written
from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples" / "cluster-api"
SIZE = "capacity.cluster-autoscaler.kubernetes.io/"
GROUP, CLASS = "MachineDeployment", "ClusterAPINodeClass"
AS_WRITTEN = {"aligned": 2, "large": 2, "small": 2}


@pytest.fixture
def objects():
    found = (each for path in sorted(EXAMPLE.iterdir()) for each in yaml.safe_load_all(path.read_text()))
    return {(each["kind"], each["metadata"]["name"]): each for each in found}


@pytest.fixture
def command(capsys, tmp_path, objects):
    return lambda *given: run(capsys, *given, "-f", written(tmp_path, *objects.values()))


@pytest.fixture
def plan(command):
    def planned(*flags):
        status, out, err = command("plan", "--time-limit=0", "-o", "json", *flags)
        assert status == 0, err
        return json.loads(out)

    return planned


def types(planned):
    return Counter(each["instanceType"] for each in planned["launch"])


def drop(objects, *kinds):
    for key in [key for key in objects if key[0] in kinds]:
        del objects[key]


def annotations(objects, name):
    return objects[GROUP, name]["metadata"]["annotations"]


def node_spec(objects):
    return objects["NodePool", "general"]["spec"]["template"]["spec"]


def test_the_example_keeps_to_maximums_failure_domains_and_numa_zones(capsys):
    planned = json.loads(run(capsys, "plan", "-f", EXAMPLE, "--time-limit=1", "-o", "json")[1])

    assert (types(planned), planned["warnings"], planned["assumptions"]) == (AS_WRITTEN, [], [])
    assert {each["zone"] for each in planned["launch"] if each["instanceType"] == "aligned"} == {"hall-b"}
    assert sum(each["hourlyCost"] for each in planned["launch"]) == pytest.approx(3.46)


def test_the_pool_need_not_state_its_classs_kind_and_a_stated_class_need_not_be_there(objects, plan):
    whole = plan()["launch"]
    kind = node_spec(objects)["nodeClassRef"].pop("kind")
    assert plan()["launch"] == whole

    node_spec(objects)["nodeClassRef"]["kind"] = kind
    drop(objects, CLASS)
    assert (plan()["launch"], plan()["assumptions"]) == (
        whole,
        [f"{CLASS} default is not in the input, so its spec is taken to be empty."],
    )


def test_annotations_stand_in_for_templates_and_without_a_cluster_there_are_no_zones(objects, plan, command):
    drop(objects, "Cluster", "VSphereMachineTemplate", "KubeadmConfigTemplate")
    status, _, err = command("plan")
    assert status == 2
    assert "input.yaml:" in err and f"{GROUP} fleet/large: its size is not known" in err
    assert "or add VSphereMachineTemplate large to the input" in err

    annotations(objects, "large").update({f"{SIZE}cpu": 16, f"{SIZE}memory": "64Gi"})
    planned = plan()
    assert {each["zone"] for each in planned["launch"]} == {None, "hall-b"}
    assert ["is not in the input" in each or "no zone" in each for each in planned["assumptions"]] == [
        True
    ] * 2


def test_one_unpriced_group_makes_all_costs_units(objects, command):
    del annotations(objects, "small")["kubestow.io/price"]
    out = command("plan", "--time-limit=0")[1]
    assert "units" in out and "$" not in out


def test_a_fault_stops_the_plan_only_in_a_selected_group_that_was_written_by_hand(objects, plan):
    annotations(objects, "large")["kubestow.io/price"] = "much"
    objects[GROUP, "large"]["metadata"] |= {"uid": "u", "resourceVersion": "1"}
    assert f"{GROUP} large is not used: annotation kubestow.io/price" in plan()["warnings"][0]

    del objects[GROUP, "large"]["metadata"]["uid"]
    del annotations(objects, "large")["cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"]
    assert types(plan())["small"] == 10  # its maximum, less its own replicas


@pytest.mark.parametrize(
    ("key", "path", "value", "complaint"),
    [
        ((GROUP, "small"), "spec.replicas", "two", "fleet/small: spec.replicas: expected int, got str"),
        ((GROUP, "small"), "spec.clusterName", None, "fleet/small: spec.clusterName: is missing"),
        ((GROUP, "small"), "spec.template.spec.infrastructureRef", "x", "spec.infrastructureRef: expected"),
        ((GROUP, "small"), "metadata.annotations", [], "fleet/small: metadata.annotations: expected object"),
        ((GROUP, "small"), "metadata.name", None, "metadata.name: is missing"),
        ((GROUP, "small"), "kind", "MachineDeploymnet", "did you mean MachineDeployment?"),
        ((GROUP, "small"), "apiVersion", "cluster.k8s.io/v1beta2", "belongs to the group cluster.x-k8s.io"),
        (("Cluster", "prod"), "kind", "cluster", "did you mean Cluster?"),
        (("Cluster", "prod"), "status.failureDomains", [1], "Cluster fleet/prod: status.failureDomains[0]"),
        (("VSphereMachineTemplate", "large"), "status.capacity", 4, "fleet/large: status.capacity: expected"),
    ],
)
def test_an_error_names_the_file_the_object_and_the_field(objects, command, key, path, value, complaint):
    *steps, last = path.split(".")
    part = objects[key]
    for step in steps:
        part = part[step]
    part[last] = value

    status, _, err = command("plan")

    assert (status, "input.yaml:" in err) == (2, True)
    assert complaint in err


def test_of_several_clusters_the_flags_choose_one(objects, command, plan):
    objects["other", "small"] = other = deepcopy(objects[GROUP, "small"])
    other["metadata"]["name"], other["spec"]["clusterName"] = "tiny", "test"

    assert "several Clusters: fleet/prod, fleet/test. Choose one with --cluster-name" in command("plan")[2]
    assert "name none of the Clusters" in command("plan", "--cluster-name=stage")[2]
    assert set(types(plan("--cluster-name=prod"))) == set(AS_WRITTEN)
    assert set(types(plan("--cluster-name=test"))) == {"tiny"}


def test_groups_that_no_pool_uses_change_nothing(objects, plan):
    drop(objects, CLASS, "Deployment")
    objects["NodePool", "general"], objects["Pod", "solo"] = node_pool(), pod()
    objects[GROUP, "small"]["spec"] = "not even valid"
    with_groups = plan()
    drop(objects, GROUP, "Cluster", "VSphereMachineTemplate", "KubeadmConfigTemplate")

    for key in ("launch", "warnings", "assumptions"):
        assert with_groups[key] == plan()[key]
    assert len(with_groups["launch"]) == 1


def test_its_pools_never_get_ec2s_types_or_advice(objects, command, plan):
    assert "but --prices built-in has others" in command("plan", "--prices=built-in")[2]

    node_spec(objects)["requirements"] = [
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}
    ]
    assert plan()["warnings"][0].endswith("Fix: Change its requirements, or its node class.")

    drop(objects, GROUP)
    assert "but none was read. Give them with -f, or use --prices cluster-api" in command("plan")[2]

    objects["NodePool", "ec2"] = node_pool("ec2", template={"nodeClassRef": {"name": "ec2"}})
    objects["EC2NodeClass", "ec2"] = manifest("EC2NodeClass", "ec2", "kubestow.io/v1alpha1", spec={})
    planned = plan()
    assert {each["nodePool"] for each in planned["launch"]} == {"ec2"}
    assert any("a controller has one provider" in each for each in planned["warnings"])


def test_explain_uses_the_same_groups_and_names_only_real_zones(objects, command):
    drop(objects, "Cluster")
    assert "on-demand aligned in hall-b" in command("explain", "router-0", "--time-limit=0")[1]
    assert re.search(r"on-demand (small|large)(?! in)", command("explain", "web-0", "--time-limit=0")[1])


def test_a_backtest_takes_groups_from_files_and_refuses_to_do_without(objects, command, tmp_path):
    seen = (("08:00", "ADDED"), ("09:00", "DELETED"))
    lines = ({"time": f"2026-05-28T{at}:00Z", "type": type, "object": pod(cpu="10")} for at, type in seen)
    (history := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, lines)))
    drop(objects, "Deployment")

    assert json.loads(command("backtest", history, "-o", "json")[1])["dollars"] == pytest.approx(
        0.48, abs=0.01
    )
    drop(objects, GROUP)
    assert "but none was read" in command("backtest", history)[2]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("plan", "-f", EXAMPLE, "--prices=cluster-api"), "--prices cluster-api needs --cluster-name"),
        (("catalog", "--cloud=cluster-api", "--cluster-name=prod"), "no current-context"),
        (("run", "--shadow", "--cloud=cluster-api"), "--shadow cannot use --cloud cluster-api"),
        (("doctor", "--shadow", "--cloud=cluster-api"), "--shadow cannot use --cloud cluster-api"),
        (("rbac", "me", "--cloud=aws", "--management"), "--management needs --cloud cluster-api"),
        (("rbac", "me", "--cloud=cluster-api", "--management", "--cloned-kinds=secrets"), "not 'secrets'"),
    ],
)
def test_what_cannot_work_is_refused(capsys, monkeypatch, arguments, complaint):
    monkeypatch.setattr("kubestow.cli.commands.run.configure_logging", lambda *_: None)  # it is global
    status, _, err = run(capsys, *arguments)
    assert status == 2
    assert complaint in err


def test_doctor_warns_of_late_taints_a_full_group_and_partial_prices(objects):
    small, aligned = (objects[GROUP, name] for name in ("small", "aligned"))
    small["spec"]["replicas"] = 12
    aligned["spec"]["template"]["spec"]["bootstrap"]["configRef"]["kind"] = "TalosConfigTemplate"
    del annotations(objects, "aligned")["kubestow.io/price"]
    groups = [read_group(GroupObjects(each), None, (), {}) for each in (small, aligned)]

    full, late, unpriced = (
        each.message for each in of_groups(groups, [GroupSelection()]) if each.level != "ok"
    )

    assert "small has no room" in full
    assert "aligned is bootstrapped by TalosConfigTemplate aligned and not by kubeadm" in late
    assert "in units, and not money, because MachineDeployment aligned lacks" in unpriced
    assert [each.level for each in of_groups([], [GroupSelection()])] == ["error"]
