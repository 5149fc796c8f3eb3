"""Cython: each `.pyx` file becomes C or C++, which the host pack then compiles."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from mcpy.api import Context, Distribution, File, Output, Pack, Settings, Unit

_ASKS_FOR_CXX = re.compile(r"(?m)^#\s*distutils:\s*language\s*=\s*c\+\+")


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()


class Cython(Pack):
    api = 1
    name = "cython"
    distributions = ("cython",)
    extensions = (".pyx",)
    headers = (".pxd", ".pxi")
    Options = Options

    def describe(self, ctx: Context, distribution: Distribution) -> Settings:
        # Installing another release rewrites this script. As an input, it then has every source generated
        # again.
        self.command = [distribution.python, File(distribution.site / "cython.py")]
        return Settings()

    def compile(self, ctx: Context, unit: Unit) -> None:
        module = unit.target.partition("/")[2]
        for source in map(Path.absolute, map(Path, unit.sources)):
            is_cxx = "--cplus" in unit.options.flags or _ASKS_FOR_CXX.search(ctx.read(source))
            output = ctx.gen / module / (source.stem + (".cpp" if is_cxx else ".c"))
            words = ["--module-name", module, "--depfile", *(["--cplus"] if is_cxx else [])]
            words += [f"-I{directory}" for directory in unit.settings.include_dirs]
            ctx.action(
                role="source",
                name=f"cython {source.name}",
                command=[*self.command, *words, *unit.options.flags, "-o", Output(output), File(source)],
                depfile=f"{output}.dep",
            )
