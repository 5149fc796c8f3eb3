"""Cross builds for Jetson and Grace. Only the libraries differ: nvcc and the headers serve both machines."""

from __future__ import annotations

import platform
from pathlib import Path

from mcpy.api import Error, Probe

MACHINE = "aarch64"
# A toolkit part's name ends with this suffix when the part holds libraries for that machine.
SUFFIX = f"_{MACHINE}"
# NVIDIA's cross packages put the libraries here, for servers and for Jetson.
_IN_A_TOOLKIT = ("targets/sbsa-linux", "targets/aarch64-linux")


def is_cross_build(ctx: Probe) -> bool:
    machine = ctx.target.partition("-")[0]
    if machine not in ("", platform.machine(), MACHINE):
        problem = f"CUDA can be built for {MACHINE} or for this machine, not for {ctx.target}"
        raise Error("accel-mismatch", problem, help="use --no-accel, or build there")
    return machine not in ("", platform.machine())


def roots(home: Path) -> list[Path]:
    """Return the roots of the aarch64 libraries, for the toolkit whose `bin` is in `home`."""
    return [home / folder for folder in _IN_A_TOOLKIT]


def missing(what: str, home: Path) -> Error:
    return Error(
        "tool-missing",
        f"the CUDA at {home} has no {what} for {MACHINE}",
        help='pin cuda = "13.0" under [toolkits], and mcpy installs it; '
        "or install NVIDIA's cuda-cross-sbsa or cuda-cross-aarch64",
    )
