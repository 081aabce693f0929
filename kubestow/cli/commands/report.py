"""`kubestow report`: the ConsolidationReports and the cost ledger."""

import asyncio
import contextlib
import json
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from autoscaler.api.base import InvalidResource, parse
from autoscaler.api.report import ConsolidationReport, Outcome
from autoscaler.cost.ledger import CostLedger
from autoscaler.prepaid import offerings_at
from kubestow.cli.errors import UserError, say, say_all, user_errors
from kubestow.cli.options import CatalogOption, KubeconfigOption
from kubestow.cli.prices import PriceChoice, PricesOption, load_catalog
from kubestow.cli.provider_flags import ProviderFlags, catalog_flags, with_provider_flags
from kubestow.controller.cost.store import read_ledger
from kubestow.controller.settings import DEFAULT_NAMESPACE
from kubestow.kube.client import Client
from kubestow.kube.discovery import Discovery
from kubestow.kube.errors import Forbidden, KubeError
from kubestow.kube.informer import Informer
from kubestow.kube.resources import CONSOLIDATION_REPORTS
from kubestow.kube.state import UnreadableState
from kubestow.output.page.history import report_time
from kubestow.output.report import consolidation, cost, terminal

Format = Literal["table", "json", "csv", "html"]
_NO_LEDGER = (
    "there is no cost ledger yet. `kubestow run --cloud` keeps one, and `kubestow doctor` checks that it may"
)
_NOT_INSTALLED = "Install Kubestow's resources with `kubestow crds | kubectl apply -f -`"


@with_provider_flags(catalog_flags)
def report(
    *,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One report, in full.")] = None,
    kubeconfig: KubeconfigOption = None,
    watch: Annotated[
        bool, typer.Option("-w", "--watch", help="Go on printing reports as they change.")
    ] = False,
    output: Annotated[Format, typer.Option("-o", "--output", help="The format.")] = "table",
    catalog: CatalogOption = None,
    prices: PricesOption = None,
    provider_flags: ProviderFlags,
) -> None:
    """-o csv prints the cost by workload. -o html writes a page with the nodes and pending pods too."""
    if output == "csv" and (watch or name):
        raise UserError("-o csv prints the cost by workload. Leave out the report's name and --watch")
    if watch and output == "html":
        raise UserError("--watch prints table or json. `kubestow run` serves a current page on --listen")
    if (catalog or prices) and output != "html":
        say("note: reports and the ledger keep the prices of their time. Other prices apply to -o html")
    with user_errors(KubeError), contextlib.suppress(KeyboardInterrupt):
        asyncio.run(
            _run(name, kubeconfig, watch, output, PriceChoice(prices, catalog, provider_flags, kubeconfig))
        )


async def _run(
    name: str | None, kubeconfig: Path | None, watch: bool, output: Format, prices: PriceChoice
) -> None:
    async with Client.from_kubeconfig(kubeconfig) as client:
        if output == "csv":
            if (ledger := await read_ledger(client, DEFAULT_NAMESPACE)) is None:
                raise UserError(_NO_LEDGER)
            print(cost.as_csv(ledger), end="")
            if not ledger.has_prices:
                say(f"warning: the time without prices is left out. {cost.NO_PRICES}")
            return
        discovery = Discovery(client)
        if output != "html":  # A scheduler alone has nodes and pending pods to show, too.
            await discovery.require(CONSOLIDATION_REPORTS, _NOT_INSTALLED)
        found = await _list(client) if await discovery.find(CONSOLIDATION_REPORTS) else []
        chosen = [each for each in found if name in (None, each.metadata.name)]
        if name is not None and not chosen:
            raise UserError(f"there is no ConsolidationReport {name}; `kubestow report` lists them")
        if watch:
            await _watch(client, name, output)
        elif output == "html":
            await _print_page(client, found, name, prices)
        else:
            _show(chosen, None if name else await _ledger(client), name, output)


async def _ledger(client: Client) -> CostLedger | None:
    try:
        return await read_ledger(client, DEFAULT_NAMESPACE)
    except (Forbidden, UnreadableState) as error:
        say(f"warning: the cost is left out: {error}")
        return None


async def _list(client: Client) -> list[ConsolidationReport]:
    """The oldest first."""
    found = []
    for raw in await client.list_raw(CONSOLIDATION_REPORTS):
        stored = json.loads(bytes(raw))
        try:
            found.append(parse(ConsolidationReport, stored))
        except InvalidResource as error:
            say(f"warning: ConsolidationReport {stored['metadata']['name']} is left out: {error}")
    return sorted(found, key=report_time)


async def _print_page(
    client: Client, reports: list[ConsolidationReport], featured: str | None, prices: PriceChoice
) -> None:
    from kubestow.offline.live_cluster import read_cluster
    from kubestow.output.page.gather import cluster_page
    from kubestow.output.page.render import print_html
    from kubestow.output.page.work import finished

    snapshot = await read_cluster(client)
    if (
        prices.source or prices.file or DEFAULT_NAMESPACE in snapshot.stored_catalogs
    ):  # or else the claims' own
        loaded = await asyncio.to_thread(load_catalog, prices, snapshot)
        snapshot.cluster.put(offerings_at(snapshot.cluster, loaded, time.time()))
    say_all(snapshot.warnings)
    ledger = await _ledger(client)
    work = cluster_page(
        snapshot.cluster, reports, time.time(), ledger=ledger, featured=featured, notes=snapshot.warnings
    )
    print_html(finished(work))


def _show(
    reports: list[ConsolidationReport], ledger: CostLedger | None, name: str | None, output: Format
) -> None:
    if output == "json":
        items = [consolidation.as_json(each) for each in reports]
        whole = {"items": items} | ({} if ledger is None else {"cost": cost.as_json(ledger)})
        print(json.dumps(items[0] if name else whole, indent=2))
        return
    screen = terminal.console()
    if not reports:
        print("There are no reports yet. The first follows a search for a repack of Kubestow's nodes.")
    else:
        if name is None:
            print(consolidation.HEADING, *map(consolidation.summary_row, reports), "", sep="\n")
        running = [each for each in reports if each.status.outcome is Outcome.RUNNING and each.spec.steps]
        for part in consolidation.details((running or reports)[-1]):
            screen.print(part)
    for part in () if ledger is None else ("", *cost.tables(ledger)):
        screen.print(part)


async def _watch(client: Client, name: str | None, output: Format) -> None:
    from kubestow.controller.disruption.reports import decode_report

    shown: dict[str, str] = {}

    def seen(report: ConsolidationReport) -> None:
        line = (
            json.dumps(consolidation.as_json(report))
            if output == "json"
            else consolidation.summary_row(report)
        )
        if name in (None, report.metadata.name) and shown.get(report.metadata.name) != line:
            shown[report.metadata.name] = line
            print(line, flush=True)

    if output == "table":
        print(consolidation.HEADING, flush=True)
    await Informer(
        client, CONSOLIDATION_REPORTS, decode_report, seen, lambda key, _: shown.pop(key, None)
    ).run()
