"""Passes on what the cloud says of a machine whose node has not joined, and gives up on one that fails."""

import math
from dataclasses import dataclass

from autoscaler.api.nodeclaim import NodeClaim
from cloud.provider import CloudError, JoinProgress, Provider
from kubestow.controller.context import Context
from kubestow.controller.lifecycle.deletion import ClaimDeleter
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims, about_claim
from kubestow.controller.nodepool.blame import Blame
from kubestow.controller.nodepool.catalog import CatalogSync
from kubestow.observability import metrics

AFTER_OUTAGE_SECONDS = 300.0
"""How long a node gets to join, at least, once whatever it depends on is back."""
_POLL_SECONDS = 5.0


@dataclass(slots=True)
class Joining:
    _context: Context
    _claims: Claims
    _mirror: ClaimMirror
    _provider: Provider
    _catalog: CatalogSync
    _blame: Blame
    _deleter: ClaimDeleter
    _last_outage: float = -math.inf

    async def follow(self, claim: NodeClaim, seconds_left: float) -> float | None:
        """In how many seconds to ask again. None if the cloud has nothing to say."""
        context, timeout = self._context, self._context.settings.registration_timeout
        try:
            progress = await self._provider.progress(claim.status.provider_id)
        except CloudError as error:
            # The machine is not to blame, and no other could be launched in its place.
            self._last_outage = context.now()
            await self._claims.set_condition(claim, "Registered", False, "CloudError", str(error))
            return _POLL_SECONDS
        if progress is None:
            return None
        claim = await self._claims.set_condition(
            claim, "Registered", False, progress.reason, progress.message
        )
        left = max(seconds_left, self._last_outage + min(timeout, AFTER_OUTAGE_SECONDS) - context.now())
        if progress.has_failed:
            await self._give_up(claim, progress, progress.message)
        elif left <= 0 and self._mirror.node_of(claim) is None:
            await self._give_up(claim, progress, f"after {timeout:g} s, {progress.message}")
        return _POLL_SECONDS

    async def _give_up(self, claim: NodeClaim, progress: JoinProgress, why: str) -> None:
        self._catalog.mark_unavailable([claim.choice.key])
        self._blame.type_failed(claim, why, progress.remedy)
        metrics.LAUNCHES.labels(claim.spec.node_pool, "NeverJoined").inc()
        note = f"{why}. Fix: {progress.remedy}"
        self._context.events.record(about_claim(claim), "Warning", progress.reason, "Launching", note)
        await self._deleter.give_up(claim, self._mirror.node_of(claim), why)
