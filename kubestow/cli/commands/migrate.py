"""`kubestow migrate`: moves the pods of another autoscaler's nodes onto Kubestow's, or back."""

import asyncio
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from autoscaler.api.base import InvalidResource, parse
from autoscaler.api.migration import Direction, Migration, MigrationPhase, MigrationSpec
from autoscaler.migration.scope import scope_of
from autoscaler.pool import Pool
from cloud.offerings import Catalog
from kubestow.cli.errors import UserError, say, say_all, user_errors
from kubestow.cli.options import CatalogOption, ConfigOption, KubeconfigOption
from kubestow.cli.prices import PriceChoice, PricesOption, load_catalog
from kubestow.cli.provider_flags import ProviderFlags, catalog_flags, with_provider_flags
from kubestow.cli.snapshots import read_input
from kubestow.controller.migration.karpenter import pool_of
from kubestow.install.migrate.preview import MigrationPreview, keep_to_own_pools, preview
from kubestow.install.migrate.progress import Unattended, follow, request
from kubestow.install.migrate.survey import MigrationSurvey, survey
from kubestow.kube.client import Client
from kubestow.kube.errors import KubeError
from kubestow.kube.resources import MIGRATIONS
from kubestow.offline.plan.inventory import add_offerings
from kubestow.offline.plan.pool_notes import lacking_dra
from kubestow.offline.snapshot import Snapshot
from kubestow.output.report.migration import blocked_lines, closing_lines, preview_lines, progress_line
from kubestow.wording import printable
from scheduler.config.profile import Configuration

BLOCKED, UNATTENDED, INTERRUPTED = 1, 3, 130
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_FLAG_OF_FIELD = {"spec.atOnce": "--at-once", "spec.nodeSelector": "--selector"}


@with_provider_flags(catalog_flags)
def migrate(
    *,
    pool: Annotated[
        str, typer.Argument(metavar="POOL", help="Karpenter's NodePool. With --selector, any name.")
    ],
    selector: Annotated[
        str | None,
        typer.Option("-l", "--selector", metavar="KEY=VALUE,...", help="The labels of a node group's nodes."),
    ] = None,
    at_once: Annotated[
        str | None,
        typer.Option(
            "--at-once",
            metavar="N|N%",
            help="How many nodes may be emptied at a time, in place of the pool's budgets or 10%.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the steps, the cost and the blockers, and change nothing.")
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Begin no further node.")] = False,
    reverse: Annotated[
        bool, typer.Option("--reverse", help="Move the pods back, and restore Karpenter's pool.")
    ] = False,
    wait: Annotated[bool, typer.Option("--wait/--no-wait", help="Show the progress until it ends.")] = True,
    kubeconfig: KubeconfigOption = None,
    catalog: CatalogOption = None,
    prices: PricesOption = None,
    provider_flags: ProviderFlags,
    config: ConfigOption = None,
) -> None:
    """The controller does the work, so the command may be ended and run again at any time. Exits 0 when it
    is done or stopped, 1 when nodes are blocked, 2 when it cannot begin, and 3 when it cannot be followed.
    """
    if not _NAME.fullmatch(pool):
        raise UserError(f"POOL must be at most 63 lower-case letters, digits, '-' and '.', not {pool!r}")
    if stop and (reverse or dry_run):
        raise UserError(
            "--stop stops a migration in either direction; give it without --reverse or --dry-run"
        )
    given = _given_spec(pool, selector, at_once)
    with user_errors(KubeError, InvalidResource):
        found = asyncio.run(_survey(kubeconfig))
        wanted = _wanted(found, pool, given, stop=stop, reverse=reverse)
        if (obstacle := found.why_not_carried_out()) and not (dry_run or stop):
            raise UserError(obstacle)
        say_all([obstacle] if obstacle else [])
        stored = (found.migrations or {}).get(pool)
        if stored and stored.phase and stored.phase.is_final and (stop or (reverse and stored.reverses)):
            _show(closing_lines(stored))
            return
        if not stop:
            snapshot, configuration = read_input(None, kubeconfig, config)
            offered = load_catalog(PriceChoice(prices, catalog, provider_flags, kubeconfig), snapshot)
            seen = _preview(found, wanted, snapshot, offered, configuration)
            _show(preview_lines(seen, with_steps=dry_run))
            if dry_run:
                raise typer.Exit(BLOCKED if seen.rehearsal.blocked else 0)
        try:
            asyncio.run(_carry_out(kubeconfig, wanted, wait=wait and not obstacle))
        except KeyboardInterrupt:
            say(f"note: the controller goes on. To stop it, run `kubestow migrate {pool} --stop`")
            raise typer.Exit(INTERRUPTED) from None
        except Unattended as error:
            say(f"error: {error}\nnote: the migration is stored. To follow it, run the same command again")
            raise typer.Exit(UNATTENDED) from None


def _given_spec(pool: str, selector: str | None, at_once: str | None) -> MigrationSpec:
    labels: dict[str, str] = {}
    for term in () if selector is None else selector.split(","):
        key, equals, value = (each.strip() for each in term.replace("==", "=").partition("="))
        if not equals or key.endswith("!") or labels.setdefault(key, value) != value:
            raise UserError(f"--selector takes KEY=VALUE pairs, each key once, not {term.strip()!r}")
    try:
        spec = parse(
            Migration, {"metadata": {"name": pool}, "spec": {"nodeSelector": labels, "atOnce": at_once}}
        )
    except InvalidResource as error:
        flag = next(flag for field, flag in _FLAG_OF_FIELD.items() if error.field.startswith(field))
        raise UserError(f"{flag}: {error.problem}") from None
    if at_once is not None and not int(at_once.rstrip("%")):
        raise UserError("--at-once must be above 0. To pause a migration, use --stop")
    return spec.spec


async def _survey(kubeconfig: Path | None) -> MigrationSurvey:
    async with Client.from_kubeconfig(kubeconfig) as client:
        return await survey(client)


def _wanted(
    found: MigrationSurvey, name: str, given: MigrationSpec, *, stop: bool, reverse: bool
) -> Migration:
    """What is not given again stays as it was stored."""
    if (stored := (found.migrations or {}).get(name)) is None:
        if stop or reverse:
            raise UserError(f"there is no migration {name}; `kubectl get migrations.kubestow.io` lists them")
        if given.node_selector and name in found.karpenter_pools:
            raise UserError(
                f"{name} is a NodePool of Karpenter's; leave out --selector, or choose another name"
            )
        return parse(Migration, {"metadata": {"name": name}, "spec": given.to_json()})
    if given.node_selector and given.node_selector != stored.spec.node_selector:
        raise UserError(f"the migration {name} has other nodes; leave out --selector, or choose another name")
    direction = stored.spec.direction if stop else Direction.REVERSE if reverse else Direction.FORWARD
    changes = {"direction": direction, "stopped": stop, "at_once": given.at_once or stored.spec.at_once}
    return stored.model_copy(update={"spec": stored.spec.model_copy(update=changes)})


def _preview(
    found: MigrationSurvey,
    wanted: Migration,
    snapshot: Snapshot,
    catalog: Catalog,
    configuration: Configuration,
) -> MigrationPreview:
    cluster = snapshot.cluster
    say_all(snapshot.warnings)
    pools = [each for each in cluster.all(Pool).values() if each.name in found.pools]
    add_offerings(snapshot, catalog)
    keep_to_own_pools(cluster, pools)
    say_all(list(lacking_dra(cluster, pools)))
    scope = scope_of(
        wanted, pool_of(None if wanted.spec.node_selector else found.karpenter_pools.get(wanted.name))
    )
    if not scope.reverses and (obstacle := next(found.obstacles(cluster, scope), "")):
        raise UserError(obstacle)
    seen = preview(cluster, scope, configuration.profile_for, time.time())
    if seen.fits_nowhere and wanted.metadata.uid is None:
        blocked = ((name, each.detail, each.remedy) for name, each in seen.rehearsal.blocked.items())
        lines = (f"no pod of {wanted.name} could move, so nothing was changed", *blocked_lines(blocked))
        raise UserError("\n".join(map(printable, lines)))
    return seen


async def _carry_out(kubeconfig: Path | None, wanted: Migration, *, wait: bool) -> None:
    async with Client.from_kubeconfig(kubeconfig) as client:
        current = await request(client, wanted.name, wanted.spec)
        if not wait:
            _show([f"It is stored. `kubectl get {MIGRATIONS} {wanted.name}` shows its progress."])
            return
        shown = ""
        async for current in follow(client, wanted.name, lambda trouble: say_all([trouble])):
            if current.phase is MigrationPhase.RUNNING and (line := progress_line(current)) != shown:
                _show([f"{time.strftime('%H:%M:%S')}  {(shown := line)}"])
    _show(closing_lines(current))
    if current.phase is MigrationPhase.BLOCKED:
        raise typer.Exit(BLOCKED)


def _show(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)
