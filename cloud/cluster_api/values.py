"""Reads the text of annotations and kubelet flags. Each function raises ValueError, with the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.model.label_syntax import label_key, label_value
from scheduler.model.quantity import parse_amount
from scheduler.model.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint

_EFFECTS = (NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE)


@contextmanager
def at(where: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def items(text: str, separator: str = ",") -> list[str]:
    return [item for each in text.split(separator) if (item := each.strip())]


def pairs(text: str, example: str, sign: str = "=") -> dict[str, str]:
    found = {}
    for item in items(text):
        key, has_sign, value = item.partition(sign)
        if not (has_sign and key.strip()):
            raise ValueError(f"{item!r} is not like {example}")
        found[key.strip()] = value.strip()
    return found


def whole_number(text: str, most: int, least: int = 0) -> int:
    if not (re.fullmatch(r"\+?[0-9]{1,18}", text) and least <= int(text) <= most):
        raise ValueError(f"{text!r} is not a whole number from {least} to {most:,}")
    return int(text)


def amount(resource: str, text: str, most: int) -> int:
    if (found := parse_amount(resource, text)) > most:
        raise ValueError(f"{text} is more than any machine has")
    return found


def labels(text: str) -> dict[str, str]:
    return {label_key(key): label_value(value) for key, value in pairs(text, "team=data").items()}


def taints(text: str) -> Iterator[Taint]:
    for item in items(text):
        named, _, effect = (each.strip() for each in item.partition(":"))
        if effect not in _EFFECTS:
            raise ValueError(
                f"{item!r} is not like team=data:NoSchedule; the effects are {', '.join(_EFFECTS)}"
            )
        key, _, value = named.partition("=")
        yield Taint(label_key(key.strip()), label_value(value.strip()), effect)
