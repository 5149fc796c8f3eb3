"""Mojo: each file becomes an object that exports C functions."""

from __future__ import annotations

import platform
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcpy.api import Backend, Context, Device, Error, Pack, Probe, Recipe, Settings, Tool, Unit
from mcpy_rules.kit import gnu, queries, saxpy_template

_DEBUG = {"lines": ["--debug-level", "line-tables"], "full": ["--debug-level", "full", "-O0"]}
_WARNINGS = {"all": [], "error": ["--Werror"], "none": ["--disable-warnings"]}


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()
    # By default Mojo compiles for this machine's processor, whose instructions other machines may lack.
    cpu: str = {"x86_64": "x86-64-v2"}.get(platform.machine(), "generic")


class Mojo(Pack):
    api = 1
    name = backend = toolkit = "mojo"
    extensions = (".mojo",)
    Options = Options
    offers = implied_offers = ("runtime",)
    templates = saxpy_template(__file__)

    def recipe(self, version: str, part: str) -> Recipe:
        # max-core has the GPU libraries.
        return Recipe("wheels", [f"mojo-compiler=={version}.*", "max-core"], "modular")

    def probe(self, ctx: Probe) -> None:
        wheels = [Path(site, "modular/bin/mojo") for site in sys.path if site.endswith("-packages")]
        found = ctx.need_tool("MOJO", *wheels, "mojo", help='pin one with mojo = "1.2" under [toolkits]')
        # In a virtual environment, `bin/mojo` is a launcher for the one in the wheel.
        prefix = Path(found.path).resolve().parent.parent
        inner = ctx.glob("lib/python*/site-packages/modular/bin/mojo", prefix)
        self.root = inner[0].parent.parent if inner else prefix
        env = {
            "MODULAR_MAX_PACKAGE_ROOT": str(self.root),
            "MODULAR_MOJO_MAX_PACKAGE_ROOT": str(self.root),
            "MODULAR_MOJO_MAX_IMPORT_PATH": str(self.root / "lib/mojo"),
            "MODULAR_TELEMETRY_ENABLED": "false",
            "MODULAR_CRASH_REPORTING_ENABLED": "false",
        }
        mojo = ctx.which(self.root / "bin/mojo") or found
        self.version = "".join(re.findall(r"\d+(?:\.\d+)+", ctx.run([mojo, "--version"], env=env).stdout)[:1])
        libraries = tuple(map(str, ctx.glob("lib/mojo/*.{mojoc,mojopkg}", self.root)))
        self.mojo = replace(mojo, env=(*env.items(),), version=self.version, files=mojo.files + libraries)
        command: list[str | Tool] = [mojo, "build", "--print-supported-accelerators"]
        listed = queries.listing(ctx, command, lasting="(unknown|unrecognized) (argument|option)", env=env)
        self.known = re.findall(r"^  ([\w-]+) +- ", listed, re.MULTILINE)
        ctx.provide("mojo", self.mojo)
        ctx.installation(self.root, "$MOJO, mcpy's environment or PATH", chosen=True)

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        if backend.floor:
            raise Error(
                "accel-invalid", "mojo has no floors", help="name an architecture, or none for host code"
            )
        # If the compiler lists no architectures, it judges the name when it compiles.
        for arch in set(backend.archs) - set(self.known or backend.archs):
            problem = f"Mojo {self.version} has no architecture `{arch}`"
            raise Error("accel-unknown-arch", problem, has=", ".join(self.known), help="choose from those")
        return backend

    def offer(self, ctx: Context, name: str) -> Settings:
        files = ctx.glob("lib/lib{KGENCompilerRTShared,AsyncRTMojoBindings}.so", self.root)
        return Settings(libs=tuple(map(str, files)), run_paths=(str(self.root / "lib"),))

    def compile(self, ctx: Context, unit: Unit) -> None:
        if len(unit.archs) > 1:
            raise Error(
                "accel-mismatch",
                f"Mojo compiles {unit.sources[0]} for one architecture at a time",
                build=", ".join(unit.archs),
                help="keep one, or give each source entry an accel with one",
            )
        # A package's modules are compiled by the files that import them.
        pairs = zip(unit.sources, unit.objects, strict=True)
        roots = {
            source: object_file
            for source, object_file in pairs
            if not ctx.exists(Path(source).absolute().with_name("__init__.mojo"))
        }
        if not roots:
            return
        unit = replace(unit, sources=tuple(roots), objects=tuple(roots.values()))
        words = ["build", "--emit", "object", "--target-cpu", unit.options.cpu, *gnu.defines(unit)]
        words += _DEBUG.get(unit.profile.device_debug, [])
        words += [flag for level in unit.settings.warnings[-1:] for flag in _WARNINGS[level]]
        for arch in unit.archs:
            vendor = "nvidia:" if arch.startswith("sm_") else ""
            words.append(f"--target-accelerator={vendor}{arch}")
        words += [word for directory in unit.settings.include_dirs for word in ("-I", directory)]
        script = queries.script(Path(__file__).with_name("imports.py"))
        ctx.compile(
            unit,
            [self.mojo, *words, *unit.options.flags, unit.source, "-o", unit.object],
            scans=[[*script, unit.object, unit.source, *unit.settings.include_dirs]],
            memory=2 << 30,
        )
