"""The room that a repack holds, and how much of a repack one report takes."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from autoscaler.repack.movable import replacement_of, stand_in_key
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Cause, Move, Removal, Repack, Step, Wave
from kubestow.controller.context import Context
from kubestow.controller.fleet.mirror import Mirror
from kubestow.controller.fleet.store import Claims
from kubestow.controller.repack.describe import storable
from kubestow.controller.repack.execution import Execution
from kubestow.controller.repack.moves import Mover
from kubestow.controller.scheduling.stand_ins import StandIns
from kubestow.controller.settings import Settings
from scheduler.config.profile import Configuration, stock_profile
from tests.support.builders import cluster, node, pod, spread

WEB = pod("web-0", app="web", on="old")
MOVE = Move(replacement_of(WEB), "old", "new")


def step(part=0, moves=1, price=1.0, launches=()):
    return Step((Removal("old", "general", Cause.UNDERUTILIZED, price),), launches, (MOVE,) * moves, part)


def execution(state, *waves):
    context = Context(None, state, Settings(Configuration((stock_profile(),))), None, None, lambda: True)
    fleet = SimpleNamespace(context=context, mirror=Mirror(state, Claims()))
    repack = Repack(1, 0, waves or (Wave((step(),)),))
    return Execution(fleet, Mover(fleet, StandIns(state)), repack, RepackOptions())


def test_the_end_of_a_repack_leaves_alone_the_room_that_an_evacuation_holds_for_the_same_pod():
    state = cluster(node("old"), node("new"), WEB)
    repack, evacuation = execution(state), execution(state)
    repack._hold(MOVE)
    repack._release([MOVE])
    evacuation._hold(MOVE)

    repack._hold(MOVE)
    repack._release([MOVE])

    assert list(state.reservations) == [stand_in_key(WEB)]


def test_no_room_is_held_for_a_pod_that_has_been_replaced_since_the_plan():
    state = cluster(node("old"), node("new"), replace(WEB, uid="another"))

    execution(state)._hold(MOVE)

    assert not state.reservations


def test_a_part_too_large_for_a_report_is_cut_where_it_has_saved_money():
    dear = (SimpleNamespace(price=2.5),)
    steps = [step(moves=400, price=3.0), step(moves=400), step(moves=400, launches=dear * 3), step(moves=400)]

    waves = storable([Wave((each,)) for each in steps])

    assert [wave.steps for wave in waves] == [(steps[0],), (steps[1],)]


def test_the_overspend_leaves_out_the_savings_of_parts_that_were_cut():
    huge, small = step(0, moves=2000, price=9.0), step(1, launches=(SimpleNamespace(price=0.5),))

    assert storable([Wave((huge,)), Wave((small,), 0.0)]) == (Wave((small,), 0.5),)


@pytest.mark.parametrize(
    ("hard", "deleting", "waits"), [(True, True, True), (False, True, False), (True, False, False)]
)
async def test_a_hard_spread_waits_until_the_nodes_of_earlier_waves_have_ended(
    monkeypatch, hard, deleting, waits
):
    """A node that is not being deleted stayed because its step failed, and will never end."""
    monkeypatch.setattr("kubestow.controller.repack.execution._BUDGET_POLL_SECONDS", 0)
    spread_out = pod(app="web", on="late", spread=(spread("web", hard=hard),))
    late = Step(
        (Removal("late", "general", Cause.UNDERUTILIZED, 1.0),),
        moves=(Move(replacement_of(spread_out), "late", "new"),),
    )
    beside = Step((Removal("beside", "general", Cause.EMPTY, 1.0),))
    claims = {name: SimpleNamespace(name=name, deleting=deleting) for name in ("old", "beside")}
    repack = execution(cluster(node("late"), spread_out), Wave((step(),)), Wave((beside, late)))
    repack._fleet.claims = SimpleNamespace(by_name=claims)
    repack._fleet.mirror = SimpleNamespace(claim_of=claims.get)

    async def is_waiting():
        for _ in range(20):
            await asyncio.sleep(0)
        return not task.done()

    task = asyncio.create_task(repack._wait_for_domains(late))

    assert await is_waiting() is waits
    del claims["old"]
    assert not await is_waiting()
    await task


async def test_other_work_gets_a_turn_between_the_checks_of_a_wave():
    repack, order = execution(cluster()), []

    async def check():
        await repack._give_way()
        order.append("check")
        asyncio.get_running_loop().call_soon(order.append, "other work")

    await asyncio.gather(check(), check(), check())

    assert order[:5] == ["check", "other work", "check", "other work", "check"]
