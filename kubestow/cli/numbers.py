"""Flags that take a finite number, and those that say what a repack must save."""

import math
from functools import partial
from typing import Any

import typer

from autoscaler.repack.thresholds import (
    DEFAULT_MIN_SAVING_SHARE,
    DEFAULT_MOVE_PRICE,
    DEFAULT_YOUNG_SAVING_SHARE,
)


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number")
    return value


def _number(metavar: str, default: float, help: str, *, least: float = 0, most: float | None = None) -> Any:
    return typer.Option(default, metavar=metavar, min=least, max=most, callback=_finite, help=help)


seconds_flag = partial(_number, "SECONDS")
interval_flag = partial(_number, "SECONDS", least=0.1)
cost_flag = partial(_number, "COST")
share_flag = partial(_number, "SHARE", most=1)


MOVE_PRICE = cost_flag(DEFAULT_MOVE_PRICE, "What a repack must save an hour for each pod moved.")
MIN_SAVING = share_flag(DEFAULT_MIN_SAVING_SHARE, "What it must save besides, of the removed nodes' price.")
YOUNG_SAVING = share_flag(
    DEFAULT_YOUNG_SAVING_SHARE,
    "The most that a pod adds if the saving may not last, of an average pod's cost.",
)
