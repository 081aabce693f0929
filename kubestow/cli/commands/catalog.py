"""`kubestow catalog`: list what can be bought, or export it for `--catalog`."""

import json
import sys
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

import typer

from autoscaler.cost_unit import NOT_MONEY, CostUnit
from autoscaler.grouping import group_by
from cloud.ec2.csvfile import catalog_rows
from cloud.ec2.labels import label_value
from cloud.offerings import MIB, ON_DEMAND, RESERVED_CAPACITY, SPOT, CapacityType, Catalog, Offering
from kubestow.cli.errors import UserError, say, say_all
from kubestow.cli.options import CatalogOption, KubeconfigOption
from kubestow.cli.prices import fetch_catalog, with_reservations
from kubestow.cli.provider_flags import NO_CLOUD, CloudName, ProviderFlags, catalog_flags, with_provider_flags
from kubestow.output.spreadsheet import csv_text
from kubestow.wording import aligned
from scheduler.model.quantity import QuantityError, parse_amount

Architecture = Literal["amd64", "arm64"]
CatalogOutput = Literal["table", "json", "csv"]


@with_provider_flags(catalog_flags)
def catalog(
    *,
    types: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TYPE]...", help="Names, families or patterns: m5.large c7g 'g6*'."),
    ] = None,
    cloud: Annotated[
        CloudName, typer.Option(help="Ask this cloud, in place of the offline catalog.")
    ] = NO_CLOUD,
    catalog_file: CatalogOption = None,
    provider_flags: ProviderFlags,
    kubeconfig: KubeconfigOption = None,
    zone: Annotated[list[str] | None, typer.Option(help="Only this zone. May be repeated.")] = None,
    arch: Annotated[Architecture | None, typer.Option(help="Only this architecture.")] = None,
    capacity_type: Annotated[CapacityType | None, typer.Option(help="Only this way of buying.")] = None,
    min_cpu: Annotated[int, typer.Option(min=0, help="At least this many vCPUs.")] = 0,
    min_memory: Annotated[
        str, typer.Option(metavar="QUANTITY", help="At least this much, such as 16Gi.")
    ] = "0",
    min_gpus: Annotated[int, typer.Option(min=0, help="At least this many GPUs.")] = 0,
    max_price: Annotated[float | None, typer.Option(min=0, help="At most this price an hour.")] = None,
    output: Annotated[
        CatalogOutput, typer.Option("--output", "-o", help="csv is what --catalog reads.")
    ] = "table",
) -> None:
    memory_bytes = _memory(min_memory)
    provider_flags.refuse_those_of_others(cloud)
    found = fetch_catalog(cloud, provider_flags, catalog_file, kubeconfig, has_cluster=kubeconfig is not None)
    unit = CostUnit.of(found)
    if output == "csv" and not unit.is_money:
        raise UserError(
            "a catalog file holds real prices, and this catalog has only cost units. "
            "Give every type a price, or use -o table or -o json"
        )
    if capacity_type == RESERVED_CAPACITY:
        if output == "csv":
            raise UserError("a catalog file cannot hold capacity reservations; use -o table or -o json")
        found = with_reservations(found, cloud, provider_flags)

    def wanted(offering: Offering) -> bool:
        machine = offering.instance_type
        return (
            (not types or any(fnmatchcase(machine.name, one) or machine.family == one for one in types))
            and (not zone or offering.zone in zone)
            and arch in (None, machine.arch)
            and capacity_type in (None, offering.capacity_type)
            and machine.vcpus >= min_cpu
            and machine.memory_mib * MIB >= memory_bytes
            and machine.gpu_count >= min_gpus
            and (max_price is None or offering.worth <= max_price)
        )

    offerings = sorted(filter(wanted, found.offerings), key=lambda one: (one.price, one.key))
    if output == "csv":
        sys.stdout.write(csv_text(catalog_rows(offerings, found.priced_at)))
    elif output == "json":
        print(json.dumps(_as_json(found, offerings), indent=2))
    elif offerings:
        print((_reserved_table if capacity_type == RESERVED_CAPACITY else _as_table)(offerings, unit))
    sys.stdout.flush()
    is_lossy = output == "csv" and found.has_real_zones
    say_all(found.warnings, ["a catalog file holds no zones, maximums, labels or taints"] * is_lossy)
    say(_summary(found, offerings))


def _memory(text: str) -> int:
    try:
        amount = parse_amount("memory", text)
    except QuantityError as error:
        raise UserError(f"--min-memory: {error}") from error
    if 0 < amount < MIB:
        raise UserError(f"--min-memory: {text} is {amount} bytes; give a unit, as in 16Gi")
    return amount


def _summary(found: Catalog, offerings: list[Offering]) -> str:
    shown = len({offering.instance_type.name for offering in offerings})
    if not found.in_dollars:
        return f"{shown} of {len(found.types)} types, from {found.source}. {NOT_MONEY}"
    if found.has_real_zones and found.priced_at is None:  # its owner has stated them
        return f"{shown} of {len(found.types)} types, from {found.source}."
    age = found.age(datetime.now(UTC))
    dated = "of unknown date" if age is None else f"of {found.priced_at:%Y-%m-%d} (days old: {age.days})"
    return f"{shown} of {len(found.types)} types, from {found.source}, with prices {dated}."


def _as_json(found: Catalog, offerings: list[Offering]) -> dict[str, Any]:
    return {
        "source": found.source,
        "pricedAt": found.priced_at and found.priced_at.isoformat(),
        "costUnit": CostUnit.of(found),
        "offerings": [
            {
                "instanceType": one.instance_type.name,
                "zone": one.zone,
                "capacityType": one.capacity_type,
                "hourlyCost": one.price,
                "numaZones": one.instance_type.numa and len(one.instance_type.numa),
                "labels": one.labels(),
                **({} if one.count is None or one.capacity_reservation else {"maxNodes": one.count}),
                **_reservation_json(one),
            }
            for one in offerings
        ],
    }


def _reservation_json(offering: Offering) -> dict[str, Any]:
    if (own := offering.capacity_reservation) is None:
        return {}
    ends = own.ends and datetime.fromtimestamp(own.ends, UTC).isoformat()
    return {
        "capacityReservation": {"id": own.id, "unused": own.count, "hourlyCost": own.hourly, "ends": ends}
    }


def _reserved_table(offerings: list[Offering], unit: CostUnit) -> str:
    rows = [("RESERVATION", "TYPE", "ZONE", "UNUSED", f"ON-DEMAND {unit.symbol}/H", "ENDS")]
    for own in filter(None, (each.capacity_reservation for each in offerings)):
        price = "unknown" if own.hourly is None else f"{own.hourly:.4f}"
        ends = f"{datetime.fromtimestamp(own.ends, UTC):%Y-%m-%d %H:%M} UTC" if own.ends else "-"
        rows.append((own.id, own.instance_type, own.zone, str(own.count), price, ends))
    return "\n".join(aligned(rows))


def _as_table(offerings: list[Offering], unit: CostUnit) -> str:
    prices = f"ON-DEMAND {unit.symbol}/H", f"SPOT {unit.symbol}/H"
    is_counted = any(one.count is not None for one in offerings)
    rows = [
        ("TYPE", "ARCH", "VCPUS", "MEMORY", "GPUS", "NUMA", "ZONES", *["MAX NODES"] * is_counted, *prices)
    ]
    for name, some in group_by(offerings, lambda one: one.instance_type.name).items():
        machine = some[0].instance_type
        card = label_value(machine.gpu_name) or "gpu"
        rows.append(
            (
                name,
                machine.arch,
                str(machine.vcpus),
                f"{machine.memory_mib / 1024:g}Gi",
                f"{machine.gpu_count} x {card}" if machine.gpu_count else "-",
                str(len(machine.numa)) if machine.numa else "unknown",
                ",".join(sorted({one.zone.removeprefix(one.region) for one in some})) or "-",
                *[_most_nodes(some)] * is_counted,
                _price_range(some, ON_DEMAND),
                _price_range(some, SPOT),
            )
        )
    return "\n".join(aligned(rows))


def _most_nodes(offerings: list[Offering]) -> str:
    counts = {one.count_key: one.count for one in offerings}.values()
    return "no limit" if None in counts else str(sum(filter(None, counts)))


def _price_range(offerings: list[Offering], capacity_type: str) -> str:
    prices = [offering.price for offering in offerings if offering.capacity_type == capacity_type]
    if not prices:
        return "-"
    return "-".join(f"{price:.4f}" for price in sorted({min(prices), max(prices)}))
