"""Money, amounts and times as the page writes them."""

from collections.abc import Mapping
from datetime import UTC, datetime

from autoscaler.cost_unit import CostUnit
from kubestow.output.report.plan import HOURS_PER_MONTH
from scheduler.devices.holdings import (
    MILLI_GPUS,
)
from scheduler.gpu.request import GPU_MEMORY
from scheduler.model.quantity import format_amount
from scheduler.model.resources import CPU, MEMORY, is_extended

STEPS = 200
"""A bar has this many steps, each with a class of its own, because the policy bans style attributes."""


def hourly(amount: float, unit: CostUnit) -> str:
    return _cost(amount, 3 if 0 < abs(amount) < 10 else 2, unit)


def monthly(an_hour: float, unit: CostUnit) -> str:
    amount = an_hour * HOURS_PER_MONTH
    return _cost(amount, 2 if 0.005 <= abs(amount) < 10 else 0, unit)


def dollars(amount: float) -> str:
    """A sum that was spent or saved."""
    return _cost(amount, 2 if abs(amount) < 1000 else 0, CostUnit.DOLLARS)


def _cost(amount: float, decimals: int, unit: CostUnit) -> str:
    return ("−" if round(amount, decimals) < 0 else "") + unit.spell(f"{abs(amount):,.{decimals}f}")


def percent(used: int, room: int) -> str:
    """Rounded down, so that 100% means that nothing is left."""
    return f"{used * 100 // room}%" if room else "–"


def steps(share: float) -> int:
    return min(max(round(share * STEPS), 0), STEPS)


def cores(milli: int) -> str:
    return f"{milli / 1000:,.0f}" if milli >= 100_000 else f"{milli / 1000:g}"


def size(amount: int) -> str:
    unit, name = next(
        (each for each in ((2**40, "TiB"), (2**30, "GiB")) if amount >= each[0]), (2**20, "MiB")
    )
    return f"{round(amount / unit, 1):,g} {name}" if amount else "0"


def requests(amounts: Mapping[str, int], gpu_memory_unit: int | None = None) -> str:
    """`gpu_memory_unit` is in bytes."""
    parts = [f"{cores(amounts[CPU])} CPU"] if CPU in amounts else []
    parts += [size(amounts[MEMORY])] if MEMORY in amounts else []
    for name, amount in sorted(amounts.items()):
        if name == GPU_MEMORY and gpu_memory_unit:
            parts.append(f"{size(amount * gpu_memory_unit)} of GPU memory")
        elif is_extended(name):
            parts.append(f"{format_amount(name, amount)} {name}")
    return ", ".join(parts) or "nothing"


def gpus(amount: int, resource: str) -> str:
    if resource == MILLI_GPUS:
        return f"{amount / 1000:,.2f}".rstrip("0").rstrip(".")
    return size(amount) if resource == GPU_MEMORY else f"{amount:,}"


def moment(time: float, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(time, UTC).strftime(pattern)


def duration(seconds: float) -> str:
    for length, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def short_name(namespace: str, name: str) -> str:
    return name if name and namespace == "default" else "/".join(filter(None, (namespace, name)))
