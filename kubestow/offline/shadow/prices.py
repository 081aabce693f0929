"""Keeps a shadow's prices fresh."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from cloud.offerings import Catalog
from cloud.provider import CloudError
from kubestow.tasks import surviving

ReadPrices = Callable[[], Awaitable[Catalog]]
_REFRESH_SECONDS = 3600.0


class ShadowPrices:
    def __init__(self, first: Catalog, read: ReadPrices | None) -> None:
        """`read` is None for prices that never change."""
        self.catalog, self._read = first, read

    async def run(self) -> None:
        while self._read is not None:
            await asyncio.sleep(_REFRESH_SECONDS)
            with surviving("shadow", "reading prices again", CloudError):
                self.catalog = _updated(self.catalog, await self._read())


def _updated(old: Catalog, new: Catalog) -> Catalog:
    """What can no longer be read keeps its last price, or its running nodes would have none."""
    if not new.in_dollars:
        why = (
            "The catalog now has only cost units, so its last prices are used. Fix: Give every type a price."
        )
        return old if why in old.warnings else replace(old, warnings=(*old.warnings, why))
    offerings = {each.key: each for each in (*old.offerings, *new.offerings)}
    return replace(new, types={**old.types, **new.types}, offerings=tuple(offerings.values()))
