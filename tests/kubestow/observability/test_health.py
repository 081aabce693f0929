import asyncio

from kubestow.observability.health import Health


def test_a_silent_loop_is_stalled_unless_it_waits_for_work():
    now = [0]
    health = Health(lambda: now[0])
    beat = health.heartbeat("bind", stall_seconds=10)
    with beat.idle():
        now[0] = 100
        assert health.liveness() == {"bind": None}
    now[0] = 111
    assert health.liveness() == health.readiness() == {"bind": "stalled for 11 s"}
    beat()
    assert health.liveness() == {"bind": None}


async def test_a_loop_may_be_cancelled_but_may_not_die_or_return():
    async def crash():
        raise KeyError("pod")

    health = Health()
    health.heartbeat("cancelled", stall_seconds=-1)
    loops = {"crashed": crash(), "returned": asyncio.sleep(0), "cancelled": asyncio.sleep(300)}
    tasks = {name: asyncio.create_task(loop) for name, loop in loops.items()}
    for name, task in tasks.items():
        health.watch(name, task)
    tasks["cancelled"].cancel()
    await asyncio.wait(tasks.values())
    assert health.liveness() == {"crashed": "died of KeyError", "returned": "ended", "cancelled": None}
