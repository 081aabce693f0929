"""The groups as a catalog: in dollars if all have a price, and otherwise in cost units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cloud.cluster_api.description import PRICE, GroupDescription
from cloud.cluster_api.groups import MachineGroup
from cloud.cluster_api.instance_type import GroupType
from cloud.offerings import Catalog, InstanceType, Offering

# Near public clouds' dollars, so that the defaults for what a move must save keep their meaning.
UNITS_A_CPU, UNITS_A_GIB, UNITS_A_GPU = 0.03, 0.004, 1.0


def cost_units(machine: InstanceType) -> float:
    return (
        UNITS_A_CPU * machine.vcpus
        + UNITS_A_GIB * machine.memory_mib / 1024
        + UNITS_A_GPU * machine.gpu_count
    )


def keeping_dollars(groups: Sequence[MachineGroup], previous: Catalog | None) -> tuple[MachineGroup, ...]:
    """Once costs are dollars, a group without a price holds only itself, and changes no other's unit."""
    prices = [each.description.price for each in groups if each.description]
    if previous is None or not (previous.in_dollars and previous.offerings) or set(prices) == {None}:
        return tuple(groups)
    problem = f"the other groups have a price, and it has none; give it the annotation {PRICE}"
    return tuple(
        MachineGroup(each.objects, problem=problem)
        if each.description and each.description.price is None
        else each
        for each in groups
    )


def catalog_of(groups: Sequence[MachineGroup], source: str, previous: Catalog | None = None) -> Catalog:
    """`previous` itself if nothing has changed. It also prices a group that cannot be read now."""
    known = [each.description for each in groups if each.description]
    unpriced = [each.machine.name for each in known if each.price is None]
    # Among priced groups, one without a price costs as much for its size as the most expensive does.
    rate = max((each.price / cost_units(each.machine) for each in known if each.price), default=1.0)
    in_dollars = not unpriced if known or previous is None else previous.in_dollars
    offerings: list[Offering] = []
    for group in groups:
        if group.description is not None:
            offerings += _offerings(group, group.description, rate)
        elif previous is not None and previous.in_dollars == in_dollars:
            offerings += _carried_over(group, previous)
    warnings = list(_warnings(groups))
    if 0 < len(unpriced) < len(known):
        names = ", ".join(unpriced[:5] + ["..."] * (len(unpriced) > 5))
        warnings.append(f"All costs are in units, because the annotation {PRICE} is missing on {names}")
    catalog = Catalog(
        {each.instance_type.name: each.instance_type for each in offerings},
        tuple(offerings),
        source=source,
        warnings=tuple(warnings),
        in_dollars=in_dollars,
        has_real_zones=True,
    )
    return previous if previous is not None and _contents(previous) == _contents(catalog) else catalog


def _offerings(group: MachineGroup, description: GroupDescription, rate: float) -> Iterator[Offering]:
    machine = description.machine
    price = round(rate * cost_units(machine), 6) if description.price is None else description.price
    for each in group.domains:
        yield Offering(
            machine,
            each.zone,
            description.capacity_type,
            price,
            extra_labels=each.labels,
            count=group.room,
            count_group=group.name,
        )


def _carried_over(group: MachineGroup, previous: Catalog) -> Iterator[Offering]:
    if isinstance(old := previous.types.get(group.name), GroupType):
        held = replace(old, problem=group.problem)
        yield from (
            replace(each, instance_type=held) for each in previous.offerings if each.instance_type == old
        )


def _warnings(groups: Sequence[MachineGroup]) -> Iterator[str]:
    for group in groups:
        if group.problem:
            yield group.why_unused
        for note in group.description.notes if group.description else ():
            yield f"MachineDeployment {group.name}: {note}"


def _contents(catalog: Catalog) -> object:
    return catalog.offerings, catalog.warnings, catalog.in_dollars, catalog.source
