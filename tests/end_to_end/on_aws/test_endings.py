"""How nodes end with `--cloud aws`: garbage collection, interruptions, drains and kills."""

from benchmarks.crashes.moments import AWS, Moment, seeded_moments
from benchmarks.crashes.on_aws import AwsTrials
from benchmarks.crashes.trials import Trials
from benchmarks.harness.aws.account import CLUSTER
from benchmarks.harness.aws.census import launched, one_to_one
from kubestow.dev.sandbox.api import wait_until
from tests.support import live
from tests.support.aws_live import owner_tags, pool
from tests.support.ownership import cluster_uid


def alive(aws):
    return {each.provider_id for each in aws.machines()}


def start_web(api, aws):
    """Returns the pod and its node's claim."""
    api.apply(pool(types=["c6a.large"]))
    api.create(live.pod("web", labels={"app": "web"}))
    (pod,) = live.running(api, "web", 1)
    one_to_one(api, aws, 1)
    return pod, api.list("nodeclaims")[0]


def lose(api, claim):
    """As a restore of etcd would."""
    name = claim["metadata"]["name"]
    api.patch("nodeclaims", name, {"metadata": {"finalizers": None}})
    api.delete("nodeclaims", name)


def test_strays_and_doubles_are_ended_but_only_ours_and_only_after_a_whole_listing(api, aws, controller):
    _, claim = start_web(api, aws)
    others = {
        aws.run_instance(tags)
        for tags in (
            {f"kubernetes.io/cluster/{CLUSTER}": "owned"},
            {"kubestow.io/cluster": CLUSTER},
            {"kubestow.io/cluster": "another", "kubestow.io/nodeclaim": "general-abcdef"},
        )
    }

    def two_more_passes_fail():
        failed = controller.metric("kubestow_errors_total", loop="collection")
        wait_until(lambda: controller.metric("kubestow_errors_total", loop="collection") >= failed + 2)

    aws.faults.instances_per_page = 1
    aws.faults.fail("ec2:DescribeInstances", "InvalidPaginationToken", times=float("inf"), skip=1)
    two_more_passes_fail()
    strays = {
        aws.run_instance(owner_tags("forgotten", cluster_uid(api))),
        double := aws.run_instance(owner_tags(claim["metadata"]["name"], cluster_uid(api))),
    }
    unregistered = {"key": "kubestow.io/unregistered", "effect": "NoExecute"}
    api.create(live.node("double", providerID=double, taints=[unregistered]))
    two_more_passes_fail()
    assert alive(aws) == {claim["status"]["providerID"]} | others | strays
    assert "deletionTimestamp" not in api.list("nodeclaims")[0]["metadata"]

    aws.faults.clear()
    assert one_to_one(api, aws, 1) == [claim["status"]["providerID"]]
    assert alive(aws) == {claim["status"]["providerID"]} | others
    assert controller.metric("kubestow_collected_total", kind="adoption") == 1  # the double, to be drained
    aws.ec2.terminate_instances(InstanceIds=[each.rpartition("/")[2] for each in others])


def test_an_instance_with_a_ready_node_is_adopted_and_its_pod_runs_on_unless_it_was_draining(api, aws):
    pod, claim = start_web(api, aws)
    before = launched(aws)

    lose(api, claim)

    assert one_to_one(api, aws, 1) == [claim["status"]["providerID"]]
    (adopted,) = api.list("nodeclaims")
    assert (adopted["spec"]["purpose"], adopted["spec"]["nodePool"]) == ("adopted", "general")
    assert adopted["status"]["offering"] == claim["status"]["offering"]
    assert live.running(api, "web", 1)[0]["metadata"]["uid"] == pod["metadata"]["uid"]
    assert launched(aws) == before

    api.apply(budget("web", 1))
    api.delete("nodeclaims", name := adopted["metadata"]["name"])
    waits_for(api, "PodDisruptionBudget default/web")

    api.patch("nodeclaims", name, {"metadata": {"finalizers": None}})  # which loses it in mid-drain

    def judged():
        claims = (c for c in api.list("nodeclaims") if c["metadata"]["uid"] != adopted["metadata"]["uid"])
        return [
            c["status"]["phase"] for c in claims if c.get("status", {}).get("phase") in ("Ready", "Draining")
        ]

    assert wait_until(judged, "a second adoption") == ["Draining"]
    assert api.get("nodes", pod["spec"]["nodeName"])["spec"]["unschedulable"]
    api.delete("poddisruptionbudgets", "web")
    one_to_one(api, aws, 0)


def test_a_node_with_our_finalizer_but_neither_claim_nor_instance_is_let_go(api, aws):
    node = live.node("ghost", providerID="aws:///us-east-1a/i-0123456789abcdef0")
    node["metadata"]["finalizers"] = ["kubestow.io/termination"]
    api.create(node)

    api.delete("nodes", "ghost")

    assert one_to_one(api, aws, 0) == []


def test_case_10_a_new_instance_with_the_name_of_one_that_just_ended(api, aws, kubelets):
    # The old Node stays Ready, as it does when the new kubelet reports under its name.
    kubelets.node_name, kubelets.notices_ends = lambda machine: "ip-10-0-0-7.ec2.internal", False
    api.apply([pool(types=["c6a.large"]), live.deployment("web", 1)])
    live.running(api, "web", 1)
    (old,) = one_to_one(api, aws, 1)

    aws.ec2.terminate_instances(InstanceIds=[old.rpartition("/")[2]])

    wait_until(lambda: alive(aws) - {old}, "a new instance")
    assert one_to_one(api, aws, 1) != [old]
    (pod,) = live.running(api, "web", 1)
    node, (claim,) = api.get("nodes", pod["spec"]["nodeName"]), api.list("nodeclaims")
    assert node["metadata"]["name"] == "ip-10-0-0-7.ec2.internal"
    assert node["metadata"]["labels"]["kubestow.io/nodeclaim"] == claim["metadata"]["name"]


def queued(aws):
    counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    found = aws.sqs.get_queue_attributes(QueueUrl=aws.queue_url, AttributeNames=counts)["Attributes"]
    return sum(map(int, found.values()))


def test_a_spot_warning_moves_the_pods_to_another_offering_and_noise_does_no_harm(api, aws, controller):
    before, warnings = launched(aws), controller.metric("kubestow_interruptions_total")
    api.apply(
        [pool(types=["c6a.xlarge"], capacity=("spot",), maxWorkloadShare="100%"), live.deployment("web", 2)]
    )
    live.running(api, "web", 2)
    (old,) = aws.machines()

    aws.sqs.send_message(QueueUrl=aws.queue_url, MessageBody="{not json")
    aws.send_event("EC2 Spot Instance Interruption Warning", {"instance-id": ["a", "list"]})
    aws.warn_of_spot_interruption("i-0123456789abcdef0")
    aws.warn_of_spot_interruption(old.id)
    aws.warn_of_spot_interruption(old.id)

    wait_until(lambda: old not in aws.machines(), "the instance to end")
    live.running(api, "web", 2)
    one_to_one(api, aws, 1)
    (new,) = aws.machines()
    assert new.zone != old.zone
    assert launched(aws) - before == 2
    assert controller.metric("kubestow_interruptions_total") == warnings + 1
    wait_until(lambda: not queued(aws), "every message to be acknowledged")


def test_rebalance_advice_is_only_an_event_but_a_stopping_instance_takes_even_a_protected_pod(api, aws):
    api.apply(pool(types=["c6a.2xlarge"], capacity=("spot",)))
    api.create(live.pod("job", labels={"app": "job"}, annotations={"karpenter.sh/do-not-disrupt": "true"}))
    live.running(api, "job", 1)
    (machine,) = aws.machines()

    aws.send_event("EC2 Instance Rebalance Recommendation", {"instance-id": machine.id})
    name = api.list("nodeclaims")[0]["metadata"]["name"]
    wait_until(lambda: live.events(api, name, "RebalanceRecommendation"), "the event")
    (claim,) = api.list("nodeclaims")
    assert live.condition(claim, "AtRisk")["reason"] == "Keeping"
    assert "deletionTimestamp" not in claim["metadata"]
    live.running(api, "job", 1)

    aws.send_event("EC2 Instance State-change Notification", {"instance-id": machine.id, "state": "stopping"})
    one_to_one(api, aws, 0)


def waits_for(api, words):
    def said():
        return any(
            words in live.condition(each, "Ready").get("message", "") for each in api.list("nodeclaims")
        )

    wait_until(said, f"a claim to wait for {words}")


def budget(app, least):
    spec = {"minAvailable": least, "selector": {"matchLabels": {"app": app}}}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": spec}


def test_deleting_a_pool_waits_for_the_budget_and_then_for_the_volume(api, aws, controller):
    pod, claim = start_web(api, aws)
    attached = {
        "attacher": "ebs.csi.aws.com",
        "nodeName": claim["status"]["nodeName"],
        "source": {"persistentVolumeName": "data"},
    }
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment"}
    api.apply([budget("web", 1), {**kind, "metadata": {"name": "data"}, "spec": attached}])
    controller.wait_until_seen("poddisruptionbudgets")
    controller.wait_until_seen("volumeattachments")

    api.delete("nodepools", "general")

    waits_for(api, "PodDisruptionBudget default/web")
    assert live.running(api, "web", 1)[0]["metadata"]["uid"] == pod["metadata"]["uid"]
    api.delete("poddisruptionbudgets", "web")
    waits_for(api, "volumes are detaching")
    assert alive(aws) == {claim["status"]["providerID"]}
    assert api.find("nodepools", "general")
    api.delete("volumeattachments", "data")
    one_to_one(api, aws, 0)


def test_the_termination_grace_period_overrides_a_budget(api, aws):
    api.apply([pool(types=["c6a.large"], template={"terminationGracePeriod": "4s"}), budget("web", 1)])
    api.create(live.pod("web", labels={"app": "web"}, terminationGracePeriodSeconds=2))
    live.running(api, "web", 1)

    api.delete_all("nodeclaims")

    one_to_one(api, aws, 0)
    live.running(api, "web", 0)


def test_a_claim_deleted_while_its_launch_is_in_doubt_leaves_no_instance(api, aws, kubelets):
    before = launched(aws)
    kubelets.joins = lambda machine: False
    aws.faults.hide_new_instances()
    aws.faults.lose_reply("ec2:CreateFleet", times=float("inf"))
    api.apply(pool(types=["c6a.large"], minNodes=1))
    wait_until(aws.machines, "the launch")

    api.delete("nodepools", "general")
    wait_until(lambda: "deletionTimestamp" in api.list("nodeclaims")[0]["metadata"])
    assert api.list("nodeclaims")[0]["status"]["phase"] == "Launching"
    aws.faults.clear()

    one_to_one(api, aws, 0)
    assert launched(aws) - before == 1


def test_claims_deleted_before_their_nodes_are_ready_leave_nothing(api, aws, kubelets):
    kubelets.joins = lambda machine: machine.tags["kubestow.io/nodepool"] == "joins"
    never_lifted = {"startupTaints": [{"key": "example.com/agent", "effect": "NoSchedule"}]}
    api.apply(
        [pool(each, types=["c6a.large"], minNodes=1, template=never_lifted) for each in ("mute", "joins")]
    )

    def phases():
        return sorted(each.get("status", {}).get("phase", "Pending") for each in api.list("nodeclaims"))

    wait_until(lambda: phases() == ["Launched", "Registered"])
    aws.faults.fail("ec2:CreateLaunchTemplate", "Unavailable", times=float("inf"))
    api.apply(pool("unprepared", types=["c6a.large"], minNodes=1))
    wait_until(lambda: phases() == ["Launched", "Pending", "Registered"])

    api.delete_all("nodepools")

    one_to_one(api, aws, 0)


def test_many_nodes_end_in_a_few_calls(api, aws):
    api.apply(pool(types=["c6a.large"], minNodes=12))
    one_to_one(api, aws, 12)
    before = aws.calls["ec2:TerminateInstances"]

    api.delete("nodepools", "general")

    one_to_one(api, aws, 0)
    assert aws.calls["ec2:TerminateInstances"] - before <= 8


def test_case_8_and_seeded_kills_leave_instances_claims_and_nodes_one_to_one(api, sandbox, aws, controller):
    """`python -m benchmarks.crashes` tries many more moments."""
    trials = Trials(sandbox, AwsTrials(api, aws), controller)

    for moment in (Moment("ec2:CreateFleet", after=True), *seeded_moments(AWS, 3, seed=0)[1:]):
        trials.run(moment)

    assert len(api.list("nodes")) == 3
