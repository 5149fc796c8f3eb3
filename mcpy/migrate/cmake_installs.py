"""Importing CMake's install rules. Each is carried, or listed."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mcpy.base import records
from mcpy.base.reads import Reads
from mcpy.migrate import cmake_run, infer_globs
from mcpy.migrate.cmake_project import CMakeProject
from mcpy.migrate.found_project import FoundProject, as_name, listed
from mcpy.migrate.paths import GEN, Paths

_CONFIG = re.compile(r"(.+?)(Config|-config)\.cmake")
_IMPORTED = re.compile(r"(?m)^add_(?:library|executable)\((\S+) .*IMPORTED\)")
_INCLUDE_DIRS = re.compile(r'INTERFACE_INCLUDE_DIRECTORIES "(.*)"')
_IN_THE_PREFIX = re.compile(r"\$\{_IMPORT_PREFIX\}/([^;>]+)")
_USUAL_COMPONENTS = ("unspecified", "runtime", "development")
_UNKNOWN_RULES = {"code": "install(CODE)", "script": "install(SCRIPT)"}


def _rules(configured: CMakeProject, *kinds: str) -> Iterator[tuple[Any, Any]]:
    """Yield each install rule of these kinds, or of any kind, after its directory."""
    for directory in configured.installing:
        yield from (
            (directory, rule) for rule in directory["installers"] if not kinds or rule["type"] in kinds
        )


def exported_targets(configured: CMakeProject) -> set[str]:
    return {
        target["id"].partition("::")[0]
        for _, rule in _rules(configured, "export")
        for target in rule["exportTargets"]
    }


def package_name(configured: CMakeProject, is_foreign: Callable[[str], bool]) -> str:
    """Return the name by which the project's users know it.

    That is its targets' namespace, or else the name that `find_package` takes, or else its own name.
    """
    rules = [
        rule
        for directory, rule in _rules(configured, "export", "file")
        if not is_foreign(configured.in_build(directory["paths"]["build"]))
    ]
    exported = (
        name for rule in rules if rule["type"] == "export" for name in _exported_names(configured, rule)
    )
    spaces = [name.partition("::")[0] for name in exported if "::" in name]
    configs = [found[1] for rule in rules for _, name in _entries(rule) if (found := _CONFIG.fullmatch(name))]
    return as_name([*spaces, *configs, configured.cache["CMAKE_PROJECT_NAME"]][0])


def _entries(rule: Any) -> list[tuple[str, str]]:
    """Return the paths that a rule installs, each with the name that it gets."""
    return [
        (entry["from"], entry["to"]) if isinstance(entry, dict) else (entry, os.path.basename(entry))
        for entry in rule["paths"]
    ]


def _exported_names(configured: CMakeProject, rule: Any) -> list[str]:
    return _IMPORTED.findall(_export_text(configured, rule))


def _export_text(configured: CMakeProject, rule: Any) -> str:
    return Path(configured.in_build(rule["paths"][0])).read_text("utf-8", "replace")


class Installs:
    def __init__(self, configured: CMakeProject, paths: Paths, project: FoundProject) -> None:
        self._configured, self._paths, self._project = configured, paths, project
        # The files to copy, by their names in the prefix.
        self._copies: dict[str, str] = {}
        # The package files that mcpy's own take the place of, each with where it is installed from.
        self._package_files: dict[str, str] = {}
        # The folders of the prefix in which the exported targets' users look for headers.
        self._exported_folders: set[str] = set()

    def folders(self) -> dict[str, str]:
        """Return the folder of each target that is installed, by CMake's name for the target."""
        rules = (rule for _, rule in _rules(self._configured, "target") if not rule.get("isExcludeFromAll"))
        found = {rule["targetId"].partition("::")[0]: self._folder(rule) for rule in rules}
        return {name: folder for name, folder in found.items() if folder}

    def read(self) -> None:
        configured, project = self._configured, self._project
        components: set[str] = set()
        for directory, rule in _rules(configured):
            at = configured.place_in(directory["backtraceGraph"], rule.get("backtrace"))
            if (
                rule["type"] == "cxxModuleBmi"
            ):  # CMake has one for any library. A set of modules is listed itself.
                continue
            if self._paths.is_foreign(configured.in_build(directory["paths"]["build"])):
                project.note_not_carried("the install rules of a dependency", "")
            elif rule["type"] not in ("target", "file", "fileSet", "directory", "export"):
                project.note_not_carried(
                    _UNKNOWN_RULES.get(rule["type"], f"the install rule {rule['type']}"), at
                )
            elif rule.get("isExcludeFromAll") or not (folder := self._folder(rule)):
                why = (
                    "a plain install leaves out" if rule.get("isExcludeFromAll") else "is outside the prefix"
                )
                project.note_not_carried(f"the install into {rule['destination']}, which {why}", at)
            else:
                self._read_rule(directory, rule, folder, at)
                components.add(rule["component"])
        if others := sorted(name for name in components if name.lower() not in _USUAL_COMPONENTS):
            project.note_not_carried(
                f"the install components {', '.join(others)}: --only has two of its own", ""
            )
        if self._package_files:
            text = f"the text of {', '.join(sorted(self._package_files))}: `mcpy install` writes its own"
            project.note_not_carried(text, next(iter(self._package_files.values())))
        self._check_include_dirs()
        project.facts.installed |= self._copies
        project.install = _as_table(self._copies)
        if any(
            target.kind in ("lib", "shared") and "install" not in target.keys
            for target in project.targets.values()
        ):
            # With no folder of headers here, mcpy would gather them from the include directories.
            project.install |= (
                {} if any(name.startswith("include/") for name in self._copies) else {"include": []}
            )

    def _check_include_dirs(self) -> None:
        """List each folder that only an install's users search. mcpy offers those that match a build's."""
        usages = (target.usage for target in self._project.targets.values())
        searched = {directory for usage in usages for directory in listed(usage, "include_dirs")}
        for folder in sorted(self._exported_folders - {"include"}):
            names = (name for name in self._copies if name.startswith(f"{folder}/"))
            if not any(
                self._copies[name] == os.path.normpath(directory + name.removeprefix(folder))
                for name in names
                for directory in searched
            ):
                self._project.note_not_carried(f"the folder {folder}, which an install's users search", "")

    def _folder(self, rule: Any) -> str:
        prefix = self._configured.cache["CMAKE_INSTALL_PREFIX"]
        folder = os.path.relpath(os.path.join(prefix, rule["destination"]), prefix)
        return "" if folder.startswith("..") else folder

    def _read_rule(self, directory: Any, rule: Any, folder: str, at: str) -> None:
        facts, entries = self._project.facts, _entries(rule)
        if rule["type"] == "target":
            facts.installed |= {os.path.normpath(f"{folder}/{name}"): "" for _, name in entries}
            if "targetIsImportLibrary" in rule or any(name.endswith(".o") for _, name in entries):
                self._project.note_not_carried(f"the install of objects into {folder}", at)
            for path, name in entries:
                lines = self._script_lines(directory, self._configured.in_build(path), rule)
                if any(" PERMISSIONS " in line for line in lines):
                    self._project.note_not_carried(f"the permissions of the installed {folder}/{name}", at)
        elif rule["type"] == "export":
            facts.known_as += [f"the CMake target {name}" for name in _exported_names(self._configured, rule)]
            for listing in _INCLUDE_DIRS.findall(_export_text(self._configured, rule)):
                self._exported_folders |= set(map(os.path.normpath, _IN_THE_PREFIX.findall(listing)))
            if _CONFIG.fullmatch(file := entries[0][1]):
                self._copy(entries[0][0], f"{folder}/{file}", [], rule, at)
        else:
            for path, name in ((self._configured.in_source(path), name) for path, name in entries):
                lines = self._script_lines(directory, path, rule)
                copied = (
                    self._directory_files(lines, path, name)
                    if rule["type"] == "directory"
                    else [(path, name)]
                )
                for file, file_name in copied:
                    self._copy(file, os.path.normpath(f"{folder}/{file_name}"), lines, rule, at)

    def _copy(self, path: str, name: str, lines: list[str], rule: Any, at: str) -> None:
        project, file, spelled = self._project, os.path.basename(name), self._paths.path(path, "/")
        is_generated = bool(spelled and spelled.startswith(GEN))
        config = _CONFIG.fullmatch(file)
        if config or file.endswith(".pc") or re.search(r"(?i)config-?version\.cmake$", file):
            project.facts.known_as += (
                [f"find_package({config[1].lower()})"] if config else [file] * file.endswith(".pc")
            )
            self._package_files.setdefault(file, at)
        elif not os.path.exists(path) and repr(spelled) not in repr(project.actions):
            if not rule.get("isOptional"):
                project.note_not_carried(f"the installed {name}, which no action makes", at)
        elif (
            not spelled
            or self._paths.is_foreign(path)
            or os.path.islink(path)
            or file != os.path.basename(path)
        ):
            why = (
                "is renamed"
                if file != os.path.basename(path)
                else "is a link"
                if os.path.islink(path)
                else "is not the project's"
            )
            project.note_not_carried(f"the installed {name}, which {why}", at)
        else:
            self._copies[name] = spelled
            is_program = any(" TYPE PROGRAM " in line for line in lines)
            if any(re.search(r" (FILE_)?PERMISSIONS ", line) for line in lines) or (
                is_program and (is_generated or not os.access(path, os.X_OK))
            ):
                project.note_not_carried(f"the permissions of the installed {name}", at)

    def _script_lines(self, directory: Any, path: str, rule: Any) -> list[str]:
        """Return the commands of CMake's install script that copy `path` as the rule does."""
        script = Path(self._configured.in_build(directory["paths"]["build"]), "cmake_install.cmake")
        found = re.findall(r"(?ms)^ *file\(INSTALL DESTINATION .*?\)$", script.read_text("utf-8", "replace"))
        return [
            line
            for line in found
            if re.search(f'"{re.escape(path)}/?\\.?"', line) and f'{rule["destination"]}" TYPE' in line
        ]

    def _directory_files(self, lines: list[str], path: str, name: str) -> Iterator[tuple[str, str]]:
        """Yield a directory's installed files. Only CMake's script has the patterns, so it is run."""
        scratch = Path(self._configured.build, "mcpy/installed")
        records.remove(str(scratch))
        script = scratch.with_suffix(".cmake")
        script.parent.mkdir(exist_ok=True)
        script.write_text(
            "\n".join(
                re.sub(r'DESTINATION ".*?" TYPE', lambda _: f'DESTINATION "{scratch}" OPTIONAL TYPE', line)
                for line in lines
            ),
            "utf-8",
        )
        if (
            cmake_run.run([self._configured.cmake, "-P", str(script)]).returncode
            or not lines
            or not os.path.isdir(path)
        ):
            self._project.note_not_carried(f"the install of the directory {self._paths.word(path)}", "")
        top = scratch / name
        for file in sorted(file for file in top.rglob("*") if file.is_symlink() or file.is_file()):
            if os.path.lexists(source := f"{path}/{file.relative_to(top)}"):
                yield source, os.path.normpath(f"{name}/{file.relative_to(top)}")


def _as_table(copies: Mapping[str, str]) -> dict[str, list[str]]:
    """Return an `[install]` table for these files, which are given by their names in the prefix."""
    # The files that keep their paths below one directory, when that is copied to one folder.
    trees: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, path in copies.items():
        folder, directory = os.path.dirname(name), os.path.dirname(path)
        while "/" in folder and directory and os.path.basename(folder) == os.path.basename(directory):
            folder, directory = os.path.dirname(folder), os.path.dirname(directory)
        trees[folder, directory].append(path)
    table: dict[str, list[str]] = defaultdict(list)
    for (folder, directory), paths in sorted(trees.items()):
        patterns = infer_globs.cover(paths, Reads())
        for pattern in (pattern for pattern in patterns if not pattern.startswith("!")):
            start = os.path.dirname(pattern if pattern.startswith(GEN) else re.split(r"[*?{]", pattern)[0])
            key = os.path.normpath(os.path.join(folder, os.path.relpath(start or ".", directory or ".")))
            table[key].append(pattern)
            table[key] += [
                text
                for text in patterns
                if "*" in pattern and text.startswith(f"!{start}") and text not in table[key]
            ]
    return {
        folder: sorted(patterns, key=lambda text: text.startswith("!"))
        for folder, patterns in sorted(table.items())
    }
