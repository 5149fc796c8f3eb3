"""The verbs under `mcpy toolkit`."""

from __future__ import annotations

from typing import Any

import click

from mcpy.base.reporting import Result
from mcpy.cli import flags
from mcpy.cli.context import CommandLine, Verbs


@click.group(cls=Verbs, no_args_is_help=False)
def toolkit() -> None:
    """Manage pinned toolkits. A SPEC is NAME, NAME=VERSION or NAME:PART=VERSION."""


@toolkit.command("list")
@flags.general
def toolkit_list(line: CommandLine, **values: Any) -> Result:
    """List what is in the store."""
    from mcpy.verbs.toolkit import list_store

    line.begin(values)
    return list_store(line.terminal)


@toolkit.command("install")
@click.argument("specs", nargs=-1)
@flags.planning
def toolkit_install(line: CommandLine, specs: tuple[str, ...], **values: Any) -> Result:
    """Install the named toolkits, or the project's."""
    from mcpy.verbs.toolkit import install

    return install(line.begin(values), line.request(values), list(specs), line.terminal)


@toolkit.command("gc")
@click.option(
    "--days", type=click.IntRange(0, 1 << 20), default=30, metavar="N", help="Keep what was used so lately."
)
@flags.general
def toolkit_gc(line: CommandLine, days: int, **values: Any) -> Result:
    """Remove what no project has used for 30 days."""
    from mcpy.verbs.toolkit import collect_garbage

    line.begin(values)
    return collect_garbage(days, line.terminal)


@toolkit.command("remove")
@click.argument("spec")
@flags.general
def toolkit_remove(line: CommandLine, spec: str, **values: Any) -> Result:
    """Remove a toolkit from the store."""
    from mcpy.verbs.toolkit import remove

    line.begin(values)
    return remove(spec, line.terminal)


@toolkit.command("path")
@click.argument("spec")
@flags.planning
def toolkit_path(line: CommandLine, spec: str, **values: Any) -> Result:
    """Print a toolkit's directory."""
    from mcpy.verbs.toolkit import locate

    return locate(line.begin(values), line.request(values), spec, line.terminal)


@toolkit.command("run")
@flags.planning
def toolkit_run(line: CommandLine, **values: Any) -> Result:
    """Run the toolkit's program that follows `--`, installing it if need be."""
    from mcpy.verbs.toolkit import run

    if not line.passed_on:
        raise click.UsageError("a command is needed, after `--`")
    return run(line.begin(values), line.request(values), line.passed_on, line.terminal)
