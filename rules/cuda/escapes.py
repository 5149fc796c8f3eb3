"""Escapes text for nvcc, which splits values at commas and runs its steps through a shell."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from mcpy.api import Error

_PLAIN = re.compile(r"[\w=.+/:@%~-]*", re.ASCII)
_SHELL_WOULD_RUN = re.compile(r'[`"\\]|\$[({]')


def to_host(flags: Iterable[str]) -> list[str]:
    """Pass each flag as one argument to the host compiler, which also preprocesses the device code."""
    return ["-Xcompiler=" + re.sub(r'([\\,"])', r"\\\1", shlex.quote(flag)) for flag in flags]


def from_host(value: str) -> list[str]:
    """Return the arguments that the host compiler gets from the value of one `-Xcompiler`."""
    text = " ".join(re.sub(r"\\(.)", r"\1", part) for part in re.findall(r"(?:[^,\\]|\\.)+", value))
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def preprocessing(flags: Sequence[str]) -> list[str]:
    """Return defines or include flags as they are if all are plain, and otherwise all through -Xcompiler.

    nvcc would not keep the order of a mix of the two.
    """
    return list(flags) if _PLAIN.fullmatch("".join(flags)) else to_host(flags)


def nvcc_flags(flags: Iterable[str]) -> list[str]:
    """Return flags that were written for nvcc, with each define escaped if a shell would interpret it."""
    return [
        to_host([flag])[0] if flag.startswith("-D") and not _PLAIN.fullmatch(flag.replace(",", "")) else flag
        for flag in flags
    ]


def check_paths(paths: Iterable[str]) -> None:
    for path in paths:
        if found := _SHELL_WOULD_RUN.search(os.path.abspath(path)):
            raise Error(
                "path-unsupported",
                f"nvcc would hand the {found[0]} in {os.path.abspath(path)} to a shell",
                help="rename the file or its directory",
            )
