from kubestow.controller.context import Context
from kubestow.controller.scheduling import reservations
from kubestow.controller.scheduling.queue import Queue
from kubestow.controller.settings import Settings
from scheduler.config.profile import Configuration, stock_profile
from tests.support.builders import cluster, node, pod


def test_a_pod_that_breaks_a_rule_loses_its_room_and_the_others_are_bound(monkeypatch):
    def can_bind(state, candidate, *_):
        if candidate.name == "bad":
            raise OverflowError
        return True

    monkeypatch.setattr(reservations, "can_bind", can_bind)
    state, queue = cluster(node("a")), Queue(1, 10)
    context = Context(None, state, Settings(Configuration((stock_profile(),))), None, None, lambda: True)
    held = reservations.Reservations(context, queue)
    for each in (pod("bad"), pod("good")):
        queue.add(each, 0.0, gated=False)
        state.reserve(each, "a")
        held.consider(each.key)

    assert [ready[1].key for ready in held.bindable(1.0) if ready] == ["default/good"]
    assert list(state.reservations) == ["default/good"]
