"""Plans and repacks with groups, which differ among themselves in ways that a cloud's types do not."""

from dataclasses import replace

from autoscaler.inventory import ManagedNode, NodeClassSettings, available_offerings
from autoscaler.learned import Learned, LearnedTaint, LearnedType
from autoscaler.learning.taints import undeclared_taints
from autoscaler.node_prices import price_node
from autoscaler.pool import Pool
from autoscaler.templates.nodes import node_for
from cloud.cluster_api.instance_type import GROUP_LABEL
from scheduler.model.node import INSTANCE_TYPE, ZONE
from scheduler.model.taints import Taint, Toleration
from tests.support.builders import pod, spread
from tests.support.machine_groups import group, world_of
from tests.support.numa import ONE_ZONE, pinned
from tests.support.planning import planned, reason, replicas, types, where
from tests.support.repacking import bind, block_reasons, launched, removed, repacked

ALIGNED = {"topology_manager_policy": "single-numa-node", "cpu_manager_policy": "static"}


def running(state, name, of_group, *pods):
    offering = available_offerings(state).catalog.find(of_group, "", "on-demand")
    node, _ = node_for(state, state.get(Pool, "general"), offering, name)
    state.put(node)
    state.put(ManagedNode(name, name, "general", offering, offering.price, node.capacity, initialized=0.0))
    bind(state, name, *pods)


def test_the_cheapest_group_is_filled_to_its_maximum_and_then_the_next():
    state = world_of(
        group("a-dear", price=3), group("rack", price=1, most=3, spec={"replicas": 1}, domains="ab")
    )
    assert types(planned(state, replicas(3, "web", cpu=3))) == ["a-dear", "rack", "rack"]


def test_a_pod_that_waits_for_a_full_group_is_told_which_maximum_to_raise():
    said = reason(planned(world_of(group(most=1), group("large", most=1, cpu=5)), replicas(3, "web", cpu=3)))
    assert (
        "more nodes of small than the 1 that Kubestow may have, and 1 other type cannot grow either" in said
    )
    assert "node-group-max-size of small" in said


def test_a_group_that_is_not_selected_or_is_paused_is_not_launched():
    state = world_of(
        group("system", most=None, price=0), group("paused", price=0, spec={"paused": True}), group(price=1)
    )
    assert types(planned(state, [pod(cpu=1)])) == ["small"]


def test_without_failure_domains_no_zone_is_made_up():
    (launch,) = planned(world_of(group()), [pod(cpu=1)]).launches
    assert not [key for key in launch.node.labels if key.endswith("zone")]
    assert planned(world_of(group()), replicas(2, "web", cpu=1, spread=(spread("web"),))).unplaced


def test_pods_choose_by_the_zone_label_and_the_machine_gets_the_failure_domain():
    state = world_of(group(domains="12", zones="1=eastus-1,2=eastus-2"))
    (launch,) = planned(state, [pod(cpu=1, node_selector={ZONE: "eastus-2"})]).launches
    assert launch.offering.zone == "2"


def test_a_groups_taint_keeps_pods_off_it_and_is_no_surprise_on_its_node():
    state = world_of(
        group("cheap", price=1, taints="team=ml:NoSchedule"),
        group("dear", price=1.01, most=None),
        spec={"machineDeploymentSelector": {}},
    )

    assert types(planned(state, [pod(cpu=1)])) == ["dear"]
    (launch,) = planned(state, [pod(cpu=1, tolerations=(Toleration("team"),))]).launches
    assert (launch.offering.instance_type.name, launch.fallbacks) == ("cheap", ())
    assert undeclared_taints(state.get(Pool, "general"), launch.node, launch.offering) == []
    only = world_of(group(taints="team=ml:NoSchedule"))
    assert "does not tolerate the taint team=ml:NoSchedule of small" in reason(planned(only, [pod(cpu=1)]))


def test_a_taint_that_two_groups_came_up_with_is_not_expected_of_a_third():
    state, taints = world_of(group()), (LearnedTaint(Taint("db"), True, "", 0),)
    learned = Learned(types=tuple(LearnedType(each, taints=taints) for each in ("db-a", "db-b")))
    state.put(replace(state.get(Pool, "general"), learned=learned))
    assert types(planned(state, [pod(cpu=1)])) == ["small"]


def test_a_pools_startup_taint_is_not_taken_to_stay():
    passing = {"startupTaints": [{"key": "warming", "effect": "NoSchedule"}]}
    assert types(planned(world_of(group(taints="warming:NoSchedule"), nodes=passing), [pod(cpu=1)])) == [
        "small"
    ]


def test_a_requirement_on_a_groups_label_selects_groups_and_relabels_none():
    groups = (
        group("plain", price=1),
        group("hdd", price=2, labels="disk=hdd"),
        group("ssd", price=3, labels="disk=ssd"),
    )

    def chosen(*requirements, **more):
        return types(planned(world_of(*groups, requirements=requirements), [pod(cpu=1, **more)]))

    assert chosen(where("disk", "ssd", "nvme")) == ["ssd"]
    assert chosen(where("disk", operator="Exists"), node_selector={"disk": "nvme"}) == []
    assert chosen(where(GROUP_LABEL, "hdd")) == chosen(where(INSTANCE_TYPE, "hdd")) == ["hdd"]
    assert chosen(where("team", "a"), node_selector={"team": "a"}) == ["plain"]


def test_a_group_may_keep_its_clouds_name_for_its_instance_type():
    named = {"labels": f"{INSTANCE_TYPE}=Standard_D4"}
    state = world_of(
        group("plain", price=1), group("east", price=2, **named), group("west", price=3, **named)
    )

    (launch,) = planned(state, [pod(cpu=1, node_selector={INSTANCE_TYPE: "Standard_D4"})]).launches

    assert price_node(launch.node, available_offerings(state).catalog).hourly == 2


def test_a_numa_pod_gets_the_group_whose_zones_are_large_enough():
    size = {"cpu": 32, "memory": "64Gi", **ALIGNED}
    state = world_of(
        group("four", price=1, numa_zones=4, **size), group("two", price=2, numa_zones=2, **size)
    )

    assert types(planned(state, [pinned(6)])) == ["four"]
    assert (
        types(planned(state, [pinned(12)]))
        == types(planned(state, [pinned(12, annotations=ONE_ZONE)]))
        == ["two"]
    )


def test_a_pools_kubelet_policies_select_the_groups_that_run_them():
    asking = {"kubelet": {"topologyManagerPolicy": "single-numa-node"}}
    plain, aligned = group("plain", price=1), group("aligned", price=2, numa_zones=1, **ALIGNED)

    assert types(planned(world_of(plain, aligned, nodes=asking), [pod(cpu=1)])) == ["aligned"]
    assert "annotation kubestow.io/topology-manager-policy" in reason(
        planned(world_of(plain, nodes=asking), [pod(cpu=1)])
    )


def test_gpus_of_a_dra_driver_are_not_promised_as_a_device_plugins():
    cards = {
        "gpu_count": 2,
        "labels": "nvidia.com/gpu.product=NVIDIA-A100-SXM4-40GB,nvidia.com/gpu.memory=40960",
    }
    by_plugin, by_driver = (
        group(gpu_type="nvidia.com/gpu", **cards),
        group(dra_driver="gpu.nvidia.com", **cards),
    )

    assert types(planned(world_of(by_plugin), [pod(gpu=2)])) == ["small"]
    assert "gpu.dra" in reason(planned(world_of(by_driver), [pod(gpu=2)]))
    state = world_of(by_driver, nodes={"gpu": {"dra": {}}})
    node, _ = node_for(
        state, state.get(Pool, "general"), available_offerings(state).catalog.offerings[0], "n"
    )
    assert [len(each.devices) for each in node.predicted_slices] == [
        2
    ] and "nvidia.com/gpu" not in node.allocatable


def test_a_repack_without_prices_or_zones_moves_to_the_smaller_group():
    state = world_of(group(), group("large", cpu=64, memory="256Gi"))
    running(state, "n", "large", *replicas(2, "web", cpu=1))

    result = repacked(state)

    assert (removed(result), set(launched(result))) == (["n"], {"small"})


def test_no_pod_is_moved_to_save_a_machine_that_cannot_be_deleted():
    state = world_of(group())
    running(state, "empty", "small")
    running(state, "used", "small", *replicas(2, "web", cpu=1))
    assert "empty" in removed(repacked(state))

    state.put(replace(state.get(NodeClassSettings, "default"), problem="it is paused", has_outage=True))

    assert block_reasons(repacked(state)) == {"empty": "Busy", "used": "Busy"}
