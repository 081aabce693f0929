"""Passes on what the cloud says of a machine whose node has not joined, and gives up on one that fails."""

import math
from dataclasses import dataclass, field

from autoscaler.api.nodeclaim import NodeClaim
from cloud.provider import CloudError, JoinProgress, Provider
from kubestow.controller.context import Context
from kubestow.controller.lifecycle.deletion import ClaimDeleter
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims, about_claim
from kubestow.controller.nodepool.blame import Blame
from kubestow.controller.nodepool.catalog import CatalogSync
from kubestow.observability import metrics

_POLL_SECONDS = 5.0


@dataclass(slots=True)
class _JoinWait:
    asked: float
    outage: float = 0.0
    """The seconds for which the cloud could not be asked. They are not held against the machine."""
    error_since: float | None = None


@dataclass(frozen=True, slots=True)
class Joining:
    _context: Context
    _claims: Claims
    _mirror: ClaimMirror
    _provider: Provider
    _catalog: CatalogSync
    _blame: Blame
    _deleter: ClaimDeleter
    _waits: dict[str, _JoinWait] = field(default_factory=dict)

    async def follow(self, claim: NodeClaim, seconds_left: float) -> float | None:
        """In how many seconds to ask again. None if the cloud has nothing to say."""
        settings, now = self._context.settings, self._context.now
        wait = self._waits.setdefault(claim.name, _JoinWait(now()))
        try:
            progress = await self._provider.progress(claim.status.provider_id)
        except CloudError as error:
            wait.outage, wait.asked = wait.outage + now() - wait.asked, now()
            await self._claims.set_condition(claim, "Registered", False, "CloudError", str(error))
            return _POLL_SECONDS
        if progress is None:
            return None
        wait.asked, wait.error_since = now(), (wait.error_since or now()) if progress.has_error else None
        claim = await self._claims.set_condition(
            claim, "Registered", False, progress.reason, progress.message
        )
        if progress.has_failed or now() > (wait.error_since or math.inf) + settings.settling_time:
            await self._give_up(claim, progress, progress.message)
        elif seconds_left + wait.outage <= 0 and self._mirror.node_of(claim) is None:
            await self._give_up(
                claim, progress, f"after {settings.registration_timeout:g} s, {progress.message}"
            )
        return _POLL_SECONDS

    def forget(self, claim: str) -> None:
        self._waits.pop(claim, None)

    async def _give_up(self, claim: NodeClaim, progress: JoinProgress, why: str) -> None:
        self._catalog.mark_unavailable([claim.choice.key])
        self._blame.type_failed(claim, why, progress.remedy)
        metrics.LAUNCHES.labels(claim.spec.node_pool, "NeverJoined").inc()
        note = f"{why}. Fix: {progress.remedy}"
        self._context.events.record(about_claim(claim), "Warning", progress.reason, "Launching", note)
        await self._deleter.give_up(claim, self._mirror.node_of(claim), why)
