"""Fortran, through gfortran. It has no backend, so every build takes its sources."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mcpy.api import Context, Error, File, Link, Modules, Pack, Probe, Recipe, Settings, Tool, Unit, Word
from mcpy_rules.kit import flags, gnu, mpi, queries

from . import compilers
from .cmake_users import FortranUsers
from .compilers import Compiler

_EXTENSIONS = (".f90", ".f95", ".f03", ".f08", ".f", ".for", ".ftn", ".fpp")
_DRIVER, _SCANNER = Path(__file__).with_name("driver.py"), Path(__file__).with_name("scan.py")
# Code that is compiled with one of these flags calls a library, which the same flag brings into a link.
_NEEDS_A_LIBRARY = re.compile(
    r"-f(openmp|openacc|tree-parallelize-loops=.*|sanitize=.*|profile-arcs|profile-generate.*)"
    r"|--?coverage|-pg|-pthread"
)
_STATIC = {"-static", "-static-pie", "-static-libgfortran"}


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()


class Fortran(Pack):
    api = 1
    name = "fortran"
    toolkit = "gfortran"
    extensions = (*_EXTENSIONS, *map(str.upper, _EXTENSIONS))
    Options = Options
    offers = ("mpi",)
    capabilities = (FortranUsers(),)
    crosses = True

    def recipe(self, version: str, part: str) -> Recipe:
        system = "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"
        return Recipe("conda", [f"gfortran_impl_{system}={version}", f"sysroot_{system}<2.41"])

    def probe(self, ctx: Probe) -> None:
        """Look for gfortran. Its absence is no error here, since a build with no Fortran may probe too."""
        self.found = compilers.find(ctx)
        self.reaches: dict[tuple[str, ...], compilers.CompilerInputs] = {}
        if self.found:
            ctx.provide("fc", self.found.tool)
        else:
            error = _missing(ctx)
            ctx.advise(error.code, error.summary, **error.details)

    def offer(self, ctx: Context, name: str) -> Settings:
        settings = mpi.settings(ctx, "fortran:mpi", "MPIFC", "mpifort")
        # The settings omit /usr/include, which C compilers search by default. gfortran seeks no module there.
        if ctx.target or any(ctx.exists(f"{path}/mpif.h") for path in settings.system_include_dirs):
            return settings
        return settings + Settings(language_flags=(("Fortran", "-I/usr/include"),))

    def has_modules(self, extension: str, options: Any) -> bool:
        return True

    def compile(self, ctx: Context, unit: Unit) -> None:
        compiler, settings = self._compiler(ctx), unit.settings
        # As for C, a directory to search need not exist.
        words = [*gnu.host_pass(unit), "-Wno-missing-include-dirs"]
        if unit.profile.coverage:
            _check_coverage(ctx, compiler.tool)
            words.append("--coverage")
        # gfortran looks for no module in a directory of `-isystem`.
        words += [f"-I{path}" for path in (*settings.include_dirs, *settings.system_include_dirs)]
        words += [*gnu.defines(unit), *unit.options.flags, *compiler.flags]
        words += [flag for language, flag in settings.language_flags if language == "Fortran"]
        words = _without_module_dir(flags.expanded(ctx, flags.without_depfile_flags(ctx, words)))
        # Under `-E`, gfortran would not search its own directory.
        command: list[Word] = [compiler.tool, *words, "-fintrinsic-modules-path", compiler.modules]
        files = [unit.source, unit.object, unit.depfile]
        modules = Modules(
            scan=[*queries.script(_SCANNER), *files, *command],
            provides="defines {name} {file}",
            imports="uses {name} {file}",
            help={"mpi": 'add "fortran:mpi" to `deps`', "mpi_f08": 'add "fortran:mpi" to `deps`'},
            unseen="see that no `#if` leaves it out",
            zipped=True,
        )
        editor = [*compiler.tool.words, *words, "-c", unit.source, "-o", unit.object]
        reach = self._reach(ctx, words)
        source_dirs = sorted({".", *(os.path.dirname(path) or "." for path in unit.sources)})
        flag_dirs = [*flags.searched(words), *flags.values(words, "-fintrinsic-modules-path")]
        ctx.compile(
            unit,
            [*queries.script(_DRIVER), File(_SCANNER), *files, unit.module_map, *command],
            inputs=[*reach.files, *flags.files_read(ctx, words), *_modules_in(ctx, source_dirs)],
            search=[*source_dirs, *flag_dirs, *reach.search, compiler.modules],
            editor=editor,
            modules=modules,
        )

    def link(self, ctx: Context, link: Link) -> Link:
        units = [unit for unit in link.units if unit.rule == self.name]
        if link.kind == "lib" or not units:
            return link
        compiler = self._compiler(ctx)
        given = flags.expanded(
            ctx, [*(word for unit in units for word in unit.options.flags), *compiler.flags]
        )
        shared = Settings(ldflags=tuple(dict.fromkeys(filter(_NEEDS_A_LIBRARY.fullmatch, given))))
        runtime = _runtime(ctx, link, compiler, [*given, *link.settings.ldflags, *ctx.env_words("LDFLAGS")])
        return replace(link, settings=Settings.join([link.settings, shared, compiler.wrapped, runtime]))

    def _reach(self, ctx: Context, words: Sequence[str]) -> compilers.CompilerInputs:
        """Return the files and directories that a compile with `words` depends on, whatever its source.

        Targets that differ only in their defines and include directories share one answer.
        """
        key = tuple(word for word in words if not (word.startswith(("-I", "-D")) and word[2:]))
        if key not in self.reaches:
            self.reaches[key] = compilers.reach(ctx, self._compiler(ctx).tool, key)
        return self.reaches[key]

    def _compiler(self, ctx: Context) -> Compiler:
        if self.found is None:
            raise _missing(ctx)
        return self.found


def _without_module_dir(words: Sequence[str]) -> list[str]:
    """Return `words` with each `-J` turned into `-I`.

    `-J` names a directory to search and to write modules in. gfortran takes only one, which must be mcpy's.
    """
    return [f"-I{word[2:]}" if word.startswith("-J") else word for word in words]


def _modules_in(ctx: Context, directories: Sequence[str]) -> list[str]:
    """Return the module files in those of `directories` that are outside the build directory.

    gfortran would mistake such a file for a module of the build, so a new one must be noticed.
    """
    outside = [path for path in map(Path, directories) if not path.absolute().is_relative_to(ctx.build_dir)]
    return [str(file) for path in outside for file in ctx.glob("*.{mod,smod}", path.absolute())]


def _runtime(ctx: Context, link: Link, compiler: Compiler, given_flags: Sequence[str]) -> Settings:
    """Return the settings that link gfortran's runtime libraries.

    They avoid `-L`. The host compiler does the link, and may belong to another installation, whose
    directories a `-L` would hide.
    """
    libraries = compiler.libraries
    if link.kind != "interface" and not _STATIC.isdisjoint(given_flags) and compiler.archives:
        return Settings(libs=(*map(str, compiler.archives), "m"))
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
    """Refuse a coverage build unless the host compiler is a gcc of gfortran's major version.

    The host compiler brings the library that counts, and the gcov that reads the counts.
    """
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
