"""The verbs under `mcpy toolkit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from mcpy.cli import flags
from mcpy.cli.call import Call, Verbs

if TYPE_CHECKING:
    from mcpy.cli.toolkit import Commands


@click.group(cls=Verbs, no_args_is_help=False)
def toolkit() -> None:
    """Manage pinned toolkits. A SPEC is NAME, NAME=VERSION or NAME:PART=VERSION."""


def _toolkit_commands(call: Call, values: dict[str, Any]) -> Commands:
    from mcpy.cli.toolkit import Commands

    return Commands(flags.request(values), call.begin(values), call.terminal)


@toolkit.command("list")
@flags.general
def toolkit_list(call: Call, **values: Any) -> None:
    """List what is in the store."""
    from mcpy.cli.toolkit import show

    call.begin(values)
    show(call.terminal)


@toolkit.command("install")
@click.argument("specs", nargs=-1)
@flags.planning
def toolkit_install(call: Call, specs: tuple[str, ...], **values: Any) -> None:
    """Install the named toolkits, or the project's."""
    _toolkit_commands(call, values).install(list(specs))


@toolkit.command("remove")
@click.argument("spec")
@flags.general
def toolkit_remove(call: Call, spec: str, **values: Any) -> None:
    """Remove a toolkit from the store."""
    from mcpy.cli.toolkit import remove

    call.begin(values)
    remove(spec, call.terminal)


@toolkit.command("path")
@click.argument("spec")
@flags.planning
def toolkit_path(call: Call, spec: str, **values: Any) -> None:
    """Print a toolkit's directory."""
    _toolkit_commands(call, values).path(spec)


@toolkit.command("run")
@flags.planning
def toolkit_run(call: Call, **values: Any) -> int:
    """Run the toolkit's program that follows `--`, installing it if need be."""
    if not call.passed_on:
        raise click.UsageError("a command is needed, after `--`")
    return _toolkit_commands(call, values).run(call.passed_on)
