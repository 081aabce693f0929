"""Reports and clusters for tests of the page."""

import asyncio
import contextlib
import random
import re
import threading
import time
from types import SimpleNamespace

from autoscaler.api.base import parse
from autoscaler.api.report import ConsolidationReport
from autoscaler.cost.allocation import CostSplit
from autoscaler.cost.dollars import Dollars, MeterReading
from autoscaler.cost.ledger import CostLedger
from autoscaler.inventory import ManagedNode
from kubestow.controller.listeners import PageSources
from kubestow.kube.timestamps import second_time
from kubestow.observability.health import Health
from kubestow.observability.server import serve_status
from kubestow.output.page.gather import cluster_page
from kubestow.output.page.server import LivePage
from kubestow.output.page.work import finished
from scheduler.model.node import INSTANCE_TYPE
from scheduler.model.pod import Owner, Pod
from tests.support.builders import cluster, node, pod

NOW = 1_800_000_000.0


def money_in(text):
    """Each place that speaks of dollars. A page's script has `$` for other ends."""
    return re.findall(r"(?i).{0,30}(?:\$|dollar).{0,30}", re.sub(r"(?s)<script.*?</script>", "", text))


def manifest(name="repack-1", *, ago=60, outcome="Completed", saved=0.0, status=None, **spec):
    """A ConsolidationReport that took half a minute."""
    status = {
        "outcome": outcome,
        "achievedSavings": saved,
        "finishTime": second_time(NOW - ago),
        "steps": [{"state": "Done"} for _ in spec.get("steps", ()) if outcome == "Completed"],
        **(status or {}),
    }
    return {
        "apiVersion": "kubestow.io/v1alpha1",
        "kind": "ConsolidationReport",
        "metadata": {"name": name, "creationTimestamp": second_time(NOW - ago - 30)},
        "spec": spec,
        "status": status,
    }


def report(name="repack-1", **more):
    return parse(ConsolidationReport, manifest(name, **more))


def replacement(old="old", new="claim-1", moved="default/web-1", kind="m5.large"):
    """The spec of a repack that moves one pod from a large node to a small one."""

    def described(name, cpu, price):
        room = {"cpu": cpu, "memory": "8Gi"}
        return {
            "name": name,
            "instanceType": kind,
            "hourlyCost": price,
            "allocatable": room,
            "cause": "Underutilized",
        }

    move = {
        "pod": moved,
        "owner": "ReplicaSet/web-7d9f8c6b5",
        "from": old,
        "to": new,
        "requests": {"cpu": "1"},
    }
    step = {"remove": [described(old, "8", 0.4)], "add": [described(new, "2", 0.1)], "moves": [move]}
    counts = {"nodesRemoved": 1, "nodesAdded": 1, "podsMoved": 1}
    return {"costBefore": 1.4, "costAfter": 1.1, "plannedSavings": 0.3, "steps": [step], **counts}


def stays(*nodes):
    """The part of a spec that says what holds these nodes: each a name, a reason and its waste."""
    stayed = [
        {"node": name, "reason": reason, "message": f"{name} is held", "hourlyCost": 1, "wastedCost": waste}
        for name, reason, waste in nodes
    ]
    totals = []
    for reason in dict.fromkeys(reason for _, reason, _ in nodes):
        wastes = [waste for _, each, waste in nodes if each == reason]
        totals.append(
            {"reason": reason, "nodes": len(wastes), "hourlyCost": len(wastes), "wastedCost": sum(wastes)}
        )
    return {"stayed": stayed, "stayedTotals": totals}


def partial_repack():
    """Of two steps one is done. The other moved one of its two pods, and terminated its new node."""
    first, second = replacement()["steps"][0], replacement("stuck", "claim-2", "default/api-1")["steps"][0]
    second["moves"] = [
        {**second["moves"][0], "pod": f"default/api-{n}", "owner": "ReplicaSet/api", "to": to}
        for n, to in ((1, "a"), (2, "claim-2"))
    ]
    steps = [
        {"state": "Done", "removed": ["old"]},
        {
            "state": "RolledBack",
            "message": "the eviction of default/api-2 was refused",
            "landings": [{"pod": "default/api-1", "replacement": "default/api-3", "node": "a"}],
            "removed": [],
        },
    ]
    status = {"steps": steps, "nodeNames": {"claim-1": "ip-1", "claim-2": "ip-2"}}
    spec = {"costBefore": 1.4, "costAfter": 0.8, "nodesRemoved": 2, "nodesAdded": 2, "podsMoved": 3}
    return report(outcome="PartlyCompleted", saved=0.3, status=status, steps=[first, second], **spec)


def ledger(hours=10, cost=1.0, saved=0.0, spent=None):
    """At a steady cost, until now."""
    first, total = MeterReading(NOW - 3600 * hours, Dollars()), Dollars(cost * hours, saved=saved)
    return CostLedger((first, MeterReading(NOW, total)), spent or CostSplit(), CostSplit())


def machine(name, price=1.0, pool="general"):
    return ManagedNode(name, name, pool, None, price)


def page_of(state, *reports, **more):
    return finished(cluster_page(state, reports, NOW, **more))


def large_cluster(nodes, pods_each):
    """Pods of 2,000 workloads in 40 namespaces, with a DaemonSet's on each node."""
    rng, state = random.Random(0), cluster()
    shapes = [pod(cpu=f"{cpu}m", memory=f"{cpu * 3}Mi").shape for cpu in (100, 250, 500, 1000, 2000)]
    owners = [(f"team-{n % 40}", Owner("ReplicaSet", f"service-{n}")) for n in range(2000)]
    daemon = ("kube-system", Owner("DaemonSet", "cni"))
    for number in range(nodes):
        name = f"ip-10-0-{number // 250}-{number % 250}.ec2.internal"
        state.put(node(name, cpu="32", memory="128Gi", labels={INSTANCE_TYPE: "m5.8xlarge"}))
        state.put(machine(name, 1.536, "general" if number % 5 else "batch"))
        for index, (namespace, owner) in enumerate((daemon, *rng.sample(owners, pods_each - 1))):
            called = f"{owner.name}-{number}-{index}"
            shape = rng.choice(shapes)
            state.put(Pod(f"{namespace}/{called}", namespace, called, shape, owner=owner, node_name=name))
    return state


@contextlib.contextmanager
def serving(state):
    """A controller's page, served from a thread. Change the cluster through `call`."""
    world, started = SimpleNamespace(synced=True, lost_watches=[]), threading.Event()

    async def serve():
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        sources = PageSources(state, time.time, lambda: world.synced, world.lost_watches.copy)
        async with (
            LivePage(sources) as page,
            serve_status(Health(), page.respond, None, "127.0.0.1:0") as port,
        ):
            world.url, world.call = f"http://127.0.0.1:{port}/", loop.call_soon_threadsafe
            world.stop = lambda: thread.is_alive() and (world.call(stopping.set), thread.join())
            started.set()
            await stopping.wait()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    assert started.wait(120)
    try:
        yield world
    finally:
        world.stop()
