"""--cloud, and the flags that the providers' records add to `run`, `doctor` and `catalog`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cloud.plugin import ProviderInputs, ProviderPlugin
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

    def choose(self, cloud: CloudName) -> ProviderPlugin | None:
        """The provider that --cloud names, if it has the flags that it needs."""
        plugin = PROVIDERS.get(cloud)
        for flag in plugin.flags if plugin else ():
            if flag.required_because and self.values.get(flag.name) == "":
                raise UserError(f"--cloud {cloud} needs --{flag.name}, {flag.required_because}")
        return plugin

    def refuse_those_of_others(self, cloud: CloudName) -> None:
        for name, value in self.values.items():
            takers = [each.name for each in PROVIDERS.values() if name in (flag.name for flag in each.flags)]
            if value and cloud not in takers:
                raise UserError(f"--{name} needs --cloud {' or '.join(takers)}")

    @contextmanager
    def inputs(
        self, plugin: ProviderPlugin, kubeconfig: Path | str | None, catalog: Path | None = None
    ) -> Iterator[ProviderInputs]:
        """Enter it inside the event loop: the clients that the provider opens are closed at its end."""
        from kubestow.providers.api import lending_clients

        given = {flag.name: value for flag in plugin.flags if (value := self.values.get(flag.name))}
        with lending_clients(plugin.name, kubeconfig) as connect:
            yield ProviderInputs(given, None if catalog is None else offline_catalog(catalog), connect)


def with_provider_flags(*, for_catalog: bool = False) -> Callable[[_Command], _Command]:
    """Typer sees an option for each flag in place of the parameter `provider_flags`, which gets them all."""
    every = [
        flag for plugin in PROVIDERS.values() for flag in plugin.flags if flag.for_catalog or not for_catalog
    ]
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
