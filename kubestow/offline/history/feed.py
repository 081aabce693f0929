"""Follows a cluster with lists and watches alone, and gives its changes as the events of a history."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

from autoscaler.grouping import group_by
from kubestow.kube.client import Client
from kubestow.kube.decode.fields import Json
from kubestow.kube.discovery import Discovery, check_version
from kubestow.kube.errors import Forbidden, KubeError, NotFound
from kubestow.kube.informer import Informer
from kubestow.kube.resources import Resource
from kubestow.kube.reviews import Permission
from kubestow.offline.history.changes import ChangeFilter
from kubestow.offline.history.events import HistoryEvent, RecordingPhase, recording_mark
from kubestow.offline.history.kinds import RECORDED_KINDS, RecordedKind
from kubestow.providers.resources import of_other_providers

log = logging.getLogger(__name__)

_REDISCOVER_SECONDS = 60.0
_TICK_SECONDS, _QUIET_SECONDS = 1.0, 60.0
_ASLEEP_SECONDS = 120.0
"""A tick that comes this late means that the machine slept, or the process was stopped."""


class ClusterFeed:
    """Call `prepare`, keep `run` running, and `take` the events.

    The first lists all get the time of the start, so that no pod seems to come before its node. A mark of
    the phase Watching follows them, and comes again whenever nothing else has for a minute.
    """

    def __init__(
        self,
        client: Client,
        changes: ChangeFilter,
        heartbeat: Callable[[str], Callable[[], object]] = lambda name: lambda: None,
    ) -> None:
        self._client, self._changes, self._heartbeat = client, changes, heartbeat
        self._discovery = Discovery(client)
        self._readable: list[tuple[RecordedKind, Resource]] = []
        self._absent = list(RECORDED_KINDS)
        self._optional: set[str] = set()
        self.informers: dict[str, Informer[Any]] = {}
        self._events: list[HistoryEvent] = []
        self._latest = self._last_event = 0.0
        self.phase = RecordingPhase.STARTED
        self._forbidden: dict[Resource, list[Permission]] = {}
        """The optional kinds that are served but left out, each with the permissions that it lacks."""

    async def prepare(self, remedy: str) -> None:
        """Raises KubeError; Forbidden names each permission that is required and missing, then `remedy`."""
        await check_version(self._client)
        await self._discover()
        required = {kind.resource.plural for kind in self._absent if not kind.optional}
        lacking = self.lacking()
        if missing := [each for each in lacking if each.resource.plural in required]:
            raise Forbidden(403, f"This user may not {in_words(missing)}. {remedy}")
        if lacking:
            log.warning("This user may not %s, so they are left out. %s", in_words(lacking), remedy)

    def lacking(self) -> list[Permission]:
        """The permissions for the kinds that are left out, and that matter."""
        needless = of_other_providers([each.resource for each in RECORDED_KINDS if each not in self._absent])
        return [each for kind, its in self._forbidden.items() if kind not in needless for each in its]

    def take(self) -> list[HistoryEvent]:
        """The events since the last call, in order."""
        taken, self._events = self._events, []
        return taken

    async def run(self) -> None:
        """Until cancelled. It outlasts every failure of the API server."""
        self._latest = self._client.clock.now()
        self._mark(RecordingPhase.STARTED)
        try:
            async with asyncio.TaskGroup() as tasks:
                for kind in self._absent:
                    if kind.resource not in self._forbidden:
                        self._add_deletions(kind.resource, self._changes.keys(kind.resource))
                await self._follow_readable(tasks)
                self._mark(RecordingPhase.WATCHING)
                tasks.create_task(self._keep_time())
                while self._absent:  # an optional API may be installed, or allowed, at any time
                    await asyncio.sleep(_REDISCOVER_SECONDS)
                    with contextlib.suppress(KubeError):
                        await self._discover()
                    await self._follow_readable(tasks)
        finally:
            self._mark(RecordingPhase.ENDED)

    async def _discover(self) -> None:
        self._discovery.forget()
        await self._discovery.prefetch(kind.resource for kind in self._absent)
        for kind in list(self._absent):
            find = self._discovery.find if kind.optional else self._discovery.require
            if (served := await find(kind.resource)) is None:
                continue
            if missing := await self._missing_permissions(served, kind.namespace):
                self._forbidden[kind.resource] = missing
            else:
                self._forbidden.pop(kind.resource, None)
                self._absent.remove(kind)
                self._readable.append((kind, served))

    async def _missing_permissions(self, resource: Resource, namespace: str | None) -> list[Permission]:
        """Found by trying, since asking the API server would take a permission to create."""
        verbs, version = [], "0"
        try:
            async with contextlib.aclosing(self._client.pages(resource, namespace, size=1)) as pages:  # type: ignore[type-var]
                version = (await anext(pages)).metadata.resource_version
        except Forbidden:
            verbs.append("list")
        try:
            (await self._client.watch(resource, namespace, {"resourceVersion": version})).close()
        except Forbidden:
            verbs.append("watch")
        return [Permission(verb, resource, namespace=namespace or "") for verb in verbs]

    async def _follow_readable(self, tasks: asyncio.TaskGroup) -> None:
        while self._readable:
            await self._follow(*self._readable.pop(0), tasks)

    async def _follow(self, kind: RecordedKind, resource: Resource, tasks: asyncio.TaskGroup) -> None:
        unseen = self._changes.keys(resource)

        def changed(raw: Json) -> None:
            key, events = self._changes.seen(resource, raw, self.now())
            unseen.discard(key)
            self._add(events)

        informer: Informer[Json] = Informer(
            self._client,
            resource,
            lambda raw: raw,
            changed,
            lambda key, _: self._add_deletions(resource, [key]),
            namespace=kind.namespace,
            heartbeat=self._heartbeat(f"watch {resource}"),
        )
        self.informers[str(resource)] = informer
        if kind.optional:
            self._optional.add(str(resource))
        tasks.create_task(informer.run())
        while not informer.synced.is_set():
            if kind.optional and isinstance(informer.error, Forbidden):
                return
            await asyncio.sleep(0.01)
        self._add_deletions(resource, unseen)

    async def _keep_time(self) -> None:
        # By the wall clock, because the monotonic one stands still while a laptop sleeps.
        while True:
            before = time.time()
            await asyncio.sleep(_TICK_SECONDS)
            if time.time() - before > _ASLEEP_SECONDS and self.phase is RecordingPhase.WATCHING:
                self._mark(RecordingPhase.INTERRUPTED, self._latest)
            is_behind = any(map(self._is_behind, self.informers))
            phase = RecordingPhase.INTERRUPTED if is_behind else RecordingPhase.WATCHING
            if phase is not self.phase or self.now() - self._last_event >= _QUIET_SECONDS:
                self._mark(phase)

    def _is_behind(self, name: str) -> bool:
        error = self.informers[name].error
        return error is not None and not (name in self._optional and isinstance(error, NotFound | Forbidden))

    def now(self) -> float:
        """No event that comes later has an earlier time."""
        if self.phase is not RecordingPhase.STARTED:
            self._latest = max(self._latest, self._client.clock.now())
        return self._latest

    def _mark(self, phase: RecordingPhase, time: float | None = None) -> None:
        self.phase = phase
        self._add([recording_mark(self.now() if time is None else time, phase)])

    def _add_deletions(self, resource: Resource, keys: Iterable[str]) -> None:
        for key in sorted(keys):
            self._add(self._changes.gone(resource, key, self.now()))

    def _add(self, events: list[HistoryEvent]) -> None:
        if events:
            self._events += events
            self._last_event = events[-1].time


def in_words(permissions: Iterable[Permission]) -> str:
    """Such as `list or watch pods, nodes; nor watch jobs.batch`."""
    by_target = group_by(permissions, lambda each: str(each).partition(" ")[2])
    by_verbs = group_by(by_target, lambda target: " or ".join(each.verb for each in by_target[target]))
    return "; nor ".join(f"{verbs} {', '.join(targets)}" for verbs, targets in by_verbs.items())
