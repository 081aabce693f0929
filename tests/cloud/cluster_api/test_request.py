"""The objects that a launch makes."""

import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloud.cluster_api.catalog import catalog_of
from cloud.cluster_api.request import MachineRequest, clone_manifest, machine_manifest, request_for
from cloud.provider import LaunchSpec
from scheduler.model.node import INSTANCE_LABEL
from scheduler.model.taints import Taint
from tests.support.machine_groups import NOON, group, kubeadm, template

TAINTS = (Taint("team", "ml"), Taint("kubestow.io/unregistered", "", "NoExecute"))


def stored(of, claim="general-1"):
    spec = LaunchSpec(claim, "uid", "general", catalog_of([of], "").offerings, taints=TAINTS, cluster_uid="c")
    return msgspec.json.encode(request_for(spec, {of.name: of}, NOON))


def request(of, claim="general-1"):
    return msgspec.json.decode(stored(of, claim), type=MachineRequest)


@pytest.mark.parametrize(
    ("version", "reference"),
    [
        ("v1beta2", {"apiGroup": "infrastructure.cluster.x-k8s.io"}),
        ("v1beta1", {"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2"}),
    ],
)
def test_the_machine_refers_to_its_own_clones_in_the_chosen_failure_domain(version, reference):
    asked = request(group(domains="ab", api_version=version, bootstrap=kubeadm()))

    spec = machine_manifest(asked, asked.choices[1], "m")["spec"]

    assert spec["infrastructureRef"] == {**reference, "kind": "VSphereMachine", "name": "m"}
    assert (spec["bootstrap"]["configRef"]["kind"], spec["failureDomain"]) == ("KubeadmConfig", "b")
    assert spec["version"] == "v1.34.3" and "dataSecretName" not in spec["bootstrap"]


def test_nothing_can_take_the_machine_for_its_own():
    owners = [
        "cluster.x-k8s.io/deployment-name",
        "cluster.x-k8s.io/set-name",
        "topology.cluster.x-k8s.io/owned",
    ]
    labels = dict.fromkeys([*owners, "machine-template-hash", "team", INSTANCE_LABEL], "x")
    asked = request(group(machine_labels=labels, tags={"cluster.x-k8s.io/watch-filter": "f"}))

    made = machine_manifest(asked, asked.choices[0], "m")["metadata"]["labels"]

    assert made.keys() & labels.keys() == {"team", INSTANCE_LABEL}
    assert (made[INSTANCE_LABEL], made["cluster.x-k8s.io/watch-filter"]) == ("m", "f")


def test_a_claim_stores_nothing_of_what_a_template_holds():
    assert b"hunter2" not in stored(group(bootstrap=template("KubeadmConfigTemplate", files=["hunter2"])))


@pytest.mark.parametrize(
    "flags",
    [
        {"register-with-taints": "own=1:NoSchedule,team=old:NoSchedule"},
        [{"name": "register-with-taints", "value": "own=1:NoSchedule,team=old:NoSchedule"}],
    ],
)
def test_a_kubeadm_node_registers_with_the_pools_taints_beside_its_own(flags):
    own = {"key": "own", "effect": "NoSchedule"}
    source = kubeadm(
        taints=[own, {"key": "team", "value": "old", "effect": "NoSchedule"}], kubeletExtraArgs=flags
    )
    asked, before = request(group(bootstrap=source)), repr(source)

    made = clone_manifest(asked, asked.choices[0], "m", source)["spec"]["joinConfiguration"][
        "nodeRegistration"
    ]

    assert [(each["key"], each.get("value")) for each in made["taints"]] == [
        ("own", None),
        ("team", "ml"),
        ("kubestow.io/unregistered", None),
    ]
    assert "'own=1:NoSchedule,team=ml:NoSchedule,kubestow.io/unregistered=:NoExecute'" in repr(made)
    assert repr(source) == before


def test_another_providers_template_is_cloned_as_it_is():
    source = template("TalosConfigTemplate", generateType="worker")
    asked = request(group(bootstrap=source))

    made = clone_manifest(asked, asked.choices[0], "m", source)

    assert (made["kind"], made["spec"]) == ("TalosConfig", {"generateType": "worker"})
    assert made["metadata"]["annotations"]["cluster.x-k8s.io/cloned-from-name"] == "first"


def test_a_clone_does_not_name_a_template_that_reuses_hosts():
    source = template("Metal3MachineTemplate")
    source["spec"]["nodeReuse"] = True
    asked = request(group(infrastructure=source))
    assert clone_manifest(asked, asked.choices[0], "m", source)["metadata"]["annotations"] == {}


@given(st.from_regex(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", fullmatch=True))
def test_a_name_suits_any_host_and_differs_for_each_attempt(claim):
    asked = request(group(), claim)
    assert re.fullmatch(r"[a-z][-a-z0-9]{0,53}[0-9a-f]", asked.name(1)) and asked.name(1) != asked.name(2)
