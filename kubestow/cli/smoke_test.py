"""`kubestow doctor --smoke-test`: say what it will spend, ask, and run it."""

import asyncio
import secrets
import sys
from collections.abc import Callable
from pathlib import Path

from autoscaler.cost_unit import NOT_MONEY
from cloud.findings import Finding
from kubestow.cli.errors import UserError, say, user_errors
from kubestow.cli.prices import PriceChoice, load_catalog
from kubestow.cli.snapshots import read_input
from kubestow.install.smoke_test.objects import CannotSmokeTest, SmokeOptions, SmokePlan, plan_smoke_test
from kubestow.install.smoke_test.run import SmokeTest
from kubestow.kube.client import Client, Object
from kubestow.kube.discovery import Discovery
from kubestow.kube.errors import KubeError
from kubestow.kube.resources import NODE_POOLS
from kubestow.offline.plan.inventory import add_offerings


def new_name() -> str:
    return f"smoke-test-{secrets.token_hex(3)}"


def run_smoke_test(
    kubeconfig: Path | None, pool: str, options: SmokeOptions, report: Callable[[Finding], None], *, yes: bool
) -> None:
    async def pools() -> list[Object]:
        async with Client.from_kubeconfig(kubeconfig) as client:
            return await client.list(NODE_POOLS) if await Discovery(client).find(NODE_POOLS) else []

    async def run(plan: SmokePlan) -> None:
        async with Client.from_kubeconfig(kubeconfig) as client:
            await SmokeTest(client, plan, report).run()

    with user_errors(KubeError):
        snapshot, _ = read_input(None, kubeconfig, None)
        add_offerings(snapshot, catalog := load_catalog(PriceChoice(), snapshot))
        try:
            plan = plan_smoke_test(snapshot.cluster, asyncio.run(pools()), pool, options)
        except CannotSmokeTest as error:
            report(Finding("error", "Smoke test: Prepare", str(error)))
            return
        say(f"\n{_quote(plan)}\nPrices are from {catalog.source}.")
        if not yes and not _agreed():
            raise UserError("the smoke test was not started, and nothing was changed")
        asyncio.run(run(plan))


def _quote(plan: SmokePlan) -> str:
    offering, price, most = plan.cheapest.offering, plan.cheapest.price, plan.most_per_hour
    minutes = plan.options.seconds / 60
    what = (
        f"The smoke test copies NodePool {plan.source} as {plan.options.name}, launches one node from "
        f"it, runs {plan.options.image} in the namespace {plan.options.namespace}, and removes it all.\n"
    )
    if not plan.unit.is_money:
        return (
            f"{what}It expects to use five minutes of one {offering.instance_type.name}, at "
            f"{plan.unit.hourly(price)} an hour. It takes no node above {plan.unit.hourly(most)} an hour, "
            f"and begins to remove it after {minutes:.3g} minutes at the latest.\n{NOT_MONEY}"
        )
    return (
        f"{what}It expects to spend ${price / 12:.3f}: five minutes of one {offering.capacity_type} "
        f"{offering.instance_type.name} at ${price:.4f} an hour.\n"
        f"It takes no node above ${most:.4f} an hour, and begins to remove it after {minutes:.3g} minutes at "
        f"the latest, which is ${most * minutes / 60:.3f}."
    )


def _agreed() -> bool:
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
