"""MPI. Its wrapper is asked for its flags, so that the build's own compilers, nvcc too, can be used."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from mcpy.api import Context, Error, Settings, Tool
from mcpy_rules.kit import flags

# Its old C++ bindings left the standard, and would need a library of their own.
_WITHOUT_CXX = ("OMPI_SKIP_MPICXX", "MPICH_SKIP_MPICXX")


def settings(ctx: Context) -> Settings:
    wrapper = _wrapper(ctx)
    if wrapper is None:
        help = "install Open MPI or MPICH with its headers, load its module, or set MPICC"
        raise Error("tool-missing", "`cc:mpi` needs mpicc, which is not on PATH", help=help)
    words = shlex.split(ctx.run([wrapper, "-show"]).stdout)[1:]
    directories = flags.values(words, "-L")
    # A wrapper's `-Xlinker` and `-rpath` take the next word, so all that is left stays in its order.
    compiling = [word for word in words if word.startswith(("-I", "-D"))]
    linking = [
        word for word in words if word not in compiling and not word.startswith(("-l", "-O", "-f", "-g"))
    ]
    return Settings(
        system_include_dirs=tuple(path for path in flags.values(compiling, "-I") if path != "/usr/include"),
        defines=(*flags.values(compiling, "-D"), *_WITHOUT_CXX),
        ldflags=tuple(linking),
        libs=tuple(word[2:] for word in words if word.startswith("-l")),
        run_paths=tuple(path for path in directories if not path.startswith(("/usr/lib", "/lib"))),
    )


def launcher(ctx: Context, ranks: int) -> list[str]:
    """The one beside the wrapper, since another MPI's would start each rank on its own."""
    wrapper = _wrapper(ctx)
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


def _wrapper(ctx: Context) -> Tool | None:
    return ctx.find_tool("MPICC", f"{ctx.target}-mpicc" if ctx.target else "mpicc")
