"""Lengths of time as Go writes them, such as `1m30s`."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)")
_WHOLE = re.compile(f"(?:{_PART.pattern})+|0")


def checked_duration(value: object) -> str:
    """Raises ValueError unless the value is a duration."""
    if not isinstance(value, str) or not _WHOLE.fullmatch(value):
        raise ValueError(f"{value!r} is not a duration; write one such as 15s or 1m30s")
    return value


def seconds(duration: str) -> float:
    parts = _PART.findall(checked_duration(duration))
    return sum(float(number) * _UNITS[unit] for number, unit in parts)
