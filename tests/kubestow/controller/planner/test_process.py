import asyncio
import operator
import os
import signal
import subprocess
import sys

import pytest

from kubestow.controller.planner.process import Planner, PlannerFailed
from kubestow.sandbox.api import wait_until
from scheduler.model.pod import Pod
from scheduler.state.cluster import Placement
from tests.support.builders import cluster, node, pod

PODS = operator.methodcaller("all", Pod)
PLACES = operator.methodcaller("all", Placement)


@pytest.fixture
async def planner():
    state = cluster(node("a"), *(pod(f"p{n}", on="a") for n in range(1200)))
    yield (planner := Planner("test", state)), state
    await planner.close()


async def test_the_replica_follows_every_change(planner):
    planner, state = planner
    assert await planner.run(PODS, 60) == state.all(Pod)

    state.drop(Pod, "default/p1")
    state.put(waiting := pod("new", cpu="1"))
    state.reserve(waiting, "a")

    assert await planner.run(PLACES, 60) == state.all(Placement)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
async def test_a_crashed_or_hung_process_is_replaced(planner, fault):
    planner, state = planner
    await planner.run(PODS, 60)
    os.kill(first := planner.pid, fault)

    with pytest.raises(PlannerFailed):
        await planner.run(PODS, 0.5)
    assert await planner.run(PODS, 60) == state.all(Pod)
    assert not is_alive(first)


async def test_a_job_that_raises_is_reported_with_its_cause(planner):
    with pytest.raises(PlannerFailed, match="AttributeError"):
        await planner[0].run(operator.attrgetter("nothing"), 60)


def test_no_planner_outlives_a_killed_controller():
    script = """
import asyncio
from kubestow.controller.planner.process import Planner
from scheduler.state.cluster import Cluster

async def main():
    planner = Planner("test", Cluster())
    await planner.run(bool, 60)
    print(planner.pid, flush=True)
    await asyncio.sleep(600)

asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()

    wait_until(lambda: not is_alive(child), "the planner to end")


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


async def test_the_replica_holds_each_pod_once(planner):
    planner, state = planner
    await planner.run(bool, 60)
    for number in range(0, 1200, 2):
        state.put(pod(f"p{number}", on="a", cpu="1"))

    replica = await planner.run(operator.attrgetter("_stores"), 60)

    assert all(replica[Placement][key].pod is replica[Pod][key] for key in state.all(Pod))


async def test_changes_during_the_first_sync_are_not_lost(planner):
    planner, state = planner
    syncing = asyncio.create_task(planner.run(bool, 60))
    for number in range(1200):
        state.drop(Pod, f"default/p{number}")
        state.put(pod(f"new{number}", on="a"))
        await asyncio.sleep(0.001)
    await syncing

    assert await planner.run(PLACES, 60) == state.all(Placement)
    assert await planner.run(PODS, 60) == state.all(Pod)
