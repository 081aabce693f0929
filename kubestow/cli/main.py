"""The `kubestow` command. Only the subcommand that is asked for is imported, so that it starts quickly."""

import io
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer

from kubestow.cli.errors import BAD_INPUT, UserError, say

COMMANDS: dict[str, str] = {
    "plan": "kubestow.cli.plan:plan",
    "catalog": "kubestow.cli.catalog:catalog",
    "run": "kubestow.cli.run:run",
    "report": "kubestow.cli.report:report",
    "demo": "kubestow.cli.demo:demo",
    "config": "kubestow.cli.config:app",
    "explain": "kubestow.cli.explain:explain",
    "doctor": "kubestow.cli.doctor:doctor",
    "rbac": "kubestow.cli.rbac:rbac",
    "crds": "kubestow.cli.crds:crds",
    "import": "kubestow.cli.import_:import_",
    "topology-agent": "kubestow.cli.topology_agent:topology_agent",
}
"""Each subcommand's module:attribute, which is a function or a Typer group. A `Command` class in the
module takes the place of Typer's."""


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line, and always ends by raising SystemExit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # It may be ASCII, or a legacy code page.
    try:
        _command(_needed(arguments))(arguments, prog_name="kubestow")
    except UserError as error:
        say(f"error: {error}")
        sys.exit(BAD_INPUT)


def _needed(arguments: list[str]) -> Iterable[str]:
    if arguments == ["--version"]:
        return ()
    return arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS


def _command(names: Iterable[str]) -> Any:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        module, attribute = COMMANDS[name].split(":")
        loaded = import_module(module)
        target = getattr(loaded, attribute)
        if isinstance(target, typer.Typer):
            app.add_typer(target, name=name)
        else:
            summary = target.__doc__.partition("\n")[0]  # Left to itself, Typer cuts it short.
            app.command(name, cls=getattr(loaded, "Command", None), short_help=summary)(target)
    command = typer.main.get_command(app)
    _read_environment(command)
    return command


def _read_environment(group: Any) -> None:
    """Lets KUBESTOW_TIME_LIMIT stand for --time-limit, and so on for every flag of every subcommand."""
    for command in getattr(group, "commands", {}).values():
        for parameter in command.params:
            flag = next((each for each in parameter.opts if each.startswith("--")), None)
            if flag and not parameter.envvar:
                parameter.envvar = "KUBESTOW_" + flag[2:].upper().replace("-", "_")
        _read_environment(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"kubestow {version('kubestow')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """A Kubernetes scheduler and node autoscaler in one controller."""
