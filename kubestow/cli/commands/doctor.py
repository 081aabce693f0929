"""`kubestow doctor`: whether a cluster is fit for a controller with the same flags."""

import asyncio
import json
import sys
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from cloud.findings import Finding
from kubestow.cli.controller_options import (
    HttpsOption,
    ListenOption,
    SchedulerNameOption,
    ServeOthersOption,
    ShadowOption,
    reviews_tokens,
    served_configuration,
)
from kubestow.cli.errors import UserError, user_errors
from kubestow.cli.options import ConfigOption, KubeconfigOption
from kubestow.cli.provider_flags import NO_CLOUD, CloudOption, ProviderFlags, shadowed, with_provider_flags
from kubestow.controller.settings import Settings
from kubestow.install.doctor.checks import examine
from kubestow.install.doctor.installation import Installation
from kubestow.kube.client import Client
from kubestow.kube.discovery import Discovery
from kubestow.kube.errors import KubeError
from kubestow.wording import printable


@with_provider_flags()
def doctor(
    *,
    kubeconfig: KubeconfigOption = None,
    user: Annotated[
        str, typer.Option("--as", metavar="USER", help="Check this user's permissions instead of your own.")
    ] = "",
    cloud: CloudOption = NO_CLOUD,
    scheduler_name: SchedulerNameOption = None,
    config: ConfigOption = None,
    provider_flags: ProviderFlags,
    serve_other_schedulers: ServeOthersOption = True,
    listen: ListenOption = None,
    https: HttpsOption = False,
    shadow: ShadowOption = False,
    smoke_test: Annotated[
        bool, typer.Option("--smoke-test", help="Then launch one node, run a pod on it and remove it.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Start the smoke test without asking.")] = False,
    smoke_pool: Annotated[
        str, typer.Option(metavar="NAME", help="The NodePool to try. By default that with the cheapest node.")
    ] = "",
    smoke_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Where the test's pod runs.")
    ] = "default",
    smoke_image: Annotated[
        str, typer.Option(metavar="IMAGE", help="What it runs, as any user and in 32 MiB.")
    ] = "registry.k8s.io/pause:3.10",
    smoke_timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=7200, help="How long the pod may take to run.")
    ] = 600,
    output: Annotated[Literal["table", "json"], typer.Option("-o", "--output", help="The format.")] = "table",
) -> None:
    """Nothing is changed, except by --smoke-test. The exit status is 1 if a check ends in an error."""
    if smoke_test and shadow:
        raise UserError("--smoke-test needs a controller that launches nodes; leave out --shadow")
    if smoke_test and not yes and not (sys.stdin and sys.stdin.isatty()):
        raise UserError("--smoke-test spends money, and there is no terminal to ask on; add --yes to agree")
    if smoke_pool and not smoke_test:
        raise UserError("--smoke-pool needs --smoke-test")
    configuration = served_configuration(config, scheduler_name, kubeconfig)
    settings = Settings(configuration, serve_other_schedulers=serve_other_schedulers)
    plugin = shadowed(cloud) if shadow else provider_flags.choose(cloud)
    reviews = reviews_tokens(listen, https=https)
    given = {"cloud": cloud, "scheduler-name": scheduler_name, "config": config, "listen": listen}
    flags = [f"--{name}={value}" for name, value in given.items() if value]
    flags += ["--https"] * https + ["--shadow"] * shadow

    source = kubeconfig or configuration.client_connection.kubeconfig

    async def examined() -> list[Finding]:
        async with Client.from_kubeconfig(source) as client:
            installation = Installation(
                client, Discovery(client), settings, plugin, reviews, user, tuple(flags), shadow
            )
            with nullcontext() if plugin is None else provider_flags.inputs(plugin, source) as inputs:
                return await examine(installation, inputs)

    with user_errors(KubeError):
        findings = asyncio.run(examined())
    if output == "table":
        print(_as_text(findings), flush=True)

    def report(finding: Finding) -> None:
        findings.append(finding)
        with suppress(OSError):  # A terminal that has gone must not stop the removal.
            print(_as_text([finding], 19), file=sys.stdout if output == "table" else sys.stderr, flush=True)

    if smoke_test and not any(each.level == "error" and each.subject == "Kubernetes" for each in findings):
        from kubestow.cli.smoke_test import new_name, run_smoke_test
        from kubestow.install.smoke_test.objects import SmokeOptions

        served = configuration.profiles[0].name
        options = SmokeOptions(new_name(), smoke_namespace, smoke_image, served, smoke_timeout)
        run_smoke_test(Path(source) if source else None, smoke_pool, options, report, yes=yes)
    if output == "json":
        print(json.dumps(list(map(asdict, findings)), indent=2))
    if any(each.level == "error" for each in findings):
        raise typer.Exit(1)


def _as_text(findings: list[Finding], least_width: int = 0) -> str:
    """Unwrapped, so that a remedy can be pasted into a shell."""
    width, lines = max(least_width, *(len(each.subject) for each in findings)), []
    for each in findings:
        lines.append(f"{each.level:<7}  {each.subject:<{width}}  {each.message}")
        if each.remedy and each.level != "ok":
            lines.append(f"{'':<7}  {'':<{width}}  Fix: {each.remedy}")
    return "\n".join(map(printable, lines))
