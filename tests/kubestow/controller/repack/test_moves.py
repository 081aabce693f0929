"""Evicting and moving pods. Evictions go to a real API server, and the tests play the pods' controllers."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from autoscaler.repack.movable import replacement_of, stand_in_key
from autoscaler.repack.outcome import Move
from kubestow.controller.context import Context
from kubestow.controller.fleet.evictor import Evictor
from kubestow.controller.fleet.mirror import Mirror
from kubestow.controller.fleet.store import Claims
from kubestow.controller.repack import moves
from kubestow.controller.repack.moves import Mover, StepFailed
from kubestow.controller.scheduling.stand_ins import StandIns
from kubestow.controller.settings import Settings
from scheduler.config.profile import Configuration, stock_profile
from scheduler.model.objects import ReplicaSet
from scheduler.model.pod import Owner, Pod
from tests.support.builders import cluster, node, pod


@pytest.fixture
def context(kube_client):
    settings = Settings(Configuration((stock_profile(),)), move_timeout=0.3)
    return Context(kube_client, cluster(node("old"), node("new")), settings, None, None, lambda: True)


def running(context, count, kind="ReplicaSet", **more):
    pods = [pod(f"web-{n}", on="old", owner=Owner(kind, "web", "uid-web"), **more) for n in range(count)]
    for each in pods:
        context.cluster.put(each)
    return pods


async def test_an_operators_second_replica_is_spared_until_the_first_is_back(context):
    first, second = running(context, 2, "CloneSet")
    evictor = Evictor(replace(context, now=lambda: 0.0))
    assert await evictor.evict(first) == ""
    context.cluster.drop(Pod, first.key)

    assert "last ready replica" in await evictor.evict(second)

    context.cluster.put(pod("heir", on="new", owner=first.owner))
    assert await evictor.evict(second) == ""
