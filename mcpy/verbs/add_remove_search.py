"""`mcpy add`, `mcpy remove` and `mcpy search`.

A change to the manifest is tried in memory first. If it works, the file is read again and changed.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tomlkit

from mcpy import pipeline
from mcpy.base import layout
from mcpy.base.errors import Error, diagnostic, suggest
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.conda_dependencies import CondaDependencies, asked_by, variant_of
from mcpy.configure.configuration import configure
from mcpy.configure.registry import Packs
from mcpy.machine.findings import Findings
from mcpy.manifest import manifest_edits, roots
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.node import read_toml, valid_name
from mcpy.manifest.workspace import Workspaces
from mcpy.model.request import Request
from mcpy.model.solutions import Solution
from mcpy.packs import user_code
from mcpy.resolve import versions
from mcpy.resolve.loader import Loader
from mcpy.resolve.members import load_project
from mcpy.resolve.package import Package
from mcpy.toolkits import conda_search, install_parts

_TABLES = ("dependencies", "dev-dependencies")


class Addition(NamedTuple):
    """What the flags of `add` say of each dependency."""

    # The keys of a source other than conda-forge, such as `git` and `tag`. A `path` is absolute.
    source: Mapping[str, str]
    optional: bool
    dev: bool


class Added(Result):
    # The version of each added dependency, by name. It is empty if it is not known.
    added: dict[str, str]

    def fields(self) -> dict[str, object]:
        return {"added": [{"name": name, "version": version} for name, version in self.added.items()]}


class Searched(Result):
    found: list[conda_search.Found]

    def fields(self) -> dict[str, object]:
        return {
            "packages": [
                {"name": package.name, "version": package.version, "license": package.license}
                for package in self.found
            ]
        }

    def lines(self) -> list[str]:
        return [
            f"{package.name:<32} {package.version:<14} {package.license}"
            f"{' (for Python)' if package.is_for_python else ''}"
            for package in self.found
        ]


def search(text: str, reporter: Reporter) -> Searched:
    with install_parts.explained("conda-forge could not be searched"):
        found = conda_search.search(text)
    if not found:
        reporter.status("Empty:", f"no package has `{text}` in its name")
    return Searched(found=found)


def add(start: str, request: Request, specs: Sequence[str], addition: Addition, reporter: Reporter) -> Added:
    with roots.in_project(start):
        member, heading = _member_to_edit(request), _TABLES[addition.dev]
        wanted = {_name(name): version for name, _, version in (spec.partition("@") for spec in specs)}
        wanted = wanted or {_name_at(addition.source["path"]): ""}
        entries: dict[str, dict[str, Any]] = {}

        def put_all(manifest: tomlkit.TOMLDocument) -> None:
            for name, version in wanted.items():
                table = _table_for(name, manifest, heading)
                if name not in entries:
                    entries[name] = _entry_keys(
                        name, version, table.get(name), addition, member, request, reporter
                    )
                _put(table, name, entries[name])

        findings = Findings.given(request.facts)
        findings.reads = _reads_after(member, put_all)
        project = pipeline.resolve_project(request, findings, reporter)
        written = next(package for package in project.packages if package.name == member.name).manifest
        new = [
            dependency
            for dependency in (written.dev_dependencies if addition.dev else written.dependencies)
            if dependency.name in wanted
        ]
        found = {package.name: package.version for package in project.packages}
        if from_conda := [added for added in new if added.source == "conda"]:
            solution = _solve(project, from_conda, request, findings, reporter)
            found.update(
                {dependency.name: solution.package(dependency.location).version for dependency in from_conda}
            )
            for dependency in from_conda:
                if not dependency.requirement.version and "workspace" not in entries[dependency.name]:
                    version, keys = versions.compatible_with(found[dependency.name]), entries[dependency.name]
                    # The version reads best straight after the package's name.
                    first = {"conda": keys["conda"]} if "conda" in keys else {}
                    entries[dependency.name] = {**first, "version": version} | keys | {"version": version}
                    _narrow(dependency, version, project)
        # An optional dependency is turned off, so nothing above has loaded it.
        _check_optional(new, member, request, reporter)
        manifest_edits.save(member.manifest.file, put_all)
        project.lock.save()
    for name in wanted:
        reporter.status("Added", f"{name} {found.get(name, '')}".rstrip())
    return Added(added={name: found.get(name, "") for name in wanted})


def remove(start: str, request: Request, names: Sequence[str], reporter: Reporter) -> Result:
    def drop_all(manifest: tomlkit.TOMLDocument) -> None:
        tables = [table for key in _TABLES for table in _tables(manifest, key)]
        known = {name for table in tables for name in table}
        for name in dict.fromkeys(names):
            if name not in known:
                problem = f"{member.name} has no dependency `{name}`"
                raise Error("dependency-missing", problem, help=suggest(name, known))
            for table in tables:
                table.pop(name, None)

    with roots.in_project(start):
        member = _member_to_edit(request)
        project = pipeline.resolve_project(request, Findings(_reads_after(member, drop_all)), reporter)
        manifest_edits.save(member.manifest.file, drop_all)
        project.lock.save()
    reporter.status("Removed", ", ".join(names))
    return Result()


def _member_to_edit(request: Request) -> Package:
    written = load_project(Reads())
    chosen = written.membership.chosen(request)
    if len(chosen) != 1:
        raise Error("usage", "this changes one member's manifest", help="choose it with -p NAME")
    if request.locked:
        raise Error("lock-outdated", f"--locked forbids changing {layout.LOCK_FILE}", help="leave it out")
    return next(package for package in written.members if package.name == chosen[0])


def _reads_after(member: Package, change: manifest_edits.Change) -> Reads:
    path = member.manifest.file
    return Reads({os.path.realpath(path): manifest_edits.changed(path, change)})


def _tables(manifest: tomlkit.TOMLDocument, key: str) -> list[Any]:
    """Return the manifest's tables named `key`: the unconditional one, and those under `[target]`."""
    holders = [manifest, *manifest.get("target", {}).values()]
    return [holder[key] for holder in holders if key in holder]


def _table_for(name: str, manifest: tomlkit.TOMLDocument, key: str) -> Any:
    holding = [table for table in _tables(manifest, key) if name in table]
    return holding[0] if holding else manifest.setdefault(key, tomlkit.table())


def _name(text: str) -> str:
    try:
        return valid_name(text)
    except Error as error:
        raise Error("usage", error.summary, help="write NAME, or NAME@VERSION") from None


def _name_at(directory: str) -> str:
    if not os.path.isfile(path := os.path.join(directory, layout.MANIFEST)):
        raise Error("dependency-missing", f"there is no {path}", help="correct --path")
    return read_toml(path, Reads()).require("package", "its name").require("name", "it").of(str)


def _entry_keys(
    name: str,
    version: str,
    old: object,
    addition: Addition,
    member: Package,
    request: Request,
    reporter: Reporter,
) -> dict[str, Any]:
    """Return the keys of a dependency's entry. An existing entry keeps them, unless its source changes."""
    keys = (
        {"conda": name, "version": old}
        if isinstance(old, str)
        else dict(old)
        if isinstance(old, Mapping)
        else {}
    )
    workspace = Workspaces(Reads()).at(".")
    if addition.source:
        keys = {**addition.source, **{key: keys[key] for key in ("optional", "when") if key in keys}}
        if "path" in keys:
            keys["path"] = os.path.relpath(keys["path"], member.dir)
    elif not keys and not version and workspace and name in workspace.table.child("dependencies", {}):
        keys = {"workspace": True}
    elif not keys:
        if request.offline:
            raise Error("offline", f"finding `{name}` takes the network", help="leave --offline out")
        with install_parts.explained(f"{name} could not be found"):
            found = conda_search.package_for(name)
        if found.is_for_python:
            text, help = (
                f"`{found.name}` is a package for Python",
                f"`mcpy search {name}` may show its library",
            )
            reporter.report([diagnostic("warning", "dependency-missing", text, help=help)])
        keys = {"conda": found.name}
    elif version and "workspace" in keys:
        help = f"change it under [workspace.dependencies] in {layout.MANIFEST}"
        raise Error("usage", f"the workspace gives the version of `{name}`", help=help)
    return {
        **keys,
        **({"version": version} if version else {}),
        **({"optional": True} if addition.optional else {}),
    }


def _put(table: Any, name: str, keys: Mapping[str, Any]) -> None:
    old = table.get(name)
    if isinstance(old, dict):
        for key in old.keys() - keys.keys():
            del old[key]
        old.update({key: value for key, value in keys.items() if old.get(key) != value})
    elif keys.keys() <= {"conda", "version"} and keys.get("conda") == name:
        table[name] = keys.get("version", "*")
    else:
        table[name] = _inline(keys)


def _inline(keys: Mapping[str, Any]) -> Any:
    """Return `keys` as an inline table, with the spaces inside its braces that tomlkit would leave out."""
    text = ", ".join(f"{key} = {tomlkit.item(value).as_string()}" for key, value in keys.items())
    return tomlkit.value(f"{{ {text} }}")


def _solve(
    project: pipeline.Project,
    new: Sequence[Dependency],
    request: Request,
    findings: Findings,
    reporter: Reporter,
) -> Solution:
    with user_code.prints_to_stderr():
        prober = pipeline.open_packs(project, request, Packs(findings.reads), findings, reporter)
        variant = variant_of(configure(project.accel, project.profile, request, prober, findings))
    asks = [dependency for package in project.packages for dependency in package.asks]
    asked = asked_by([*asks, *(added for added in new if added not in asks)])
    return CondaDependencies(project.lock, prober, request, reporter).solution(variant, asked)


def _narrow(dependency: Dependency, version: str, project: pipeline.Project) -> None:
    """Narrow the lock's requirement for `dependency` to `version`, to match what the manifest will say."""
    wide, narrow = dependency.requirement, dependency._replace(version=version).requirement
    project.lock.solutions = {
        solution._replace(
            requirements=tuple(
                sorted({narrow if asked == wide else asked for asked in solution.requirements})
            )
        )
        for solution in project.lock.solutions
    }


def _check_optional(new: Sequence[Dependency], member: Package, request: Request, reporter: Reporter) -> None:
    loader = Loader([member], request, Reads(), reporter)
    for dependency in (added for added in new if added.optional and not added.foreign):
        loader.load(dependency)
