"""Ascend C, through Huawei's bisheng. Commands follow CANN's CMake modules; no real compiler has run them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from mcpy.api import Backend, Context, Device, Error, Pack, Probe, Settings, Unit
from mcpy_rules.kit import gnu, saxpy_template

_LIBRARIES = (
    *("ascendc_runtime", "ascendcl", "runtime", "error_manager", "profapi"),
    *("unified_dlog", "ascendalog", "mmpa", "ascend_dump", "c_sec"),
)


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()


class Ascend(Pack):
    api = 1
    name = backend = "ascend"
    extensions = (".asc",)
    Options = Options
    offers = implied_offers = ("runtime",)
    templates = saxpy_template(__file__)
    codes: ClassVar[Mapping[str, str]] = {
        "ascend-untested": "The ascend pack is untested on the real compiler. This is a note: its commands "
        "follow published build files, and have run only against a stand-in."
    }

    def probe(self, ctx: Probe) -> None:
        ctx.advise(
            "ascend-untested", "the ascend pack is untested on the real compiler", help="check its results"
        )
        # CANN installs under /usr/local for root, and under the home directory for anyone else.
        prefixes = [Path("/usr/local"), *ctx.env_paths("HOME")]
        usual = [
            prefix / "Ascend" / folder for prefix in prefixes for folder in ("cann", "ascend-toolkit/latest")
        ]
        homes = ctx.env_paths("ASCEND_HOME_PATH")[:1] or usual
        found = [
            (home, path)
            for home in homes
            for path in ctx.glob("{bin,{compiler,tools}/*_compiler/bin}/bisheng", home)
        ]
        bisheng = ctx.which(found[0][1]) if found else None
        if bisheng is None:
            tried = ", ".join(map(str, homes))
            raise Error(
                "tool-missing", "there is no bisheng", tried=tried, help="install CANN; set ASCEND_HOME_PATH"
            )
        self.home = found[0][0]
        library_path = os.pathsep.join(map(str, [self.home / "lib64", *ctx.env_paths("LD_LIBRARY_PATH")]))
        self.bisheng = replace(
            bisheng, env=(("ASCEND_HOME_PATH", str(self.home)), ("LD_LIBRARY_PATH", library_path))
        )
        ctx.provide("bisheng", self.bisheng)
        ctx.installation(self.home, "$ASCEND_HOME_PATH or the usual place", chosen=True)

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        help = "write it like --accel ascend+dav-2201 or, for CANN before 8.5, ascend+dav-c220"
        if not backend.archs:
            raise Error("accel-no-arch", "ascend needs an architecture", help=help)
        for arch in (*backend.archs, *filter(None, [backend.floor])):
            if not re.fullmatch(r"dav-(\d{4}|[a-z]\d{3}(-vec|-cube)?)", arch):
                raise Error("accel-unknown-arch", f"`{arch}` is not an Ascend architecture", help=help)
        return backend

    def offer(self, ctx: Context, name: str) -> Settings:
        # Each release has only some of these libraries.
        files = [
            path
            for library in _LIBRARIES
            for path in ctx.glob(f"lib64/lib{library}.{{a,so}}", self.home)[-1:]
        ]
        include, lib = str(self.home / "include"), str(self.home / "lib64")
        return Settings(system_include_dirs=(include,), libs=(*map(str, files), "dl"), run_paths=(lib,))

    def compile(self, ctx: Context, unit: Unit) -> None:
        if len(unit.archs) > 1:
            problem = f"bisheng compiles {unit.sources[0]} for one architecture at a time"
            raise Error(
                "accel-mismatch", problem, help="keep one, or give each source entry an accel with one"
            )
        (arch,) = unit.archs
        words = ["-x", "asc", f"--npu-arch={arch}" if arch[4].isdigit() else f"--cce-aicore-arch={arch}"]
        words += [f"-std={unit.standard}", "-O2", "-fPIC", *gnu.defines(unit), *gnu.includes(unit)]
        words += gnu.forced(unit)
        words += [*unit.options.flags, *ctx.env_words("CPPFLAGS")]
        gnu.compile(ctx, unit, [self.bisheng, *words])
