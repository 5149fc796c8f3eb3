"""Finds gfortran, and asks it for its version, its search paths and the libraries that it links."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mcpy.api import Probe, Settings, Tool
from mcpy_rules.kit import flags

_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "COMPILER_PATH", "LIBRARY_PATH")
_VARIABLES = (
    *(*_SEARCH_PATHS, "GCC_EXEC_PREFIX", "SOURCE_DATE_EPOCH"),
    # FC may be MPI's wrapper.
    *("OMPI_FC", "OMPI_FCFLAGS", "OMPI_CPPFLAGS", "OMPI_LDFLAGS", "OMPI_LIBS", "MPICH_FC", "I_MPI_F90"),
)


@dataclass(frozen=True)
class Compiler:
    tool: Tool
    # These come from CPPFLAGS and FFLAGS.
    flags: tuple[str, ...]
    # This directory holds the compiler's own modules, such as `omp_lib`.
    modules: str
    # These are the compiler's runtime libraries, shared and then static.
    libraries: tuple[Path, ...]
    archives: tuple[Path, ...]
    # If the compiler is a wrapper, such as MPI's, this is what it adds to a link.
    wrapped: Settings


class CompilerInputs(NamedTuple):
    """The files and search directories that a compile with some flags depends on, whatever its source."""

    files: list[str]
    search: list[str]


def find(ctx: Probe) -> Compiler | None:
    if ctx.toolkit and not ctx.target:
        paths = ctx.glob("bin/{gfortran,*-gnu-gfortran}", ctx.toolkit)
        tool = ctx.which(paths[0], env=_VARIABLES) if paths else None
        ctx.installation(ctx.toolkit, "", chosen=True)
    else:
        tool = ctx.find_tool("FC", f"{ctx.target}-gfortran" if ctx.target else "gfortran", env=_VARIABLES)
    if tool is None or "GNU Fortran" not in ctx.run([tool, "--version"], check=False).stdout:
        return None
    # Commands run in the project's root, which need not be where the user is.
    env = dict(tool.env)
    env |= {name: os.pathsep.join(map(str, ctx.env_paths(name))) for name in _SEARCH_PATHS if name in env}
    return _describe(ctx, replace(tool, env=tuple(env.items())))


def reach(ctx: Probe, tool: Tool, words: Sequence[str]) -> CompilerInputs:
    """Ask the compiler which files and directories it uses under the flags in `words`.

    If it refuses the flags, the answer is incomplete, and the compile itself reports the error.
    """
    command: list[str | Tool] = [tool, "-v", "-E", "-x", "f95-cpp-input", os.devnull, *words, "-w"]
    output = ctx.run(command, env=dict(tool.env), check=False).stderr
    listed = output.partition("search starts here:")[2].partition("End of search list")[0]
    search = re.findall(r"(?m)^ (.+)$", listed) + re.findall(r'(?m)^ignoring \w+ directory "(.+)"$', output)
    files = re.findall(r"(?m)^ (/.*?/f951) ", output) + re.findall(r"(?m)^Reading specs from (/.+)$", output)
    return CompilerInputs([path for path in files if os.path.isfile(path)], search)


def _describe(ctx: Probe, tool: Tool) -> Compiler:
    def output(question: str) -> str:
        return ctx.run([tool, question], env=dict(tool.env)).stdout.strip()

    def libraries(ending: str) -> tuple[Path, ...]:
        paths = (output(f"-print-file-name=lib{name}{ending}") for name in ("gfortran", "quadmath"))
        return tuple(Path(path).resolve() for path in paths if os.path.isabs(path))

    subprograms = filter(None, (ctx.which(output(f"-print-prog-name={name}")) for name in ("f951", "as")))
    files = (*tool.files, *(file for tool in subprograms for file in tool.files))
    return Compiler(
        tool=replace(tool, files=files, family="gfortran", version=output("-dumpfullversion")),
        flags=(*ctx.env_words("CPPFLAGS"), *ctx.env_words("FFLAGS")),
        modules=output("-print-file-name=finclude"),
        libraries=libraries(".so"),
        archives=libraries(".a"),
        wrapped=_wrapped(ctx, tool),
    )


def _wrapped(ctx: Probe, tool: Tool) -> Settings:
    """Return the settings that a wrapper around gfortran adds to a link.

    A wrapper puts its arguments after the objects, and gfortran then adds `-lgfortran`.
    """
    output = ctx.run([tool, "-###", os.devnull], env=dict(tool.env), check=False).stderr
    added = re.search(rf"(?m)^ .* {os.devnull} (.*?) -lgfortran ", output)
    if added is None:
        return Settings()
    options = re.findall(r"(?m)^COLLECT_GCC_OPTIONS=(.*)$", output)
    directories = flags.values(shlex.split(options[-1]), "-L")
    return Settings(
        ldflags=tuple(f"-L{path}" for path in directories),
        # These words come from the linker's own command, so the compiler needs `-Wl,` to pass them on.
        libs=tuple(word if word[:2] == "-l" else f"-Wl,{word}" for word in shlex.split(added[1])),
    )
