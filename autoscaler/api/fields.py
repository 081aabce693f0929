"""The spellings that Kubernetes users know: durations, quantities, percentages and labels."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import AfterValidator, WithJsonSchema

from scheduler.model import durations
from scheduler.model.frozen import FrozenMap, Resources
from scheduler.model.label_syntax import label_key, label_value
from scheduler.model.quantity import format_amount, parse_amount

NEVER = "Never"

_DURATION = r"(\d{1,9}(\.\d{1,9})?[hms])+|0"
_PERCENT = r"(100|\d{1,2})%"


def seconds(duration: str) -> float:
    if not re.fullmatch(_DURATION, duration, re.ASCII):
        raise ValueError(f"{duration!r} is not a duration; write it like 30s, 10m or 1h30m")
    return durations.seconds(duration)


def seconds_or_never(duration: str) -> float | None:
    return None if duration == NEVER else seconds(duration)


def duration_or_never(length: float | None) -> str:
    if length is None:
        return NEVER
    if length and not length % 3600:
        return f"{length // 3600:.0f}h"
    return f"{length:f}".rstrip("0").rstrip(".") + "s"


def amounts(stored: Mapping[str, str]) -> Resources:
    return FrozenMap({name: parse_amount(name, text) for name, text in stored.items()})


def quantities(resources: Mapping[str, int]) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in resources.items()}


def _readable_by(read: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        read(text)
        return text

    return AfterValidator(check)


def _like(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not {what}")
        return text

    return AfterValidator(check)


# The API server's own int-or-string would refuse `cpu: 0.5`; a field with no type takes any scalar.
_NUMBER_OR_TEXT = WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})

Duration = Annotated[str, _readable_by(seconds)]
DurationOrNever = Annotated[str, _readable_by(seconds_or_never)]
Quantity = Annotated[str, _readable_by(lambda text: parse_amount("the resource", text)), _NUMBER_OR_TEXT]
Percent = Annotated[str, _like(_PERCENT, "a percentage like 25%")]
CountOrPercent = Annotated[str, _like(rf"\d{{1,9}}|{_PERCENT}", "a count or a percentage"), _NUMBER_OR_TEXT]
PriceChange = Annotated[
    str, _like(r"(-\d{1,2}|\+\d{1,3})(\.\d{1,6})?%", "a change like -28% or +5%, with its sign")
]
LabelKey = Annotated[str, AfterValidator(label_key)]
LabelValue = Annotated[str, AfterValidator(label_value)]
