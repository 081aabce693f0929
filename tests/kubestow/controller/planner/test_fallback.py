import os
import signal

import pytest

from kubestow.controller.planner.fallback import PLANNER_FAILS, Fallback
from kubestow.controller.planner.process import Planner
from kubestow.controller.settings import Settings
from scheduler.config.profile import Configuration
from tests.support.builders import pod
from tests.support.planning import PROFILE, pool, world

SETTINGS = Settings(Configuration((PROFILE,)), time_limit=0.1)


@pytest.fixture
async def planning():
    state = world(pool())
    yield state, (planner := Planner("test", state)), Fallback(planner, SETTINGS)
    await planner.close()


async def test_the_greedy_answer_is_used_when_the_planner_dies(planning):
    state, planner, fallback = planning
    state.put(web := pod("web", cpu="1"))
    await planner.run(bool, 60)
    os.kill(planner.pid, signal.SIGKILL)

    plan = await fallback.plan([web])

    assert [each.pod.name for each in plan.placements] == ["web"]
    assert plan.lower_bound is None


async def test_a_pod_that_breaks_the_planner_holds_up_no_other(planning):
    state, planner, fallback = planning
    pods = [pod("broken", cpu="2", disks=(None,)), pod("web", cpu="1")]
    for each in pods:
        state.put(each)

    plan = await fallback.plan(pods)

    assert [each.pod.name for each in plan.placements] == ["web"]
    assert [(each.pod.name, each.reason) for each in plan.unplaced] == [("broken", PLANNER_FAILS)]
    process = planner.pid
    assert (await fallback.plan(pods)).unplaced == plan.unplaced
    assert planner.pid == process
