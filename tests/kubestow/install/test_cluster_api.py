"""The commands that set Cluster API up, on one real API server that manages itself. No controller runs."""

import asyncio
import json
import shlex
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from benchmarks.harness.cluster_api.management import CLONES
from benchmarks.harness.cluster_api.manifests import CLUSTER, NAMESPACE, Group
from cloud.cluster_api.management import Management
from cloud.cluster_api.provider import ClusterApiProvider
from cloud.provider import InstanceState, LaunchSpec
from cloud.stored_catalog import StoredCatalog
from kubestow.dev.sandbox.api import wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from kubestow.dev.sandbox.processes import free_port
from kubestow.install.crds import definitions
from kubestow.kube.client import Client
from kubestow.kube.state import CATALOG_STATE, StateStore
from kubestow.providers.api import lending_clients
from scheduler.model.node import INSTANCE_LABEL
from tests.support import leases, live
from tests.support.chart import render
from tests.support.cluster_api import management_cluster
from tests.support.manifests import manifest, node_pool, run, written

NAMED = (f"--cluster-name={CLUSTER}", f"--cluster-namespace={NAMESPACE}")
GROUPS = (
    Group("small", price=0.2, max_size=5),
    Group("large", cpus=16, memory_gib=64, price=0.7, failure_domain="rack-b"),
    Group("broken", annotations={"kubestow.io/numa-zones": "two"}),
)


@pytest.fixture(scope="module")
def rig():
    with Sandbox() as sandbox, management_cluster(sandbox, kubelets=False) as found:
        sandbox.api.apply([each for each in definitions() if "ec2" not in each["metadata"]["name"]])
        sandbox.api.apply(manifest("ClusterAPINodeClass", "default", "kubestow.io/v1alpha1", spec={}))
        sandbox.api.apply(node_pool(template={"nodeClassRef": {"name": "default"}}))
        found.apply(*GROUPS)
        yield found


@pytest.fixture
def command(rig, capsys):
    return lambda *given, kubeconfig=rig.sandbox.kubeconfig: run(capsys, *given, "--kubeconfig", kubeconfig)


@pytest.fixture
def doctor(command):
    def findings(*flags, **options):
        found = json.loads(
            command("doctor", "--cloud=cluster-api", *NAMED, *flags, "-o", "json", **options)[1]
        )
        return [(each["level"], each["message"], each["remedy"]) for each in found]

    return findings


def troubles(findings, level="error"):
    return [each[1:] for each in findings if each[0] == level]


def grant(rig, capsys, *arguments):
    rig.api.apply(run(capsys, "rbac", *arguments)[1])


async def live_a_life(rig, kubeconfig, claim):
    """Every kind of request that the provider makes."""
    ahead = timedelta()
    with lending_clients("cluster-api", kubeconfig) as connect:
        management = Management(connect(None), NAMESPACE, CLUSTER)
        provider = ClusterApiProvider(management, None, lambda: datetime.now(UTC) + ahead)
        offering = (await provider.catalog()).find("small", "rack-a", "on-demand")
        assert not (await provider.resolve("default", {})).faults
        spec = LaunchSpec(claim, f"uid-{claim}", "general", (offering,), "default", cluster_uid="old")
        name = (await provider.launch(await provider.prepare(spec), 0)).provider_id
        await asyncio.to_thread(
            wait_until, lambda: "nodeRef" in rig.api.get("machines", name, NAMESPACE).get("status", {})
        )
        await provider.progress(name)
        await provider.tag(name, "new")
        assert [each.cluster_uid for each in await provider.instances()] == ["new"]
        assert (await provider.impairments(), await provider.interruptions()) == ([], [])
        clones = [rig.api.get(kind, name, NAMESPACE) for kind in CLONES]
        await provider.terminate(name)
        await asyncio.to_thread(wait_until, lambda: not any(map(rig.standalone, ("machines", *CLONES))))
        assert (await provider.get(name)).state is InstanceState.TERMINATED
        for each in clones:  # as a launch that was killed leaves them
            kept = {key: each["metadata"][key] for key in ("name", "namespace", "labels")}
            rig.api.create(each | {"metadata": kept, "spec": {}})
        ahead = timedelta(hours=2)
        await provider.housekeeping("new")
    assert not any(map(rig.standalone, (*CLONES, "configmaps")))


def test_the_charts_roles_suffice_for_a_machines_whole_life(rig, doctor):
    objects = render(cloud="cluster-api", clusterApi={"clusterName": CLUSTER, "namespace": NAMESPACE})
    rig.api.apply([manifest("Namespace", "kubestow"), *(each for each in objects if "Role" in each["kind"])])
    wait_until(lambda: not troubles(doctor("--as=system:serviceaccount:kubestow:kubestow")))

    asyncio.run(
        live_a_life(rig, rig.sandbox.kubeconfig_for_service_account("kubestow", "kubestow"), "charted")
    )


def test_doctors_remedy_grants_only_the_kinds_in_use_and_they_suffice(rig, doctor, capsys):
    kubeconfig = rig.sandbox.kubeconfig_for("narrow")
    ((problem, remedy),) = (each for each in troubles(doctor("--as=narrow")) if "management" in each[0])
    assert "create, patch, delete machines.cluster.x-k8s.io in fleet" in problem

    roles = run(capsys, *shlex.split(remedy.removesuffix(" | kubectl apply -f -"))[1:])[1]
    rig.api.apply(roles)

    assert "*" not in roles
    wait_until(lambda: not troubles(doctor(f"--management-kubeconfig={kubeconfig}")))
    asyncio.run(live_a_life(rig, kubeconfig, "narrowed"))


def test_doctor_describes_each_group_and_warns_of_cluster_autoscaler(rig, doctor):
    leases.hold(rig.api, "cluster-autoscaler", "someone", "default")
    found = doctor("--no-serve-other-schedulers")
    fine, warned = ("\n".join(each[0] for each in troubles(found, level)) for level in ("ok", "warning"))

    assert "serves cluster.x-k8s.io/v1beta2" in fine
    assert "small is usable: 4 CPUs, 16Gi, in rack-a or rack-b, at most 5, $0.2000 an hour" in fine
    assert "broken is not used: annotation kubestow.io/numa-zones" in warned
    assert "can exceed its maximum" in warned


def test_doctor_names_what_keeps_it_from_the_cluster(rig, doctor, tmp_path):
    astray = rig.sandbox.credentials.token_kubeconfig(f"https://127.0.0.1:{free_port()}", "astray", "token")
    cases = {
        "--cluster-name=other": "has no Cluster fleet/other",
        f"--management-kubeconfig={astray}": "cannot be reached",
        f"--management-kubeconfig={tmp_path}/absent": "absent",
        "--cloud=cluster-api": "is paused",
    }
    rig.pause()
    try:
        for flag, expected in cases.items():
            ((problem, _),) = troubles(doctor(flag))
            assert expected in problem
    finally:
        rig.pause(paused=False)


def test_catalog_lists_the_groups_with_their_maximum(command):
    _, out, err = command("catalog", "--cloud=cluster-api", *NAMED)

    assert [line.split()[6:9] for line in out.splitlines()[1:]] == [
        ["rack-a,rack-b", "5", "0.2000"],
        ["rack-b", "10", "0.7000"],
    ]
    assert "MachineDeployment broken is not used" in err
    assert err.endswith("2 of 2 types, from the MachineDeployments of Cluster fleet/workload.\n")


def test_plan_and_backtest_keep_groups_in_their_own_zones_with_one_providers_rights(
    rig, command, capsys, tmp_path, caplog, monkeypatch
):
    """The node's zone has an EC2 name, to which a price list's types would be moved."""
    labels = {"node.kubernetes.io/instance-type": "small", live.ZONE: "us-west-2a", INSTANCE_LABEL: "m-1"}
    rig.api.apply(live.node("old", labels=labels | {"kubestow.io/nodepool": "general"}))
    rig.api.apply(live.CRDS / "ec2nodeclasses.yaml")
    rig.api.create(live.pod("big", cpu="10"))
    roles = list(yaml.safe_load_all(run(capsys, "rbac", "reader", "--record")[1]))
    for rule in (rule for each in roles for rule in each.get("rules", ())):
        rule["resources"] = [each for each in rule["resources"] if each != "ec2nodeclasses"] or ["none"]
    rig.api.apply(roles)
    reader = rig.sandbox.kubeconfig_for("reader")
    wait_until(
        lambda: (
            "Permissions" in (out := command("doctor", "--shadow", kubeconfig=reader)[1])
            and "error" not in out
        )
    )
    assert "ec2" not in command("doctor", "--shadow", kubeconfig=reader)[1]

    def planned(*flags, **options):
        _, out, err = command("plan", "--time-limit=0", "-o", "json", *flags, **options)
        assert not any(word in err.lower() for word in ("aws", "ec2", "on sale"))
        return [(each["instanceType"], each["zone"]) for each in json.loads(out)["launch"]], err

    launched, said = planned(kubeconfig=reader)
    assert (launched, "use --prices cluster-api" in said) == ([], True)
    assert planned("--prices=cluster-api", *NAMED)[0] == [("large", "rack-b")]

    asyncio.run(store_catalog(rig))
    assert planned(kubeconfig=reader)[0] == [("large", "rack-b")]
    cheaper = rig.api.get("machinedeployments", "small", NAMESPACE)
    cheaper["metadata"] |= {"name": "new", "uid": None}
    for key, value in (("cpu", "12"), ("memory", "8Gi")):
        cheaper["metadata"]["annotations"][f"capacity.cluster-autoscaler.kubernetes.io/{key}"] = value
    launched, said = planned("-f", written(tmp_path, cheaper))
    assert (launched, "has no price" in said) == ([("new", None)], False)

    monkeypatch.setattr("kubestow.cli.commands.record.configure_logging", lambda *_: None)  # it is global
    history = tmp_path / "history.jsonl"
    said = command("record", "-o", history, "--duration=1ms", kubeconfig=reader)[2]
    assert "ec2" not in said + caplog.text and INSTANCE_LABEL in history.read_text()
    last = json.loads(history.read_text().splitlines()[-1])
    last["time"] = f"{datetime.fromisoformat(last['time']) + timedelta(minutes=3):%FT%T.%fZ}"
    history.write_text(f"{history.read_text()}{json.dumps(last)}\n")
    _, out, err = run(capsys, "backtest", history, "-o", "json")
    result = json.loads(out)
    assert not any(word in err.lower() for word in ("aws", "ec2", "on sale"))
    assert (result["launches"], result["recordedDollars"]) == (1, pytest.approx(0.2 / 20, abs=0.002))


async def store_catalog(rig):
    with lending_clients("cluster-api", rig.sandbox.kubeconfig) as connect:
        catalog = await ClusterApiProvider(Management(connect(None), NAMESPACE, CLUSTER), None).catalog()
    async with Client.from_kubeconfig(rig.sandbox.kubeconfig) as client:
        await StateStore(client, "kube-system", CATALOG_STATE, StoredCatalog).save(StoredCatalog.of(catalog))
