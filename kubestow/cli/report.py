"""`kubestow report`: the ConsolidationReports."""

import asyncio
import contextlib
import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubestow.cli.errors import UserError, user_errors
from kubestow.cli.options import KubeconfigOption

if TYPE_CHECKING:
    from autoscaler.api.report import ConsolidationReport
    from kubestow.kube.client import Client


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


def report(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One report, in full.")] = None,
    kubeconfig: KubeconfigOption = None,
    watch: Annotated[
        bool, typer.Option("-w", "--watch", help="Go on printing reports as they change.")
    ] = False,
    output: Annotated[Output, typer.Option("-o", "--output", help="The format.")] = Output.TABLE,
) -> None:
    """List the repacks, and show the newest in full."""
    from kubestow.kube.errors import KubeError

    with user_errors(KubeError), contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_run(name, kubeconfig, watch, output))


async def _run(name: str | None, kubeconfig: Path | None, watch: bool, output: Output) -> None:
    from autoscaler.api.base import InvalidResource
    from kubestow.controller.repack.reports import decode_report
    from kubestow.kube.client import Client
    from kubestow.kube.discovery import Discovery
    from kubestow.kube.resources import CONSOLIDATION_REPORTS

    async with Client.from_kubeconfig(kubeconfig) as client:
        await Discovery(client).require(CONSOLIDATION_REPORTS, "Kubestow's resources are not installed in it")
        with user_errors(InvalidResource):
            found = [decode_report(raw) for raw in await client.list_raw(CONSOLIDATION_REPORTS)]
        if watch:
            await _watch(client, name, output)
        chosen = [each for each in found if name in (None, each.metadata.name)]
        if name is not None and not chosen:
            raise UserError(f"there is no ConsolidationReport {name}; `kubestow report` lists them")
        _show(sorted(chosen, key=_last_change), name, output)


def _last_change(report: "ConsolidationReport") -> str:
    return report.status.finish_time or report.metadata.creation_timestamp or ""


def _show(reports: list["ConsolidationReport"], name: str | None, output: Output) -> None:
    from kubestow.report import consolidation

    if output is Output.JSON:
        items = [each.to_json() for each in reports]
        print(json.dumps(items[0] if name else {"items": items}, indent=2))
    elif not reports:
        print("There are no reports yet. The first is written once Kubestow owns a node.")
    else:
        if name is None:
            print(consolidation.HEADING, *map(consolidation.summary_row, reports), "", sep="\n")
        screen = consolidation.console()
        for part in consolidation.details(reports[-1]):
            screen.print(part)


async def _watch(client: "Client", name: str | None, output: Output) -> None:
    from kubestow.controller.repack.reports import decode_report
    from kubestow.kube.informer import Informer
    from kubestow.kube.resources import CONSOLIDATION_REPORTS
    from kubestow.report.consolidation import HEADING, summary_row

    shown: dict[str, str] = {}

    def seen(report: "ConsolidationReport") -> None:
        line = json.dumps(report.to_json()) if output is Output.JSON else summary_row(report)
        if name in (None, report.metadata.name) and shown.get(report.metadata.name) != line:
            shown[report.metadata.name] = line
            print(line, flush=True)

    if output is Output.TABLE:
        print(HEADING, flush=True)
    await Informer(
        client, CONSOLIDATION_REPORTS, decode_report, seen, lambda key, _: shown.pop(key, None)
    ).run()
