"""--cloud, and the flags that the providers' records add to the commands."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cloud.plugin import ProviderFlag, ProviderInputs, ProviderPlugin
from cloud.registry import PROVIDERS
from kubestow.cli.errors import UserError
from kubestow.cli.options import offline_catalog

NO_CLOUD = "none"
if TYPE_CHECKING:
    CloudName = str
else:
    CloudName = StrEnum("CloudName", {name: name for name in (*PROVIDERS, NO_CLOUD)})
CloudOption = Annotated[CloudName, typer.Option(help="Where nodes come from. With none, it only schedules.")]

_Command = Callable[..., None]


@dataclass(frozen=True, slots=True)
class ProviderFlags:
    values: Mapping[str, str]
    """Each flag that the command takes, by name. Empty if it was not given."""

    def choose(
        self, cloud: CloudName, *, for_catalog: bool = False, named_by: str = "--cloud"
    ) -> ProviderPlugin | None:
        """The provider that --cloud names, if it has the flags that it needs."""
        plugin = PROVIDERS.get(cloud)
        for flag in (catalog_flags if for_catalog else run_flags)(plugin) if plugin else ():
            if flag.required_because and not self.values.get(flag.name):
                raise UserError(f"{named_by} {cloud} needs --{flag.name}, {flag.required_because}")
        return plugin

    def given(self, flags: Iterable[ProviderFlag]) -> dict[str, str]:
        return {flag.name: value for flag in flags if (value := self.values.get(flag.name))}

    def of_others(self, cloud: CloudName) -> Iterator[tuple[str, str]]:
        """Each flag that was given and that this provider lacks, with the providers that have it."""
        for name, value in self.values.items():
            takers = [each.name for each in PROVIDERS.values() if name in (flag.name for flag in each.flags)]
            if value and cloud not in takers:
                yield name, " or ".join(takers)

    def refuse_those_of_others(self, cloud: CloudName) -> None:
        for name, takers in self.of_others(cloud):
            raise UserError(f"--{name} needs --cloud {takers}")

    @contextmanager
    def inputs(
        self,
        plugin: ProviderPlugin,
        kubeconfig: Path | str | None,
        catalog: Path | None = None,
        *,
        has_cluster: bool = True,
    ) -> Iterator[ProviderInputs]:
        """Enter it inside the event loop: the clients that the provider opens are closed at its end."""
        from kubestow.providers.api import lending_clients

        prices = None if catalog is None else offline_catalog(catalog)
        with lending_clients(plugin.name, kubeconfig) as connect:
            yield ProviderInputs(self.given(plugin.flags), prices, connect, has_cluster)


def run_flags(plugin: ProviderPlugin) -> Iterable[ProviderFlag]:
    return plugin.flags


def catalog_flags(plugin: ProviderPlugin) -> Iterable[ProviderFlag]:
    return (each for each in plugin.flags if each.for_catalog)


def management_flags(plugin: ProviderPlugin) -> Iterable[ProviderFlag]:
    return plugin.management.flags if plugin.management else ()


def shadowed(cloud: CloudName) -> ProviderPlugin | None:
    """The provider that --cloud names beside --shadow, which only asks it for prices."""
    plugin = PROVIDERS.get(cloud)
    if plugin and plugin.why_no_shadow:
        raise UserError(f"--shadow cannot use --cloud {cloud}, because {plugin.why_no_shadow}")
    return plugin


def with_provider_flags(
    flags_of: Callable[[ProviderPlugin], Iterable[ProviderFlag]] = run_flags,
) -> Callable[[_Command], _Command]:
    """Typer sees an option for each flag in place of the parameter `provider_flags`, which gets them all."""
    every = [flag for plugin in PROVIDERS.values() for flag in flags_of(plugin)]
    flags = {flag.name.replace("-", "_"): flag for flag in every}
    helps = {
        name: " ".join(each.help for each in every if each.name == flag.name) for name, flag in flags.items()
    }
    options = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                str | None, typer.Option(f"--{flag.name}", metavar=flag.metavar, help=helps[name])
            ],
        )
        for name, flag in flags.items()
    ]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            values = {flag.name: arguments.pop(name) or "" for name, flag in flags.items()}
            command(**arguments, provider_flags=ProviderFlags(values))

        shown = [
            each
            for own in inspect.signature(command).parameters.values()
            for each in (options if own.name == "provider_flags" else [own])
        ]
        vars(with_flags)["__signature__"] = inspect.Signature(shown)
        with_flags.__annotations__ = {each.name: each.annotation for each in shown}
        return with_flags

    return decorate
