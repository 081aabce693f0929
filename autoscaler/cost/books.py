"""Keeps the ledger: charges each instance from its launch to its end, and corrects what is learned late."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Self

from autoscaler.api.report import ConsolidationReport, Outcome
from autoscaler.cost.accounts import PayerAccounts
from autoscaler.cost.allocation import CostSplit, Idle
from autoscaler.cost.dollars import HOUR, Dollars, MeterReading, thinned
from autoscaler.cost.ledger import StoredLedger
from autoscaler.cost.rentals import CurrentPrices, Rental
from autoscaler.cost.savings import MoveSaving, SavingsReview, after_launches, begun_at, saving_in
from autoscaler.cost_unit import catalog_unit, cost_unit
from autoscaler.inventory import NodeClassSettings
from autoscaler.prepaid import Coverage, reservations_cost, unpriced_instances
from scheduler.state.cluster import Cluster

_MOST_SAVINGS_SIZE = 400_000
_ENDED_KEPT_SECONDS = 900.0
"""So that a listing or a claim that is behind the times does not start an instance's account again."""


class Books:
    """Everything up to `end` has been charged, and nothing after it. Cost units are never charged."""

    def __init__(self, stored: StoredLedger) -> None:
        seen = stored.for_readers()
        self._readings, self._accounts = stored.readings, PayerAccounts(seen.spent)
        self._hourly, self._hourly_saving = seen.hourly, stored.hourly_saving
        self._savings, self._reports = list(stored.savings), dict(stored.reports)
        self._launches: list[Rental] = []
        self._bound: float | None = None
        self._bounded_since = math.inf
        self._reservations, self._has_prices = stored.reservations, stored.has_prices
        self._covered: Callable[[Rental], float] = lambda rental: 0.0
        """The part of an instance's price that a commitment would charge without it, at the last reading."""
        self.unobserved_seconds = stored.unobserved_seconds
        self.rentals = {each.provider_id: each for each in stored.rentals}

    @classmethod
    def opened(cls, now: float) -> Self:
        return cls(StoredLedger((MeterReading(now, Dollars()),)))

    @property
    def start(self) -> float:
        return self._readings[0].time

    @property
    def end(self) -> float:
        return self._readings[-1].time

    def note_bound(self, bound: float | None) -> None:
        """It counts as the floor until the next, or until the nodes cost less, which shows that pods left."""
        self._bound = bound
        self._bounded_since = math.inf if bound is None else min(self._bounded_since, self.end)

    def note(self, rental: Rental) -> None:
        """A new instance, or better knowledge of when one began or ended."""
        known = self.rentals.get(rental.provider_id)
        if known == rental:
            return
        self.rentals[rental.provider_id] = rental
        if known is None:
            self._launches.append(rental)
            known = replace(rental, end=rental.start)
        self._correct(known, replace(rental, end=known.end), Idle.STARTING)
        self._correct(replace(rental, end=known.end), rental, Idle.DRAINING)

    def note_report(self, cluster: Cluster, report: ConsolidationReport) -> None:
        """Each is taken in once, however often it is given."""
        name = report.metadata.name
        if name in self._reports or report.status.outcome in (Outcome.DRY_RUN, Outcome.NOTHING_TO_DO):
            return
        if (began := begun_at(report)) >= max(self.start - 1, self.end - HOUR):
            self._reports[name] = began
            if report.spec.cost_unit.is_money and (saving := saving_in(cluster, report)):
                self._savings.append(saving)

    def advance(
        self, now: float, cluster: Cluster, reports: Mapping[str, ConsolidationReport], hourly: CostSplit
    ) -> None:
        """Charges the time since `end`, at the prices that held then, to those who use the nodes now."""
        start, prices = self.end, CurrentPrices(cluster)
        if now <= start:  # the clock was set back
            return
        if unit := catalog_unit(cluster):
            self._has_prices = unit.is_money
        elif not cost_unit(cluster).is_money:  # Until the catalog is read, the last prices and split hold.
            hourly = self._hourly
            self._has_prices &= any(each.price is not None for each in self.rentals.values())
        if not self._has_prices:
            self._advance_unpriced(now)
            return
        spent = unpriced = old_cost = cost = before_launch = 0.0
        for rental in list(self.rentals.values()):
            hours, price = rental.hours_in(start, now), prices.of(rental)
            spent += hours * (rental.price or 0.0)
            unpriced += hours * (rental.price is None)
            if rental.runs_at(now):
                old_cost += rental.price or 0.0
                cost += (rental.price or 0.0) if price is None else price
                before_launch += (rental.price or 0.0) * ((now - start) / HOUR - hours)
                if price is not None and price != rental.price:
                    self.rentals[rental.provider_id] = replace(rental, price=price)
        before, after = self._prepaid(cluster, prices, now)
        spent, old_cost, cost = spent + before * (now - start) / HOUR, old_cost + before, cost + after
        unpriced += unpriced_instances(cluster) * (now - start) / HOUR
        hours = (now - start) / HOUR * (old_cost / cost if cost else 1.0)
        self._accounts.charge(hourly, hours)
        self._accounts.adjust(Idle.DRAINING, max(rest := spent + before_launch - hourly.total * hours, 0.0))
        self._accounts.adjust(Idle.STARTING, -before_launch)
        self._accounts.adjust(Idle.DRAINING, min(rest, 0.0))
        self._hourly = hourly
        if self._bound is not None and self._bound > cost + 1e-6:
            self.note_bound(None)
        floor = (0.0, 0.0) if self._bound is None else (min(self._bound * (now - start) / HOUR, spent), spent)
        by_claim = {each.claim: each for each in self.rentals.values()}
        saved = self._saved(SavingsReview(cluster, reports, by_claim, prices, now))
        total = self._readings[-1].total + Dollars(spent, *floor, saved, unpriced)
        self._readings = thinned((*self._readings, MeterReading(now, total)))

    def _advance_unpriced(self, now: float) -> None:
        """Nobody knows when the catalog lost its prices, so no last price is charged since `end`."""
        self.rentals = {key: replace(each, price=None) for key, each in self.rentals.items()}
        hours = sum(each.hours_in(self.end, now) for each in self.rentals.values())
        self._hourly = CostSplit(unpriced_nodes=sum(each.runs_at(now) for each in self.rentals.values()))
        self._savings, self._launches, self._hourly_saving, self._reservations = [], [], 0.0, 0.0
        self.note_bound(None)
        total = self._readings[-1].total + Dollars(unpriced_node_hours=hours)
        self._readings = thinned((*self._readings, MeterReading(now, total)))

    def forget_ended(self, claimed: set[str]) -> None:
        """`claimed` are the provider IDs that a claim still names."""
        for key, each in list(self.rentals.items()):
            if not each.runs_at(self.end - _ENDED_KEPT_SECONDS) and key not in claimed:
                del self.rentals[key]

    def stored(self) -> StoredLedger:
        self._reports = {name: began for name, began in self._reports.items() if began >= self.end - HOUR}
        return StoredLedger(
            self._readings,
            self._accounts.fold(self._hourly.workloads),
            tuple(
                (state, spent, self._hourly.idle.get(state, 0.0))
                for state, spent in self._accounts.idle.items()
            ),
            self._hourly.unpriced_nodes,
            self._hourly_saving,
            self.unobserved_seconds,
            tuple(self.rentals.values()),
            tuple(self._savings),
            tuple(self._reports.items()),
            self._reservations,
            self._has_prices,
        )

    def _prepaid(self, cluster: Cluster, prices: CurrentPrices, now: float) -> tuple[float, float]:
        """The dollars an hour beyond the instances' prices: on average since `end`, and from now on."""
        reserved, self._reservations = self._reservations, reservations_cost(cluster)
        if not all(each.is_looked_up for each in cluster.all(NodeClassSettings).values()):
            self._reservations = max(reserved, self._reservations)
        past, present = Coverage(cluster), Coverage(cluster)
        for each in self.rentals.values() if past.commitments else ():
            use = prices.use(each.pool, each.offering)
            past.add(use, each.hours_in(self.end, now) * HOUR / (now - self.end))
            present.add(use, each.runs_at(now))
        self._covered = lambda rental: present.lost_without([prices.use(rental.pool, rental.offering)])
        committed = sum(each.hourly for each in past.commitments.values())
        return reserved + committed - past.covered, self._reservations + committed - present.covered

    def _saved(self, review: SavingsReview) -> float:
        """What has changed since `end` is taken to have changed then, which can only lessen a saving."""
        savings = [each for each in map(review.updated, self._savings) if each is not None]
        for_saving = {node.claim for each in savings for node in each.added}
        launched = sum(each.price or 0.0 for each in self._launches if each.claim not in for_saving)
        savings, self._launches = after_launches(savings, launched), []
        repacked = {node.claim for each in savings for node in each.sources if node.removed}
        saved = sum(
            review.dollars(each, self.end, min(review.now, max(each.expires, self.end)), repacked)
            for each in savings
        )
        saved = review.beyond_commitments(saved, (review.now - self.end) / HOUR, savings, repacked)
        self._savings = _storable([kept for each in savings if (kept := review.continued(each, repacked))])
        later = review.now + 1e-3
        self._hourly_saving = (
            sum(review.dollars(each, review.now, later, repacked) for each in self._savings)
            * HOUR
            / (later - review.now)
        )
        self._hourly_saving = review.beyond_commitments(self._hourly_saving, 1.0, self._savings, repacked)
        return saved

    def _correct(self, old: Rental, new: Rental, state: Idle) -> None:
        """Amends the past readings too, so that the dollars stand at the time when they were spent."""
        hours = new.hours_in(self.start, self.end) - old.hours_in(self.start, self.end)
        if not hours:
            return
        times = (old.start, new.start) if state is Idle.STARTING else (old.end, new.end)
        changed = min(each for each in times if each is not None)
        against_saving = self._bears_on_saving(new.claim, is_refund=hours < 0)

        price = max((new.price or 0.0) - self._covered(new), 0.0)

        def amended(reading: MeterReading) -> MeterReading:
            more, bounded = (
                new.hours_in(since, reading.time) - old.hours_in(since, reading.time)
                for since in (self.start, self._bounded_since)
            )
            saved, unpriced = -more * price * against_saving, more * (new.price is None)
            total = reading.total + Dollars(more * price, 0.0, bounded * price, saved, unpriced)
            with_floor = min(total.spent_with_floor, total.spent)
            total = replace(total, floor=min(total.floor, with_floor), spent_with_floor=with_floor)
            return MeterReading(reading.time, total)

        self._readings = tuple(each if each.time <= changed else amended(each) for each in self._readings)
        self._accounts.adjust(state, hours * price)

    def _bears_on_saving(self, claim: str, *, is_refund: bool) -> bool:
        """Whether its cost is part of an overlap. A refund counts only towards a saving that is whole."""
        for each in self._savings:
            if any(node.claim == claim and node.removed and node.witnesses for node in each.sources):
                return not (is_refund and each.lost)
        return any(node.claim == claim for each in self._savings for node in each.added)


def _storable(savings: list[MoveSaving]) -> list[MoveSaving]:
    """If there are too many, those that save least end early."""
    room, kept = _MOST_SAVINGS_SIZE, set()
    for saving in sorted(savings, key=lambda each: (each.finished and each.left > 0, -abs(each.left))):
        if (size := saving.size) <= room:
            room -= size
            kept.add(saving.report)
    return [each for each in savings if each.report in kept]
