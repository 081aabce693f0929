"""The contract that the controller relies on, held against every provider."""

import asyncio
from dataclasses import replace

import msgspec
import pytest

from benchmarks.harness.cluster_api import manifests
from benchmarks.harness.cluster_api.manifests import Group
from benchmarks.harness.simulation import configure
from cloud.ec2.builtin import builtin_catalog
from cloud.provider import InstanceState, InterruptionKind, LaunchFailed
from cloud.simulated.api import NAMESPACE
from cloud.simulated.provider import SimulatedProvider
from cloud.simulated.records import read_record, record_manifest
from kubestow.dev.sandbox.api import wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from kubestow.kube.client import Client
from kubestow.providers.api import ClientApi
from tests.support.aws_launch import CLUSTER_UID, launch, launch_spec, offering
from tests.support.cluster_api import group_offering, management_cluster, new_provider

NODE_LABELS = "capacity.cluster-autoscaler.kubernetes.io/labels"


class WithEc2Types:
    usual, larger, other = offering("m5.large"), offering("m5.xlarge", "b"), offering("m6i.large")
    spot = offering("m5.large", "b", "spot")
    notice = InterruptionKind.SPOT_WARNING


class OnAws(WithEc2Types):
    spot_is_cheaper = True
    unknown_id = "aws:///us-east-1a/i-00000000000000000"

    def __init__(self, aws, new_provider):
        self._aws = aws
        self._new_provider = new_provider

    async def start(self):
        provider = self._new_provider()
        await provider.resolve("default", self._aws.node_class())
        return provider

    def sell_out(self, instance_type):
        self._aws.faults.no_capacity(instance_type)

    def restock(self):
        self._aws.faults.clear()

    def interrupt(self, instance):
        self._aws.warn_of_spot_interruption(instance.id)


class Simulated(WithEc2Types):
    spot_is_cheaper = False  # It makes up no prices, so that it costs what `plan` said.
    unknown_id = "simulated:///us-east-1a/i-00000000000000000"

    def __init__(self, api, client):
        self._api = api
        self._client = client
        api.delete_all("configmaps", NAMESPACE)
        self.restock()

    async def start(self):
        return SimulatedProvider(ClientApi(self._client, "simulated"), builtin_catalog())

    def sell_out(self, instance_type):
        configure(self._api, no_capacity=(f"{instance_type}/*/*",))

    def restock(self):
        configure(self._api)

    def interrupt(self, instance):
        record = read_record(self._api.get("configmaps", instance.id, NAMESPACE))
        noticed = msgspec.structs.replace(record, notice=InterruptionKind.SPOT_WARNING)
        self._api.apply([record_manifest(instance.id, noticed)])


class WithClusterApi:
    unknown_id = "general-1-0000000000"
    usual, larger, other = (
        group_offering("usual"),
        group_offering("larger", "rack-b"),
        group_offering("other"),
    )
    spot = group_offering("spot", "rack-b", "spot")
    spot_is_cheaper = True
    notice = InterruptionKind.DELETED
    _GROUPS = (
        Group("usual", price=0.2),
        Group("larger", cpus=8, price=0.4),
        Group("other", price=0.2),
        Group("spot", price=0.1, annotations={NODE_LABELS: "karpenter.sh/capacity-type=spot"}),
    )

    def __init__(self, management, client):
        self._management = management
        self._client = client
        self.restock()

    async def start(self):
        return await new_provider(self._client)

    def sell_out(self, instance_type):
        self._management.apply(*(replace(g, max_size=0) for g in self._GROUPS if g.name == instance_type))

    def restock(self):
        self._management.apply(*self._GROUPS)

    def interrupt(self, instance):
        def is_taken_up():
            return self._management.api.get("machines", instance.id, manifests.NAMESPACE).get("status")

        wait_until(is_taken_up, "the Machine to get its finalizer")
        self._management.hold(instance.id)
        self._management.api.delete("machines", instance.id, manifests.NAMESPACE)


@pytest.fixture
def on_aws(aws, new_aws_provider, catalog_read_once):
    return OnAws(aws, new_aws_provider)


@pytest.fixture
async def simulated(sandbox):
    async with Client.from_kubeconfig(sandbox.kubeconfig) as client:
        yield Simulated(sandbox.api, client)
    sandbox.api.delete_all("configmaps", NAMESPACE)


@pytest.fixture(scope="module")
def management():
    with Sandbox() as sandbox, management_cluster(sandbox, kubelets=False) as management:
        yield management


@pytest.fixture
async def cluster_api(management):
    async with Client.from_kubeconfig(management.sandbox.kubeconfig) as client:
        yield WithClusterApi(management, client)
    management.clear()


@pytest.fixture(params=["on_aws", "simulated", "cluster_api"])
def cloud(request):
    return request.getfixturevalue(request.param)


async def alive(provider):
    return [one.provider_id for one in await provider.instances()]


async def test_the_catalog_is_priced(cloud):
    provider = await cloud.start()
    catalog = await provider.catalog()

    assert min(one.price for one in catalog.offerings) > 0
    discount = catalog.find(*cloud.usual.key).price - catalog.find(*cloud.spot.key).price
    assert discount > 0 if cloud.spot_is_cheaper else discount == 0


async def test_a_machine_is_launched_found_and_ended(cloud):
    provider = await cloud.start()
    spec = launch_spec(cloud.larger, cloud.usual)
    request = await provider.prepare(spec)
    assert await alive(provider) == []

    instance = await provider.launch(request, 1)

    other_process = await cloud.start()
    for seen in (instance, await other_process.get(instance.provider_id), *await other_process.instances()):
        assert (seen.claim_name, seen.claim_uid, seen.pool) == (spec.claim_name, spec.claim_uid, spec.pool)
        assert (seen.instance_type, seen.zone, seen.capacity_type) == spec.offerings[0].key
        assert seen.launched_at.tzinfo
    async with asyncio.timeout(60):
        while (await provider.get(instance.provider_id)).state != InstanceState.TERMINATED:
            await other_process.terminate(instance.provider_id)
    await provider.terminate(instance.provider_id)
    assert await alive(provider) == []
    ended = await provider.get(instance.provider_id)
    assert (instance.ended_at, ended.ended_at >= ended.launched_at) == (None, True)


async def test_a_machine_shows_its_clusters_uid_and_can_be_given_another(cloud):
    provider = await cloud.start()
    moved, bystander = (
        await launch(provider, cloud.usual),
        await launch(provider, cloud.usual, name="general-2"),
    )
    assert moved.cluster_uid == CLUSTER_UID

    await asyncio.gather(
        provider.tag(moved.provider_id, "restored"), provider.tag(cloud.unknown_id, "restored")
    )

    listed = await (await cloud.start()).instances()
    assert {one.id: one.cluster_uid for one in listed} == {moved.id: "restored", bystander.id: CLUSTER_UID}
    assert (await provider.get(moved.id)).provider_id == moved.provider_id


async def test_repeats_of_one_attempt_give_one_machine(cloud):
    first, second = await cloud.start(), await cloud.start()
    request = await first.prepare(launch_spec(cloud.usual))

    launched = await asyncio.gather(
        first.launch(request, 1), second.launch(request, 1), first.launch(request, 1)
    )

    assert {one.provider_id for one in launched} == set(await alive(second))
    assert len(await alive(second)) == 1
    await second.terminate(launched[0].provider_id)
    assert (await first.launch(request, 1)).provider_id == launched[0].provider_id


async def test_claims_that_share_a_name_get_a_machine_each(cloud):
    provider = await cloud.start()
    launched = [await launch(provider, cloud.usual, claim_uid=uid) for uid in ("old", "new")]
    assert len({one.provider_id for one in launched}) == len(await alive(provider)) == 2


async def test_the_next_offering_is_taken_and_the_first_reported(cloud):
    provider = await cloud.start()
    cloud.sell_out(cloud.usual.instance_type.name)

    instance = await launch(provider, cloud.usual, cloud.other)

    assert (instance.instance_type, instance.unavailable) == (
        cloud.other.instance_type.name,
        (cloud.usual.key,),
    )


async def test_a_failed_attempt_stays_failed_and_only_a_new_one_launches(cloud):
    provider = await cloud.start()
    cloud.sell_out(cloud.spot.instance_type.name)
    request = await provider.prepare(launch_spec(cloud.spot, cloud.other))

    for _ in range(2):
        with pytest.raises(LaunchFailed) as failure:
            await provider.launch(request, 1)
        assert (failure.value.unavailable, await alive(provider)) == ((cloud.spot.key,), [])
        cloud.restock()

    assert (await provider.launch(request, 2)).capacity_type == "spot"


async def test_an_unknown_machine_is_none_and_housekeeping_spares_known_ones(cloud):
    provider = await cloud.start()
    instance = await launch(provider, cloud.usual)

    await provider.terminate(cloud.unknown_id)
    await provider.housekeeping(CLUSTER_UID)

    assert await provider.get(cloud.unknown_id) is None
    assert await alive(provider) == [instance.provider_id]


async def test_an_interruption_names_its_machine(cloud):
    provider = await cloud.start()
    instance = await launch(provider, cloud.spot)
    cloud.interrupt(instance)

    [notice] = await provider.interruptions()

    assert (notice.kind, notice.instance_ids) == (cloud.notice, (instance.id,))
    await provider.acknowledge(notice)
