"""`kubestow run`: turns flags into a controller's settings, and starts it."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from cloud.offerings import Catalog
from cloud.plugin import Cloud
from kubestow.cli.backtest_options import (
    BOOT_SECONDS,
    BootOption,
    FixedNodesOption,
    WhatIfOption,
    fixed_selectors,
)
from kubestow.cli.controller_options import (
    ListenOption,
    SchedulerNameOption,
    ServeOthersOption,
    ShadowOption,
    served_configuration,
)
from kubestow.cli.errors import UserError, user_errors
from kubestow.cli.numbers import (
    MIN_SAVING,
    MOVE_PRICE,
    YOUNG_SAVING,
    cost_flag,
    interval_flag,
    seconds_flag,
)
from kubestow.cli.options import CatalogOption, ConfigOption, KubeconfigOption
from kubestow.cli.prices import catalog_reader, fetch_catalog, in_dollars
from kubestow.cli.process import run_controller, run_shadow
from kubestow.cli.provider_flags import NO_CLOUD, CloudOption, ProviderFlags, shadowed, with_provider_flags
from kubestow.cli.scheduler_flags import HONOURED, SchedulerFlags
from kubestow.controller.settings import Preempt, Settings
from kubestow.kube.client import Client
from kubestow.kube.lanes import Limits
from kubestow.observability.logs import configure_logging
from kubestow.webhook.settings import Webhook
from scheduler.config.profile import default_configuration
from scheduler.parsing.source import InputError

if TYPE_CHECKING:
    from kubestow.offline.shadow.worker import ShadowInputs

log = logging.getLogger(__name__)

_DEFAULTS = Settings(default_configuration())


class Command(TyperCommand):
    """Reads kube-scheduler's flags first, because Typer does not know Go's spellings."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.obj = SchedulerFlags(args, os.environ)
        return super().parse_args(ctx, ctx.obj.rest)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section(
            "kube-scheduler's flags, as --NAME=VALUE (its others are warned of or refused)"
        ):
            formatter.write_dl([(f"--{name}", flag.help) for name, flag in HONOURED.items()])


@with_provider_flags()
def run(
    *,
    invocation: typer.Context,
    kubeconfig: KubeconfigOption = None,
    cloud: CloudOption = NO_CLOUD,
    scheduler_name: SchedulerNameOption = None,
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    listen: ListenOption = None,
    provider_flags: ProviderFlags,
    shadow: ShadowOption = False,
    files: WhatIfOption = None,
    boot_seconds: BootOption = BOOT_SECONDS,
    fixed_nodes: FixedNodesOption = None,
    preempt: Annotated[
        Preempt, typer.Option(help="Whether to preempt before waiting for a new node.")
    ] = _DEFAULTS.preempt,
    serve_other_schedulers: ServeOthersOption = _DEFAULTS.serve_other_schedulers,
    time_limit: float = seconds_flag(_DEFAULTS.time_limit, "How long the solver searches for each batch."),
    preference_price: float = cost_flag(
        _DEFAULTS.preference_price, "What a preference of weight 100 is worth an hour."
    ),
    batch_idle: float = seconds_flag(
        _DEFAULTS.batch_idle, "A batch closes after this long without a new pod."
    ),
    batch_longest: float = seconds_flag(
        _DEFAULTS.batch_longest, "A batch closes after this long in any case."
    ),
    registration_timeout: float = seconds_flag(
        _DEFAULTS.registration_timeout,
        "A node not ready this long after its launch is replaced. A fifth is the settling time.",
    ),
    collect_interval: float = interval_flag(
        _DEFAULTS.collect_interval, "The pause between garbage collections."
    ),
    node_class_interval: float = interval_flag(
        _DEFAULTS.node_class_interval, "How often node classes are looked up again."
    ),
    replace_on_rebalance: Annotated[
        bool, typer.Option(help="The default for pools' disruption.replaceOnRebalance.")
    ] = _DEFAULTS.replace_on_rebalance,
    repack_interval: float = seconds_flag(
        _DEFAULTS.repack_interval, "The pause between repacks; 0 for none."
    ),
    repack_time_limit: float = seconds_flag(_DEFAULTS.repack.time_limit, "How long a repack searches."),
    repack_dry_run: Annotated[
        bool, typer.Option(help="Report repacks of its own nodes, and make none.")
    ] = False,
    move_price: float = MOVE_PRICE,
    min_saving: float = MIN_SAVING,
    young_saving: float = YOUNG_SAVING,
    move_timeout: float = seconds_flag(
        _DEFAULTS.move_timeout, "A repack is rolled back when one pod's move takes this long."
    ),
    webhook: Annotated[
        str | None,
        typer.Option(
            metavar="NAMESPACE/NAME", help="Serve admission; names its Secret and its configuration."
        ),
    ] = None,
    webhook_listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The webhook's port.")
    ] = "127.0.0.1:9443",
    log_level: Annotated[str, typer.Option(metavar="LEVEL", help="debug, info, warning or error.")] = "info",
    log_format: Annotated[Literal["json", "text"], typer.Option(help="How logs are written.")] = "json",
) -> None:
    flags: SchedulerFlags = invocation.obj
    with user_errors(ValueError):
        configure_logging("debug" if flags.is_verbose else log_level, flags.log_format or log_format)
    configuration = served_configuration(config, scheduler_name, kubeconfig, log.warning)
    connection = flags.connection(configuration.client_connection, from_file=config is not None)
    election = flags.election(configuration.leader_election)
    for warning in flags.warnings:
        log.warning("%s", warning)
    if shadow and webhook is not None:
        raise UserError("--shadow binds no pods, so it serves no webhook; leave --webhook out")
    if not shadow and (files or fixed_nodes or boot_seconds != BOOT_SECONDS):
        raise UserError("-f, --fixed-nodes and --boot-seconds are for --shadow; add it, or leave them out")
    plugin = None if shadow else provider_flags.choose(cloud)
    if repack_dry_run and not shadow:
        log.warning(
            "--repack-dry-run still binds pods and launches nodes, and looks only at Kubestow's own nodes. "
            "To change nothing and compare with the whole cluster, use --shadow"
        )
    if catalog is not None and plugin is None and not shadow:
        log.warning("--catalog has no effect without --cloud: no node will be launched")
    settings = Settings(
        replace(configuration, client_connection=connection, leader_election=election),
        preempt=preempt,
        serve_other_schedulers=serve_other_schedulers,
        batch_idle=batch_idle,
        batch_longest=batch_longest,
        time_limit=time_limit,
        preference_price=preference_price,
        registration_timeout=registration_timeout,
        collect_interval=collect_interval,
        node_class_interval=node_class_interval,
        replace_on_rebalance=replace_on_rebalance,
        repack_interval=repack_interval,
        repack=replace(
            _DEFAULTS.repack,
            time_limit=repack_time_limit,
            dry_run=repack_dry_run and not shadow,
            move_price=move_price,
            min_saving_share=min_saving,
            young_saving_share=young_saving,
            schedulers=frozenset(profile.name for profile in configuration.profiles),
        ),
        move_timeout=move_timeout,
    )
    source = connection.kubeconfig or kubeconfig

    def connect() -> Client:
        return Client.from_kubeconfig(
            source, limits=Limits(qps=connection.qps or 0, burst=connection.burst or 100)
        )

    @asynccontextmanager
    async def open_cloud() -> AsyncIterator[Cloud | None]:
        if plugin is None:
            yield None
            return
        with provider_flags.inputs(plugin, source, catalog) as inputs:
            provider = plugin.open(inputs)
            yield Cloud(provider, plugin.node_class() if plugin.node_class else None)
            await provider.close()

    listeners = flags.listeners(listen)
    if shadow:
        shadowed(cloud)
        prices = in_dollars(fetch_catalog(cloud, provider_flags, catalog), "--shadow")
        inputs = _shadow_inputs(settings, prices, boot_seconds, fixed_nodes, files)
        return run_shadow(connect, inputs, listeners, catalog_reader(cloud, provider_flags, catalog))
    if webhook is not None:
        namespace, _, name = webhook.partition("/")
        if not (namespace and name):
            raise UserError(f"--webhook takes NAMESPACE/NAME, not {webhook!r}")
        scheduler = scheduler_name or configuration.profiles[0].name
        listeners = replace(listeners, webhook=Webhook(webhook_listen, namespace, name, scheduler))
    return run_controller(connect, open_cloud, settings, listeners)


def _shadow_inputs(
    settings: Settings, prices: Catalog, boot: float, fixed_nodes: list[str] | None, files: list[str] | None
) -> "ShadowInputs":
    from kubestow.offline.backtest.engine import Backtest
    from kubestow.offline.backtest.objects import what_if_documents
    from kubestow.offline.backtest.player import BacktestOptions
    from kubestow.offline.shadow.worker import ShadowInputs

    options, warnings = (
        BacktestOptions(settings, prices, boot, fixed_selectors(fixed_nodes)),
        list(prices.warnings),
    )
    with user_errors(InputError):
        what_if = what_if_documents(files or (), warnings)
        if what_if:
            Backtest(0.0, options, what_if).close()  # so that a bad object ends the command now
    for warning in warnings:
        log.warning("%s", warning)
    return ShadowInputs(options, tuple(what_if))
