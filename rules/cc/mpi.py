"""MPI for C and C++, and how to start ranks."""

from __future__ import annotations

import os
from pathlib import Path

from mcpy.api import Context, Settings
from mcpy_rules.kit import mpi

# Its old C++ bindings left the standard, and would need a library of their own.
_WITHOUT_CXX = ("OMPI_SKIP_MPICXX", "MPICH_SKIP_MPICXX")


def settings(ctx: Context) -> Settings:
    return mpi.settings(ctx, "cc:mpi", "MPICC", "mpicc") + Settings(defines=_WITHOUT_CXX)


def launcher(ctx: Context, ranks: int) -> list[str]:
    """The one beside the wrapper, since another MPI's would start each rank on its own."""
    wrapper = mpi.wrapper(ctx, "MPICC", "mpicc")
    path = Path(wrapper.path if wrapper else "")
    beside = [path.with_name(path.name.replace("mpicc", "mpiexec"))] if "mpicc" in path.name else []
    tool = ctx.find_tool("MPIEXEC", *beside, "mpiexec")
    if tool is None:  # Building needs none.
        return ["mpiexec", "-n", str(ranks)]
    said = ctx.run([tool, "--version"], check=False).stdout
    words = []
    if "Open MPI" in said or "OpenRTE" in said:
        # It refuses more ranks than cores, and root. And it would bind parallel tests to the same cores.
        words = [
            "--oversubscribe",
            "--bind-to",
            "none",
            *(["--allow-run-as-root"] if os.geteuid() == 0 else []),
        ]
    return [tool.path, *([] if tool.args else words), *tool.args, "-n", str(ranks)]
