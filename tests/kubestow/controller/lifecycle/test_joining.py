"""A claim whose cloud reports how its machine is getting on."""

from unittest.mock import AsyncMock, Mock

from autoscaler.backoff import Backoff
from cloud.provider import CloudError, JoinProgress
from kubestow.controller.lifecycle.joining import Joining
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from tests.support.backoffs import Stage
from tests.support.controller import RecordedClaims
from tests.support.planning import where
from tests.support.repacking import open_pool

WAITING = JoinProgress("MachineNotJoined", "it is cloning", "Check it.")
FAILED = JoinProgress("MachineFailed", "no quota", "Check it.", has_failed=True)


class Watched(Stage):
    def __init__(self):
        super().__init__()
        self.state.put(
            open_pool("general", where("node.kubernetes.io/instance-type", "m5.large", "c5.large"))
        )
        self.written, self.provider, self.catalog, self.deleter = (
            RecordedClaims(),
            AsyncMock(),
            Mock(),
            AsyncMock(),
        )
        self.waiting = {}
        mirror = ClaimMirror(self.state, self.claims)
        self.joining = Joining(
            self.context, self.written, mirror, self.provider, self.catalog, self.blame, self.deleter
        )

    async def is_given_up(self, answer, seconds_left=900, kind="m5.large"):
        self.provider.progress.side_effect = [answer]
        self.deleter.reset_mock()
        self.waiting[kind] = claim = self.waiting.get(kind) or self.claim(kind, "a", phase="Launched")
        await self.joining.follow(claim, seconds_left)
        return self.deleter.give_up.called

    @property
    def said(self):
        (condition,) = self.written.statuses[-1]["conditions"]
        return condition.reason, condition.message


async def test_the_clouds_words_are_on_the_claim_until_the_time_is_up():
    stage = Watched()
    assert not await stage.is_given_up(WAITING) and stage.said == ("MachineNotJoined", "it is cloning")
    assert await stage.is_given_up(WAITING, seconds_left=0)
    assert "after 900 s, it is cloning" in next(iter(stage.state.all(Backoff).values())).cause


async def test_a_failure_sends_the_pods_elsewhere_and_the_pool_pauses_only_once_every_type_has_failed():
    stage = Watched()

    assert await stage.is_given_up(FAILED) and stage.blamed() == ["m5.large"]
    stage.catalog.mark_unavailable.assert_called_once_with([("m5.large", "a", "on-demand")])
    assert await stage.is_given_up(FAILED, kind="c5.large")
    assert stage.blamed() == ["c5.large", "m5.large", "the pool"]


async def test_an_error_is_final_only_once_it_has_lasted():
    stage, error = Watched(), JoinProgress("MachineError", "no host", "Check it.", has_error=True)

    for answer in (error, error, WAITING, error, error):
        assert not await stage.is_given_up(answer)
        stage.now += 100
    assert await stage.is_given_up(error)


async def test_an_outage_of_the_cloud_is_not_held_against_the_machine():
    stage = Watched()
    await stage.is_given_up(WAITING)

    stage.now += 200
    assert not await stage.is_given_up(CloudError("no answer"), seconds_left=-1)
    assert stage.said == ("CloudError", "no answer")
    assert not await stage.is_given_up(WAITING, seconds_left=-199)
    assert await stage.is_given_up(WAITING, seconds_left=-201)


def test_without_zones_a_node_that_never_gets_ready_counts_against_its_type():
    stage = Watched()
    stage.fail(stage.claim("m5.large", ""))
    assert stage.blamed() == ["m5.large"]
