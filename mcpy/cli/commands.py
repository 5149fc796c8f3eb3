"""The verbs and their flags. Each is thin: it gathers values and hands them on."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from mcpy import __version__, layout
from mcpy.cli import flags
from mcpy.errors import Error, suggest
from mcpy.messages import Invocation
from mcpy.run import verbs
from mcpy.terminal import Terminal

if TYPE_CHECKING:
    from mcpy.cli.toolkit import Commands


@dataclass
class Call:
    words: list[str]
    passed_on: list[str]
    terminal: Terminal
    start: str = "."

    def begin(self, values: dict[str, Any]) -> str:
        """Apply the flags that every verb has, and return the directory to start from."""
        if self.passed_on and click.get_current_context().info_name != "run":
            raise click.UsageError("only `run` takes arguments after `--`")
        self.terminal.json, self.terminal.quiet = values["format"] == "json", values["quiet"]
        return os.path.abspath(os.path.join(self.start, values["directory"] or "."))

    def perform(self, verb: str, names: list[str], values: dict[str, Any]) -> int:
        return verbs.perform(self.invocation(verb, names, values), self.passed_on, self.terminal, self.words)

    def invocation(self, verb: str, names: list[str], values: dict[str, Any]) -> Invocation:
        try:
            runner = shlex.split(values["runner"]) if values.get("runner") else None
        except ValueError as error:
            raise click.UsageError(f"--runner: {error}") from None
        return {
            "verb": verb,
            "start": self.begin(values),
            "request": flags.request(values),
            "names": names,
            "jobs": values["jobs"],
            "keep_going": values["keep_going"],
            "verbose": values["verbose"],
            "quiet": values["quiet"],
            "json": self.terminal.json,
            "no_skip": values.get("no_skip", False),
            "junit": values.get("junit") and os.path.abspath(values["junit"]),
            "runner": runner,
        }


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


class _Verbs(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            raise Error("usage", f"there is no verb `{cmd_name}`", help=suggest(cmd_name, self.commands))
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_Verbs, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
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

    return checkup.report(flags.request(values), call.begin(values), call.terminal)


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


@mcpy.group(cls=_Verbs, no_args_is_help=False)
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
