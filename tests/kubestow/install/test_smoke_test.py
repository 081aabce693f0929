"""What a smoke test makes, whom that keeps off its node, and how it judges a pod."""

import json
from dataclasses import replace

import pytest

from autoscaler.api.read import read_pool
from autoscaler.inventory import AvailableOfferings
from cloud.cluster_api.instance_type import GroupType
from cloud.offerings import Catalog, Offering
from kubestow.install.smoke_test.objects import CannotSmokeTest, SmokeOptions, plan_smoke_test
from kubestow.install.smoke_test.steps import NODE_STEPS, SmokeObjects
from kubestow.kube.decode.controllers import decode_daemon_set
from kubestow.kube.decode.pods import decode_pod
from scheduler.model.selectors import requirement
from scheduler.model.taints import Taint
from tests.support import live
from tests.support.planning import world

OPTIONS = SmokeOptions("smoke-test-1", "default", "example.com/pause", "kubestow", 600)


def ready(pool, status="True"):
    return pool | {"status": {"conditions": [{"type": "Ready", "status": status, "message": "no subnet"}]}}


def planned(*pools, wanted="", objects=()):
    cluster = world()
    for each in objects:
        cluster.put(each)
    return plan_smoke_test(cluster, pools, wanted, OPTIONS)


def test_the_ready_pool_with_the_cheapest_node_is_tried_unless_another_is_wanted():
    large, small = ready(live.pool("a", types=["m5.4xlarge"])), ready(live.pool("b", types=["m5.large"]))
    pools = (large, small, ready(live.pool("c", types=["c6a.large"]), "False"))

    assert (planned(*pools).source, planned(*pools).most_per_hour) == ("b", pytest.approx(0.192, abs=0.01))
    assert planned(*pools, wanted="a").source == "a"
    with pytest.raises(CannotSmokeTest, match="NodePool c cannot be tried: it is not Ready: no subnet"):
        planned(*pools, wanted="c")
    with pytest.raises(CannotSmokeTest, match="give one of a, b, c"):
        planned(*pools, wanted="d")


def test_the_copy_launches_one_paid_node_and_nothing_keeps_it():
    taints = [{"key": "team", "effect": "NoExecute"}]
    source = live.pool(
        template={"taints": taints}, minNodes=3, weight=50, disruption={"consolidateAfter": "Never"}
    )
    source["spec"]["template"]["metadata"] = {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}

    plan = planned(ready(source))

    pool = read_pool(plan.pool)
    assert (pool.limits, pool.min_nodes, pool.weight, pool.annotations) == ({"nodes": 1}, 0, 0, {})
    assert not all(each.allows("reserved") for each in pool.requirements if "capacity-type" in each.key)
    assert {each["key"] for each in plan.pod["spec"]["tolerations"]} == {"team", "kubestow.io/smoke-test"}
    assert source["spec"]["template"]["spec"]["taints"] == [{"key": "team", "effect": "NoExecute"}]


def test_the_pod_tolerates_the_taints_that_its_instance_type_brings():
    tainted = GroupType("ml", "amd64", 4, 16384, own_taints=(Taint("team", "ml", "NoSchedule"),))
    catalog = Catalog({"ml": tainted}, (Offering(tainted, "", "on-demand", 1.0),), has_real_zones=True)

    plan = planned(ready(live.pool(types=["ml"])), objects=[AvailableOfferings(catalog)])

    assert {each["key"] for each in plan.pod["spec"]["tolerations"]} == {"team", "kubestow.io/smoke-test"}


def test_it_does_not_start_while_a_pending_pod_could_take_its_node():
    pods = (live.pod("plain"), live.pod("greedy", tolerations=[{"operator": "Exists"}]))
    plain, greedy = (replace(decode_pod(json.dumps(each).encode()), uid="uid") for each in pods)

    assert planned(ready(live.pool()), objects=[plain]).source == "general"
    with pytest.raises(CannotSmokeTest, match="default/greedy"):
        planned(ready(live.pool()), objects=[greedy])


def test_its_pod_shuns_all_but_daemons():
    cni = decode_daemon_set(json.dumps(live.daemon_set("cni")).encode())
    affinity = planned(ready(live.pool()), objects=[cni]).pod["spec"]["affinity"]
    [term] = affinity["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    selector = [
        requirement(e["key"], e["operator"], e.get("values", []))
        for e in term["labelSelector"]["matchExpressions"]
    ]

    def shunned(labels):
        return all(each.allows(labels.get(each.key)) for each in selector)

    cases = ({}, {"app": "web"}, {"app": "cni"}, {"app": "newer", "pod-template-generation": "1"})
    assert list(map(shunned, cases)) == [True, True, False, False]


@pytest.mark.parametrize(
    ("status", "said", "hopeless"),
    [
        ({"containerStatuses": [{"state": {"waiting": {"reason": "ContainerCreating"}}}]}, "Creating", False),
        ({"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}, "ImagePull", True),
        ({"phase": "Failed", "reason": "OutOfpods"}, "OutOfpods", True),
    ],
)
def test_a_pod_that_will_not_start_ends_the_wait(status, said, hopeless):
    verdict = NODE_STEPS[-1].judge(SmokeObjects({}, {"spec": {"nodeName": "n"}, "status": status}, {}))

    assert (verdict.passed, verdict.hopeless, said in verdict.message) == (False, hopeless, True)
