"""Listing what a CMake project does that no other reader takes: unknown facts, and work done on the side."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcpy.base import layout
from mcpy.configure.registry import Packs
from mcpy.migrate import cmake_files
from mcpy.migrate.cmake_project import Call, CMakeProject, keywords, words_after
from mcpy.migrate.found_project import FoundProject, listed, some
from mcpy.migrate.paths import GEN, Paths

# The keys of the file API's objects that are carried, that repeat what is carried, or that serve only an IDE.
_KNOWN = {
    "target": {
        *(
            "name",
            "id",
            "type",
            "paths",
            "nameOnDisk",
            "artifacts",
            "install",
            "link",
            "archive",
            "dependencies",
        ),
        *("sources", "compileGroups", "fileSets", "launchers", "linkLibraries", "interfaceLinkLibraries"),
        *("compileDependencies", "interfaceCompileDependencies", "objectDependencies", "orderDependencies"),
        *(
            "interfaceSources",
            "interfaceIncludes",
            "backtrace",
            "backtraceGraph",
            "codemodelVersion",
            "folder",
            "sourceGroups",
        ),
        *("debugger", "isGeneratorProvided"),
    },
    "link": {"language", "commandFragments", "lto", "sysroot"},
    "archive": {"lto"},
    "compileGroups": {
        *("sourceIndexes", "language", "languageStandard", "compileCommandFragments", "includes", "defines"),
        *("precompileHeaders", "sysroot"),
    },
}
_PROCESS_KEYS = (
    "COMMAND",
    "WORKING_DIRECTORY",
    "RESULT_VARIABLE",
    "OUTPUT_VARIABLE",
    "ERROR_VARIABLE",
    "OUTPUT_QUIET",
    "ERROR_QUIET",
)
_TARGET_KEYS = (
    "ALL",
    "DEPENDS",
    "SOURCES",
    "COMMENT",
    "BYPRODUCTS",
    "WORKING_DIRECTORY",
    "VERBATIM",
    "USES_TERMINAL",
)
_READS_A_FILE = re.compile(r"READ|STRINGS|SIZE|MD5|SHA\w+")
_OWN_FILE_NAME = re.compile(rb"\b(__FILE__|__BASE_FILE__|__builtin_FILE|source_location)\b")
_OF_THE_PREFIX = re.compile(r"CMAKE_INSTALL_(PREFIX|FULL_)")
_USUAL_TIMEOUT = "1500"
_FOR_CONFIGURATIONS = re.compile(r"(?im)^\s*add_test\s*\(\s*NAME\s+(\S+)[^)]*\sCONFIGURATIONS\s([^)]*)")
_FOR_DASHBOARDS = re.compile(r"(Experimental|Nightly|Continuous)\w*")


def of_target(target: Any) -> Iterator[str]:
    """Yield what the file API says of a target that mcpy has nothing for."""
    for kind, known in _KNOWN.items():
        found = target if kind == "target" else target.get(kind, {})
        for part in found if isinstance(found, list) else [found]:
            yield from (f"the {kind} property {key}" for key in sorted(part.keys() - known))
    yield from (
        f"the file set of {files['type']}"
        for files in target.get("fileSets", ())
        if files["type"] != "HEADERS"
    )


def read(configured: CMakeProject, packs: Packs, paths: Paths, project: FoundProject) -> None:
    if configured.users is None:
        project.note_not_carried("what each library gives its users, which CMake could not work out", "")

    def is_foreign(call: Call) -> bool:
        return paths.is_foreign(configured.directories.get(call.directory, "/"))

    for call in (
        call for call in configured.calls if call.is_direct and call.arguments and not is_foreign(call)
    ):
        if call.name == "execute_process":
            words = words_after(keywords(call.arguments, _PROCESS_KEYS), "COMMAND")[:2]
            shown = " ".join(map(os.path.basename, words))
            project.note_not_carried(
                f"running `{shown}` while configuring: what it gave is kept as it is now", call.at
            )
        elif call.name == "file" and _READS_A_FILE.fullmatch(call.arguments[0]):
            name = paths.path(call.arguments[1], call.directory)
            if name and not name.startswith(GEN):
                project.note_not_carried(
                    f"reading {name} while configuring: what it gave is kept as it is now", call.at
                )
        elif call.name == "string" and call.arguments[0] == "TIMESTAMP":
            project.note_not_carried("the time of configuring: it is kept as it is now", call.at)
        elif call.name == "include" and call.arguments[0] == "CPack":
            project.note_not_carried("CPack's packages: `mcpy install --archive` makes a tarball", call.at)
    scripts = _own_scripts(configured, paths)
    _read_variables(scripts, project)
    _read_ctest_settings(configured, scripts, project)
    _read_uses_of_the_prefix(configured, paths, scripts, project)
    _read_properties(configured, paths, project)
    _read_uses_of_file_names(configured, packs, paths, project)
    by_place: dict[str, list[str]] = defaultdict(list)
    for call in configured.called("add_custom_target"):
        name, *words = call.arguments
        has_command = "COMMAND" in words or words_after(keywords(words, _TARGET_KEYS), "", "ALL")
        if has_command and not _FOR_DASHBOARDS.fullmatch(name) and not is_foreign(call):
            by_place[call.at].append(name)
    for at, names in by_place.items():
        project.note_not_carried(f"the custom target {some(names)}", at)


def _own_scripts(configured: CMakeProject, paths: Paths) -> str:
    files = {os.path.join(directory, layout.CMAKE_LISTS) for directory in configured.directories}
    files |= {configured.in_source(call.at.rpartition(":")[0]) for call in configured.calls}
    return "\n".join(Path(path).read_text("utf-8", "replace") for path in files if not paths.is_foreign(path))


def _read_uses_of_the_prefix(
    configured: CMakeProject, paths: Paths, scripts: str, project: FoundProject
) -> None:
    """List the configured files and the defines that hold the install prefix, which a plan does not know."""
    prefix = re.compile(re.escape(paths.word(configured.cache["CMAKE_INSTALL_PREFIX"])) + r"(?![\w.-])")
    holding = [
        name.removeprefix(f"{GEN}/") for name, text in project.facts.texts.items() if prefix.search(text)
    ]
    sources = (source for product in project.facts.products.values() for _, source in product.sources)
    defines = {define for source in sources for define in listed(source.settings, "defines")}
    holding += sorted({define.partition("=")[0] for define in defines if prefix.search(define)})
    if holding and _OF_THE_PREFIX.search(scripts + "".join(project.statements.values())):
        text = f"the install prefix in {some(holding)}: it is kept as it is now, whatever --prefix says"
        project.note_not_carried(text, "")


def _read_ctest_settings(configured: CMakeProject, scripts: str, project: FoundProject) -> None:
    """List what changes a run of CTest, and is missing from its list of tests."""
    for path in sorted(Path(configured.build).glob("CTestCustom.*")):
        project.note_not_carried(f"CTest's settings in {path.name}", "")
    if (seconds := configured.cache.get("DART_TESTING_TIMEOUT", _USUAL_TIMEOUT)) != _USUAL_TIMEOUT:
        project.note_not_carried(f"the timeout of {seconds} seconds for tests that have none", "")
    for name, listing in _FOR_CONFIGURATIONS.findall(scripts):
        if {"release", "debug"}.isdisjoint(re.findall(r"\w+", listing.lower())):
            project.note_not_carried(f"the test {name}, which is for other configurations", "")


def _read_variables(scripts: str, project: FoundProject) -> None:
    """List the variables of the environment that the project's files name. A trace has only their values."""
    names = set(re.findall(r"\$ENV\{(\w+)\}", scripts))
    if names:
        project.note_not_carried(f"reading {some(sorted(names))} from the environment while configuring", "")


def _read_properties(configured: CMakeProject, paths: Paths, project: FoundProject) -> None:
    targets: dict[str, list[str]] = defaultdict(list)
    for theirs, ours in paths.names.items():
        properties = configured.properties[theirs]
        if ours in project.facts.products:
            for name in dict.fromkeys(filter(None, properties["LOST"].split(";"))):
                targets[f"the property {name} of"].append(theirs)
        if ours in project.targets and "install" not in project.targets[ours].keys:
            for name in filter(None, properties["FOR_ONE_TREE"].split(";")):
                targets[f"what {name} says only for the build tree or only for an install, in"].append(theirs)
    for text, names in targets.items():
        project.note_not_carried(f"{text} {some(names)}", "")


def _read_uses_of_file_names(
    configured: CMakeProject, packs: Packs, paths: Paths, project: FoundProject
) -> None:
    """List the first source or header that asks for its own path, as a test may to find its data."""
    suffixes = tuple(suffix for pack in packs.loadable() for suffix in pack.headers)
    headers = (path for path in cmake_files.files_under(configured.source) if path.endswith(suffixes))
    for path in (*sorted({source for _, source in configured.commands}), *headers):
        text = Path(path).read_bytes() if os.path.isfile(path) and not paths.is_foreign(path) else b""
        if path.startswith(f"{configured.source}/") and (found := _OWN_FILE_NAME.search(text)):
            project.note_not_carried(
                "the absolute paths that __FILE__ gives: they now start from the project's root",
                configured.place(path, text.count(b"\n", 0, found.start()) + 1),
            )
            return
