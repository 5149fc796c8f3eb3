"""MPI's wrapper is asked for its flags, so that the build's own compilers, nvcc too, can be used."""

from __future__ import annotations

import shlex

from mcpy.api import Context, Error, Settings, Tool

from . import flags


def wrapper(ctx: Context, variable: str, name: str) -> Tool | None:
    return ctx.find_tool(variable, f"{ctx.target}-{name}" if ctx.target else name)


def settings(ctx: Context, offer: str, variable: str, name: str) -> Settings:
    tool = wrapper(ctx, variable, name)
    if tool is None:
        help = f"install Open MPI or MPICH with its headers, load its module, or set {variable}"
        raise Error("tool-missing", f"`{offer}` needs {name}, which is not on PATH", help=help)
    words = shlex.split(ctx.run([tool, "-show"]).stdout)[1:]
    directories = flags.values(words, "-L")
    # A wrapper's `-Xlinker` and `-rpath` take the next word, so all that is left stays in its order.
    compiling = [word for word in words if word.startswith(("-I", "-D"))]
    linking = [
        word for word in words if word not in compiling and not word.startswith(("-l", "-O", "-f", "-g"))
    ]
    return Settings(
        system_include_dirs=tuple(path for path in flags.values(compiling, "-I") if path != "/usr/include"),
        defines=tuple(flags.values(compiling, "-D")),
        ldflags=tuple(linking),
        libs=tuple(word[2:] for word in words if word.startswith("-l")),
        run_paths=tuple(path for path in directories if not path.startswith(("/usr/lib", "/lib"))),
    )
