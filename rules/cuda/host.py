"""The C++ compiler that nvcc runs. It is always the build's own, so that all host code has one ABI."""

from __future__ import annotations

import os
from dataclasses import dataclass

from mcpy.api import Context, Probe, Tool

from . import escapes


@dataclass(frozen=True)
class Host:
    tool: Tool
    glibc: str
    # nvcc takes one program, so a compiler such as "ccache g++ -m64" is taken apart.
    program: str
    flags: tuple[str, ...]

    @property
    def nvcc_words(self) -> list[str]:
        # Otherwise the depfile names a system header by its real path, and a symbolic link to it goes
        # unwatched.
        as_given = ["-fno-canonical-system-headers"] if self.tool.family == "gcc" else []
        return ["-ccbin", self.program, *escapes.to_host([*self.flags, *as_given])]


def find(ctx: Probe) -> Host:
    tool = ctx.tool("cxx")
    wrapped = [found for word in tool.args if word[:1] != "-" and (found := ctx.which(word))]
    flags = tuple(word for word in tool.args if word[:1] == "-")
    return Host(tool, ctx.facts.get("cc.glibc", "0"), (wrapped or [tool])[-1].path, flags)


def warn_of_another(ctx: Context, host: Host) -> None:
    """Warn if CUDAHOSTCXX, which CMake obeys, or NVCC_CCBIN, which nvcc obeys, names another compiler."""
    for variable in ("CUDAHOSTCXX", "NVCC_CCBIN"):
        value = ctx.env(variable).strip()
        named = ctx.which(value) if value else None
        if value and not (named and os.path.samefile(named.path, host.program)):
            ctx.warn(
                f"${variable} is not obeyed: nvcc uses the build's C++ compiler",
                code="cuda-host-compiler",
                named=value,
                used=host.program,
                help=f"set CXX to it, or unset {variable}",
            )
