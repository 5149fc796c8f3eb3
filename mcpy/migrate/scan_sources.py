"""Scanning a folder with no build files: each source with a `main` is a program, and the rest a library."""

from __future__ import annotations

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.cfamily import syntax
from mcpy.configure.registry import Packs
from mcpy.lang.dependency_order import reachable
from mcpy.migrate.ask_packs import adopt, usual_accel
from mcpy.migrate.found_project import FoundProject, FoundSource, FoundTarget, as_name
from mcpy.packs.hook_results import Setting
from mcpy.packs.pack import Pack

_TEST_PATH = re.compile(r"(?i)(^|/)(tests?|testing)[/_-]|[_-]tests?\.\w+$")
_NOT_SOURCES = (layout.TARGET, "build", "node_modules")


def scan(packs: Packs) -> FoundProject:
    files = {path: known[0] for path in _files() if (known := packs.for_extension(os.path.splitext(path)[1]))}
    texts = {
        path: syntax.without_comments(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)) for path in files
    }
    includes = {path: [*_includes(path, text, files, packs)] for path, text in texts.items()}
    included = {file for found_in_file in includes.values() for file, _ in found_in_file}
    sources = [
        path
        for path, pack in files.items()
        if os.path.splitext(path)[1] in pack.extensions and path not in included
    ]
    if not sources:
        raise Error("glob-empty", "there are no sources here", help="start a project with `mcpy new NAME`")

    def target(kind: str, paths: list[str], *deps: str) -> FoundTarget:
        read = reachable(paths, lambda path: [file for file, _ in includes[path] if file])
        settings = list(
            dict.fromkeys(setting for path in read for _, found in includes[path] for setting in found)
        )
        searched = tuple(setting for setting in settings if setting[0] == "include_dirs")
        own = {path: FoundSource("", files[path].name, usual_accel(files[path]), searched) for path in paths}
        for_link = [setting for setting in settings if setting not in searched]
        usage = [*searched] if kind == "lib" else []
        return FoundTarget(kind, "", own, for_link, links=dict.fromkeys(deps, False), usage=usage)

    found = FoundProject(as_name(os.path.basename(os.getcwd())))
    mains = [path for path in sources if syntax.defines_main(texts[path])]
    shared = [path for path in sources if path not in mains and not _TEST_PATH.search(path)]
    for_tests = [path for path in sources if path not in mains and path not in shared]
    if len(mains) == 1 and not _TEST_PATH.search(mains[0]):
        found.targets[found.name] = target("bin", [*mains, *shared])
        return found
    names = {path: _program_name(path, found.name) for path in mains}
    counts = Counter(names.values())
    library = found.name + ("-lib" if found.name in counts else "")
    if shared:
        found.targets[library] = target("lib", shared)
    for path, name in names.items():
        is_test = bool(_TEST_PATH.search(path))
        made = target(
            "test" if is_test else "bin",
            [path, *(for_tests if is_test else ())],
            *([library] if shared else []),
        )
        found.targets[as_name(path) if counts[name] > 1 else name] = made
    return found


def _files() -> Iterator[str]:
    for directory, below, names in os.walk("."):
        if {"pyvenv.cfg", "CMakeCache.txt", "conda-meta"} & {*below, *names}:
            below.clear()
            continue
        below[:] = sorted(name for name in below if name[0] != "." and name not in _NOT_SOURCES)
        paths = (os.path.normpath(f"{directory}/{name}") for name in sorted(names) if name[0] != ".")
        yield from filter(os.path.isfile, paths)


def _includes(
    path: str, text: bytes, files: dict[str, Pack], packs: Packs
) -> Iterator[tuple[str, list[Setting]]]:
    """Yield, for each `#include`, the project's file or an empty string, and the settings that it needs."""
    for included in syntax.includes(text):
        quote, name = map(os.fsdecode, included)
        beside = os.path.normpath(os.path.join(os.path.dirname(path), name))
        known = adopt(packs, "header", [name]).settings
        others = sorted((file for file in files if f"/{file}".endswith(f"/{name}")), key=len)
        # A project's own `string.h` is not what `<string.h>` means.
        is_system_header = quote == "<" and (known or os.path.exists(f"/usr/include/{name}"))
        if quote == '"' and beside in files:
            yield beside, []
        elif others and not is_system_header:
            nearest = max(others, key=lambda file: len(os.path.commonpath([file, path])))
            yield nearest, [("include_dirs", (nearest.removesuffix(name).rstrip("/") or ".",))]
        else:
            yield "", known
    if syntax.has_pragma(text, b"omp"):
        yield "", adopt(packs, "header", ["omp.h"]).settings


def _program_name(path: str, package: str) -> str:
    directory = Path(path).parent.name
    return as_name(
        Path(path).stem if Path(path).stem != "main" else package if directory in ("", "src") else directory
    )
