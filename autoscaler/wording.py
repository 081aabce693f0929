"""Requirements, taints and amounts as messages spell them."""

from scheduler.model.quantity import format_amount
from scheduler.model.resources import CPU, EPHEMERAL_STORAGE, MEMORY
from scheduler.model.selectors import Requirement
from scheduler.model.taints import Taint

NO_LAUNCH = "No node can be launched for it:"
"""In a pending pod's reason, it stands between the fix and what each pool says."""
_MOST_LISTED = 5


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def spell_requirement(requirement: Requirement) -> str:
    key, values = requirement.key, sorted(requirement.values)
    listed = ", ".join(values[:_MOST_LISTED] + ["..."] * (len(values) > _MOST_LISTED))
    if requirement.minimum is not None:
        return f"{key} > {requirement.minimum - 1}"
    if requirement.maximum is not None:
        return f"{key} < {requirement.maximum + 1}"
    if requirement.complement:
        return f"{key} notin ({listed})" if values else key
    if len(values) == 1:
        return f"{key}={listed}"
    return f"{key} in ({listed})" if values else f"!{key}"


def spell_taint(taint: Taint) -> str:
    return f"{taint.key}={taint.value}:{taint.effect}" if taint.value else f"{taint.key}:{taint.effect}"


def spell_amount(resource: str, amount: int) -> str:
    """Like format_amount, but CPU is always in cores, and bytes are rounded down to MiB."""
    if resource == CPU:
        return f"{amount / 1000:.12g}"
    if resource in (MEMORY, EPHEMERAL_STORAGE) and amount > 2**20:
        amount -= amount % 2**20
    return format_amount(resource, amount)


def spell_shortage(resource: str, asked: int, room: int) -> tuple[str, str]:
    """Both in one unit. The room is rounded down, so that a request for it fits."""
    if resource == CPU:
        return f"{asked / 1000:.12g}", f"{room / 1000:.12g}"
    if resource not in (MEMORY, EPHEMERAL_STORAGE) and not resource.startswith("hugepages-"):
        return str(asked), str(room)
    if asked % 2**30 == 0 and room >= 2**30:
        return f"{asked // 2**30}Gi", f"{room * 4 // 2**30 / 4:.12g}Gi"  # quarters are whole bytes
    return f"{-(-asked // 2**20)}Mi", f"{room // 2**20}Mi"


def split_fix(reason: str) -> tuple[str, str]:
    """The fix that a pending pod's reason leads with, as a sentence or nothing, and the rest."""
    lead, mark, rest = reason.partition(NO_LAUNCH)
    if not mark or not (fix := lead.removeprefix("Fix: ").strip()) or not lead.startswith("Fix: "):
        return "", reason
    return fix[0].upper() + fix[1:], mark + rest
