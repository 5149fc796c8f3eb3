"""Fortran, through gfortran. It has no backend, so every build takes its sources."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mcpy.api import Context, Error, Link, Modules, Pack, Probe, Recipe, Settings, Tool, Unit, Word
from mcpy_rules.kit import flags, gnu, mpi, queries

_EXTENSIONS = (".f90", ".f95", ".f03", ".f08", ".f", ".for", ".ftn", ".fpp")
_DRIVER = Path(__file__).with_name("driver.py")


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compiler:
    tool: Tool
    # From FFLAGS.
    flags: tuple[str, ...]
    # Where its own modules, such as `omp_lib`, are.
    modules: str
    runtime: Settings


class Fortran(Pack):
    api = 1
    name = "fortran"
    toolkit = "gfortran"
    extensions = (*_EXTENSIONS, *map(str.upper, _EXTENSIONS))
    Options = Options
    offers = ("mpi",)
    crosses = True

    def recipe(self, version: str, part: str) -> Recipe:
        system = "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"
        return Recipe("conda", [f"gfortran_impl_{system}={version}", f"sysroot_{system}<2.41"])

    def probe(self, ctx: Probe) -> None:
        """It raises nothing for want of a compiler, since a build with no Fortran may probe it too."""
        self.found: Compiler | None = None
        if ctx.toolkit and not ctx.target:
            tool = next(map(ctx.which, ctx.glob("bin/{gfortran,*-gnu-gfortran}", ctx.toolkit)), None)
            ctx.installation(ctx.toolkit, "", chosen=True)
        else:
            tool = ctx.find_tool("FC", f"{ctx.target}-gfortran" if ctx.target else "gfortran")
        if tool and "GNU Fortran" in ctx.run([tool, "--version"], check=False).stdout:
            self.found = _describe(ctx, tool)
            ctx.provide("fc", self.found.tool)
        else:
            error = _missing(ctx)
            ctx.advise(error.code, error.summary, **error.details)

    def offer(self, ctx: Context, name: str) -> Settings:
        return mpi.settings(ctx, "fortran:mpi", "MPIFC", "mpifort")

    def has_modules(self, extension: str, options: Any) -> bool:
        return True

    def compile(self, ctx: Context, unit: Unit) -> None:
        compiler, settings = self._compiler(ctx), unit.settings
        words = gnu.host_pass(unit) + (["--coverage"] if unit.profile.coverage else [])
        # gfortran looks for no module in a directory of `-isystem`.
        words += [f"-I{path}" for path in (*settings.include_dirs, *settings.system_include_dirs)]
        words += [*gnu.defines(unit), *unit.options.flags, *compiler.flags]
        words = flags.expanded(ctx, flags.without_depfile_flags(ctx, words))

        def driver(verb: str) -> list[Word]:
            files = [unit.source, unit.object, unit.depfile, unit.module_map]
            own = ["-fintrinsic-modules-path", compiler.modules]
            return [*queries.script(_DRIVER), verb, *files, compiler.tool, *words, *own]

        modules = Modules(
            scan=driver("scan"),
            provides="defines {name} {file}",
            imports="uses {name} {file}",
            help={"mpi": 'add "fortran:mpi" to `deps`', "mpi_f08": 'add "fortran:mpi" to `deps`'},
            unseen="see that no `#if` leaves it out",
            zipped=True,
        )
        editor = [*compiler.tool.words, *words, "-c", unit.source, "-o", unit.object]
        ctx.compile(unit, driver("compile"), search=flags.searched(words), editor=editor, modules=modules)

    def link(self, ctx: Context, link: Link) -> Link:
        if link.kind == "lib" or not any(unit.rule == self.name for unit in link.units):
            return link
        return replace(link, settings=link.settings + self._compiler(ctx).runtime)

    def _compiler(self, ctx: Context) -> Compiler:
        if self.found is None:
            raise _missing(ctx)
        return self.found


def _describe(ctx: Probe, tool: Tool) -> Compiler:
    def said(question: str) -> str:
        return ctx.run([tool, question]).stdout.strip()

    behind = ctx.which(said("-print-prog-name=f951"))
    files = (*tool.files, *(behind.files if behind else ()))
    # The host's compiler makes the link, and may be of another installation.
    libraries = (said(f"-print-file-name=lib{name}.so") for name in ("gfortran", "quadmath"))
    paths = [os.path.normpath(path) for path in libraries if os.path.isabs(path)]
    places = [os.path.dirname(os.path.realpath(path)) for path in paths]
    return Compiler(
        tool=replace(tool, files=files, family="gfortran", version=said("-dumpfullversion")),
        flags=ctx.env_words("FFLAGS"),
        modules=said("-print-file-name=finclude"),
        runtime=Settings(
            ldflags=tuple(f"-L{os.path.dirname(path)}" for path in paths[:1]),
            libs=(*(Path(path).stem.removeprefix("lib") for path in paths), "m"),
            run_paths=tuple(place for place in places[:1] if not place.startswith(("/usr/lib", "/lib"))),
        ),
    )


def _missing(ctx: Probe) -> Error:
    if ctx.target:
        return Error(
            "tool-missing", f"there is no gfortran for {ctx.target}", help=f"install gfortran-{ctx.target}"
        )
    help = 'install gfortran, set FC to one, or pin gfortran = "15" under [toolkits]'
    return Error("tool-missing", "the fortran pack found no gfortran", help=help)
