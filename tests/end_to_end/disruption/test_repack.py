"""Repacks with real Deployments, StatefulSets and disruption budgets."""

import pytest

from benchmarks.harness import simulation
from benchmarks.harness.devices import at_least, claim_template, device_class, request
from benchmarks.harness.leases import kill
from benchmarks.harness.webhook import webhook
from kubestow.dev.sandbox.api import wait_until
from tests.support import live, scenario
from tests.support.devices import NVIDIA
from tests.support.disruption import (
    BIG,
    SAFE,
    assert_tidy,
    budget,
    claim_of,
    configure,
    finished_repacks,
    pool,
    settle,
    start_on_a_big_node,
    stateful_set,
    stay_of,
    tainted,
    types,
)
from tests.support.history import any_deleted
from tests.support.scenario import assert_landed_as_reported, at_rest, repacks


def test_case_1_each_replacement_takes_its_own_place_whichever_comes_first(api, history, controller):
    on_a = {"weight": 1, "preference": {"matchExpressions": [{"key": "rack", "operator": "Exists"}]}}
    prefers_a = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [on_a]}}
    two = live.deployment("two", 1, cpu="2", affinity=prefers_a)
    # A StatefulSet's pod is replaced only once it has stopped.
    three = stateful_set("three", 1, cpu="3", annotations={"simulated.kubestow.io/stop-seconds": "2", **SAFE})
    start_on_a_big_node(api, two, three)
    api.create_all([live.node("a", cpu="3", labels={"rack": "1"}), live.node("b", cpu="2")])
    wait_until(lambda: not any(each["spec"].get("taints") for each in api.list("nodes")))
    controller.wait_until_seen("nodes")

    api.apply(pool())

    wait_until(lambda: not api.list("nodeclaims"), "the big node to go")
    (report,) = at_rest(api)
    assert [each["spec"]["nodeName"] for each in live.running(api, "two", 1)] == ["b"]
    assert [each["spec"]["nodeName"] for each in live.running(api, "three", 1)] == ["a"]
    assert len(history.claims) == 1
    assert (report["status"]["outcome"], report["spec"]["costAfter"]) == ("Completed", 0)


def test_case_2_pods_that_shrink_end_on_small_nodes_and_the_large_ones_go_once(api, history):
    apart = {"affinity": live.apart("solo")}
    api.apply([pool(after="Never"), live.deployment("solo", 4, cpu="40", **apart)])
    live.running(api, "solo", 4)
    scenario.scale(api, "solo", 0)
    live.running(api, "solo", 0)
    api.apply(live.deployment("solo", 4, cpu="4", **apart))
    live.running(api, "solo", 4)
    assert types(api) == ["c6a.16xlarge"] * 4

    api.apply(pool())

    wait_until(
        lambda: (
            "c6a.16xlarge"
            not in [each["spec"]["offerings"][0]["instanceType"] for each in api.list("nodeclaims")]
        )
    )
    reports = at_rest(api)
    live.running(api, "solo", 4)
    assert types(api) == ["c6a.2xlarge"] * 4
    assert len(history.claims) == 8
    assert sum(each["spec"]["podsMoved"] for each in reports) == 4
    assert_landed_as_reported(reports, history)


def test_no_budget_is_exceeded_and_no_workload_is_ever_all_down(api, history, controller):
    configure(api, pod_start_seconds=0.3, pod_stop_seconds=0.3)
    workloads = [live.deployment("web", 8), stateful_set("db", 3), live.deployment("pair", 2)]
    api.apply([budget("web", maxUnavailable=1), budget("db", minAvailable=2)])
    start_on_a_big_node(api, *workloads)
    wait_until(lambda: all(each["status"]["disruptionsAllowed"] for each in api.list("poddisruptionbudgets")))
    history.watch_readiness()

    api.apply(pool())

    wait_until(lambda: len(history.claims) == 2 and len(api.list("nodeclaims")) == 1)
    (report,) = at_rest(api)
    settle(api, *workloads)
    assert history.fewest_ready == {"web": 7, "db": 2, "pair": 1}
    assert report["spec"]["podsMoved"] == 13
    assert report["status"]["achievedSavings"] == report["spec"]["plannedSavings"] > 0
    assert report["spec"]["lowerBound"] <= report["spec"]["costAfter"]
    assert_landed_as_reported([report], history)
    assert_tidy(api)


def test_a_wave_waits_until_the_nodes_of_the_one_before_have_ended(api):
    configure(api, shutdown_seconds=1)
    api.apply([pool(after="Never"), live.deployment("solo", 2, affinity=live.apart("solo"))])
    live.running(api, "solo", 2)
    scenario.scale(api, "solo", 0)
    wait_until(lambda: not api.list("pods"))
    leaving = set()

    def all_gone():
        claims = api.list("nodeclaims")
        leaving.add(sum("deletionTimestamp" in each["metadata"] for each in claims))
        return not claims

    api.apply(pool(disruption={"budgets": [{"nodes": "1"}]}))

    wait_until(all_gone)
    assert max(leaving) == 1
    assert {each["status"]["outcome"] for each in at_rest(api)} == {"Completed"}


def test_case_9_a_protected_pod_that_lands_during_the_repack_keeps_the_node(api):
    node = start_on_a_big_node(api, live.deployment("web", 1))

    def bind_a_protected_pod(eviction):
        if not eviction["dryRun"]:
            api.apply(live.pod("late", nodeName=node, annotations={"karpenter.sh/do-not-disrupt": "true"}))

    # The eviction waits for the pod, so the repack cannot end first.
    with webhook(api, bind_a_protected_pod, resource="pods/eviction"):
        api.apply(pool())
        wait_until(lambda: stay_of(api, node).get("reason") == "DoNotDisrupt")

    assert node not in tainted(api)
    assert "deletionTimestamp" not in api.get("pods", "late")["metadata"]
    assert repacks(api)[0]["status"]["outcome"] == "RolledBack"


def test_a_replacement_that_cannot_be_launched_rolls_the_repack_back(api):
    node = start_on_a_big_node(api, web := live.deployment("web", 2))
    before = live.running(api, "web", 2)
    configure(api, no_capacity=("m6i.large",))

    api.apply(pool([BIG, "m6i.large"]))

    report = finished_repacks(api)[0]
    assert report["status"]["outcome"] == "RolledBack"
    assert "could not be launched" in report["status"]["message"]
    wait_until(lambda: [each["status"].get("nodeName") for each in api.list("nodeclaims")] == [node])
    settle(api, web)
    assert live.running(api, "web", 2) == before
    assert_tidy(api)


def test_a_replacement_whose_pods_go_away_while_it_boots_is_given_back(api):
    start_on_a_big_node(api, live.deployment("web", 1))
    configure(api, boot_seconds=10)
    api.apply(pool())
    wait_until(lambda: len(api.list("nodeclaims")) == 2)

    scenario.scale(api, "web", 0)

    report = finished_repacks(api)[0]
    assert report["status"]["achievedSavings"] == report["spec"]["costBefore"]
    assert report["status"]["savedByMoves"] == 0
    wait_until(lambda: not api.list("nodeclaims"))


def test_a_report_that_nobody_carries_out_is_settled_without_a_restart(api):
    """As when the API server stored it but its reply was lost."""
    header = {"apiVersion": "kubestow.io/v1alpha1", "kind": "ConsolidationReport"}
    spec = {"steps": [{"remove": [{"name": "old", "claim": "old"}]}]}

    api.create({**header, "metadata": {"name": "repack-lost"}, "spec": spec})

    status = wait_until(lambda: api.get("consolidationreports", "repack-lost").get("status"))
    assert status["outcome"] == "RolledBack"


def test_a_dry_run_only_reports(api, history):
    start_on_a_big_node(api, live.deployment("web", 2))

    api.apply(pool(disruption={"dryRun": True}))

    def dry_run():
        check = api.find("consolidationreports", "latest-check") or {}
        return check.get("status", {}).get("outcome") == "DryRun" and check

    assert wait_until(dry_run)["spec"]["plannedSavings"] > 0
    assert (len(history.claims), repacks(api)) == (1, [])


@pytest.mark.parametrize("cause", ["Drifted", "Expired", "Deleted"])
def test_a_node_that_must_go_is_replaced_before_its_pods_leave(api, history, cause):
    node = start_on_a_big_node(api, web := live.deployment("web", 2))
    history.watch_readiness()

    if cause == "Drifted":
        api.patch("nodepools", "general", {"spec": {"template": {"metadata": {"labels": {"new": "label"}}}}})
    elif cause == "Expired":
        api.patch("nodeclaims", claim_of(api, node)["metadata"]["name"], {"spec": {"expireAfter": "1s"}})
        api.patch("nodepools", "general", {"spec": {"template": {"spec": {"expireAfter": "1s"}}}})
        wait_until(lambda: len(history.claims) > 1)
        api.patch("nodepools", "general", {"spec": {"template": {"spec": {"expireAfter": "Never"}}}})
    else:
        api.delete("nodes", node)

    wait_until(lambda: len(history.claims) == 2 and len(api.list("nodeclaims")) == 1)
    settle(api, web)
    (report,) = wait_until(lambda: [each for each in repacks(api) if each["status"].get("finishTime")])
    assert (report["spec"]["causes"], report["status"]["outcome"]) == (cause, "Completed")
    assert history.fewest_ready == {"web": 1}
    assert_landed_as_reported([report], history)
    assert_tidy(api)


def test_the_grace_period_lets_drift_replace_a_node_whose_pod_is_protected(api, history):
    protected = live.deployment(
        "web", 1, annotations={"karpenter.sh/do-not-disrupt": "true"}, terminationGracePeriodSeconds=1
    )
    node = start_on_a_big_node(api, protected, template={"terminationGracePeriod": "5s"})

    api.patch("nodepools", "general", {"spec": {"template": {"metadata": {"labels": {"new": "label"}}}}})

    wait_until(
        lambda: node not in [each.get("status", {}).get("nodeName") for each in api.list("nodeclaims")]
    )
    (pod,) = live.running(api, "web", 1)
    assert api.get("nodes", pod["spec"]["nodeName"])["metadata"]["labels"]["new"] == "label"


MOMENTS = {
    "written": lambda api, _: repacks(api),
    "launching": lambda _, history: len(history.claims) >= 2,
    "tainted": lambda _, history: history.cordoned,
    "evicting": lambda _, history: any_deleted(history.pods),
    "terminating": lambda _, history: any_deleted(history.claims),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_kill_at_any_step_leaves_no_tainted_empty_or_leaked_node(api, history, controller, moment):
    configure(api, boot_seconds=0.5, pod_stop_seconds=0.5, shutdown_seconds=0.5)
    workloads = [live.deployment("web", 2), stateful_set("db", 2)]
    start_on_a_big_node(api, *workloads)
    history.watch_readiness()
    api.apply(pool())

    wait_until(lambda: MOMENTS[moment](api, history))
    kill(api, controller)
    controller.start()

    wait_until(
        lambda: (
            [each["spec"]["offerings"][0]["instanceType"] for each in api.list("nodeclaims")] == ["c6a.large"]
        )
    )
    at_rest(api)
    settle(api, *workloads)
    assert min(history.fewest_ready.values()) >= 1
    assert_tidy(api)
    assert simulation.living_instances(api) == {
        each["status"]["providerID"] for each in api.list("nodeclaims")
    }


def test_pods_with_claims_move_to_the_cheapest_card_that_has_their_memory(api, history):
    l40s, l4, t4 = "g6e.xlarge", "g6.xlarge", "g4dn.xlarge"

    def dra_pool(allowed, **more):
        return pool(allowed, template={"gpu": {"dra": {}}}, **more)

    claims = [{"name": "gpu", "resourceClaimTemplateName": "20gi"}]
    api.apply([device_class("gpu", NVIDIA), claim_template("20gi", request("gpu", at_least("20Gi", NVIDIA)))])
    api.apply([dra_pool([l40s], after="Never"), live.deployment("serve", 2, resourceClaims=claims)])
    api.apply(live.deployment("alone", 1, resourceClaims=claims))
    live.running(api, "serve", 2)
    live.running(api, "alone", 1)
    assert types(api) == [l40s] * 3

    api.apply(dra_pool([l40s, l4, t4]))

    def bought():
        return [each["spec"]["offerings"][0]["instanceType"] for each in api.list("nodeclaims")]

    wait_until(lambda: bought() == [l4] * 3, "the larger cards to go")
    reports = at_rest(api)
    pods = [*live.running(api, "serve", 2), *live.running(api, "alone", 1)]
    assert sum(each["spec"]["podsMoved"] for each in reports) == 3
    assert_landed_as_reported(reports, history)
    for pod in pods:
        claim = api.get("resourceclaims", pod["status"]["resourceClaimStatuses"][0]["resourceClaimName"])
        assert claim["status"]["allocation"]["devices"]["results"][0]["pool"] == pod["spec"]["nodeName"]
    assert len(history.claims) == 6
