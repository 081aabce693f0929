"""The gpushare plugin's way of matching containers to cards."""

import pytest

from cloud.simulated.admission.gpushare import (
    ASSIGNED,
    ASSUME_TIME,
    GPU_COUNT,
    GPU_MEMORY,
    INDEX,
    allocate_shares,
)
from tests.support.kubelet import container, manifest


def node(cards):
    return {"status": {"capacity": {GPU_MEMORY: 16 * cards, GPU_COUNT: cards}}}


def sharer(*sizes, card, assumed=1, assigned="false"):
    pod = manifest(*(container(**{GPU_MEMORY: size}) for size in sizes))
    pod["metadata"]["annotations"] = {INDEX: str(card), ASSUME_TIME: str(assumed), ASSIGNED: assigned}
    return pod


def test_the_oldest_waiting_pod_of_the_same_size_decides():
    pod = sharer(4, card=1, assumed=10)
    ignored = [sharer(5, card=0), sharer(4, card=0, assigned="true"), sharer(4, card=0, assumed=11)]
    assert allocate_shares(pod, node(2), [*ignored, pod]).visible_devices == ["1"]
    rival = sharer(4, card=0, assumed=9)
    shares = allocate_shares(pod, node(2), [pod, rival])
    assert (shares.visible_devices, shares.assigned) == (["0"], [rival])


@pytest.mark.parametrize(("cards", "visible"), [(1, "0"), (2, "no-gpu-has-2GiB-to-run")])
def test_two_sharing_containers_never_match(cards, visible):
    pod = sharer(2, 2, card=0)
    assert allocate_shares(pod, node(cards), [pod]).visible_devices == [visible] * 2


@pytest.mark.parametrize("card", [2, -1, "first"])
def test_a_card_that_does_not_exist_is_not_given(card):
    pod = sharer(4, card=card)
    assert allocate_shares(pod, node(2), [pod]).visible_devices == ["no-gpu-has-4GiB-to-run"]
