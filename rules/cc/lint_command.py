"""The command that lints one source. It runs `tidy_main` on the compiles in compile_commands.json."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpy.api import Context, Recipe, Tool, Unit
from mcpy_rules.kit import flags, viewing

from .tidy_main import Compile, LintConfig

# Older versions of clang-tidy, as distributions ship them, cannot read CUDA 13's headers.
_VERSION = "22"
_USUAL_CONFIGURATION = {
    "Checks": "-*,clang-analyzer-*,bugprone-*,performance-*,-bugprone-easily-swappable-parameters",
    "HeaderFilterRegex": ".*",
    # Nearly every kernel keeps its unsigned index in an `int`.
    "CheckOptions": [{"key": "bugprone-narrowing-conversions.WarnOnEquivalentBitWidth", "value": "false"}],
}
# This matches a line of a module map, in the form that `modules.terms` gives it for gcc or clang.
_IMPORT = re.compile(r"^(?:-fmodule-file=)?([^-\s][^\s=]*)[ =](\S+)$", re.MULTILINE)


class _Database(NamedTuple):
    """The entries of compile_commands.json, by source and by the name that `_output` gives."""

    by_source: dict[str, list[dict[str, Any]]]
    by_output: dict[str, dict[str, Any]]


def command(
    ctx: Context, hosts: Sequence[Tool], source: str, scratch: Path, others: Sequence[str], *, fix: bool
) -> list[str]:
    """Return the command for `Pack.lint`. `hosts` are this build's C++ and C compilers."""
    imports = f"import sys; sys.path[:] = {sys.path!r}; from {__package__} import tidy_fixes, tidy_main"
    if not source:
        return [sys.executable, "-c", f"{imports}; tidy_fixes.main()", str(scratch)]
    tool = ctx.find_tool("CLANG_TIDY")
    words = [*tool.words] if tool else [str(_installed(ctx) / "clang-tidy")]
    ctx.watch(words[0])
    configurations = [directory / ".clang-tidy" for directory in Path(source).absolute().parents]
    for path in configurations:
        ctx.watch(path)
    if not any(map(ctx.exists, configurations)):
        words.append(f"--config={json.dumps(_USUAL_CONFIGURATION)}")

    path = ctx.build_dir / "compile_commands.json"
    database = _database(path, path.stat().st_mtime_ns)
    compiles, modules = [], {}
    for entry in database.by_source[source]:
        compiles.append(_compile(ctx, hosts, entry, database))
        for _, output in compiles[-1].imports:
            modules[output] = _compile(ctx, hosts, database.by_output[output], database)
    applier = ""
    if fix:
        beside = ctx.which(Path(words[0]).resolve().with_name("clang-apply-replacements"))
        applier = beside.path if beside else str(_installed(ctx) / "clang-apply-replacements")
    config = LintConfig(words, source, str(scratch), others, applier)
    # Each compile is a separate argument, since the system limits the length of an argument.
    return [
        sys.executable,
        "-c",
        f"{imports}; tidy_main.main()",
        *map(json.dumps, [config, *compiles, *modules.values()]),
    ]


def _installed(ctx: Context) -> Path:
    recipe = Recipe("conda", [f"clang-tools={_VERSION}", f"clang-{_VERSION}"])
    return ctx.install("clang-tidy", _VERSION, recipe) / "bin"


@functools.lru_cache(1)
def _database(path: Path, mtime: int) -> _Database:
    """Read compile_commands.json once for all sources, and again if its `mtime` changes."""
    database = _Database(defaultdict(list), {})
    for entry in json.loads(os.fsdecode(path.read_bytes())):
        database.by_source[entry["file"]].append(entry)
        database.by_output[_output(entry["output"])] = entry
    return database


def _compile(ctx: Context, hosts: Sequence[Tool], entry: dict[str, Any], database: _Database) -> Compile:
    words, source, output = entry["arguments"], entry["file"], _output(entry["output"])
    host = next((tool for tool in hosts if tuple(words[: len(tool.words)]) == tool.words), None)
    program = [*host.words] if host else words[:1]
    rest = flags.expanded(ctx, flags.without_depfile_flags(ctx, words[len(program) :]))
    rest = [word for word in viewing.without_outputs(rest) if word not in (source, f"./{source}")]
    module_map = Unit.module_map.replace(Unit.object, entry["output"])
    listed = _IMPORT.findall(ctx.read(module_map)) if ctx.exists(module_map) else []
    # An earlier build's map may name a module that is gone. The map is remade before the linter runs.
    imports = [(name, _output(file)) for name, file in listed if _output(file) in database.by_output]
    imports = [(name, provider) for name, provider in imports if provider != output]
    return Compile(source, output, program, rest, bool(host), imports)


def _output(path: str) -> str:
    """Return the one name that stands for a compile's object and its interface files in every dialect."""
    return re.sub(r"/~modules-\w+|\.bmi$", "", path)
