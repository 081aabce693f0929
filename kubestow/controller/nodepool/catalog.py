"""Keeps AvailableOfferings up to date: the catalog, and the offerings that ran out. Stores the catalog."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache

from autoscaler.inventory import (
    AvailableOfferings,
    NodeClassSettings,
    ShortageScope,
    available_offerings,
    closing_offerings,
    selected_reservations,
)
from autoscaler.spot_risk import SpotRisks
from cloud.offerings import Catalog, OfferingKey
from cloud.provider import CloudError, Provider
from cloud.stored_catalog import StoredCatalog
from kubestow.controller.context import Context
from kubestow.kube.errors import Fenced, KubeError
from kubestow.kube.state import CATALOG_STATE, StateStore, UnreadableState
from kubestow.observability import metrics
from kubestow.tasks import Signal, listening

log = logging.getLogger(__name__)

_CATALOG_SECONDS = 60.0
_LOOK_SECONDS = 2.0
_RETRY_SECONDS = 10.0
_START_SECONDS = 10.0
"""How long binding waits for the first catalog."""
_NO_CATALOG = Catalog({}, ())


class CatalogSync:
    def __init__(self, context: Context, provider: Provider, *, needs_node_class: bool) -> None:
        self._context, self._provider, self._needs_node_class = context, provider, needs_node_class
        self._catalog: Catalog | None = None
        self.risks = SpotRisks()
        self._unavailable: dict[OfferingKey, float] = {}
        self._unavailable_in_groups: dict[tuple[ShortageScope, OfferingKey], float] = {}
        self._class_changed = Signal()
        self._with_reservations = lru_cache(1)(Catalog.with_reservations)

    def set_risks(self, risks: SpotRisks) -> None:
        self.risks = risks
        self._publish()

    async def first_look(self) -> None:
        """Pods are bound and nodes are drained without a catalog, so nothing here stops the controller."""
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._offer_stored()
                await self.refresh()
        except TimeoutError:
            log.info("The catalog is still being read. No node is launched until then")
        except CloudError as error:
            log.warning("No node is launched until the catalog can be read: %s", error)
        self._publish()

    async def _offer_stored(self) -> None:
        context = self._context
        store = StateStore(context.client, context.settings.namespace, CATALOG_STATE, StoredCatalog)
        try:
            if (stored := await store.load()) is not None:
                self._provider.fall_back_on(stored)
        except (KubeError, ValueError) as error:
            log.info("The catalog in %s is not used: %s", store, error)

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
            with listening(self._context.cluster.listeners, self._on_change):
                while True:
                    await asyncio.sleep(1.0)
                    self._publish()

    async def keep_stored(self) -> None:
        """For the leader. `plan` and `explain` use it, and so does a start while the cloud is silent."""
        context, stored, problem = self._context, None, ""
        store = StateStore(context.client, context.settings.namespace, CATALOG_STATE, StoredCatalog)
        while True:
            catalog, pause = self._catalog, _LOOK_SECONDS
            if catalog is not None and catalog is not stored and catalog.offerings:
                try:
                    with contextlib.suppress(UnreadableState):
                        await store.load()
                    await store.save(StoredCatalog.of(catalog))
                    stored, problem = catalog, ""
                except Fenced:
                    pass
                except KubeError as error:
                    if problem != str(error):
                        log.warning("The catalog could not be stored in %s: %s", store, error)
                    pause, problem = _CATALOG_SECONDS, str(error)
            await asyncio.sleep(pause)

    def mark_unavailable(self, offerings: Iterable[OfferingKey], scope: ShortageScope = ()) -> None:
        until = self._context.now() + self._context.settings.unavailable_for
        if scope:
            self._unavailable_in_groups.update({(scope, each): until for each in offerings})
        else:
            self._unavailable.update(dict.fromkeys(offerings, until))
        self._publish()

    def is_unavailable(self, offering: OfferingKey, scope: ShortageScope = ()) -> bool:
        if self._unavailable_in_groups.get((scope, offering), 0.0) > self._context.now():
            return True
        now, catalog = self._context.now(), available_offerings(self._context.cluster).catalog
        return self._unavailable.get(offering, 0.0) > now or offering in closing_offerings(catalog, now)

    def _on_change(self, kind: type, key: str, old: object, new: object) -> None:
        """At once, or a launch that waited for its class would find its capacity reservation missing."""
        if kind is NodeClassSettings:
            self._publish()
            self._class_changed.notify()

    async def _refresh_forever(self) -> None:
        while True:
            if self._catalog is not None:
                interval = min(_CATALOG_SECONDS, self._context.settings.node_class_interval)
                await self._class_changed.wait(interval)
            with self._context.turn("catalog", "refresh", CloudError):
                if self._catalog is None:  # another replica may have stored one since
                    await self._offer_stored()
                await self.refresh()
            if self._catalog is None:
                await asyncio.sleep(_RETRY_SECONDS)

    def _publish(self) -> None:
        now, cluster = self._context.now(), self._context.cluster
        self._unavailable = {key: until for key, until in self._unavailable.items() if until > now}
        self._unavailable_in_groups = {
            k: until for k, until in self._unavailable_in_groups.items() if until > now
        }
        catalog = self._with_reservations(self._catalog or _NO_CATALOG, selected_reservations(cluster, now))
        unavailable = closing_offerings(catalog, now).union(self._unavailable)
        available = AvailableOfferings(
            catalog, unavailable, self._needs_node_class, frozenset(self._unavailable_in_groups)
        )
        available = replace(available, risks=self.risks.surcharges(now), shunned=self.risks.shunned(now))
        if available != cluster.get(AvailableOfferings, AvailableOfferings.key):
            cluster.put(available)
