"""The verbs that search for packages, and add or remove a manifest's dependencies."""

from __future__ import annotations

import os
from typing import Any

import click

from mcpy.base.reporting import Result
from mcpy.cli import flags
from mcpy.cli.context import CommandLine

_SOURCE_KEYS = ("path", "git", "tag", "branch", "rev")


@click.command()
@click.argument("specs", nargs=-1, metavar="NAME[@VERSION]...")
@click.option("--path", metavar="DIR", help="Take it from this directory.")
@click.option("--git", metavar="URL", help="Take it from this repository.")
@click.option("--tag", metavar="NAME", help="With --git, follow this tag.")
@click.option("--branch", metavar="NAME", help="With --git, follow this branch.")
@click.option("--rev", metavar="COMMIT", help="With --git, take this commit.")
@click.option("--optional", is_flag=True, help="Have a feature turn it on.")
@click.option("--dev", is_flag=True, help="Give it only to tests.")
@flags.planning
def add(line: CommandLine, specs: tuple[str, ...], optional: bool, dev: bool, **values: Any) -> Result:
    """Add dependencies, by default from conda-forge."""
    from mcpy.verbs.add_remove_search import Addition, add

    start, source = line.begin(values), {key: values[key] for key in _SOURCE_KEYS if values[key]}
    if source and ("path" in source) == ("git" in source):
        raise click.UsageError("give either --path or --git")
    if (not specs and "path" not in source) or (source and specs[1:]):
        raise click.UsageError("name one dependency" if source else "name a dependency")
    if "path" in source:
        source["path"] = os.path.realpath(os.path.join(start, source["path"]))
    return add(start, line.request(values), specs, Addition(source, optional, dev), line.terminal)


@click.command()
@click.argument("names", nargs=-1, required=True)
@flags.planning
def remove(line: CommandLine, names: tuple[str, ...], **values: Any) -> Result:
    """Remove dependencies."""
    from mcpy.verbs.add_remove_search import remove

    return remove(line.begin(values), line.request(values), names, line.terminal)


@click.command()
@click.argument("text")
@flags.general
def search(line: CommandLine, text: str, **values: Any) -> Result:
    """List conda-forge's packages that have this text in their names."""
    from mcpy.verbs.add_remove_search import search

    line.begin(values)
    return search(text, line.terminal)
