"""Advances the books and stores them. A term goes on from the last stored reading."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from autoscaler.cost.books import Books
from autoscaler.cost.ledger import CostLedger, StoredLedger
from autoscaler.cost_unit import cost_unit
from autoscaler.repack.requested import are_alike
from cloud.provider import Instance, Provider
from kubestow.controller.context import Context
from kubestow.controller.cost.export import export
from kubestow.controller.cost.hourly import HourlySplit
from kubestow.controller.cost.instances import InstanceTimes
from kubestow.controller.cost.store import ledger_store, read_ledger
from kubestow.controller.disruption.reports import ReportStore
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims
from kubestow.kube.errors import Conflict, Forbidden, KubeError
from kubestow.kube.state import UnreadableState
from kubestow.tasks import listening, surviving, together, with_retries

log = logging.getLogger(__name__)

_TICK_SECONDS = 2.0
_NODES_A_SECOND = 500
"""A larger cluster gets longer ticks. That delays the figures, and does not change the total."""
_SAVE_SECONDS = 30.0
_FOLLOW_SECONDS = 15.0
_IF_UNREADABLE = "Fix: run the version that wrote it, or delete the ConfigMap to begin a new ledger"


class LedgerView:
    """The latest ledger that this replica knows."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.current: CostLedger | None = None

    async def follow(self) -> None:
        context = self._context
        while True:
            if not context.may_act():
                with contextlib.suppress(KubeError):  # the leader reports what is wrong with the store
                    found = await read_ledger(context.client, context.settings.namespace)
                    self.current = self.current if context.may_act() else found
            await asyncio.sleep(_FOLLOW_SECONDS)


class Accountant:
    """For one term."""

    def __init__(
        self,
        context: Context,
        claims: Claims,
        mirror: ClaimMirror,
        provider: Provider,
        reports: ReportStore,
        view: LedgerView,
    ) -> None:
        self._context, self._claims, self._reports, self._view = context, claims, reports, view
        self._store = ledger_store(context.client, context.settings.namespace)
        self._instances = InstanceTimes(context, claims, mirror, provider)
        self._books = Books.opened(context.now())
        self._last_observed = self._books.end
        self._has_begun = self._may_replace = False
        self._told = ""
        self._bound: float | None = None
        self._bound_for: Mapping[str, int] = {}
        self.on_listing: Callable[[Iterable[Instance]], None] = self._instances.on_listing

    async def run(self) -> None:
        cluster = self._context.cluster
        hourly = HourlySplit(cluster, self._claims)
        self._instances.note_claims()
        with (
            listening(self._claims.listeners, self._instances.on_claim),
            listening(cluster.listeners, hourly.on_change),
            listening(self._reports.bound_listeners, self._note_bound),
        ):
            try:
                await together(self._instances.run, partial(self._keep_books, hourly))
            finally:
                export(None)

    def _note_bound(self, bound: float | None, requested: Mapping[str, int] | None) -> None:
        self._bound, self._bound_for = bound, requested or {}

    async def _keep_books(self, hourly: HourlySplit) -> None:
        with surviving("ledger", str(self._store)), self._or_in_memory():
            await with_retries(self._load)
        due, context, self._has_begun = 0.0, self._context, True
        while True:
            with context.turn("ledger", str(self._store)):
                if await self._advance(hourly):
                    due = 0.0
                self._books.forget_ended({each.status.provider_id for each in self._claims.by_name.values()})
                stored = self._books.stored()
                await asyncio.sleep(0)
                self._view.current = stored.for_readers()
                export(self._view.current)
                if context.monotonic() >= due:
                    await self._save(stored)
                    due = context.monotonic() + _SAVE_SECONDS
            await asyncio.sleep(max(_TICK_SECONDS, len(self._claims.by_name) / _NODES_A_SECOND))

    async def _advance(self, hourly: HourlySplit) -> bool:
        """Whether there is news that the next leader could not find out for itself."""
        books, cluster, reports = self._books, self._context.cluster, self._reports.by_name
        unit, split = cost_unit(cluster), await hourly.current()
        await asyncio.sleep(0)
        for report in reports.values():  # first, so that its launches are known for what they are
            books.note_report(cluster, report)
        news = await self._instances.enter(books, self._last_observed)
        books.note_bound(self._bound if are_alike(self._bound_for, hourly.requested) else None)
        if unit is cost_unit(cluster):  # or else the split has both units, and the next turn catches up
            books.advance(self._context.now(), cluster, reports, split)
        await asyncio.sleep(0)
        return news

    async def _load(self) -> bool:
        """Whether the store had a ledger that began before these books, and that they now go on from."""
        self._may_replace = False
        stored = await self._store.load()
        self._may_replace = True
        if stored is None or (self._has_begun and stored.readings[0].time >= self._books.start):
            return False
        self._books = Books(stored)
        self._last_observed = self._books.end
        self._books.unobserved_seconds += max(self._context.now() - self._books.end, 0.0)
        self._instances.note_claims()
        return True

    async def _save(self, stored: StoredLedger) -> None:
        """These books cover all that a deposed leader's late write does, so that is simply replaced."""
        with self._or_in_memory():
            if self._may_replace:
                with contextlib.suppress(Conflict):
                    await self._store.save(stored)
                    return
            if not await self._load():
                await self._store.save(stored)

    @contextlib.contextmanager
    def _or_in_memory(self) -> Iterator[None]:
        """What cannot be read is never replaced: it may be a newer version's, and hold years of cost."""
        try:
            yield
        except (Forbidden, UnreadableState) as error:
            fix = "`kubestow doctor` gives the fix" if isinstance(error, Forbidden) else _IF_UNREADABLE
            if fix != self._told:
                log.warning("The cost ledger will not survive a restart: %s. %s", error, fix)
            self._told = fix
