"""Older projects compile device sources with a find module, which writes a script for each object."""

from __future__ import annotations

import glob
import re
from pathlib import Path
from typing import NamedTuple

_SET = re.compile(r"(?m)^set\((\w+) (.*)\)(?: #.*)?$")
_COMPILER = re.compile(r"(?m)^set\((([A-Z]+)_([A-Z]+))_EXECUTABLE ")


class ScriptedCompile(NamedTuple):
    source: str
    language: str
    words: list[str]


def compile_of(object_file: str, build_type: str) -> ScriptedCompile | None:
    scripts = sorted(glob.glob(f"{glob.escape(object_file)}*.cmake"))
    text = Path(scripts[0]).read_text("utf-8", "replace") if scripts else ""
    compiler, values = _COMPILER.search(text), dict(_SET.findall(text))
    if not compiler or "source_file" not in values:
        return None

    def listed(name: str) -> list[str]:
        value = values.get(name, "")
        if value.startswith("[==["):
            return [word for word in value[4:-4].split(";") if word]
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|([^\s;"]+)', value)]

    prefix, language, program = compiler.groups()
    words = [*listed("format_flag"), *listed(f"{program.lower()}_flags"), f"-D{program}"]
    words += [f"-Xcompiler={flag}" for flag in listed("CMAKE_HOST_FLAGS")]
    words += [*listed(f"{prefix}_FLAGS"), *listed(f"{prefix}_FLAGS_{build_type.upper()}")]
    words += [f"-D{name}" for name in listed(f"{prefix}_COMPILE_DEFINITIONS")]
    words += [f"-I{path}" for path in listed(f"{prefix}_INCLUDE_DIRS")]
    return ScriptedCompile(listed("source_file")[0], language, words)


def is_object(path: str) -> bool:
    """One that such a module makes: a source's, or that of the device link, which mcpy makes by itself."""
    return bool(re.search(r"/CMakeFiles/[^/]+\.dir/.*(_generated_[^/]*|_intermediate_link)\.o$", path))
