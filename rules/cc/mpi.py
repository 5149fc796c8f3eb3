"""MPI for C and C++, and how to start ranks."""

from __future__ import annotations

import json
from pathlib import Path

from mcpy.api import Context, Error, Settings
from mcpy_rules.kit import mpi, queries

from . import start_ranks

# MPI's old C++ bindings left the standard, and would need a library of their own.
_WITHOUT_CXX = ("OMPI_SKIP_MPICXX", "MPICH_SKIP_MPICXX")


def settings(ctx: Context) -> Settings:
    return mpi.settings(ctx, "cc:mpi", "MPICC", "mpicc") + Settings(defines=_WITHOUT_CXX)


def launcher(ctx: Context, ranks: int) -> list[str]:
    """Return the command that starts `ranks` ranks of a program.

    Only the built program shows which MPI it has, so `start_ranks.py` chooses the launcher at run time.
    """
    named = ctx.find_tool("MPIEXEC")
    if named and named.args:
        return [*named.words, "-n", str(ranks)]
    wrappers: dict[str, list[str]] = {}
    for variable, name in () if named else (("MPICC", "mpicc"), ("MPIFC", "mpifort")):
        try:
            tool, libraries = mpi.wrapper(ctx, variable, name), mpi.settings(ctx, "", variable, name)
        except Error:
            continue  # The program may have its MPI from elsewhere.
        if tool and name in (path := Path(tool.path)).name:
            beside = path.with_name(path.name.replace(name, "mpiexec"))
            wrappers.setdefault(str(beside), [flag.removeprefix("-L") for flag in libraries.ldflags])
    known = start_ranks.LauncherHints(named.path if named else "", wrappers, str(ctx.build_dir))
    return [*map(str, queries.script(Path(start_ranks.__file__))), json.dumps(known), "-n", str(ranks)]
