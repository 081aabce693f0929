"""Keeps the Market up to date: the catalog, the offerings that ran out, and the pools that keep failing."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from autoscaler.fleet import Market
from autoscaler.pool import Pool
from cloud.offerings import Catalog, OfferingKey
from cloud.provider import CloudError, Provider
from kubestow.controller import metrics
from kubestow.controller.context import Context
from scheduler.model.frozen import FrozenMap

log = logging.getLogger(__name__)

_CATALOG_SECONDS = 60.0
_FIRST_BACKOFF, _LONGEST_BACKOFF = 10.0, 3600.0


@dataclass(frozen=True, slots=True)
class _Backoff:
    failures: int
    since: float
    until: float
    why: str


class Supply:
    def __init__(self, context: Context, provider: Provider, *, needs_node_class: bool) -> None:
        self._context, self._provider, self._needs_node_class = context, provider, needs_node_class
        self._catalog: Catalog | None = None
        self._unavailable: dict[OfferingKey, float] = {}
        self._backoffs: dict[str, _Backoff] = {}

    async def refresh(self) -> None:
        catalog = await self._provider.catalog()
        for warning in () if catalog is self._catalog else catalog.warnings:
            log.warning("Catalog: %s", warning)
        self._catalog = catalog
        age = catalog.age(datetime.fromtimestamp(self._context.now(), UTC))
        metrics.CATALOG_AGE.set(float("nan") if age is None else age.total_seconds())
        self._publish()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._refresh_forever())
            while True:
                await asyncio.sleep(1.0)
                self._publish()

    def set_aside(self, offerings: Iterable[OfferingKey]) -> None:
        until = self._context.now() + self._context.settings.unavailable_for
        self._unavailable.update(dict.fromkeys(offerings, until))
        self._publish()

    def is_set_aside(self, offering: OfferingKey) -> bool:
        return self._unavailable.get(offering, 0.0) > self._context.now()

    def pool_failed(self, pool: str, claim_created: float, why: str) -> None:
        """Doubles the pool's pause. The nodes of one wave fail together, and count as one failure."""
        last, now = self._backoffs.get(pool), self._context.now()
        if last is None or claim_created >= last.since:
            failures = 1 if last is None else last.failures + 1
            pause = min(_FIRST_BACKOFF * 2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF)
            self._backoffs[pool] = _Backoff(failures, now, now + pause, f"{why}; pausing for {pause:.0f} s")
            self._publish()

    def resume(self, pool: str) -> None:
        """Forgets the pool's failures, because a node got ready or someone may have mended the cause."""
        if self._backoffs.pop(pool, None) is not None:
            self._publish()

    def resume_users_of(self, node_class: str) -> None:
        for pool in list(self._context.cluster.all(Pool).values()):
            if pool.node_class == node_class:
                self.resume(pool.name)

    async def _refresh_forever(self) -> None:
        while True:
            await asyncio.sleep(_CATALOG_SECONDS)
            with self._context.turn("catalog", "refresh", CloudError):
                await self.refresh()

    def _publish(self) -> None:
        if self._catalog is None:
            return
        now, cluster = self._context.now(), self._context.cluster
        self._unavailable = {key: until for key, until in self._unavailable.items() if until > now}
        pausing = FrozenMap({pool: each.why for pool, each in self._backoffs.items() if each.until > now})
        market = Market(self._catalog, frozenset(self._unavailable), pausing, self._needs_node_class)
        if market != cluster.get(Market, Market.KEY):
            cluster.put(market)
