"""The ledger as its readers see it: what has been spent and saved, when, and for whom."""

from dataclasses import dataclass

from autoscaler.cost.allocation import CostSplit, Idle, Payer
from autoscaler.cost.dollars import Dollars, MeterReading
from autoscaler.cost.rentals import Rental
from autoscaler.cost.savings import MoveSaving


@dataclass(frozen=True, slots=True)
class CostLedger:
    readings: tuple[MeterReading, ...]
    """At least one, the oldest first."""
    spent: CostSplit
    """Dollars since the first reading. It adds up to `total.spent`."""
    hourly: CostSplit
    """Dollars an hour at the last reading."""
    hourly_saving: float = 0.0
    """What past moves still save, in dollars an hour."""
    unobserved_seconds: float = 0.0
    """For how long no controller ran. That time is counted, from what was found afterwards."""
    has_prices: bool = True
    """False if the catalog had only cost units at the last reading. Every instance is then unpriced."""

    @property
    def start(self) -> float:
        return self.readings[0].time

    @property
    def end(self) -> float:
        return self.readings[-1].time

    @property
    def total(self) -> Dollars:
        return self.readings[-1].total


@dataclass(frozen=True, slots=True)
class StoredLedger:
    """All that the next leader needs to go on from the last reading."""

    readings: tuple[MeterReading, ...]
    payers: tuple[tuple[Payer, float, float], ...] = ()
    """Each with its dollars, and its dollars an hour."""
    idle: tuple[tuple[Idle, float, float], ...] = ()
    unpriced_nodes: int = 0
    hourly_saving: float = 0.0
    unobserved_seconds: float = 0.0
    rentals: tuple[Rental, ...] = ()
    savings: tuple[MoveSaving, ...] = ()
    reports: tuple[tuple[str, float], ...] = ()
    """The recent ones that have been looked at, and when each began."""
    reservations: float = 0.0
    """The dollars an hour of capacity reservations, at the last reading."""
    has_prices: bool = True

    def __post_init__(self) -> None:
        if not self.readings:
            raise ValueError("it has no reading")

    def for_readers(self) -> CostLedger:
        spent = CostSplit({p: total for p, total, _ in self.payers}, {s: total for s, total, _ in self.idle})
        hourly = CostSplit(
            {payer: rate for payer, _, rate in self.payers if rate},
            {state: rate for state, _, rate in self.idle},
            self.unpriced_nodes,
        )
        return CostLedger(
            self.readings, spent, hourly, self.hourly_saving, self.unobserved_seconds, self.has_prices
        )
