"""`kubestow backtest`: what Kubestow would have cost over a recorded history."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from kubestow.cli.backtest_options import (
    BOOT_SECONDS,
    BootOption,
    FixedNodesOption,
    WhatIfOption,
    fixed_selectors,
)
from kubestow.cli.controller_options import served_configuration
from kubestow.cli.errors import UserError, say_all, user_errors
from kubestow.cli.options import CatalogOption, ConfigOption, Output
from kubestow.cli.prices import PriceChoice, PricesOption, in_dollars, load_catalog
from kubestow.cli.provider_flags import ProviderFlags, catalog_flags, with_provider_flags
from scheduler.parsing.source import InputError

if TYPE_CHECKING:
    from kubestow.offline.backtest.engine import Backtest


@with_provider_flags(catalog_flags)
def backtest(
    *,
    history: Annotated[
        str, typer.Argument(metavar="HISTORY", help="What `kubestow record` wrote, or - for standard input.")
    ],
    files: WhatIfOption = None,
    catalog: CatalogOption = None,
    prices: PricesOption = None,
    provider_flags: ProviderFlags,
    config: ConfigOption = None,
    boot_seconds: BootOption = BOOT_SECONDS,
    fixed_nodes: FixedNodesOption = None,
    output: Annotated[Output, typer.Option("-o", "--output", help="The format of the result.")] = "table",
) -> None:
    """The history's pods go through the controller's own loops, with its defaults, on a virtual clock.
    No cluster or cloud is contacted, unless --prices names one.
    """
    if history == "-" and "-" in (files or ()):
        raise UserError("the history and -f cannot both be standard input")
    selectors = fixed_selectors(fixed_nodes)

    from kubestow.controller.settings import Settings
    from kubestow.offline.backtest.engine import Backtest
    from kubestow.offline.backtest.objects import what_if_documents
    from kubestow.offline.backtest.player import BacktestOptions
    from kubestow.offline.history.prices import first_objects, node_zones, stored_prices
    from kubestow.offline.history.reader import read_history
    from kubestow.offline.manifests.own_types import pools_and_types
    from kubestow.output.report import backtest as report

    warnings: list[str] = []
    settings = Settings(served_configuration(config, None, None, warnings.append))
    with user_errors(InputError):
        end = _checked_end(history)
        what_if, events = what_if_documents(files or (), warnings), read_history(history, warnings)
        stored, events = (None, events) if catalog or prices else stored_prices(events, warnings)
        opening, events = first_objects(events)
        start, choice = pools_and_types(opening, what_if), PriceChoice(prices, catalog, provider_flags)
        chosen = in_dollars(load_catalog(choice, start, node_zones(opening), stored), "backtest")
        del opening
        warnings += (*start.warnings, *chosen.warnings)
        options = BacktestOptions(settings, chosen, boot_seconds, selectors)
        first = next(events)
        with Backtest(first.time, options, what_if) as test, _progress(test, end):
            for event in itertools.chain([first], events):
                test.feed(event)
            for warning in warnings:
                test.warnings.add(warning)
            result = test.finish()
    if output == "html":
        from kubestow.output.page.backtest import print_html

        print_html(result)
    else:
        (report.print_json if output == "json" else report.print_table)(result)
    say_all(result.warnings, result.assumptions if output != "table" else ())


def _checked_end(history: str) -> float | None:
    """Reads a file through, so that a bad line is reported before minutes are spent. None for a pipe."""
    from kubestow.offline.backtest.engine import check_pause
    from kubestow.offline.history.reader import read_history

    end = None
    for event in read_history(history, []) if history != "-" and os.path.isfile(history) else ():
        check_pause(event.time if end is None else end, event)
        end = event.time
    return end


@contextlib.contextmanager
def _progress(test: "Backtest", end: float | None) -> Iterator[None]:
    """A line on a terminal, which goes when the backtest ends."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live

    start = test.now

    def line() -> str:
        whole = "" if end is None else f" of {(end - start) / 3600:,.1f}"
        return f"Played {(test.now - start) / 3600:,.1f}{whole} hours"

    with Live(console=Console(stderr=True, highlight=False), get_renderable=line, transient=True):
        yield
