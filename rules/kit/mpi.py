"""Asks MPI's compiler wrapper for its flags, so that the build can use its own compilers, nvcc too."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator

from mcpy.api import Context, Error, Settings, Tool

from . import flags

# These variables change what a wrapper prints.
_VARIABLES = (
    *(f"OMPI_{name}" for name in ("CC", "FC", "CPPFLAGS", "CFLAGS", "FCFLAGS", "LDFLAGS", "LIBS")),
    *("OPAL_PREFIX", "MPICH_CC", "MPICH_FC", "MPICC_PROFILE", "MPIFORT_PROFILE", "I_MPI_ROOT"),
)
_TAKES_VALUE = ("-I", "-D", "-L", "-l", "-isystem", "-Xlinker", "-u", "-z")
_LIBRARY_FILE = re.compile(r"[^-].*\.(a|o|so(\.\d+)*)")
# With these flags, gfortran accepts the calls of `mpif.h`, whose buffers are of any type.
_FOR_FORTRAN = ("-fallow-argument-mismatch", "-fallow-invalid-boz")


def wrapper(ctx: Context, variable: str, name: str) -> Tool | None:
    return ctx.find_tool(variable, f"{ctx.target}-{name}" if ctx.target else name, env=_VARIABLES)


def settings(ctx: Context, offer: str, variable: str, name: str) -> Settings:
    tool = wrapper(ctx, variable, name)
    if tool is None:
        help = f"install Open MPI or MPICH with its headers, load its module, or set {variable}"
        raise Error("tool-missing", f"`{offer}` needs {name}, which is not on PATH", help=help)
    return _parse_settings(ctx.run([tool, "-show"]).stdout)


def _parse_settings(shown: str) -> Settings:
    """Return MPI's settings from the command that a wrapper prints for `-show`.

    The rest of the command is dropped: the wrapper's compiler, and the flags with which MPI was built.
    """
    lines = [
        line for line in shown.replace("\\\n", " ").splitlines() if re.search(r"(^|\s)['\"]?-[ILl]", line)
    ]
    words = list(_split_flags(lines[-1] if lines else shown))
    # A linker's flags act on the libraries that follow them, so all stay in their order.
    linking, run_paths = [], flags.values(words, "-L")
    for word in words:
        if word.startswith("-l") or _LIBRARY_FILE.fullmatch(word):
            linking.append(word.removeprefix("-l"))
            run_paths += [os.path.dirname(word)] if word[0] == "/" and ".so" in os.path.basename(word) else []
        elif word.startswith("-Wl,") and linking[-1:] in (["-Wl,-rpath"], ["-Wl,-rpath-link"]):
            linking[-1] += word.removeprefix("-Wl")
        elif word.startswith("-Wl,") or word in ("-pthread", "-rdynamic"):
            linking.append(word)
    includes = flags.values(words, "-I", "-isystem")
    return Settings(
        system_include_dirs=tuple(path for path in includes if path != "/usr/include"),
        defines=tuple(flags.values(words, "-D")),
        ldflags=tuple(word for word in words if word.startswith("-L")),
        libs=tuple(linking),
        run_paths=tuple(
            path for path in run_paths if not re.fullmatch(r"(/usr)?/lib(64)?(/.*-linux-.*)?/?", path)
        ),
        options=tuple(("fortran", "flags", (word,)) for word in words if word in _FOR_FORTRAN),
    )


def _split_flags(line: str) -> Iterator[str]:
    """Yield the words of `line`, with each flag joined to its value."""
    try:
        words = shlex.split(line)
    except ValueError:
        words = line.split()
    while words:
        word = words.pop(0)
        if word in _TAKES_VALUE and words:
            word = {"-Xlinker": "-Wl,", "-u": "-Wl,-u,", "-z": "-Wl,-z,"}.get(word, word) + words.pop(0)
        # Open MPI does not quote a path that has spaces.
        while "/" in word and words and words[0][:1] != "-":
            longer = f"{word} {words[0]}"
            path = longer[longer.index("/") :]
            further = (" ".join([path, *words[1:count]]) for count in range(1, len(words) + 1))
            if not any(map(os.path.exists, further)):
                break
            word += f" {words.pop(0)}"
        yield word
