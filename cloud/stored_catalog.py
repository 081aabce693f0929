"""A catalog as the controller stores it in the cluster, for the commands that must not ask the cloud."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec

from cloud.offerings import CapacityType, Catalog, InstanceType, Offering
from cloud.reservations import CapacityReservation

_KEPT = ("priced_at", "source", "region", "in_dollars", "has_real_zones")


class StoredOffering(NamedTuple):
    """An `Offering` that gives its type's name."""

    instance_type: str
    zone: str
    capacity_type: CapacityType
    price: Annotated[float, msgspec.Meta(ge=0)]
    region: str = ""
    extra_labels: tuple[tuple[str, str], ...] = ()
    most: int | None = None
    count_group: str = ""
    capacity_reservation: CapacityReservation | None = None


@dataclass(frozen=True, slots=True)
class StoredCatalog:
    types: dict[str, list[Any]]
    """By the name of their class, which only the provider knows."""
    offerings: list[StoredOffering]
    priced_at: datetime | None = None
    source: str = ""
    region: str = ""
    in_dollars: bool = True
    has_real_zones: bool = False

    @classmethod
    def of(cls, catalog: Catalog) -> "StoredCatalog":
        types: dict[str, list[Any]] = {}
        for each in catalog.types.values():
            types.setdefault(type(each).__name__, []).append(each)
        offerings = [
            StoredOffering(
                *o.key[:2],
                o.capacity_type,
                o.price,
                o.region,
                o.extra_labels,
                o.count,
                o.count_group,
                o.capacity_reservation,
            )
            for o in catalog.offerings
        ]
        return cls(types, offerings, **{name: getattr(catalog, name) for name in _KEPT})

    def catalog(self, classes: Iterable[type[InstanceType]]) -> Catalog:
        """Raises ValueError."""
        known = {each.__name__: each for each in classes}
        try:
            machines = (
                msgspec.convert(one, known[name]) for name, ones in self.types.items() for one in ones
            )
            types = {each.name: each for each in machines}
            offerings = tuple(Offering(types[each.instance_type], *each[1:]) for each in self.offerings)
        except KeyError as error:
            raise ValueError(f"{error.args[0]} is not known to this version") from None
        return Catalog(types, offerings, **{name: getattr(self, name) for name in _KEPT})
