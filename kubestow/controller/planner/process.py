"""The controller's side of a planner process: start it, keep its replica in step, replace it."""

import asyncio
import contextlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from kubestow.controller import metrics
from kubestow.controller.planner.frames import LENGTH, Reply, Request, frame
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster, Placement, Slot

T = TypeVar("T")
_CHUNK = 250
_CHUNK_TIMEOUT = 60.0


class PlannerFailed(Exception):
    """The process crashed, hung or raised. The next job starts a new one."""


class Planner:
    """Runs pure jobs, one at a time. The process starts with the first, and is sent only what changed."""

    def __init__(self, name: str, cluster: Cluster) -> None:
        self._name, self._cluster = name, cluster
        self._process: asyncio.subprocess.Process | None = None
        self._stale: dict[Slot, None] = {}
        self._unsent: list[tuple[type, list[str]]] = []
        """The keys that a new process has yet to be told of."""
        self._turn = asyncio.Lock()

    @property
    def pid(self) -> int | None:
        return None if self._process is None else self._process.pid

    async def run(self, job: Callable[[Cluster], T], timeout: float) -> T:
        """`job` must pickle, like a partial of a module's function, and leave the cluster as it was."""
        return cast(T, await self._exchange(job, timeout))

    async def catch_up(self) -> None:
        """Sends the changes ahead of the next job, so that they do not pile up while there is none."""
        if self._stale and not self._turn.locked():
            await self._exchange(None, _CHUNK_TIMEOUT)

    async def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            self._cluster.listeners.remove(self._note)
            self._stale, self._unsent = {}, []
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _exchange(self, job: Callable[[Cluster], Any] | None, timeout: float) -> Any:
        async with self._turn:
            try:
                process = self._process or await self._start()
                while self._unsent or len(self._stale) > _CHUNK:
                    await _ask(process, Request(self._take_changes()), _CHUNK_TIMEOUT)
                # The last changes travel with the job, so it sees the cluster as it was at one moment.
                return await _ask(process, Request(self._take_changes(), job), timeout)
            except (OSError, EOFError, PlannerFailed) as error:
                metrics.PLANNER_RESTARTS.labels(self._name).inc()
                await self.close()
                what = "did not answer in time" if isinstance(error, TimeoutError) else f"failed: {error}"
                raise PlannerFailed(f"the {self._name} planner {what}") from error
            except asyncio.CancelledError:
                await self.close()  # its reply would be taken for the next job's
                raise

    async def _start(self) -> asyncio.subprocess.Process:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "kubestow.controller.planner.worker", str(os.getpid())),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        self._unsent = self._cluster.keys_by_kind()
        self._cluster.listeners.append(self._note)
        return self._process

    def _note(self, kind: type, key: str, old: object, new: object) -> None:
        self._stale[kind, key] = None

    def _take_changes(self) -> list[tuple[type, str, Any]]:
        return [(kind, key, self._cluster.get(kind, key)) for kind, key in self._take_slots()]

    def _take_slots(self) -> Iterator[Slot]:
        """A pod travels with its placement, or the replica would hold two copies of it."""
        for kind, key in self._take_unsent() if self._unsent else self._take_stale():
            if kind is Pod or kind is Placement:
                for both in ((Pod, key), (Placement, key)):
                    self._stale.pop(both, None)
                    yield both
            else:
                yield kind, key

    def _take_unsent(self) -> list[Slot]:
        kind, keys = self._unsent[-1]
        taken, keys[-_CHUNK:] = keys[-_CHUNK:], []
        if not keys:
            self._unsent.pop()
        sent_with_pod = self._cluster.all(Pod) if kind is Placement else ()
        return [(kind, key) for key in taken if key not in sent_with_pod]

    def _take_stale(self) -> Iterator[Slot]:
        for _ in range(_CHUNK):
            if self._stale:
                yield self._stale.popitem()[0]


async def _ask(process: asyncio.subprocess.Process, request: Request, timeout: float) -> Any:
    assert process.stdin is not None and process.stdout is not None
    async with asyncio.timeout(timeout):
        process.stdin.write(frame(request))
        await process.stdin.drain()
        (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
        reply: Reply = pickle.loads(await process.stdout.readexactly(length))
    if reply.error is not None:
        raise PlannerFailed(reply.error)
    return reply.result
