import asyncio
from contextlib import AsyncExitStack

from kubestow.kube.client import Client
from kubestow.kube.events import EventRecorder, Reference
from kubestow.kube.resources import NODES, PODS
from tests.support.sandbox_async import Relay, eventually, running

EVENTS = "events.events.k8s.io"


def fail(recorder, namespace, name="web", note="0/3 nodes are available"):
    recorder.record(
        Reference(PODS, name, "uid-1", namespace), "Warning", "FailedScheduling", "Scheduling", note
    )


async def test_an_event_reads_as_kube_schedulers_does(kube_client, api, namespace):
    recorder = EventRecorder(kube_client.fenced(lambda: False))
    pod, other = Reference(PODS, "web", "uid-1", namespace), Reference(PODS, "big", "uid-2", namespace)
    recorder.record(
        pod, "Normal", "Preempted", "Preempting", "Gone", related=other, controller="default-scheduler"
    )
    await recorder.flush(60)
    [event] = api.list(EVENTS, namespace)
    assert (event["type"], event["reason"], event["action"]) == ("Normal", "Preempted", "Preempting")
    assert event["reportingController"] == "default-scheduler"
    assert (event["regarding"]["uid"], event["related"]["name"], event["note"]) == ("uid-1", "big", "Gone")


async def test_repeats_become_one_series(kube_client, api, namespace):
    recorder = EventRecorder(kube_client)
    async with running(recorder):
        for sent in (1, 2):
            fail(recorder, namespace)
            await eventually(lambda sent=sent: recorder.sent == sent)
        for _ in range(50):
            fail(recorder, namespace)
        assert recorder.pending == 0
        await recorder.flush(60)
    assert [event["series"]["count"] for event in api.list(EVENTS, namespace)] == [52]
    assert recorder.sent == 3

    api.delete_all(EVENTS, namespace)
    fail(recorder, namespace)
    await recorder.flush(60)
    assert [event["series"]["count"] for event in api.list(EVENTS, namespace)] == [53]


async def test_long_names_long_notes_and_cluster_wide_objects_are_accepted(kube_client, api, namespace):
    recorder = EventRecorder(kube_client)
    fail(recorder, namespace, name="a" * 235 + "." + "b" * 17, note="é" * 2000)
    recorder.record(Reference(NODES, namespace), "Normal", "Launched", "Launching", "m5.large")
    await recorder.flush(60)
    assert (recorder.sent, recorder.dropped) == (2, 0)
    assert api.list(EVENTS, namespace)[0]["note"] == "é" * 510 + " ..."


async def test_a_full_queue_and_a_refusal_are_counted(kube_client, api, namespace):
    recorder = EventRecorder(kube_client, capacity=3)
    fail(recorder, "no-such-namespace")
    for index in range(5):
        fail(recorder, namespace, f"web-{index}")
    await recorder.flush(60)
    assert (len(api.list(EVENTS, namespace)), recorder.dropped, recorder.pending) == (2, 4, 0)


async def test_events_only_trickle_while_binds_are_backed_up(kube_client, namespace):
    recorder, lane = EventRecorder(kube_client), kube_client.lanes["events"]
    async with running(recorder):
        async with AsyncExitStack() as binds:
            for _ in range(kube_client.lanes["binds"].width):
                await binds.enter_async_context(kube_client.lanes["binds"])
            for index in range(30):
                fail(recorder, namespace, f"web-{index}")
            while recorder.sent < 2:
                assert lane.load <= 1
                await asyncio.sleep(0)
        await eventually(lambda: recorder.sent == 30)


async def test_an_event_outlasts_a_short_outage(sandbox, api, namespace):
    async with Relay(sandbox) as relay, Client(relay.access()) as client:
        recorder = EventRecorder(client)
        relay.cut()
        fail(recorder, namespace)
        async with running(recorder):
            await eventually(lambda: client.transport.outcomes["POST", 0])
        relay.mend()
        await recorder.flush(60)
    assert len(api.list(EVENTS, namespace)) == 1
