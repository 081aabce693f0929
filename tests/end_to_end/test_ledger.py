"""The cost ledger of a live run, against a bill from the simulated cloud's own records."""

import asyncio
import json

import pytest

from autoscaler.api.report import ConsolidationReport
from benchmarks.harness import simulation
from benchmarks.harness.leases import kill
from cloud.simulated.records import INTERRUPT_ANNOTATION, RECORD_LABEL
from kubestow.controller.cost.store import ledger_store
from kubestow.dev.sandbox.api import wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from kubestow.kube.client import Client
from tests.support import live
from tests.support.disruption import BIG, FLAGS, configure, pool, start_on_a_big_node
from tests.support.scenario import repacks, scale

SMALL = "m6i.large"
PRICES = {BIG: 0.612, SMALL: 0.096}


def instances(api):
    records = api.list("configmaps", labels=f"{RECORD_LABEL}=instance")
    return [json.loads(each["data"]["record"]) for each in records]


def bill(api, until):
    return sum(
        PRICES[each["offering"][0]]
        * max(min(each.get("endsAt", until), until) - each["launchedAt"], 0)
        / 3600
        for each in instances(api)
    )


def stored(sandbox):
    async def load():
        async with Client.from_kubeconfig(sandbox.kubeconfig) as client:
            return await ledger_store(client, "kube-system").load()

    return asyncio.run(load())


def ended(api, outcome):
    return [each for each in repacks(api) if each.get("status", {}).get("outcome") == outcome]


def roll_back_a_repack(api):
    """Its replacement is paid for, and never joins."""
    configure(api, never_join=(SMALL,))
    api.apply(pool([BIG, SMALL]))

    def launched():
        claims = api.list("nodeclaims")
        return [
            c
            for c in claims
            if c["spec"]["purpose"] == "replacement" and c.get("status", {}).get("providerID")
        ]

    (replacement,) = wait_until(launched, "a replacement")
    configure(api)
    api.delete("nodeclaims", replacement["metadata"]["name"])
    wait_until(lambda: ended(api, "RolledBack"), "the rollback")


def lose_an_instance(api):
    before = simulation.living_instances(api)
    name = api.list("nodes")[0]["metadata"]["name"]
    api.patch("nodes", name, {"metadata": {"annotations": {INTERRUPT_ANNOTATION: "InstanceTerminating"}}})
    wait_until(lambda: simulation.living_instances(api) < before, "the instance to end")


@pytest.fixture(scope="module")
def after_a_run():
    """Launches, a rollback, a repack, a kill, an instance that ends unseen, and a scale-down to nothing."""
    with Sandbox(controller_manager=True) as sandbox:
        api, seen = sandbox.api, {}
        api.apply(live.CRDS)
        simulation.start_kubelets(sandbox)
        configure(api)
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
        cart = live.deployment("cart", 2, cpu="300m")
        cart["metadata"]["namespace"] = "shop"
        with live.controller(sandbox, *FLAGS) as first:
            wait_until(lambda: stored(sandbox), "the ledger to begin")
            start_on_a_big_node(api, live.deployment("web", 2, cpu="500m"), cart)
            wait_until(lambda: "shop" in first.get("/metrics"), "the namespace's metric")
            roll_back_a_repack(api)
            wait_until(lambda: ended(api, "Completed"), "a repack")
            wait_until(lambda: first.metric("kubestow_ledger_dollars", figure="saved") > 0, timeout=600)
            seen["saving"] = wait_until(lambda: max(stored(sandbox).hourly_saving, 0), "the saving")
            api.apply(pool([SMALL]))
            scale(api, "web", 5)
            live.running(api, "web", 5)
            kill(api, first)
        lose_an_instance(api)
        with live.controller(sandbox, *FLAGS, name="second"):
            wait_until(lambda: len(instances(api)) > 4, "a launch in its place")
            api.delete_all("deployments")
            api.delete_all("deployments", "shop")
            wait_until(lambda: not api.list("nodeclaims"), "all nodes to go")

            def closed():
                ledger = stored(sandbox)
                ends = [each.end for each in ledger.rentals]
                return len(ends) == len(instances(api)) and all(ends) and ledger

            seen["ledger"] = wait_until(closed, "every instance's account to close").for_readers()
        yield sandbox, seen


def test_the_ledger_is_within_one_percent_of_the_bill(after_a_run):
    sandbox, seen = after_a_run
    ledger = seen["ledger"]
    billed = bill(sandbox.api, ledger.end)
    print(f"ledger ${ledger.total.spent:.8f}, bill ${billed:.8f}, {len(instances(sandbox.api))} instances")
    assert any(each.get("neverJoins") for each in instances(sandbox.api))
    assert ledger.total.spent == pytest.approx(billed, rel=0.01)
    assert ledger.unobserved_seconds > 0
    assert 0 < ledger.total.floor <= ledger.total.spent_with_floor <= ledger.total.spent


def test_the_namespaces_and_idle_add_up_to_it(after_a_run):
    ledger = after_a_run[1]["ledger"]
    namespaces = ledger.spent.by_namespace()
    assert namespaces.keys() == {"default", "shop"}
    assert sum(namespaces.values()) + ledger.spent.idle_total == pytest.approx(ledger.total.spent)


def test_the_saving_is_the_fall_in_price_and_ends_with_its_pods(after_a_run):
    _, seen = after_a_run
    ledger, fall = seen["ledger"], PRICES[BIG] - PRICES[SMALL]
    assert seen["saving"] == pytest.approx(fall, rel=1e-3)
    assert ledger.hourly_saving == 0
    assert ledger.total.saved < fall * (ledger.end - ledger.start) / 3600


def test_the_report_of_the_rollback_says_what_was_done(after_a_run):
    (step,) = ended(after_a_run[0].api, "RolledBack")[0]["status"]["steps"]
    assert step["removed"] == []
    assert [(each["instanceType"], each["kept"]) for each in step["launched"]] == [(SMALL, False)]


@pytest.mark.parametrize(
    ("outcome", "shown"), [("RolledBack", [PRICES[BIG], 0, 0, 0]), ("Completed", [PRICES[SMALL], 1, 1, 4])]
)
def test_kubectl_shows_what_was_done(after_a_run, outcome, shown):
    report = next(each for each in ended(after_a_run[0].api, outcome) if each["spec"]["podsMoved"])
    paths = {each.name: each.path.split(".")[1:] for each in ConsolidationReport.columns}
    columns = (paths[name] for name in ("After/h", "Removed", "Added", "Moved"))
    assert [report[part][field] for part, field in columns] == shown
