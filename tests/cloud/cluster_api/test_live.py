"""The provider alone, on a real API server that serves only v1beta1. The contract's tests have v1beta2."""

import asyncio
import contextlib

import pytest

from benchmarks.harness.cluster_api.management import CLONES
from benchmarks.harness.cluster_api.manifests import CLUSTER, CLUSTER_LABEL, NAMESPACE, Group, replica
from cloud.provider import UNREGISTERED_TAINT, CloudError, InstanceState, LaunchFailed
from kubestow.dev.sandbox.api import wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from kubestow.kube.client import Client
from kubestow.kube.errors import ApiError
from scheduler.model.node import INSTANCE_LABEL, ZONE
from tests.support.aws_launch import CLUSTER_UID, launch, launch_spec
from tests.support.cluster_api import group_offering, management_cluster, new_provider

WORKERS, SPARE = group_offering("workers", "rack-b"), group_offering("spare")
KINDS = ("machinedeployments", "machines", *CLONES)


@pytest.fixture(scope="module")
def running():
    with Sandbox() as sandbox, management_cluster(sandbox, version="v1beta1", kubelets=False) as management:
        yield management


@pytest.fixture
def management(running):
    running.apply(Group("workers", replicas=1, max_size=4), Group("spare"))
    yield running
    running.clear()


@pytest.fixture
async def client(management):
    async with Client.from_kubeconfig(management.sandbox.kubeconfig) as client:
        yield client


@pytest.fixture
async def provider(client, clock):
    return await new_provider(client, now=clock)


def names(management, kind):
    return {each["metadata"]["name"] for each in management.standalone(kind)}


def node_of(management, instance):
    (node,) = wait_until(lambda: management.api.list("nodes", labels=f"{INSTANCE_LABEL}={instance.id}"))
    return node


async def end(management, provider, instance):
    await provider.terminate(instance.id)
    wait_until(lambda: instance.id not in names(management, "machines"), "the Machine to go")


async def clear_up(provider, clock):
    """It marks what it finds abandoned, and removes that much later."""
    for _ in range(2):
        clock.advance(hours=2)
        await provider.housekeeping(CLUSTER_UID)


@contextlib.contextmanager
def refusing_machines(management):
    """As a policy of the management cluster would."""
    api, head = management.api, {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no"}}
    rule = {"apiGroups": ["cluster.x-k8s.io"], "apiVersions": ["*"], "resources": ["machines"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE"]}]},
        "validations": [{"expression": "false", "message": "the fleet is frozen"}],
    }
    binding = {"policyName": "no", "validationActions": ["Deny"]}

    def is_refused():
        with contextlib.suppress(ApiError):
            return not api.dry_run(replica(management.version, Group("probe"), 0)[-1])
        return True

    api.apply(head | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    api.apply(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    try:
        wait_until(is_refused, "the policy to be in force")
        yield
    finally:
        api.delete("validatingadmissionpolicybindings", "no")
        wait_until(lambda: not is_refused(), "the policy to be lifted")


async def test_a_machine_joins_in_its_failure_domain_and_takes_its_clones_with_it(management, provider):
    instance = await launch(provider, WORKERS)

    node = node_of(management, instance)
    assert node["metadata"]["labels"][ZONE] == "rack-b"
    assert UNREGISTERED_TAINT in {each["key"] for each in node["spec"]["taints"]}
    assert (await provider.get(instance.id)).state == InstanceState.RUNNING

    await end(management, provider, instance)
    assert (await provider.get(instance.id)).state == InstanceState.TERMINATED
    assert [names(management, kind) for kind in CLONES] == [set(), set()]


async def test_a_failure_and_a_wait_are_told_in_the_infrastructure_providers_words(management, provider):
    management.infrastructure.failure = lambda host: "no such image" * (host.group == "workers")
    management.infrastructure.delay = lambda host: "no host is free"
    failed, waiting = await launch(provider, WORKERS), await launch(provider, SPARE, name="general-2")

    async def progress(instance, is_awaited):
        while True:
            if is_awaited(said := await provider.progress(instance.id)):
                return said
            await asyncio.sleep(0.1)

    assert "no such image" in (await progress(failed, lambda said: said.has_failed)).message
    assert not (await progress(waiting, lambda said: "no host is free" in said.message)).has_failed

    management.infrastructure.joins, management.infrastructure.delay = lambda host: False, lambda host: ""
    management.wake()
    assert not (await progress(waiting, lambda said: "NodeProvisioning" in said.message)).has_failed


async def test_what_others_have_made_is_never_written(management, provider, clock):
    api, (own,) = management.api, management.replicas("workers")
    # They have the name, and in part the labels, that a launch would give them.
    handmade, unused = "general-1-0123456789", "general-2-0123456789"
    for name, parts in ((handmade, slice(3)), (unused, slice(2))):
        config, host, machine = made = replica(management.version, Group("workers"), 0)
        machine["spec"]["infrastructureRef"]["name"] = machine["spec"]["bootstrap"]["configRef"]["name"] = (
            name
        )
        for each in (config, host, machine):
            each["metadata"] |= {"name": name, "labels": {CLUSTER_LABEL: CLUSTER, INSTANCE_LABEL: name}}
        api.apply(made[parts])
    wait_until(lambda: api.get("machines", handmade, NAMESPACE).get("status", {}).get("nodeRef"))

    def snapshot():
        found = ((kind, each["metadata"]) for kind in KINDS for each in api.list(kind, NAMESPACE))
        return {
            (kind, each["name"]): (each["uid"], each["generation"], each["labels"], each.get("annotations"))
            for kind, each in found
        }

    before = snapshot()
    await end(management, provider, await launch(provider, WORKERS))
    for name in (own["metadata"]["name"], handmade, unused):
        assert await provider.get(name) is None
        await provider.tag(name, "restored")
        await provider.terminate(name)
    await clear_up(provider, clock)

    assert await provider.instances() == []
    assert snapshot() == before


async def test_a_refused_machine_fails_its_attempt_for_good_and_leaves_no_clone(management, provider):
    request = await provider.prepare(launch_spec(WORKERS, SPARE))

    with refusing_machines(management), pytest.raises(LaunchFailed, match="the fleet is frozen") as failure:
        await provider.launch(request, 1)

    assert failure.value.unavailable == (WORKERS.key,)
    with pytest.raises(LaunchFailed, match="the fleet is frozen"):
        await provider.launch(request, 1)
    assert [names(management, kind) for kind in KINDS[1:]] == [set()] * 3
    assert (await provider.launch(request, 2)).instance_type == "workers"


async def test_the_clones_of_an_abandoned_launch_are_removed_but_not_while_it_may_go_on(
    management, client, provider, clock, monkeypatch
):
    living, create = await launch(provider, WORKERS, name="living"), client.create

    async def killed_before_the_machine(resource, body):
        if resource.plural == "machines":
            raise SystemError
        return await create(resource, body)

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(client, "create", killed_before_the_machine)
        await launch(provider, WORKERS)

    await provider.housekeeping(CLUSTER_UID)
    assert [len(names(management, kind)) for kind in CLONES] == [2, 2]
    await clear_up(provider, clock)
    assert [names(management, kind) for kind in (*CLONES, "machines", "configmaps")] == [{living.id}] * 4


async def test_launches_at_one_time_never_pass_the_maximum(management, provider):
    launches = (launch(provider, WORKERS, name=f"general-{n}") for n in range(8))

    outcomes = await asyncio.gather(*launches, return_exceptions=True)

    failures = [each for each in outcomes if isinstance(each, Exception)]
    assert [(type(each), each.unavailable) for each in failures] == [(LaunchFailed, (WORKERS.key,))] * 5
    assert [len(names(management, kind)) for kind in KINDS[1:]] == [3, 3, 3]
    assert len(management.replicas("workers")) == 1


async def test_a_paused_cluster_never_makes_a_machine_look_ended(management, provider, clock):
    api, instance = management.api, await launch(provider, WORKERS)
    node_of(management, instance)
    management.pause()

    for call in (provider.terminate(instance.id), launch(provider, WORKERS, name="general-2")):
        with pytest.raises(CloudError, match="is paused") as error:
            await call
        assert not isinstance(error.value, LaunchFailed)
    assert (await provider.get(instance.id)).state == InstanceState.RUNNING

    # As `clusterctl move` does once it has copied the objects. The machine runs on.
    management.hold(instance.id)
    api.delete("machines", instance.id, NAMESPACE)
    with pytest.raises(CloudError, match="is paused"):
        await provider.interruptions()
    api.patch("machines", instance.id, {"metadata": {"finalizers": None}}, NAMESPACE)
    for call in (provider.get(instance.id), provider.progress(instance.id), clear_up(provider, clock)):
        with pytest.raises(CloudError, match="is paused"):
            await call
    assert instance.id in names(management, "configmaps") & names(management, "simulatedmachines")
    api.patch("simulatedmachines", instance.id, {"metadata": {"finalizers": None}}, NAMESPACE)
