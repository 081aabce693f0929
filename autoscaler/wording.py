"""Requirements, taints and amounts as messages spell them."""

from scheduler.model.quantity import format_amount
from scheduler.model.resources import EPHEMERAL_STORAGE, MEMORY
from scheduler.model.selectors import Requirement
from scheduler.model.taints import Taint

_MOST_LISTED = 5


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
    """Like format_amount, but bytes are rounded down to MiB so that they can be read."""
    if resource in (MEMORY, EPHEMERAL_STORAGE) and amount > 2**20:
        amount -= amount % 2**20
    return format_amount(resource, amount)
