"""The verbs that hand a project to others: `install` and `export`."""

from __future__ import annotations

import os
from typing import Any

import click

from mcpy.base.reporting import Result
from mcpy.cli import flags
from mcpy.cli.context import CommandLine, Verbs


@click.command()
@click.option(
    "--prefix", metavar="DIR", help="Install here, under $DESTDIR if it is set. The default is /usr/local."
)
@click.option("--archive", type=click.Path(dir_okay=False), help="Write a tarball in place of a prefix.")
@click.option("--libdir", default="lib", metavar="DIR", help="Put libraries in this folder of the prefix.")
@click.option("--bundle", is_flag=True, help="Copy the toolkits' and dependencies' libraries too.")
@click.option("--strip", is_flag=True, help="Leave out the symbols that only a debugger needs.")
@click.option("--only", type=click.Choice(["runtime", "development"]), help="Install only this part.")
@flags.planning
def install(line: CommandLine, prefix: str | None, archive: str | None, **values: Any) -> Result:
    """Build, and install programs, libraries and headers."""
    from mcpy.install.builder_paths import DEFAULT_PREFIX
    from mcpy.verbs.install import InstallOptions, install

    if prefix is not None and archive is not None:
        raise click.UsageError("--prefix and --archive exclude each other")
    wanted = InstallOptions(
        prefix=os.path.abspath(DEFAULT_PREFIX if prefix is None else prefix),
        archive="" if archive is None else os.path.abspath(archive),
        libdir=values["libdir"],
        bundle=values["bundle"],
        strip=values["strip"],
        only=values["only"] or "",
    )
    return install(line.begin(values), line.request(values), flags.options(values), wanted, line.terminal)


@click.group(cls=Verbs, no_args_is_help=False)
def export() -> None:
    """Let another build system drive this project."""


@export.command("cmake")
@flags.general
def export_cmake(line: CommandLine, **values: Any) -> Result:
    """Write a CMakeLists.txt that hands the work to mcpy."""
    from mcpy.verbs.export import write_lists

    return write_lists(line.begin(values), line.terminal)


@export.command("cmake-script", hidden=True)
@flags.general
def cmake_script(line: CommandLine, **values: Any) -> Result:
    """Print the path of the script that an exported CMakeLists.txt includes."""
    from mcpy.verbs.export import script

    line.begin(values)
    return script()


@export.command("cmake-step", hidden=True)
@click.argument("step", type=click.Choice(["configure", "libraries", "all", "test", "install"]))
@click.argument("parent")
@click.argument("arguments", nargs=-1)
@flags.general
def cmake_step(
    line: CommandLine, step: str, parent: str, arguments: tuple[str, ...], **values: Any
) -> Result:
    """Do one step for the CMake project that is described in the directory PARENT."""
    from mcpy.verbs.export import perform

    return perform(line.begin(values), step, parent, arguments, line.terminal)
