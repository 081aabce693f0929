"""`kubestow plan`: what Kubestow would launch and place, without changing anything."""

import math
from datetime import UTC, datetime
from typing import Annotated

import typer

from autoscaler.provisioning.plan import Options
from kubestow.cli.errors import UserError, say_all
from kubestow.cli.numbers import MIN_SAVING, MOVE_PRICE, YOUNG_SAVING
from kubestow.cli.options import CatalogOption, ConfigOption, KubeconfigOption, Output
from kubestow.cli.prices import PriceChoice, PricesOption, load_catalog
from kubestow.cli.provider_flags import ProviderFlags, catalog_flags, with_provider_flags
from kubestow.cli.snapshots import FilesOption, TimeLimitOption, read_input

_DEFAULTS = Options()


@with_provider_flags(catalog_flags)
def plan(
    *,
    files: FilesOption = None,
    kubeconfig: KubeconfigOption = None,
    repack: Annotated[
        bool,
        typer.Option(
            "--repack", help="Also move running pods, to remove or replace nodes that cost too much."
        ),
    ] = False,
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    prices: PricesOption = None,
    provider_flags: ProviderFlags,
    time_limit: TimeLimitOption = 10.0,
    preference_price: Annotated[
        float, typer.Option(metavar="COST", help="What a preference of weight 100 is worth an hour.")
    ] = _DEFAULTS.preference_price,
    move_price: float = MOVE_PRICE,
    min_saving: float = MIN_SAVING,
    young_saving: float = YOUNG_SAVING,
    output: Annotated[Output, typer.Option("-o", "--output", help="The format of the plan.")] = "table",
) -> None:
    """Nothing is changed. With -f alone no cluster is contacted; with --kubeconfig as well, the manifests
    are planned on top of the cluster. Without -f, the current cluster is read.
    """
    if not math.isfinite(preference_price) or preference_price < 0:
        raise UserError(f"--preference-price must be a cost an hour, 0 or more, not {preference_price:g}")
    snapshot, configuration = read_input(files, kubeconfig, config, with_workloads=True)

    from autoscaler.repack.options import RepackOptions
    from kubestow.offline.plan.inventory import add_offerings
    from kubestow.offline.plan.leaving import let_leaving_nodes_go
    from kubestow.offline.plan.search import PlanSearch
    from kubestow.offline.workloads.review import quota_refusals, without_requests
    from kubestow.output.report.plan_json import print_json
    from kubestow.output.report.plan_range import searched_report
    from kubestow.output.report.plan_table import print_table

    add_offerings(snapshot, load_catalog(PriceChoice(prices, catalog, provider_flags, kubeconfig), snapshot))
    let_leaving_nodes_go(snapshot)
    snapshot.warnings += without_requests(snapshot.cluster, snapshot.declared, running_too=repack)
    snapshot.warnings += quota_refusals(snapshot.cluster, snapshot.declared).values()
    now = datetime.now(UTC)
    options = Options(
        time_limit=time_limit,
        greedy_only=time_limit == 0,
        preference_price=preference_price,
        instance_bound=output == "json",
    )
    saving = RepackOptions(
        move_price=move_price, min_saving_share=min_saving, young_saving_share=young_saving
    )
    search = PlanSearch(configuration.profile_for, options, saving if repack else None, now.timestamp())
    report = searched_report(snapshot, search, now)
    if output == "table":
        print_table(report)
        return
    if output == "html":
        from kubestow.output.page.gather import plan_page
        from kubestow.output.page.render import print_html

        print_html(plan_page(snapshot.cluster, report))
    else:
        print_json(report)
    # Whoever pipes the plan into a program would otherwise never see these.
    say_all(report.warnings, report.assumptions)
