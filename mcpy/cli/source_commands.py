"""The verbs that read sources and do not build them: `init`, `check`, `lint` and `show`."""

from __future__ import annotations

import shlex
from typing import Any

import click

from mcpy.base.reporting import Result
from mcpy.cli import flags
from mcpy.cli.context import CommandLine


@click.command()
@click.option("--from-cmake", is_flag=True, help="Ask CMake, with the arguments after `--`.")
@click.option("--also", multiple=True, metavar="'CMAKE ARGS'", help="Add this configuration. Repeatable.")
@click.option(
    "--check", is_flag=True, help="Compare the manifest with the CMake project. Exit 1 if they differ."
)
@flags.planning
def init(line: CommandLine, from_cmake: bool, check: bool, also: tuple[str, ...], **values: Any) -> Result:
    """Write a manifest for the sources here, or for their CMake project."""
    from mcpy.verbs import init as verb

    request = line.request(values)
    if not from_cmake and not check:
        if also or line.passed_on:
            raise click.UsageError("arguments for CMake need --from-cmake or --check")
        return verb.from_sources(request.start, line.terminal)
    try:
        configurations = [line.passed_on, *map(shlex.split, also)]
    except ValueError as error:
        raise click.UsageError(f"--also: {error}") from None
    return (verb.check if check else verb.from_cmake)(request.start, request, configurations, line.terminal)


@click.command()
@click.argument("files", nargs=-1)
@flags.planning
def check(line: CommandLine, files: tuple[str, ...], **values: Any) -> Result:
    """Report the errors in these sources, or all, without generating code."""
    from mcpy.verbs.check_lint_show import check

    request = line.request(values)
    return check(request.start, request, flags.options(values), files, line.terminal)


@click.command()
@click.argument("files", nargs=-1)
@click.option("--fix", is_flag=True, help="Apply the fixes that it offers.")
@flags.planning
def lint(line: CommandLine, files: tuple[str, ...], fix: bool, **values: Any) -> Result:
    """Run the linter on these sources, or all, if they have changed."""
    from mcpy.verbs.check_lint_show import lint

    request = line.request(values)
    return lint(request.start, request, flags.options(values), files, line.terminal, fix=fix)


@click.command()
@click.argument("file")
@click.option(
    "--as", "form", required=True, metavar="FORM", help="asm, preprocessed, or a form of the backend's."
)
@click.option("--kernel", default="", metavar="NAME", help="Show only this kernel or function.")
@flags.planning
def show(line: CommandLine, file: str, form: str, kernel: str, **values: Any) -> Result:
    """Print what the compiler makes of one source, with this build's flags."""
    from mcpy.verbs.check_lint_show import show

    request = line.request(values)
    return show(request.start, request, flags.options(values), file, form, kernel, line.terminal)
