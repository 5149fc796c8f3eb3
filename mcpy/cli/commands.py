"""The verbs and their flags. Each hands values to its function in `mcpy.verbs`, and returns the result.

A verb is imported only when it is called, since most of them load the whole planner.
"""

from __future__ import annotations

import os
from typing import Any

import click

from mcpy import __version__
from mcpy.base.errors import Error
from mcpy.base.reporting import Result
from mcpy.cli import flags, package_commands, shipping_commands, source_commands, toolkit_commands
from mcpy.cli.context import CommandLine, GroupedVerbs
from mcpy.cli.terminal import Terminal
from mcpy.platform import reaper


def dispatch(words: list[str], passed_on: list[str], terminal: Terminal) -> Result:
    reaper.attach()
    try:
        result = mcpy.main(words, "mcpy", obj=CommandLine(words, passed_on, terminal), standalone_mode=False)
    except click.Abort as abort:
        raise abort.__cause__ or KeyboardInterrupt() from None
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "mcpy"
        raise Error("usage", error.format_message(), help=f"see `{command} --help`") from None
    # For --help and --version, click prints the text itself and returns a number.
    return result if isinstance(result, Result) else Result()


@click.group(
    cls=GroupedVerbs, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, "-V", "--version", message="mcpy %(version)s")
@flags.directory
@flags.target_dir
@click.pass_context
def mcpy(context: click.Context, directory: str | None) -> None:
    """Build C and C++ projects that hold device code."""
    context.obj.directory = directory or "."
    if context.invoked_subcommand is None:
        click.echo(context.get_help(), err=True)
        raise click.UsageError("a verb is needed")


@mcpy.command()
@click.argument("name")
@click.option("--accel", metavar="SPEC", help="Start with a kernel for this backend, and a CPU fallback.")
@click.option("--pack", is_flag=True, help="Write a rule pack instead.")
@click.option("--modules", is_flag=True, help="Start with a module, and a program that imports it.")
@click.option("--python", is_flag=True, help="Start a Python package, whose modules are the project's.")
@click.option("--bindings", default="", metavar="LIBRARY", help="With --python, bind through this library.")
@flags.general
def new(
    line: CommandLine,
    name: str,
    accel: str | None,
    pack: bool,
    modules: bool,
    python: bool,
    bindings: str,
    **values: Any,
) -> Result:
    """Write a starter project."""
    from mcpy.verbs.new import create, create_pack

    path = os.path.join(line.begin(values), name)
    if sum(map(bool, (pack, accel or python, modules))) > 1:
        raise click.UsageError("--pack, --modules, and --accel or --python exclude each other")
    if bindings and not python:
        raise click.UsageError("--bindings needs --python")
    return (
        create_pack(path, line.terminal)
        if pack
        else create(
            path, accel or "", line.terminal, modules=modules, python=python, bindings=bindings.lower()
        )
    )


@mcpy.command()
@click.argument("targets", nargs=-1)
@click.option("--timings", is_flag=True, help="Write a page and a trace of where the time went.")
@flags.watch
@flags.planning
def build(line: CommandLine, targets: tuple[str, ...], **values: Any) -> Result:
    """Build the named targets, or all but the tests."""
    return line.perform("build", list(targets), values)


@mcpy.command()
@click.argument("target", required=False)
@flags.running
def run(line: CommandLine, target: str | None, **values: Any) -> Result:
    """Build a program and run it, with the arguments after `--`."""
    return line.perform("run", [target] if target else [], values)


@mcpy.command()
@click.argument("patterns", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="Name the tests, and run none.")
@click.option("--no-run", is_flag=True, help="Build the tests, and run none.")
@click.option("--label", "labels", multiple=True, help="Take the tests with this label. Repeatable.")
@click.option("--failed", is_flag=True, help="Take the tests that failed when they last ran.")
@click.option(
    "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each N times, until it fails."
)
@click.option("--show-output", is_flag=True, help="Show what passing tests print too.")
@click.option("--coverage", is_flag=True, help="Report the lines that the tests run.")
@click.option("--no-skip", is_flag=True, help="Count a skipped test as a failure.")
@click.option("--junit", type=click.Path(dir_okay=False), help="Write the results as JUnit XML.")
@click.option(
    "--affected", metavar="REV", help="Run only what the changes since this git revision can reach."
)
@flags.running
def test(line: CommandLine, patterns: tuple[str, ...], **values: Any) -> Result:
    """Build and run the tests whose names match, or all, with the arguments after `--`."""
    return line.perform("test", list(patterns), values)


@mcpy.command()
@flags.planning
def plan(line: CommandLine, **values: Any) -> Result:
    """Write the ninja file and compile_commands.json, and list the actions."""
    from mcpy.verbs.plan import plan

    detail = "command" if values["verbose"] else "nothing" if values["quiet"] else "label"
    return plan(line.begin(values), line.request(values), line.terminal, detail)


@mcpy.command()
@flags.planning
def fetch(line: CommandLine, **values: Any) -> Result:
    """Download all that this build needs, so that it works with --offline."""
    from mcpy.verbs.fetch import fetch

    return fetch(line.begin(values), line.request(values), line.terminal)


@mcpy.command()
@click.option(
    "--verify", is_flag=True, help="Build a small kernel for each backend, and run it on its devices."
)
@flags.planning
def doctor(line: CommandLine, verify: bool, **values: Any) -> Result:
    """Report what this machine can build and run."""
    from mcpy.verbs.doctor import doctor

    start, request = line.begin(values), line.request(values)
    return doctor(start, request, flags.options(values), line.terminal, verify=verify)


@mcpy.command()
@click.argument("files", nargs=-1)
@click.option("--on", metavar="DEVICE", help="Say whether it runs on this card, or this BACKEND+ARCH.")
@click.option("--kernels", is_flag=True, help="Table what the project's kernels use.")
@click.option("--sizes", is_flag=True, help="Say where the bytes are.")
@flags.planning
def inspect(
    line: CommandLine, files: tuple[str, ...], on: str | None, kernels: bool, sizes: bool, **values: Any
) -> Result:
    """List the device code in built files or wheels, or in the project's."""
    from mcpy.verbs.inspect.verb import Question, inspect_files, inspect_project

    if kernels and files:
        raise click.UsageError("--kernels measures the project's sources, and takes no file")
    start, request = line.begin(values), line.request(values).replace(kernels=kernels)
    if files:
        return inspect_files(start, request, files, Question(on, sizes))
    return inspect_project(start, request, flags.options(values), Question(on, sizes), line.terminal)


@mcpy.command()
@click.argument("subjects", nargs=-1, metavar="[REV | OLD NEW]")
@click.option("--kernel", default="", metavar="NAME", help="Show this kernel's instructions, as a diff.")
@click.option("--check", is_flag=True, help="Exit 1 if any kernel differs, or may.")
@flags.reporting
def diff(line: CommandLine, subjects: tuple[str, ...], kernel: str, check: bool, **values: Any) -> Result:
    """List the kernels that differ from a revision's, or between two built files or wheels."""
    from mcpy.verbs.diff.verb import Question, diff_files, diff_revision

    request, question = line.request(values), Question(kernel, check, values["format"] == "markdown")
    if subjects[2:]:
        raise click.UsageError("diff takes one revision, or two built files")
    if subjects[1:]:
        return diff_files(subjects[0], subjects[1], request, question, line.terminal)
    return diff_revision([*subjects, "HEAD"][0], request, flags.options(values), question, line.terminal)


@mcpy.command()
@click.argument("subject", required=False)
@flags.planning
def why(line: CommandLine, subject: str | None, **values: Any) -> Result:
    """Explain the last build, or a file's or a package's part in this one."""
    from mcpy.verbs.why import about, last_build

    start, request = line.begin(values), line.request(values)
    return about(subject, start, request, line.terminal) if subject else last_build(start)


@mcpy.command()
@click.option("--actions", is_flag=True, help="Draw the actions, by role.")
@flags.drawing
def graph(line: CommandLine, actions: bool, **values: Any) -> Result:
    """Draw the targets, as DOT or Mermaid."""
    from mcpy.verbs.graph import draw

    mermaid = values["format"] == "mermaid"
    return draw(line.begin(values), line.request(values), line.terminal, actions=actions, mermaid=mermaid)


@mcpy.command()
@flags.planning
def tree(line: CommandLine, **values: Any) -> Result:
    """Show the packages, their features and their capabilities."""
    from mcpy.verbs.tree_update import tree

    return tree(line.begin(values), line.request(values), line.terminal)


@mcpy.command()
@click.argument("names", nargs=-1)
@flags.planning
def update(line: CommandLine, names: tuple[str, ...], **values: Any) -> Result:
    """Move the named pins in mcpy.lock, or all."""
    from mcpy.verbs.tree_update import update

    return update(line.begin(values), line.request(values), names, line.terminal)


@mcpy.command()
@flags.members
@flags.workspace
@flags.general
def clean(line: CommandLine, members: tuple[str, ...], workspace: bool, **values: Any) -> Result:
    """Remove all build output, or that of some members."""
    from mcpy.verbs.clean import clean

    return clean(line.begin(values), () if workspace else members, line.terminal)


@mcpy.command()
@click.argument("code", required=False)
@flags.general
def explain(line: CommandLine, code: str | None, **values: Any) -> Result:
    """Describe an error code, or list them all."""
    from mcpy.verbs.explain import explain

    line.begin(values)
    return explain(code)


for verb in (
    toolkit_commands.toolkit,
    shipping_commands.install,
    shipping_commands.export,
    source_commands.init,
    source_commands.check,
    source_commands.lint,
    source_commands.show,
    package_commands.add,
    package_commands.remove,
    package_commands.search,
):
    mcpy.add_command(verb)
