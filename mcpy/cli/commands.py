"""The verbs and their flags. Each is thin: it gathers values and hands them on."""

from __future__ import annotations

import os
from itertools import pairwise
from typing import Any

import click

from mcpy import __version__, layout
from mcpy.cli import flags, toolkit_verbs
from mcpy.cli.call import Call, Verbs
from mcpy.errors import Error
from mcpy.terminal import Terminal


def dispatch(words: list[str], passed_on: list[str], terminal: Terminal) -> int:
    # A usage error comes before any flag is read, and must be JSON too.
    terminal.json = "--format=json" in words or ("--format", "json") in pairwise(words)
    try:
        status = mcpy.main(words, "mcpy", obj=Call(words, passed_on, terminal), standalone_mode=False)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "mcpy"
        raise Error("usage", error.format_message(), help=f"see `{command} --help`") from None
    return int(status or 0)


@click.group(cls=Verbs, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", message="mcpy %(version)s")
@flags.directory
@click.pass_context
def mcpy(context: click.Context, directory: str | None) -> None:
    """Build C and C++ projects that hold device code."""
    context.obj.start = directory or "."
    if context.invoked_subcommand is None:
        click.echo(context.get_help(), err=True)
        raise click.UsageError("a verb is needed")


@mcpy.command()
@click.argument("name")
@click.option("--accel", metavar="SPEC", help="Start with a kernel for this backend, and a CPU fallback.")
@click.option("--pack", is_flag=True, help="Write a rule pack instead.")
@flags.general
def new(call: Call, name: str, accel: str | None, pack: bool, **values: Any) -> None:
    """Write a starter project."""
    from mcpy.cli import starter

    path = os.path.join(call.begin(values), name)
    if pack and accel:
        raise click.UsageError("--pack and --accel exclude each other")
    if pack:
        starter.create_pack(path, call.terminal)
    else:
        starter.create(path, accel or "", call.terminal)


@mcpy.command()
@click.argument("targets", nargs=-1)
@click.option("--timings", is_flag=True, help="Write a page and a trace of where the time went.")
@flags.planning
def build(call: Call, targets: tuple[str, ...], **values: Any) -> int:
    """Build the named targets, or all but the tests."""
    return call.perform("build", list(targets), values)


@mcpy.command()
@click.argument("target", required=False)
@flags.runner
@flags.planning
def run(call: Call, target: str | None, **values: Any) -> int:
    """Build a program and run it, with the arguments after `--`."""
    return call.perform("run", [target] if target else [], values)


@mcpy.command()
@click.argument("patterns", nargs=-1)
@click.option("--no-skip", is_flag=True, help="Count a skipped test as a failure.")
@click.option("--junit", type=click.Path(dir_okay=False), help="Write the results as JUnit XML.")
@flags.runner
@flags.planning
def test(call: Call, patterns: tuple[str, ...], **values: Any) -> int:
    """Build and run the tests whose names match, or all."""
    return call.perform("test", list(patterns), values)


@mcpy.command()
@click.option(
    "--prefix", default="/usr/local", metavar="DIR", help="Install here, under $DESTDIR if it is set."
)
@click.option("--bundle", is_flag=True, help="Copy the toolkits' libraries too.")
@flags.planning
def install(call: Call, prefix: str, bundle: bool, **values: Any) -> None:
    """Build, and install programs, libraries and headers."""
    from mcpy.export.install import install

    install(call.invocation("install", [], values), os.path.abspath(prefix), call.terminal, bundle=bundle)


@mcpy.command()
@flags.planning
def plan(call: Call, **values: Any) -> None:
    """Write the ninja file and compile_commands.json, and list the actions."""
    from mcpy.cli import listing

    request = flags.request(values)
    layout.enter_project(call.begin(values))
    listing.show_plan(request, call.terminal, verbose=values["verbose"])


@mcpy.command()
@flags.planning
def doctor(call: Call, **values: Any) -> int:
    """Report what this machine can build and run."""
    from mcpy.cli import checkup
    from mcpy.launch import checkup as launcher

    status = checkup.report(flags.request(values), call.begin(values), call.terminal)
    return launcher.report(values["launcher"], call.terminal, offline=values["offline"]) or status


@mcpy.command()
@click.argument("files", nargs=-1)
@click.option("--on", metavar="DEVICE", help="Say whether it runs on this card, or this BACKEND+ARCH.")
@click.option("--kernels", is_flag=True, help="Table what the project's kernels use.")
@flags.planning
def inspect(call: Call, files: tuple[str, ...], on: str | None, kernels: bool, **values: Any) -> int:
    """List the device code in built files, or in the project's."""
    from mcpy.answers.inspecting import inspect

    if kernels and files:
        raise click.UsageError("--kernels measures the project's sources, and takes no file")
    return inspect(call.invocation("inspect", list(files), values), on, call.terminal, kernels=kernels)


@mcpy.command()
@click.argument("subject", required=False)
@flags.planning
def why(call: Call, subject: str | None, **values: Any) -> None:
    """Explain the last build, or a file's or a package's part in this one."""
    from mcpy.answers import why

    request, start = flags.request(values), call.begin(values)
    layout.enter_project(start)
    if subject:
        why.about(subject, start, request, call.terminal)
    else:
        why.last_build(call.terminal)


@mcpy.command()
@click.option("--actions", is_flag=True, help="Draw the actions, by role.")
@flags.drawing
def graph(call: Call, actions: bool, **values: Any) -> None:
    """Draw the targets, as DOT or Mermaid."""
    from mcpy.answers.drawing import draw

    request = flags.request(values)
    layout.enter_project(call.begin(values))
    draw(request, values["format"], call.terminal, actions=actions)


@mcpy.command()
@flags.planning
def tree(call: Call, **values: Any) -> None:
    """Show the packages, their features and their capabilities."""
    from mcpy.cli import packages

    request = flags.request(values)
    layout.enter_project(call.begin(values))
    packages.show_tree(request, call.terminal)


@mcpy.command()
@click.argument("names", nargs=-1)
@flags.planning
def update(call: Call, names: tuple[str, ...], **values: Any) -> None:
    """Move the named pins in mcpy.lock, or all."""
    from mcpy.cli import packages

    request = flags.request(values)
    layout.enter_project(call.begin(values))
    packages.update(request, names, call.terminal)


@mcpy.command()
@flags.general
def clean(call: Call, **values: Any) -> None:
    """Remove all build output."""
    from mcpy.cli import cleaning

    layout.enter_project(call.begin(values))
    cleaning.clean(call.terminal)


@mcpy.command()
@click.argument("code", required=False)
@flags.general
def explain(call: Call, code: str | None, **values: Any) -> None:
    """Describe an error code, or list them all."""
    from mcpy.cli import codes

    call.begin(values)
    codes.explain(code, call.terminal)


mcpy.add_command(toolkit_verbs.toolkit)
