"""Turn a price list into a catalog, for use without a cloud."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from cloud.ec2.labels import INSTANCE, ZONE_ID
from cloud.ec2.zone_ids import assumed_id
from cloud.offerings import ON_DEMAND, SPOT, Catalog, InstanceType, Offering
from scheduler.model.selectors import requirement

REGION = "us-east-1"
ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
GENERAL_PURPOSE = (
    requirement("kubernetes.io/arch", "In", ["amd64"]),
    requirement("karpenter.sh/capacity-type", "In", [ON_DEMAND]),
    requirement(f"{INSTANCE}category", "In", ["c", "m", "r"]),
    requirement(f"{INSTANCE}generation", "Gt", ["2"]),
)
"""The requirements of the pool that `plan` assumes when it is given none."""
ABOUT_GENERAL_PURPOSE = "on-demand amd64 types of the c, m and r categories"

_ZONE = re.compile(r"([a-z]{2}(?:-[a-z]+)+-\d)[a-z]")


@dataclass(frozen=True, slots=True)
class PricedType:
    """A type and its hourly prices; None where it is not for sale that way."""

    machine: InstanceType
    on_demand: float | None
    spot: float | None = None


def offline_catalog(rows: Iterable[PricedType], source: str, priced_at: datetime | None = None) -> Catalog:
    """Offer every priced type in the same three zones."""
    rows = list(rows)
    labels = {zone: ((ZONE_ID, assumed_id(zone)),) for zone in ZONES}
    offerings = tuple(
        Offering(row.machine, zone, capacity_type, price, REGION, labels[zone])
        for row in rows
        for capacity_type, price in ((ON_DEMAND, row.on_demand), (SPOT, row.spot))
        if price
        for zone in ZONES
    )
    unpriced = [row.machine.name for row in rows if not row.on_demand and not row.spot]
    warnings = (f"{source}: {describe_unpriced(unpriced)}",) if unpriced else ()
    return Catalog({row.machine.name: row.machine for row in rows}, offerings, priced_at, source, warnings)


def about_missing_classes(catalog: Catalog) -> str:
    """A sentence with {} for their names. Only a catalog of EC2's types can be offered in any zone."""
    if catalog.has_real_zones:
        return "The node class {} is not in the input, so its pools may launch every type."
    return (
        "EC2NodeClass {} is not in the input. "
        "AL2023's defaults are used, and disks and addresses are not priced."
    )


def describe_unpriced(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"not offered for lack of a price: {', '.join(names[:3])}{more}"


def regions_of(zones: Iterable[str]) -> dict[str, str]:
    """Those of the zones that are EC2's, each with its region."""
    return {zone: match[1] for zone in sorted(zones) if (match := _ZONE.fullmatch(zone))}
