"""`kubestow plan`: what Kubestow would launch and place, without changing anything."""

import math
import time
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubestow.cli.errors import UserError, say, user_errors
from kubestow.cli.options import CatalogOption, ConfigOption, KubeconfigOption, live_snapshot, offline_catalog

if TYPE_CHECKING:
    from kubestow.report.plan import PlanReport
    from kubestow.snapshot import Snapshot
    from scheduler.config.profile import Configuration

_SHORTEST_REPACK = 2.0


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


FilesOption = Annotated[
    list[str] | None,
    typer.Option(
        "-f", "--filename", metavar="FILE|DIR|-", help="Manifests or a dump, in YAML or JSON. Repeatable."
    ),
]
TimeLimitOption = Annotated[
    float, typer.Option("--time-limit", metavar="SECONDS", help="How long to search for a cheaper plan.")
]
RepackOption = Annotated[
    bool,
    typer.Option("--repack", help="Also move running pods, to remove or replace nodes that cost too much."),
]
OutputOption = Annotated[Output, typer.Option("-o", "--output", help="The format of the plan.")]


def plan(
    files: FilesOption = None,
    kubeconfig: KubeconfigOption = None,
    repack: RepackOption = False,
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    time_limit: TimeLimitOption = 10.0,
    output: OutputOption = Output.TABLE,
) -> None:
    """Show the nodes that Kubestow would launch, and where each pod would go.

    Nothing is changed. With -f alone no cluster is contacted; with --kubeconfig as well, the manifests
    are planned on top of the cluster. Without -f, the current cluster is read.
    """
    if not math.isfinite(time_limit) or time_limit < 0:
        raise UserError(f"--time-limit must be a number of seconds, 0 or more, not {time_limit:g}")
    prices = offline_catalog(catalog)
    snapshot = _read(files or [], kubeconfig)
    configuration = _configuration(config, kubeconfig, snapshot)

    from autoscaler.plan import Options
    from kubestow.planning.market import add_market
    from kubestow.planning.proposal import propose
    from kubestow.report.plan import plan_report

    add_market(snapshot, prices)
    started = time.monotonic()
    options = Options(time_limit=time_limit / 2 if repack else time_limit, greedy_only=time_limit == 0)
    proposal = propose(snapshot, configuration.profile_for, options)
    now = datetime.now(UTC)
    if repack:
        from kubestow.planning.repacking import with_repack

        left = max(time_limit - (time.monotonic() - started), time_limit / 2, _SHORTEST_REPACK)
        proposal = with_repack(snapshot.cluster, proposal, configuration.profile_for, left, now.timestamp())
    _show(plan_report(snapshot, proposal, now), output)


def _read(files: list[str], kubeconfig: Path | None) -> "Snapshot":
    from kubestow.manifests.errors import ManifestError
    from kubestow.manifests.load import load_manifests

    snapshot = live_snapshot(kubeconfig) if kubeconfig or not files else None
    if snapshot is not None and not files:
        return snapshot
    with user_errors(ManifestError):
        return load_manifests(files, snapshot)


def _configuration(path: Path | None, kubeconfig: Path | None, snapshot: "Snapshot") -> "Configuration":
    from kubestow.cli.config import load_configuration
    from scheduler.config.errors import ConfigError
    from scheduler.config.profile import default_configuration

    if path is None:
        return default_configuration()
    with user_errors(ConfigError):
        loaded = load_configuration(path, kubeconfig=kubeconfig)
    snapshot.warnings += loaded.warnings
    if any(profile.metrics_source for profile in loaded.configuration.profiles):
        snapshot.assume("No metrics are read for a plan, so load-aware scores go by requests.")
    return loaded.configuration


def _show(report: "PlanReport", output: Output) -> None:
    if output is Output.TABLE:
        from kubestow.report.plan_table import print_table

        print_table(report)
        return
    from kubestow.report.plan_json import print_json

    print_json(report)
    # Whoever pipes the plan into a program would otherwise never see these.
    for warning in report.warnings:
        say(f"warning: {warning}")
    for assumption in report.assumptions:
        say(f"note: {assumption}")
