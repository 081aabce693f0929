"""What the stand-in controllers share: watches of both clusters, and a thread to reconcile in."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Awaitable, Callable, Iterator

from benchmarks.harness.cluster_api.crds import (
    BOOTSTRAP,
    CORE,
    INFRASTRUCTURE,
    INFRASTRUCTURE_VERSION,
    Version,
)
from benchmarks.harness.cluster_api.manifests import NAMESPACE
from cloud.kube_api import ApiFailure, Object
from cloud.simulated.api import annotations, timestamp
from cloud.simulated.cache import Mirror
from cloud.simulated.work_queue import WorkQueue
from kubestow.kube.client import Client
from kubestow.providers.api import ClientApi


class Watched(Mirror):
    def __init__(self, api: ClientApi, kind: str, namespace: str, changed: Callable[[], None]) -> None:
        super().__init__(api, kind, lambda _item, _gone: changed(), namespace)
        self.kind = kind

    def named(self, name: str) -> Object | None:
        return next((each for each in self.items.values() if each["metadata"]["name"] == name), None)

    async def set_status(self, item: Object, status: Object) -> Object:
        """Writes these fields if they differ. Conditions keep their times while their status stays."""
        status = _timed(status, item.get("status", {}))
        if all(item.get("status", {}).get(key) == value for key, value in status.items()):
            return item
        return await self.patch(item, {"status": status}, subresource="status")

    async def set_finalizer(self, item: Object, name: str, *, present: bool) -> Object:
        metadata = item["metadata"]
        others = [each for each in metadata.get("finalizers", ()) if each != name]
        if (name in metadata.get("finalizers", ())) == present:
            return item
        change = {"resourceVersion": metadata["resourceVersion"], "finalizers": others + [name] * present}
        return await self.patch(item, {"metadata": change})


class Watches:
    """Any change wakes every object, which is cheap enough for the machines of a test."""

    def __init__(self, version: Version, management: Client, workload: Client) -> None:
        self.version, self._management_client, self.workload_client = version, management, workload
        self.management = ClientApi(management, "stand-in")
        self.workload = ClientApi(workload, "stand-in")
        self._queues: list[tuple[Watched, WorkQueue]] = []
        self.clusters = self._watch(f"clusters.{version}.{CORE}")
        self.machines = self._watch(f"machines.{version}.{CORE}")
        self.configs = self._watch(f"kubeadmconfigs.{version}.{BOOTSTRAP}")
        self.hosts = self._watch(f"simulatedmachines.{INFRASTRUCTURE_VERSION}.{INFRASTRUCTURE}")
        self.nodes = Watched(self.workload, "nodes", "", self.wake)
        self.failures: list[Exception] = []

    def reconcile(self, watched: Watched, job: Callable[[Object], Awaitable[None]]) -> None:
        async def attempt(uid: str) -> None:
            try:
                if item := watched.items.get(uid):
                    await job(item)
            except ApiFailure:
                raise
            except Exception as error:
                self.failures.append(error)
                raise

        self._queues.append((watched, WorkQueue(attempt)))

    def wake(self) -> None:
        for watched, queue in self._queues:
            for uid in watched.items:
                queue.wake(uid)

    def owner_of(self, clone: Object) -> Object | None:
        """Its Machine, unless it has none yet or that is paused. A provider does nothing without it."""
        uids = (each["uid"] for each in clone["metadata"].get("ownerReferences", ()))
        machine = next(filter(None, map(self.machines.items.get, uids)), None)
        return machine if machine and not self.is_paused(machine) else None

    def is_paused(self, machine: Object) -> bool:
        cluster = self.clusters.named(machine["spec"]["clusterName"])
        return not cluster or cluster["spec"].get("paused", False) or f"{CORE}/paused" in annotations(machine)

    async def run(self) -> None:
        watches = (self.clusters, self.machines, self.configs, self.hosts, self.nodes)
        async with self._management_client, self.workload_client, asyncio.TaskGroup() as tasks:
            for each in watches:
                tasks.create_task(each.follow())
            for each in watches:
                await each.complete.wait()
            for _, queue in self._queues:
                tasks.create_task(queue.run())

    def _watch(self, kind: str) -> Watched:
        return Watched(self.management, kind, NAMESPACE, self.wake)


@contextlib.contextmanager
def reconciling(watches: Watches) -> Iterator[Callable[[], object]]:
    """Runs them in a thread, and gives a function that wakes them. A stand-in's own fault is raised last."""
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    async def run() -> None:
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(watches.run())
            await stop.wait()
            running.cancel()

    thread = threading.Thread(target=loop.run_until_complete, args=(run(),), daemon=True)
    thread.start()
    try:
        yield lambda: loop.call_soon_threadsafe(watches.wake)
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
        loop.close()
    if watches.failures:
        raise watches.failures[0]


def is_deleted(item: Object) -> bool:
    return "deletionTimestamp" in item["metadata"]


def owner_reference(owner: Object, api_version: str, kind: str) -> Object:
    metadata = owner["metadata"]
    return {"apiVersion": api_version, "kind": kind, "name": metadata["name"], "uid": metadata["uid"]}


def _timed(status: Object, old: Object) -> Object:
    timed = {}
    for key, value in status.items():
        if key == "conditions":
            times = {(each["type"], each["status"]): each["lastTransitionTime"] for each in old.get(key, ())}
            now = timestamp(time.time())
            value = [c | {"lastTransitionTime": times.get((c["type"], c["status"]), now)} for c in value]
        elif key == "v1beta2":
            value = _timed(value, old.get(key, {}))
        timed[key] = value
    return timed
