"""The whole controller with `--cloud cluster-api`. The management cluster is a control plane of its own."""

from dataclasses import replace

import pytest

from benchmarks.harness.cluster_api import manifests
from benchmarks.harness.cluster_api.census import one_to_one
from benchmarks.harness.cluster_api.manifests import NAMESPACE, Group
from benchmarks.harness.leases import PATIENT_LEASES
from cloud.cluster_api.instance_type import GROUP_LABEL
from kubestow.dev.sandbox.api import wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from scheduler.model.node import INSTANCE_LABEL
from tests.support import live, scenario
from tests.support.cluster_api import management_cluster, pool
from tests.support.history import History

PINNING = {
    "topology-manager-policy": "single-numa-node",
    "cpu-manager-policy": "static",
    "kube-reserved": "cpu=1",
}
SMALL = Group("small", cpus=2, memory_gib=8, price=0.1, replicas=1)
LARGE = Group("large", cpus=8, memory_gib=32, price=0.3)
FOUR_ZONES = Group("four-zones", cpus=16, memory_gib=64, numa_zones=4, kubelet=PINNING, price=0.6)
GROUPS = (
    SMALL,
    LARGE,
    FOUR_ZONES,
    Group("two-zones", cpus=16, memory_gib=64, numa_zones=2, kubelet=PINNING, price=0.8),
    Group("broken", cpus=2, memory_gib=8, price=0.05),
)
FLAGS = (
    *scenario.FLAGS,
    *PATIENT_LEASES,
    "--batch-idle=0.3",
    "--batch-longest=0.5",
    "--node-class-interval=1",
    "--repack-interval=1",
)
REPLACING = {"consolidateAfter": "Never", "budgets": [{"nodes": "100%"}]}
DIVERGENCE = "kubestow_plan_divergence_total"


@pytest.fixture(scope="module")
def management():
    with Sandbox() as sandbox, Sandbox(controller_manager=True) as workload:
        workload.api.apply([live.CRDS, live.ROOT / "deploy" / "topology-agent" / "crd.yaml"])
        with management_cluster(sandbox, workload) as management:
            management.apply(*GROUPS)
            yield management


@pytest.fixture(scope="module")
def own_replica(management):
    """The Machine that the group `small` has of its own. Its node is cordoned, to take no pod."""
    (machine,) = management.replicas("small")
    node = machine["status"]["nodeRef"]["name"]
    management.workload.api.patch("nodes", node, {"spec": {"unschedulable": True}})
    return machine


@pytest.fixture(scope="module")
def controller(management, own_replica):
    management.workload.api.apply(manifests.node_class())
    with live.controller(management.workload, *management.flags, *FLAGS) as controller:
        yield controller


@pytest.fixture
def api(management, own_replica, controller):
    """Every test ends by deleting its pools, after which only the group's own replica may be left."""
    api, logged = management.workload.api, len(controller.log)
    yield api
    print(controller.log[logged:][-20_000:])
    management.infrastructure.reset()
    for kind in ("deployments", "replicasets", "pods", "nodepools"):
        api.delete_all(kind)
    one_to_one(management, 0)
    wait_until(lambda: api.delete_all("pods") or not (api.list("nodepools") or api.list("pods")), "all to go")
    api.delete_all("consolidationreports")
    (own,) = (each["metadata"] for each in management.replicas("small"))
    assert (own["uid"], own["generation"]) == tuple(own_replica["metadata"][k] for k in ("uid", "generation"))
    groups = management.api.list("machinedeployments", NAMESPACE)
    assert {g["metadata"]["name"]: g["spec"]["replicas"] for g in groups} == {
        each.name: each.replicas for each in GROUPS
    }


def start(api, controller, workload, node_pool):
    """The pool comes once the controller knows all the pods, so that they are planned together."""
    api.apply(workload)
    wait_until(lambda: len(api.list("pods", "default")) == workload["spec"]["replicas"], "the pods")
    controller.wait_until_seen("pods")
    api.apply(node_pool)


def labels_under(api, pods, key):
    return [api.get("nodes", pod["spec"]["nodeName"])["metadata"]["labels"][key] for pod in pods]


def launched_groups(management):
    return sorted(each["metadata"]["labels"][GROUP_LABEL] for each in management.standalone())


def test_nodes_are_launched_from_zero_repacked_into_a_cheaper_group_and_removed(api, management, controller):
    before = controller.metric(DIVERGENCE)
    with History(management.workload) as history:
        general = pool("small", "large", disruption=REPLACING, maxWorkloadShare="100%")
        start(api, controller, live.deployment("web", 14, cpu="1"), general)
        pods = live.running(api, "web", 14)
        one_to_one(management, 2)
        assert launched_groups(management) == ["large", "large"]
        assert all(pod["spec"]["nodeName"] == history.planned_node(pod) for pod in pods)

        scenario.scale(api, "web", 2)
        live.running(api, "web", 2)
        scenario.allow_repack(api, "general")
        wait_until(lambda: set(launched_groups(management)) == {"small"}, "the repack")
        scenario.assert_landed_as_reported(scenario.at_rest(api), history)
        assert labels_under(api, live.running(api, "web", 2), GROUP_LABEL) == ["small", "small"]
        assert live.hourly_cost(api) < LARGE.price

    scenario.scale(api, "web", 0)
    one_to_one(management, 0)
    assert controller.metric(DIVERGENCE) == before


def test_a_pinned_pod_gets_the_cheapest_group_whose_numa_zones_hold_it(api, management, controller):
    management.infrastructure.zone_label = lambda host: f"east-{host.failure_domain}"
    limits = {"cpu": "6", "memory": "1Gi"}
    with History(management.workload) as history:
        pinned = live.deployment("pinned", 2, **limits, resources=limits)
        start(api, controller, pinned, pool("four-zones", "two-zones", maxWorkloadShare="100%"))

        pods = live.running(api, "pinned", 2)
        assert set(labels_under(api, pods, GROUP_LABEL)) == {"two-zones"}
        assert len(history.pods) == 2, "a kubelet rejected a pod"
        assert len(history.claims) == len({pod["spec"]["nodeName"] for pod in pods})
    assert all(zone.startswith("east-") for zone in labels_under(api, pods, live.ZONE))


def test_a_new_template_and_a_new_version_each_replace_their_groups_node(api, management, controller):
    changed = (replace(LARGE, memory_gib=48, revision=2), replace(FOUR_ZONES, version="v1.34.4"))
    names, movable = (
        [each.name for each in changed],
        {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
    )
    api.apply(
        live.deployment(name, 1, annotations=movable, nodeSelector={GROUP_LABEL: name}) for name in names
    )
    api.apply(pool(*names, disruption=REPLACING))
    for name in names:
        live.running(api, name, 1)
    old, started = one_to_one(management, 2), len(management.infrastructure.started)

    management.apply(*changed)

    wait_until(lambda: not any(management.api.find("machines", n, NAMESPACE) for n in old), "the old to go")
    new = [labels_under(api, live.running(api, name, 1), INSTANCE_LABEL)[0] for name in names]
    assert sorted(new) == one_to_one(management, 2)
    assert management.api.get("simulatedmachines", new[0], NAMESPACE)["spec"]["memoryGiB"] == 48
    assert management.api.get("machines", new[1], NAMESPACE)["spec"]["version"] == "v1.34.4"
    assert len(management.infrastructure.started) == started + 2


def test_a_machine_that_fails_says_why_on_its_claim_and_its_pod_goes_to_another_group(
    api, management, controller
):
    management.infrastructure.failure = lambda host: "the image is gone" * (host.group == "broken")
    with History(management.workload) as history:
        start(api, controller, live.deployment("web", 1), pool("broken", "small"))

        assert labels_under(api, live.running(api, "web", 1), GROUP_LABEL) == ["small"]
        one_to_one(management, 1)
        wait_until(lambda: len(history.claims) > 1, "the second claim")
        failed, _ = history.claims.values()
        assert failed["status"]["offering"]["instanceType"] == "broken"
        assert "the image is gone" in live.condition(failed, "Registered")["message"]


def test_an_unreachable_management_cluster_pauses_launches_and_not_binding(api, management, controller):
    start(api, controller, live.deployment("web", 1), pool("small"))
    (first,) = live.running(api, "web", 1)
    (machine,) = one_to_one(management, 1)

    def readiness():
        return live.condition(api.get("clusterapinodeclasses", "default"), "Ready")

    management.sandbox.processes.stop("kube-apiserver")
    try:
        wait_until(lambda: readiness()["status"] == "False", "the node class to show the outage")
        assert "management cluster cannot be reached" in readiness()["message"]
        api.create(live.pod("wide", labels={"app": "wide"}, cpu="2"))
        api.create(live.pod("narrow"))
        assert live.node_of(api, "narrow") == first["spec"]["nodeName"]
        wait_until(lambda: "management cluster" in live.waiting(api, "wide"), "the pod to be told why")
        assert [each["status"]["providerID"] for each in api.list("nodeclaims")] == [machine]
    finally:
        management.sandbox.restart_api_server()

    live.running(api, "wide", 1)
    assert machine in one_to_one(management, 2)
