"""Tells the books when instances begin and end: at once from the claims, and exactly from the cloud."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from autoscaler.api.nodeclaim import NodeClaim
from autoscaler.cost.books import Books
from autoscaler.cost.rentals import Rental
from autoscaler.inventory import available_offerings
from autoscaler.node_prices import per_node_price
from autoscaler.pool import Pool
from cloud.offerings import OfferingKey, reservation_in
from cloud.provider import CloudError, Instance, InstanceState, Provider
from kubestow.controller.context import Context
from kubestow.controller.nodeclaim.mirror import ClaimMirror, instance_of
from kubestow.controller.nodeclaim.store import Claims, created_at
from kubestow.controller.termination.terminator import UNSEEN_SECONDS
from kubestow.kube.timestamps import unix_time
from kubestow.tasks import Signal, surviving

_BILLED = (InstanceState.PENDING, InstanceState.RUNNING)
_CLOCK_SKEW_SECONDS = 60.0
_AT_ONCE = 200


class InstanceTimes:
    def __init__(self, context: Context, claims: Claims, mirror: ClaimMirror, provider: Provider) -> None:
        self._context, self._claims, self._mirror, self._provider = context, claims, mirror, provider
        self._launched: dict[str, NodeClaim] = {}
        self._seen: dict[str, Instance] = {}
        self._doubted: dict[str, float] = {}
        """The instances to ask the cloud about, each with its end in case the cloud has forgotten it."""
        self._ours: set[str] = set()
        self._has_new_listing = False
        self._listed_at = 0.0
        self._unknown: dict[str, float] = {}
        self._signal = Signal()

    def note_claims(self) -> None:
        self._launched.update((each.status.provider_id, each) for each in self._claims.by_name.values())

    def on_claim(self, name: str, old: NodeClaim | None, new: NodeClaim | None) -> None:
        if new is not None and (old is None or _billed_as(old) != _billed_as(new)):
            self._launched[new.status.provider_id] = new
        elif new is None and old is not None and old.status.provider_id:
            self._doubted.setdefault(old.status.provider_id, self._context.now())
            self._signal.notify()

    def on_listing(self, instances: Iterable[Instance]) -> None:
        """All that are proven to be this cluster's."""
        listed = {each.provider_id: each for each in instances}
        self._seen.update(listed)
        self._ours, self._has_new_listing = set(listed), True

    async def run(self) -> None:
        """Apart from the books, so that a slow cloud does not stop them. What fails is asked again later."""
        while True:
            await self._signal.wait(None)
            while self._doubted:
                batch = [self._doubted.popitem() for _ in range(min(len(self._doubted), _AT_ONCE))]
                await asyncio.gather(*(self._ask(*each) for each in batch))

    async def enter(self, books: Books, last_observed: float) -> bool:
        """Whether an instance began or ended. `last_observed` is the books' end before this term."""
        news = False
        while self._launched or self._seen or self._unknown:
            rental = self._next(books)
            if rental is not None and rental != (known := books.rentals.get(rental.provider_id)):
                news |= known is None or known.end != rental.end
                books.note(rental)
                await asyncio.sleep(0)
        if self._has_new_listing:
            for each in books.rentals.values():
                if each.end is None and each.provider_id not in self._ours:
                    self._doubted.setdefault(each.provider_id, self._last_sign_of(each, last_observed))
                    self._signal.notify()
            self._has_new_listing, self._listed_at = False, self._context.now()
        return news

    def _next(self, books: Books) -> Rental | None:
        if self._launched:
            key, claim = self._launched.popitem()
            if (rental := books.rentals.get(key)) is None:
                return self._of_claim(claim) if key else None
            # It has outlived its capacity reservation. The books find its new price.
            return replace(rental, offering=claim.choice.key) if reservation_in(rental.offering) else None
        if self._seen:
            key, instance = self._seen.popitem()
            return self._of_instance(instance, books.rentals.get(key))
        key, ended = self._unknown.popitem()
        known = books.rentals.get(key)
        if known is None or known.end is not None or self._context.now() < known.start + UNSEEN_SECONDS:
            return None
        return replace(known, end=max(ended, known.start))

    async def _ask(self, provider_id: str, otherwise: float) -> None:
        with surviving("ledger", provider_id, CloudError):
            if (instance := await self._provider.get(provider_id)) is None:
                self._unknown[provider_id] = otherwise
            elif instance.state not in _BILLED:
                self._seen[provider_id] = instance
            elif self._is_disowned(instance):
                self._unknown[provider_id] = otherwise

    def _is_disowned(self, instance: Instance) -> bool:
        """Whether it runs on without a claim, and may be another cluster's."""
        claims = self._claims.by_name
        if instance.provider_id in self._ours or instance.claim_name in claims:
            return False
        return instance.provider_id not in map(instance_of, claims.values())

    def _last_sign_of(self, rental: Rental, last_observed: float) -> float:
        claim = self._claims.by_name.get(rental.claim)
        node = None if claim is None else self._mirror.node_of(claim)
        if node is not None and not node.ready:
            return node.ready_changed
        return self._listed_at or last_observed

    def _of_claim(self, claim: NodeClaim) -> Rental:
        pool, key = claim.spec.node_pool, claim.choice.key
        in_dollars = (
            claim.choice.cost_unit.is_money and available_offerings(self._context.cluster).catalog.in_dollars
        )
        price = self._price(pool, key, claim.choice.per_node_cost if in_dollars else 0.0)
        price = (claim.choice.price or None) if price is None and in_dollars else price
        start = unix_time(claim.status.launch_time) or created_at(claim)
        return Rental(claim.status.provider_id, claim.name, pool, key, price, start)

    def _of_instance(self, instance: Instance, known: Rental | None) -> Rental | None:
        now, start = self._context.now(), instance.launched_at.timestamp()
        if known is None:
            if instance.state not in _BILLED:
                return None
            key = instance.offering
            price = self._price(instance.pool, key)
            return Rental(
                instance.provider_id, instance.claim_name, instance.pool, key, price, min(start, now)
            )
        if known.end is not None:  # a listing may be a little behind, but not so far
            runs_after_all = instance.state in _BILLED and now > known.end + UNSEEN_SECONDS
            return replace(known, end=None) if runs_after_all else None
        # A start that is much later is that of a stopped instance, or comes from a wrong clock.
        start = start if start < min(known.start, now) + _CLOCK_SKEW_SECONDS else known.start
        if instance.state in _BILLED:
            return replace(known, start=start)
        ended = now if instance.ended_at is None else instance.ended_at.timestamp()
        return replace(known, start=start, end=max(min(ended, now + _CLOCK_SKEW_SECONDS), start))

    def _price(self, pool_name: str, key: OfferingKey, per_node: float = 0.0) -> float | None:
        """In dollars. `per_node` is what a claim has stored, if it has."""
        cluster = self._context.cluster
        catalog = available_offerings(cluster).catalog
        if not catalog.in_dollars or (offering := catalog.find(*key)) is None:
            return None
        pool = cluster.get(Pool, pool_name) or Pool(pool_name)
        return pool.price(offering) + (per_node or per_node_price(cluster, pool, offering.zone))


def _billed_as(claim: NodeClaim) -> tuple[str, OfferingKey]:
    return claim.status.provider_id, claim.choice.key
