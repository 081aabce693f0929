"""`kubestow run`: the controller."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubestow.cli.errors import UserError, user_errors
from kubestow.cli.options import CatalogOption, ConfigOption, KubeconfigOption, offline_catalog
from kubestow.controller.listeners import Listeners
from kubestow.controller.settings import Preempt, Settings
from kubestow.kube.client import Client
from kubestow.kube.errors import KubeError
from kubestow.kube.lanes import Limits
from kubestow.observability.logs import configure_logging
from scheduler.config.profile import OWN_SCHEDULER, Configuration, default_configuration

if TYPE_CHECKING:
    from kubestow.clouds import Cloud

log = logging.getLogger(__name__)

_DEFAULTS = Settings(default_configuration())


class CloudName(StrEnum):
    AWS = "aws"
    SIMULATED = "simulated"
    NONE = "none"


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def _seconds(help: str) -> Any:
    return typer.Option(metavar="SECONDS", min=0, help=help)


def _duration(help: str) -> Any:
    return typer.Option(metavar="DURATION", help=help)


def run(
    kubeconfig: KubeconfigOption = None,
    cloud: Annotated[
        CloudName, typer.Option(help="Where nodes come from. With none, it only schedules.")
    ] = CloudName.NONE,
    scheduler_name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"The schedulerName to serve. [default: {OWN_SCHEDULER}]"),
    ] = None,
    config: ConfigOption = None,
    catalog: CatalogOption = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Probes and metrics. [default: 127.0.0.1:8080]")
    ] = None,
    cluster_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="On AWS, the cluster's name.")
    ] = None,
    region: Annotated[
        str | None, typer.Option("--region", metavar="NAME", help="On AWS, the region.")
    ] = None,
    interruption_queue: Annotated[
        str | None, typer.Option(metavar="NAME", help="On AWS, the SQS queue of interruption notices.")
    ] = None,
    preempt: Annotated[
        Preempt, typer.Option(help="Whether to preempt before waiting for a new node.")
    ] = _DEFAULTS.preempt,
    serve_other_schedulers: Annotated[
        bool, typer.Option(help="Launch nodes for pods that another scheduler finds unschedulable.")
    ] = _DEFAULTS.serve_other_schedulers,
    time_limit: Annotated[
        float, _seconds("How long the solver searches for each batch.")
    ] = _DEFAULTS.time_limit,
    preference_price: Annotated[
        float,
        typer.Option(metavar="DOLLARS", min=0, help="What a pod's heaviest preference is worth an hour."),
    ] = _DEFAULTS.preference_price,
    batch_idle: Annotated[
        float, _seconds("A batch closes after this long without a new pod.")
    ] = _DEFAULTS.batch_idle,
    batch_longest: Annotated[
        float, _seconds("A batch closes after this long in any case.")
    ] = _DEFAULTS.batch_longest,
    registration_timeout: Annotated[
        float, _seconds("A node that is not ready this long after its launch is replaced.")
    ] = _DEFAULTS.registration_timeout,
    repack_interval: Annotated[
        float, _seconds("The pause between repacks; 0 for none.")
    ] = _DEFAULTS.repack_interval,
    repack_time_limit: Annotated[
        float, _seconds("How long a repack searches.")
    ] = _DEFAULTS.repack.time_limit,
    repack_dry_run: Annotated[bool, typer.Option(help="Report repacks without carrying them out.")] = False,
    move_price: Annotated[
        float,
        typer.Option(metavar="DOLLARS", min=0, help="What a repack must save an hour for each pod moved."),
    ] = _DEFAULTS.repack.move_price,
    min_saving: Annotated[
        float,
        typer.Option(
            metavar="SHARE", min=0, max=1, help="What it must save besides, of the removed nodes' price."
        ),
    ] = _DEFAULTS.repack.min_saving_share,
    move_timeout: Annotated[
        float, _seconds("A repack is rolled back when one pod holds it up this long.")
    ] = _DEFAULTS.move_timeout,
    leader_elect: Annotated[
        bool | None,
        typer.Option(help="Schedule only while holding the lease. [default: on]", show_default=False),
    ] = None,
    leader_elect_lease_duration: Annotated[
        str | None, _duration("How long others wait for a silent leader.")
    ] = None,
    leader_elect_renew_deadline: Annotated[
        str | None, _duration("How long a leader goes on unrenewed.")
    ] = None,
    leader_elect_retry_period: Annotated[str | None, _duration("How often the lease is tried.")] = None,
    log_level: Annotated[str, typer.Option(metavar="LEVEL", help="debug, info, warning or error.")] = "info",
    log_format: Annotated[LogFormat, typer.Option(help="How logs are written.")] = LogFormat.JSON,
) -> None:
    """Schedule pods, and launch and repack the nodes for them."""
    with user_errors(ValueError):
        configure_logging(log_level, "json" if log_format is LogFormat.JSON else "text")
    configuration = _configuration(config, scheduler_name, kubeconfig)
    timings = {
        "lease_duration_seconds": leader_elect_lease_duration,
        "renew_deadline_seconds": leader_elect_renew_deadline,
        "retry_period_seconds": leader_elect_retry_period,
    }
    election: dict[str, Any] = {name: _parse_duration(text) for name, text in timings.items() if text}
    if leader_elect is not None:
        election["enabled"] = leader_elect
    settings = Settings(
        replace(configuration, leader_election=replace(configuration.leader_election, **election)),
        preempt=preempt,
        serve_other_schedulers=serve_other_schedulers,
        batch_idle=batch_idle,
        batch_longest=batch_longest,
        time_limit=time_limit,
        preference_price=preference_price,
        registration_timeout=registration_timeout,
        repack_interval=repack_interval,
        repack=replace(
            _DEFAULTS.repack,
            time_limit=repack_time_limit,
            dry_run=repack_dry_run,
            move_price=move_price,
            min_saving_share=min_saving,
            schedulers=frozenset(profile.name for profile in configuration.profiles),
        ),
        move_timeout=move_timeout,
    )
    connection = settings.configuration.client_connection
    source = connection.kubeconfig or kubeconfig

    def connect() -> Client:
        return Client.from_kubeconfig(
            source, limits=Limits(qps=connection.qps or 0, burst=connection.burst or 100)
        )

    def open_cloud() -> "Cloud | None":
        if cloud is CloudName.NONE:
            return None
        from kubestow import clouds

        if cloud is CloudName.SIMULATED:
            return clouds.simulated(Client.from_kubeconfig(source), offline_catalog(catalog))
        from cloud.aws.options import AwsOptions

        if not cluster_name:
            raise UserError("--cloud aws needs --cluster-name, with which its instances are tagged")
        prices = None if catalog is None else offline_catalog(catalog)
        return clouds.aws(AwsOptions(cluster_name, region, interruption_queue, prices))

    gc.set_threshold(50_000, 20, 100)  # watches make many short-lived objects, and next to no cycles
    asyncio.run(_serve(connect, open_cloud, settings, Listeners(listen or "127.0.0.1:8080")))


def _parse_duration(text: str) -> float:
    from scheduler.config.schema import seconds

    return seconds(text)


def _configuration(path: Path | None, scheduler_name: str | None, kubeconfig: Path | None) -> Configuration:
    if path is None:
        return default_configuration(scheduler_name or OWN_SCHEDULER)
    from kubestow.cli.config import load_configuration
    from scheduler.config.errors import ConfigError

    with user_errors(ConfigError):
        loaded = load_configuration(path, kubeconfig=kubeconfig)
    for warning in loaded.warnings:
        log.warning("%s", warning)
    configuration = loaded.configuration
    if scheduler_name is None or configuration.profile(scheduler_name) is not None:
        return configuration
    if len(configuration.profiles) > 1:
        raise UserError(f"--scheduler-name {scheduler_name} is none of the profiles in {path}; leave it out")
    return replace(configuration, profiles=(replace(configuration.profiles[0], name=scheduler_name),))


async def _serve(
    connect: Callable[[], Client],
    open_cloud: Callable[[], "Cloud | None"],
    settings: Settings,
    listeners: Listeners,
) -> None:
    from cloud.provider import CloudError
    from kubestow.controller.app import Controller
    from kubestow.observability.errors import ListenError

    foreseen = (KubeError, CloudError, ListenError)
    with user_errors(*foreseen):
        client, cloud = connect(), open_cloud()
    running = asyncio.create_task(Controller(client, settings, cloud, listeners).run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    await asyncio.wait([running])
    client.close()
    if cloud is not None:
        await cloud.provider.close()
    if running.cancelled():
        log.info("Stopped")
        return
    error = running.exception()
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, foreseen):
        raise UserError(str(error))
    log.critical("A loop has died, so the controller stops", exc_info=error)
    raise typer.Exit(1)
