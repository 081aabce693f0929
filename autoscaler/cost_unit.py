"""What prices are counted in, and how an amount of it is spelled."""

from enum import StrEnum
from typing import TYPE_CHECKING

from autoscaler.inventory import ManagedNode, available_offerings
from cloud.offerings import Catalog

if TYPE_CHECKING:  # --help does without numpy
    from scheduler.state.cluster import Cluster

NOT_MONEY = "The catalog lacks prices, so costs are in cost units. They rank nodes, and are not money."


class CostUnit(StrEnum):
    DOLLARS = "dollars"
    UNITS = "units"

    @classmethod
    def of(cls, catalog: Catalog) -> "CostUnit":
        return cls.DOLLARS if catalog.in_dollars else cls.UNITS

    @property
    def is_money(self) -> bool:
        return self is CostUnit.DOLLARS

    @property
    def symbol(self) -> str:
        """For the heading of a column."""
        return "$" if self.is_money else "UNITS"

    @property
    def log_fields(self) -> dict[str, str]:
        """As in a stored object, a cost without a unit is in dollars."""
        return {} if self.is_money else {"costUnit": self.value}

    def spell(self, digits: str) -> str:
        return f"${digits}" if self.is_money else f"{digits} units"

    def hourly(self, amount: float) -> str:
        """Four decimals, which is how small machines are priced, until they stop mattering."""
        if amount < 0:
            return f"-{self.hourly(-amount)}"
        return self.spell(f"{amount:z,.4f}" if amount < 100 else f"{amount:,.2f}")


def catalog_unit(cluster: "Cluster") -> CostUnit | None:
    """None until the catalog is read."""
    catalog = available_offerings(cluster).catalog
    is_read = catalog.offerings or catalog.types or not catalog.in_dollars
    return CostUnit.of(catalog) if is_read else None


def cost_unit(cluster: "Cluster") -> CostUnit:
    """Of every price in the cluster state. Until the catalog is read, those are the claims' own."""
    if unit := catalog_unit(cluster):
        return unit
    in_dollars = all(each.in_dollars for each in cluster.all(ManagedNode).values())
    return CostUnit.DOLLARS if in_dollars else CostUnit.UNITS
