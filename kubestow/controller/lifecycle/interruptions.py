"""Answers the cloud's notices: a warning deletes the claims that it names, and advice is recorded on them."""

import asyncio
import logging
from dataclasses import dataclass, field
from functools import partial

from autoscaler.api.nodeclaim import AT_RISK, KEEPING, REPLACING, ClaimPhase, NodeClaim
from autoscaler.pool import Pool
from autoscaler.spot_risk import ADVICE_WEIGHT
from cloud.provider import CloudError, InstanceState, Interruption, InterruptionKind, Provider, instance_id
from kubestow.controller.context import Context
from kubestow.controller.lifecycle.deletion import ClaimDeleter
from kubestow.controller.nodeclaim.store import Claims, about_claim
from kubestow.controller.nodepool.catalog import CatalogSync
from kubestow.controller.nodepool.spot_risks import SpotRiskKeeper
from kubestow.kube.errors import Conflict
from kubestow.observability import metrics
from kubestow.tasks import note_failure, surviving, with_retries

log = logging.getLogger(__name__)

_FIRST_RETRY, _LONGEST_RETRY = 1.0, 20.0
_SPOT_NOTICE_SECONDS = 120.0
_LAUNCH_WAIT_SECONDS, _UNCLAIMED_WAIT_SECONDS = 120.0, 600.0
_OVER = (InterruptionKind.STOPPING, InterruptionKind.TERMINATING)
_NOTES = {
    InterruptionKind.SPOT_WARNING: "The cloud is taking the spot instance back",
    InterruptionKind.RESERVATION_WARNING: "The owner of the capacity reservation is taking the instance back",
    InterruptionKind.REBALANCE: "The spot instance is at a raised risk of interruption",
    InterruptionKind.MAINTENANCE: "The cloud has scheduled maintenance of the instance",
    InterruptionKind.DELETED: "Someone has deleted the instance, which ends once its node is drained",
    InterruptionKind.STOPPING: "The instance is stopping",
    InterruptionKind.TERMINATING: "The instance is terminating",
}


@dataclass(slots=True)
class Interruptions:
    """A notice is acknowledged only once its claims are deleted, so after a crash it comes again."""

    _context: Context
    _claims: Claims
    _provider: Provider
    _catalog: CatalogSync
    _risks: SpotRiskKeeper
    _deleter: ClaimDeleter
    _unmatched_since: dict[str, float] = field(default_factory=dict)

    async def run(self) -> None:
        retry = _FIRST_RETRY
        interrupted = (each.choice for each in self._claims.by_name.values() if each.status.deadline)
        self._catalog.mark_unavailable([each.key for each in interrupted if each.capacity_type == "spot"])
        while True:
            try:
                notices = await self._provider.interruptions()
            except Exception as error:
                note_failure("interruptions", "the cloud's notices", error, CloudError)
                await asyncio.sleep(retry)
                retry = min(2 * retry, _LONGEST_RETRY)
            else:
                retry = _FIRST_RETRY
                with self._context.health.working("interruptions"):
                    await self._answer_all(notices)

    async def _answer_all(self, notices: list[Interruption]) -> None:
        claims = self._claims.by_name.values()
        launched = (each for each in claims if each.status.provider_id)
        names = {instance_id(each.status.provider_id): each.name for each in launched}
        launching = any(each.status.phase is ClaimPhase.LAUNCHING or _is_adopting(each) for each in claims)

        async def answer(notice: Interruption) -> None:
            with surviving("interruptions", ", ".join(notice.instance_ids), CloudError):
                for name in {names[each] for each in notice.instance_ids if each in names}:
                    await self._retire(name, notice)
                unmatched = [each for each in notice.instance_ids if each not in names]
                if not await self._should_redeliver(notice, unmatched, launching=launching):
                    await self._provider.acknowledge(notice)

        await asyncio.gather(*map(answer, notices))

    async def _should_redeliver(self, notice: Interruption, unmatched: list[str], *, launching: bool) -> bool:
        """Whether to leave a warning about an instance without a claim to come again.

        Its launch may not be recorded yet, or it may be about to be adopted. Or it belongs to another cluster
        of this name, which reads the same queue.
        """
        if notice.kind in _OVER:  # the collector finds these
            return False
        instances = await asyncio.gather(*map(self._provider.get, unmatched))
        if any(each is not None and each.state is not InstanceState.TERMINATED for each in instances):
            wait = _UNCLAIMED_WAIT_SECONDS
        elif launching:
            wait = _LAUNCH_WAIT_SECONDS
        else:
            return False
        now = self._context.now()
        self._unmatched_since = {
            k: at for k, at in self._unmatched_since.items() if now < at + 2 * _UNCLAIMED_WAIT_SECONDS
        }
        return any(now < self._unmatched_since.setdefault(each, now) + wait for each in unmatched)

    async def _retire(self, name: str, notice: Interruption) -> None:
        claim = self._claims.by_name.get(name)
        if claim is None or claim.status.phase is ClaimPhase.TERMINATING:
            return
        note = _NOTES[notice.kind]
        if notice.kind is InterruptionKind.REBALANCE:
            await with_retries(partial(self._note_advice, name, note), Conflict)
            return
        if notice.kind in (InterruptionKind.SPOT_WARNING, InterruptionKind.RESERVATION_WARNING):
            self._catalog.mark_unavailable([claim.choice.key])  # first, so that the replacement is another
        if notice.kind in _OVER:
            is_news = await self._deleter.instance_lost(claim, note.lower())
        else:
            deadline = _deadline(notice, self._context.now())
            is_news = await self._deleter.delete_by(name, deadline, note.lower())
        if is_news and notice.kind is InterruptionKind.SPOT_WARNING:
            self._risks.note(claim.choice.key)
        if is_news:
            metrics.INTERRUPTIONS.labels(notice.kind.value).inc()
            self._context.events.record(about_claim(claim), "Warning", notice.kind.value, "Deleting", note)
            log.info(note, extra={"nodeclaim": name, "instance": claim.status.provider_id})

    async def _note_advice(self, name: str, note: str) -> None:
        """Where it is taken the node drifts, and so goes within the budgets and after its replacement."""
        claim = self._claims.by_name.get(name)
        if claim is None or claim.advice or claim.deleting:
            return
        context, kind = self._context, InterruptionKind.REBALANCE.value
        pool = context.cluster.get(Pool, claim.spec.node_pool)
        asked = None if pool is None else pool.disruption.replace_on_rebalance
        replaces = context.settings.replace_on_rebalance if asked is None else asked
        action = REPLACING if replaces else KEEPING
        await self._claims.set_condition(claim, AT_RISK, True, action, note)
        self._risks.note(claim.choice.key, ADVICE_WEIGHT, shun=replaces)
        context.events.record(about_claim(claim), "Warning" if replaces else "Normal", kind, action, note)
        if replaces:
            metrics.INTERRUPTIONS.labels(kind).inc()


def _is_adopting(claim: NodeClaim) -> bool:
    return bool(claim.spec.adopts) and claim.status.phase is ClaimPhase.PENDING


def _deadline(notice: Interruption, now: float) -> float | None:
    """When budgets stop counting, because the pods will stop whatever they say."""
    given = None if notice.deadline is None else notice.deadline.timestamp()
    if notice.kind in (InterruptionKind.SPOT_WARNING, InterruptionKind.RESERVATION_WARNING):
        return given or now + _SPOT_NOTICE_SECONDS
    # Maintenance happens on or after its date, so a date in the past is no reason to kill pods.
    return given if notice.kind is InterruptionKind.MAINTENANCE and given and given > now else None
