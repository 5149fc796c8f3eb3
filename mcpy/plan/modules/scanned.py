"""What packs hand over for compiles with modules, and where the files for those go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.model.compile_options import INTERFACE, OBJECT, InterfaceOptions
from mcpy.model.graph import Action
from mcpy.packs.command_words import Modules
from mcpy.packs.units import Unit
from mcpy.plan.targets import Target
from mcpy.platform import commands


class Scanned(NamedTuple):
    """One call of `ctx.compile` with `modules`."""

    target: Target
    unit: Unit
    terms: Modules
    # The files that the unit's compiles read whatever the source, such as the compiler and those that flags
    # name.
    inputs: Sequence[str]

    @property
    def dialect(self) -> tuple[str, ...]:
        return tuple(self.terms.dialect)


class View(NamedTuple):
    """The modules of one target, or of libraries that need each other, in one dialect."""

    group: tuple[Target, ...]
    rule: str
    dialect: tuple[str, ...]

    def directory(self, build: BuildDir, target: Target) -> str:
        """Return the directory for one target's files in this view. No object's name starts with its `~`."""
        return f"{build.obj(target.key, self.rule)}/~modules-{records.digest(self.dialect)[:8]}"

    def dyndep(self, build: BuildDir) -> str:
        return f"{self.directory(build, self.group[0])}/~dyndep"

    def summary(self, build: BuildDir) -> str:
        return f"{self.directory(build, self.group[0])}/~provided"


def with_interface(compile: Action, scanned: Scanned, group: tuple[Target, ...], build: BuildDir) -> Action:
    """Return the compile with an interface file and a dyndep file added.

    Only the scan knows whether a source provides a module. A source that does not gets an empty file.
    """
    file = OBJECT + INTERFACE
    interface = InterfaceOptions(file=file, dates=scanned.terms.dates)
    command = compile.command._replace(
        then=tuple(commands.create(file)),
        # Neither the preprocessor nor a cache can see into the modules that the source imports.
        options=compile.command.options.replace(interface=interface, reuse=None),
        launchers=(),
    )
    dyndep = View(group, scanned.unit.rule, scanned.dialect).dyndep(build)
    return compile._replace(command=command, dyndep=dyndep)
