"""A shadow from start to shutdown. It takes no lease, and its client refuses to write but for the totals."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from cloud.offerings import Catalog
from kubestow.controller.listeners import Listeners, ServedPage, serve
from kubestow.kube.client import Client
from kubestow.kube.state import SHADOW_STATE, StateStore
from kubestow.observability.client_metrics import exported
from kubestow.observability.health import Health
from kubestow.offline.history.changes import ChangeFilter
from kubestow.offline.history.events import RecordingPhase
from kubestow.offline.history.feed import ClusterFeed, in_words
from kubestow.offline.shadow.keeper import TotalsKeeper
from kubestow.offline.shadow.metrics import exported_totals
from kubestow.offline.shadow.prices import ReadPrices, ShadowPrices
from kubestow.offline.shadow.process import BacktestFailed, BacktestProcess, backtest_process
from kubestow.offline.shadow.totals import ShadowTotals
from kubestow.offline.shadow.worker import ShadowInputs
from kubestow.tasks import surviving, together, with_retries

log = logging.getLogger(__name__)

_REMEDY = "`kubestow rbac --shadow USER` prints a role that allows it"
_STEP_SECONDS, _LONGEST_REST = 2.0, 60.0
_REST_FACTOR = 50
"""A result is kept this many times as long as it took to sum up."""
_SAVE_SECONDS, _LAST_SAVE_SECONDS = 60.0, 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 600.0
_USUAL_LAG = 1200.0
"""A backtest waits for some minutes to see whether a pod that has left is replaced."""


@dataclass(frozen=True, slots=True)
class ShadowStatus:
    """What the page shows."""

    totals: ShadowTotals
    now: float
    stale: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    price_source: str = ""


MakeShadowPage = Callable[[Callable[[], ShadowStatus | None]], ServedPage]


class Shadow:
    def __init__(
        self, client: Client, inputs: ShadowInputs, listeners: Listeners, read_prices: ReadPrices | None
    ) -> None:
        self._reader, self._inputs, self._listeners = client.fenced(lambda: False), inputs, listeners
        namespace = inputs.options.settings.namespace
        self._keeper = TotalsKeeper(StateStore(client, namespace, SHADOW_STATE, ShadowTotals))
        self._prices = ShadowPrices(inputs.options.catalog, read_prices)
        self._health = Health()
        self._feed = self._new_feed()
        self._is_running = False
        self._warned: set[str] = set()

    async def run(self, make_page: MakeShadowPage) -> None:
        """Until cancelled. Raises KubeError if the cluster cannot be read at the start."""
        await self._feed.prepare(_REMEDY)
        await with_retries(self._keeper.sync)
        self._health.ready_when("estimate", lambda: self._is_running)
        log.info("Shadow mode: nothing in the cluster is changed, but for the ConfigMap %s", SHADOW_STATE)
        with exported_totals(lambda: self._keeper.totals, self._reader.clock.now):
            async with serve(self._listeners, self._reader, self._health, make_page(self.status)):
                try:
                    await together(self._run_again_and_again, self._prices.run)
                finally:
                    with surviving("shadow", "storing the totals", TimeoutError):
                        await asyncio.wait_for(self._keeper.sync(), _LAST_SAVE_SECONDS)

    def status(self) -> ShadowStatus | None:
        """None until there is something to show."""
        if (totals := self._keeper.totals) is None:
            return None
        now, stale = self._reader.clock.now(), []
        if self._feed.phase is RecordingPhase.INTERRUPTED:
            stale.append("The API server does not answer, so the last demand that was seen is assumed.")
        elif not self._is_running:
            stale.append("The estimate is starting again from the cluster as it is.")
        elif now - totals.result.end > _USUAL_LAG:
            stale.append("The estimate cannot keep up with the cluster. Give Kubestow more CPU.")
        lacking = self._feed.lacking()
        unread = f"This user may not {in_words(lacking)}, so they are left out" if lacking else ""
        catalog = self._prices.catalog
        warnings = (*catalog.warnings, self._keeper.problem, unread)
        return ShadowStatus(totals, now, tuple(stale), tuple(filter(None, warnings)), catalog.source)

    def _new_feed(self) -> ClusterFeed:
        return ClusterFeed(self._reader, ChangeFilter(), self._health.heartbeat)

    async def _run_again_and_again(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            with surviving("shadow", "the estimate starts again", BacktestFailed):
                if self._feed.phase is RecordingPhase.ENDED:
                    feed = self._new_feed()
                    await feed.prepare(_REMEDY)
                    self._feed = feed
                with exported(self._reader, None, self._feed.informers):
                    await self._run_once()
            pause = _FIRST_PAUSE if time.monotonic() - began > _LONGEST_PAUSE else pause
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _run_once(self) -> None:
        """Returns when the totals have been set back to zero."""
        prices = self._prices.catalog
        inputs = replace(self._inputs, options=replace(self._inputs.options, catalog=prices))
        try:
            async with backtest_process(inputs) as process, asyncio.TaskGroup() as tasks:
                loops = [tasks.create_task(self._feed.run()), tasks.create_task(self._play(process, prices))]
                await self._keep_saved()
                for each in loops:
                    each.cancel()
        finally:
            self._is_running = False
            for name in self._feed.informers:
                self._health.forget(f"watch {name}")
            self._keeper.end_run()

    async def _play(self, process: BacktestProcess, prices: Catalog) -> None:
        while self._feed.phase is RecordingPhase.STARTED:
            await asyncio.sleep(0.05)
            if events := self._feed.take():
                await process.play(events, None)
        while True:
            known, prices = prices, self._prices.catalog
            reply = await process.play(
                self._feed.take(), self._feed.now(), None if prices is known else prices
            )
            if reply.result is not None and reply.result.periods:
                self._keeper.note(reply.result)
                self._is_running = True
                for warning in set(reply.result.warnings) - self._warned:
                    log.warning("%s", warning)
                self._warned = set(reply.result.warnings)
            await asyncio.sleep(min(max(_STEP_SECONDS, _REST_FACTOR * reply.cpu_seconds), _LONGEST_REST))

    async def _keep_saved(self) -> None:
        while not self._is_running:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        while True:
            with surviving("shadow", "storing the totals"):
                if await self._keeper.sync():
                    return
            await asyncio.sleep(_SAVE_SECONDS)
