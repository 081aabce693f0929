"""Work and data keep their nodes, and every node that stays or goes says why."""

import json

from benchmarks.harness.webhook import webhook
from kubestow.dev.sandbox.api import wait_until
from tests.support import live, scenario
from tests.support.disruption import (
    BIG,
    NO_TRAFFIC,
    SAFE,
    blocked,
    change_template,
    claim_of,
    configure,
    finished_repacks,
    pool,
    start_on_a_big_node,
    stateful_set,
    tainted,
    uids,
    wait_for_removal,
)
from tests.support.manifests import run
from tests.support.scenario import assert_landed_as_reported, repacks


def job(name, *, annotations=None, **spec):
    template = {
        "metadata": {"labels": {"app": name}, "annotations": annotations or {}},
        "spec": live.pod_spec(restartPolicy="Never"),
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"template": template, **spec},
    }


def start_with(api, manifest, app, **more):
    api.apply([manifest, pool([BIG], after="Never", **more)])
    return live.running(api, app, 1)[0]["spec"]["nodeName"]


def drift_of(api, node):
    return live.condition(claim_of(api, node), "Drifted")


def test_a_job_keeps_its_node_from_a_repack_and_from_drift_until_it_ends(api, history):
    node = start_with(api, job("migrate", backoffLimit=0), "migrate")
    api.apply(pool())
    assert "Job default/migrate" in blocked(api, node, "RunOnce")["message"]
    change_template(api)
    wait_until(lambda: "runs once" in drift_of(api, node).get("message", ""))
    assert (len(history.claims), repacks(api)) == (1, [])

    (pod,) = api.list("pods")
    api.patch("pods", pod["metadata"]["name"], {"status": {"phase": "Succeeded"}}, subresource="status")

    wait_until(lambda: not api.list("nodeclaims"))
    assert api.get("jobs", "migrate")["status"].get("failed", 0) == 0


def test_a_job_that_ignores_disruption_moves_and_does_not_fail(api):
    ignore = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
    node = start_with(api, job("render", backoffLimit=0, podFailurePolicy=ignore), "render")

    api.apply(pool())

    wait_for_removal(api, node)
    (pod,) = live.running(api, "render", 1)
    assert pod["spec"]["nodeName"] != node
    assert api.get("jobs", "render")["status"].get("failed", 0) == 0


def test_no_node_is_bought_for_a_bare_pod_that_is_safe_to_evict(api, history):
    start_with(api, live.pod("scratch", labels={"app": "scratch"}, annotations=SAFE), "scratch")

    api.apply(pool())

    wait_until(lambda: not api.list("nodeclaims"))
    assert len(history.claims) == 1
    assert finished_repacks(api)[0]["status"]["outcome"] == "Completed"


def test_a_grace_period_lets_drift_take_a_job_only_when_it_runs_out(api):
    work = job("migrate", backoffLimit=0)
    work["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 1
    node = start_with(api, work, "migrate")
    (pod,) = api.list("pods")

    api.patch("nodepools", "general", {"spec": {"template": {"spec": {"terminationGracePeriod": "1h"}}}})
    change_template(api)

    assert "runs once" in wait_until(lambda: live.events(api, node, "DrainBlocked"))[0]["note"]
    assert live.running(api, "migrate", 1) == [pod]
    api.patch("nodeclaims", claim_of(api, node)["metadata"]["name"], {"spec": {"terminationGraceSeconds": 1}})
    wait_for_removal(api, node)
    assert wait_until(lambda: live.events(api, pod["metadata"]["name"], "Evicted"))[0]["type"] == "Warning"


def local_volume(node):
    here = {"matchExpressions": [{"key": live.HOSTNAME, "operator": "In", "values": [node]}]}
    size = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    volume = {
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/mnt/disk1"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
    }
    claim = {"volumeName": "disk1", "resources": {"requests": {"storage": "1Gi"}}}
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": "disk1"},
            "spec": size | volume,
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": "data"},
            "spec": size | claim,
        },
    ]


def test_a_local_volume_keeps_an_empty_and_expired_node_loudly_until_a_person_deletes_it(
    api, cluster, controller, capsys
):
    node = start_on_a_big_node(api, live.deployment("web", 1))
    api.apply(local_volume(node))
    wait_until(lambda: api.get("persistentvolumes", "disk1")["status"]["phase"] == "Bound")
    controller.wait_until_seen("persistentvolumes")
    controller.wait_until_seen("persistentvolumeclaims")
    scenario.scale(api, "web", 0)
    api.apply(pool())
    assert "disk1" in blocked(api, node, "LocalVolume")["message"]

    api.apply(pool(template={"expireAfter": "1s"}))

    assert "disk1" in wait_until(lambda: live.events(api, node, "DisruptionBlocked"))[0]["note"]
    assert "Fix: Copy the data" in drift_of(api, node)["message"]
    wait_until(lambda: api.get("nodepools", "general")["status"].get("drifted") == 1)
    assert controller.metric("kubestow_drifted_nodes", nodepool="general", blocker="LocalVolume") == 1
    _, out, _ = run(capsys, "doctor", "--kubeconfig", cluster[0].kubeconfig, "-o", "json")
    (finding,) = (each for each in json.loads(out) if each["subject"] == "Drift")
    assert finding["level"] == "warning" and "disk1" in json.dumps(finding)

    api.delete("nodes", node)

    wait_until(lambda: not api.list("nodeclaims"))
    assert "disk1" in wait_until(lambda: live.events(api, node, "DataLoss"))[0]["note"]


def test_a_shorter_expiry_keeps_to_a_budget_of_zero_and_lapses_when_it_is_taken_back(api, history):
    closed = {"disruption": {"budgets": [{"nodes": "0"}]}}
    node = start_on_a_big_node(api, live.deployment("web", 2), **closed)
    assert claim_of(api, node)["spec"]["expireAfter"] == "720h"

    api.patch("nodepools", "general", {"spec": {"template": {"spec": {"expireAfter": "1s"}}}})

    assert "expireAfter" in blocked(api, node, "NodePoolBudget")["message"]
    wait_until(lambda: drift_of(api, node).get("status") == "True")
    api.patch("nodepools", "general", {"spec": {"template": {"spec": {"expireAfter": "Never"}}}})
    wait_until(lambda: not drift_of(api, node))
    assert (len(history.claims), repacks(api), tainted(api)) == (1, [], [])


def test_an_only_replica_that_cannot_surge_stays_for_savings_and_moves_for_drift(api, history):
    node = start_on_a_big_node(api, stateful_set("db", 1))
    api.apply(pool())
    assert "safe-to-evict" in blocked(api, node, "OnlyReplica")["remedy"]

    change_template(api)

    wait_for_removal(api, node)
    live.running(api, "db", 1)
    assert_landed_as_reported(finished_repacks(api), history)


def test_pods_that_share_a_disk_stay_for_savings_and_move_together_for_drift(api):
    size = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = {"capacity": {"storage": "1Gi"}, "csi": {"driver": "disks.example.com", "volumeHandle": "disk"}}
    claim = {"volumeName": "disk", "resources": {"requests": {"storage": "1Gi"}}}
    api.apply(
        [
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": "disk"},
                "spec": size | volume,
            },
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": "data"},
                "spec": size | claim,
            },
        ]
    )
    wait_until(lambda: api.get("persistentvolumeclaims", "data")["status"]["phase"] == "Bound")
    mounts = {"cpu": "1500m", "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    node = start_on_a_big_node(
        api, live.deployment("writer", 2, **mounts), live.deployment("reader", 1, **mounts)
    )
    api.apply(pool())
    blocked(api, node, "SharedVolume")
    configure(api, pod_start_seconds=3600)  # as no replacement can attach the disk while an old pod has it

    change_template(api)

    def places():
        return [each["spec"].get("nodeName", node) for each in api.list("pods")]

    landed = wait_until(lambda: len(found := places()) == 3 and node not in found and found)
    assert len(set(landed)) == 1


def test_drift_moves_the_pods_of_another_scheduler(api):
    node = start_on_a_big_node(api, live.deployment("web", 1))
    api.apply(live.deployment("theirs", 2, scheduler="other"))

    def bind_theirs(onto):
        for each in api.list("pods", labels="app=theirs", fields="spec.nodeName="):
            for target in onto()[:1]:
                binding = {"metadata": {"name": each["metadata"]["name"]}, "target": {"name": target}}
                api.request(
                    "POST", f"/api/v1/namespaces/default/pods/{each['metadata']['name']}/binding", binding
                )

    wait_until(lambda: len(uids(api, "theirs")) == 2)
    bind_theirs(lambda: [node])
    live.running(api, "theirs", 2)
    api.apply(pool())
    blocked(api, node, "OtherScheduler")

    claim = claim_of(api, node)["metadata"]["name"]
    change_template(api)

    def open_nodes():
        return [each["metadata"]["name"] for each in api.list("nodes") if not each["spec"].get("taints")]

    wait_until(lambda: bind_theirs(open_nodes) or not api.find("nodeclaims", claim))
    live.running(api, "theirs", 2)


def test_a_node_is_cordoned_and_out_of_its_load_balancers_before_an_eviction_and_daemons_serve_on(
    api, cluster
):
    stays = live.daemon_set("disks", tolerations=[{"key": "karpenter.sh/disrupted", "operator": "Exists"}])
    node = start_on_a_big_node(api, live.deployment("web", 2))
    api.apply([stays, live.daemon_set("logs", tolerations=[])])
    old = [each["metadata"]["name"] for each in live.running(api, "web", 2)]
    live.running(api, "disks", 1), live.running(api, "logs", 1)
    seen = {}

    def note(request):
        if not request["dryRun"]:
            seen[request["name"]] = api.get("nodes", node)

    with webhook(api, note, resource="pods/eviction"):
        api.apply(pool())
        wait_for_removal(api, node)

    assert sorted(name.partition("-")[0] for name in seen) == ["logs", "web", "web"]
    assert all(
        each["spec"]["unschedulable"] and NO_TRAFFIC in each["metadata"]["labels"] for each in seen.values()
    )
    (report,) = finished_repacks(api)
    for name in (*old, old[0].rpartition("-")[0], "web"):

        def told(name=name):
            return [
                each
                for each in live.events(api, name, "Evicted")
                if report["metadata"]["name"] in each["note"]
            ]

        text = wait_until(told)[0]["note"]
        assert "Underutilized" in text and f"${report['spec']['plannedSavings']:.4f} an hour" in text


def test_a_rollback_leaves_a_cordon_that_a_person_had_set(api):
    node = start_on_a_big_node(api, live.deployment("web", 2))
    api.patch("nodes", node, {"spec": {"unschedulable": True}})

    def bind_a_bare_pod(eviction):
        if not eviction["dryRun"]:
            api.apply(live.pod("late", nodeName=node))

    # The eviction waits for the pod, so the repack cannot end first.
    with webhook(api, bind_a_bare_pod, resource="pods/eviction"):
        api.apply(pool())
        blocked(api, node, "BarePod")

    wait_until(lambda: not tainted(api), "the rollback, and the removal of any unused replacement")
    kept = api.get("nodes", node)
    assert kept["spec"]["unschedulable"] and NO_TRAFFIC not in kept["metadata"]["labels"]


def test_a_workload_that_has_just_moved_cools_down(api):
    start_on_a_big_node(api, live.deployment("web", 2))
    change_template(api)
    (first,) = finished_repacks(api)

    api.apply(pool())

    wait_until(lambda: len(repacks(api)) == 2)
    second = max(repacks(api), key=lambda each: each["metadata"]["name"])
    assert second["spec"]["causes"] == "Underutilized"
    (step,) = first["status"]["steps"]
    assert first["status"]["finishTime"] < step["pauseUntil"] <= second["metadata"]["creationTimestamp"]
