"""Fortran, through gfortran. It has no backend, so every build takes its sources."""

from __future__ import annotations

import os
from collections.abc import Sequence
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
    # From CPPFLAGS and FFLAGS.
    flags: tuple[str, ...]
    # Where its own modules, such as `omp_lib`, are.
    modules: str
    libraries: tuple[Path, ...]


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
        words = gnu.host_pass(unit)
        if unit.profile.coverage:
            _check_coverage(ctx, compiler.tool)
            words.append("--coverage")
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
        return replace(link, settings=link.settings + _runtime(ctx, link, self._compiler(ctx).libraries))

    def _compiler(self, ctx: Context) -> Compiler:
        if self.found is None:
            raise _missing(ctx)
        return self.found


def _describe(ctx: Probe, tool: Tool) -> Compiler:
    def said(question: str) -> str:
        return ctx.run([tool, question]).stdout.strip()

    behind = ctx.which(said("-print-prog-name=f951"))
    files = (*tool.files, *(behind.files if behind else ()))
    libraries = (said(f"-print-file-name=lib{name}.so") for name in ("gfortran", "quadmath"))
    return Compiler(
        tool=replace(tool, files=files, family="gfortran", version=said("-dumpfullversion")),
        flags=(*ctx.env_words("CPPFLAGS"), *ctx.env_words("FFLAGS")),
        modules=said("-print-file-name=finclude"),
        libraries=tuple(Path(path).resolve() for path in libraries if os.path.isabs(path)),
    )


def _runtime(ctx: Context, link: Link, libraries: Sequence[Path]) -> Settings:
    """The host's compiler links, and may be of another installation, whose directories a `-L` would hide."""
    places = {str(path.parent) for path in libraries if not str(path).startswith(("/usr/lib", "/lib"))}
    if link.kind == "interface" and not places:
        return Settings(libs=(*(path.name.partition(".")[0].removeprefix("lib") for path in libraries), "m"))
    return Settings(
        # A pinned gcc links against an older C library than the one that the system's gfortran loads.
        ldflags=("-Wl,--allow-shlib-undefined",) if _has_sysroot(ctx) else (),
        libs=(*map(str, libraries), "m"),
        run_paths=() if ctx.target else tuple(places),
    )


def _has_sysroot(ctx: Context) -> bool:
    return ctx.run([ctx.tool("cxx"), "-print-sysroot"], check=False).stdout.strip() not in ("", "/")


def _check_coverage(ctx: Context, fortran: Tool) -> None:
    """The host's compiler brings the library that counts, and the gcov that reads the counts."""
    host, major = ctx.tool("cxx"), fortran.version.partition(".")[0]
    if (host.family, host.version.partition(".")[0]) != ("gcc", major):
        raise Error(
            "tool-missing",
            f"the coverage of gfortran {fortran.version} cannot be counted with {host.family} {host.version}",
            help=f"use gcc {major} for C and C++ too; [toolkits] can pin both to one version",
        )


def _missing(ctx: Probe) -> Error:
    if ctx.target:
        return Error(
            "tool-missing", f"there is no gfortran for {ctx.target}", help=f"install gfortran-{ctx.target}"
        )
    help = 'install gfortran, set FC to one, or pin gfortran = "15" under [toolkits]'
    return Error("tool-missing", "the fortran pack found no gfortran", help=help)
