"""What node a MachineDeployment is taken to make."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloud.cluster_api import kubelet
from cloud.cluster_api.groups import read_group
from cloud.node_settings import NodeSettings
from cloud.offerings import GIB, NumaZone
from scheduler.model.taints import Taint
from tests.support.machine_groups import THEIRS, group, kubeadm, objects, template

ANY = NodeSettings()


def machine(**more):
    found = group(**more)
    assert found.problem == ""
    return found.description.machine


def test_the_templates_status_describes_it_and_annotations_override_that():
    capacity = {"cpu": "8", "memory": "32Gi", "nvidia.com/gpu": "2", "hugepages-1Gi": "4Gi"}
    reporting = template(status={"capacity": capacity, "nodeInfo": {"architecture": "arm64"}})

    plain = machine(infrastructure=reporting, cpu=None, memory=None)
    changed = machine(infrastructure=reporting, cpu="7500m", memory=None, gpu_count=1, maxPods=250)

    assert (plain.arch, plain.vcpus, plain.memory_mib, plain.devices()) == (
        "arm64",
        8,
        32768,
        {"nvidia.com/gpu": 2},
    )
    assert plain.capacity(ANY)["memory"] - plain.allocatable(ANY)["memory"] > 4 * GIB
    assert (plain.allocatable(ANY)["hugepages-1Gi"], plain.allocatable(ANY)["pods"]) == (4 * GIB, 110)
    room = changed.allocatable(ANY)
    assert (room["cpu"], room["pods"], changed.gpu_count, changed.memory_mib) == (7500, 250, 1, 32768)


def test_cluster_autoscalers_other_annotations_count_too():
    found = machine(
        ephemeral_disk="100Gi",
        gpu_type="amd.com/gpu",
        gpu_count=4,
        csi_driver="ebs.csi.aws.com=25, efs.csi.aws.com=16",
        labels=" disk=ssd, kubernetes.io/arch=arm64,",
        taints="team=ml:NoSchedule,slow:PreferNoSchedule,node.cilium.io/agent-not-ready=true:NoExecute",
    )

    assert found.capacity(ANY)["ephemeral-storage"] == 100 * GIB
    assert (found.devices(), found.arch, found.labels()["disk"]) == ({"amd.com/gpu": 4}, "arm64", "ssd")
    assert found.attach_limits(ANY) == {"ebs.csi.aws.com": 25, "efs.csi.aws.com": 16}
    assert found.taints() == (Taint("team", "ml"), Taint("slow", "", "PreferNoSchedule"))


def test_of_the_machines_own_labels_and_taints_only_those_that_reach_the_node_and_stay_count():
    taints = [
        {"key": "kept", "effect": "NoSchedule", "propagation": "Always"},
        {"key": "lifted", "effect": "NoSchedule", "propagation": "OnInitialization"},
    ]
    found = machine(
        machine={"taints": taints}, machine_labels={"node-role.kubernetes.io/db": "", "team": "a"}
    )

    assert found.taints() == (Taint("kept"),)
    assert "node-role.kubernetes.io/db" in found.labels() and "team" not in found.labels()


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_kubeadms_kubelet_flags_are_read_and_annotations_override_them(version):
    flags = {
        "cpu-manager-policy": "static",
        "reserved-cpus": "0-1,3",
        "topology-manager-policy": "restricted",
    }
    flags |= {"node-labels": "rack=r1,host={{ ds.meta_data.name }}", "eviction-hard": "memory.available<1Gi"}
    spelt = flags if version == "v1beta1" else [{"name": key, "value": value} for key, value in flags.items()]

    found = machine(cpu=8, bootstrap=kubeadm(version, kubeletExtraArgs=spelt), topology_manager_policy="none")

    settings = found.kubelet(ANY)
    assert (settings.cpu_manager_policy, settings.topology_manager_policy) == ("static", "none")
    assert (found.overhead(ANY)["cpu"], found.overhead(ANY)["memory"]) == (3000, GIB)
    assert found.labels()["rack"] == "r1" and "host" not in found.labels()


def test_kubeadms_taints_count_unless_the_annotation_says_which_stay():
    listed = [
        {"key": key, "effect": "NoSchedule"}
        for key in ("db", "node.cloudprovider.kubernetes.io/uninitialized")
    ]
    flag = {"register-with-taints": "fast=yes:NoSchedule"}

    assert machine(bootstrap=kubeadm(taints=listed)).taints() == (Taint("db"),)
    assert machine(bootstrap=kubeadm(taints=listed, kubeletExtraArgs=flag)).taints() == (
        Taint("fast", "yes"),
    )
    assert machine(bootstrap=kubeadm(taints=listed), taints="own:NoSchedule").taints() == (Taint("own"),)


def test_a_static_cpu_manager_keeps_at_least_one_cpu():
    assert machine(cpu_manager_policy="static").allocatable(ANY)["cpu"] == 3000


def test_numa_zones_are_a_count_or_a_list():
    cards = {"cpu": 32, "memory": "128Gi", "gpu_type": "nvidia.com/gpu", "gpu_count": 2}
    uneven = "cpu=24, memory=96Gi, gpus=2; cpu=8,memory=32Gi"

    assert machine(**cards).numa is None
    assert machine(**cards, numa_zones=2).numa == (NumaZone(16, 65536, 1),) * 2
    assert machine(**cards, numa_zones=uneven).numa == (NumaZone(24, 98304, 2), NumaZone(8, 32768, 0))


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ({}, "on-demand"),
        ({"infrastructure": template(spotMarketOptions={})}, "spot"),
        ({"infrastructure": template(provisioningModel="Spot")}, "spot"),
        ({"labels": "karpenter.sh/capacity-type=spot"}, "spot"),
    ],
)
def test_a_spot_group_is_not_sold_as_on_demand(given, kind):
    assert group(**given).description.capacity_type == kind


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"cpu": None}, f"its size is not known; give it the annotation {THEIRS}cpu"),
        ({"memory": "16"}, "a unit, as in 16Gi"),
        ({"memory": "16 GB"}, f"annotation {THEIRS}memory: '16 GB' is not a quantity"),
        ({"cpu": "1e9"}, "more than any machine has"),
        ({"price": "0,42"}, "annotation kubestow.io/price: '0,42' is not a price"),
        ({"price": "-1"}, "is not a price"),
        ({"prize": "1"}, "did you mean kubestow.io/price?"),
        ({"most": "ten"}, "max-size: 'ten' is not a whole number"),
        ({"taints": "gpu=true"}, "is not like team=data:NoSchedule"),
        ({"labels": "team=a b"}, "is not a label value"),
        ({"labels": "kubernetes.io/os=windows"}, "only Linux nodes"),
        ({"gpu_type": "a100", "gpu_count": 1}, "such as nvidia.com/gpu"),
        ({"numa_zones": "cpu=2,memory=8Gi"}, "its zones have 2 CPUs, and the machine 4"),
        ({"memory_manager_policy": "static"}, "is not one of None, Static"),
        ({"cpu_manager_policy_options": "full-cpus-only=true"}, "did you mean full-pcpus-only?"),
        ({"kube_reserved": "cpu=4"}, "take all of its cpu"),
        ({"bootstrap": kubeadm(kubeletExtraArgs={"max-pods": "x"})}, "kubeletExtraArgs max-pods"),
        ({"infrastructure": template(status={"capacity": ["4"]})}, "not as Cluster API defines it"),
    ],
)
def test_a_group_that_cannot_be_read_says_why(given, said):
    found = group(**given)
    assert found.description is None and said in found.problem


def test_what_cluster_autoscaler_passes_over_is_only_noted():
    given = objects(gpu_count=2)
    given.deployment["metadata"]["annotations"][f"{THEIRS}maxpods"] = "20"

    notes = read_group(given, None, (), {}).description.notes

    assert len(notes) == 2 and f"did you mean {THEIRS}maxPods?" in notes[0] and "gpu-type" in notes[1]


KEYS = ["cpu", "memory", "labels", "taints", "maxPods", "gpu_type", "gpu_count", "csi_driver", "most"]
KEYS += ["price", "zones", "numa_zones", "threads_per_core", *kubelet.READERS]
WORDS = [
    "cpu",
    "memory",
    "=",
    ",",
    ";",
    ":",
    "<",
    "%",
    "-",
    "0",
    "2",
    "99",
    "²",
    "Gi",
    ".",
    " ",
    "memory.available",
]


@given(
    st.dictionaries(
        st.sampled_from(KEYS), st.lists(st.sampled_from(WORDS), max_size=6).map("".join), max_size=2
    )
)
def test_any_annotations_give_a_usable_node_or_a_problem(annotations):
    found = group(**annotations)
    if found.description is None:
        assert found.problem and "not as Cluster API defines" not in found.problem
    else:
        room = found.description.machine.allocatable(ANY)
        assert min(room["cpu"], room["memory"], room["pods"]) > 0
