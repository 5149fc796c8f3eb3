"""pyproject.toml: the package's metadata, and `[tool.mcpy]`."""

from __future__ import annotations

import email
import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from packaging.version import InvalidVersion, Version
from pyproject_metadata import ConfigurationError, StandardMetadata

from mcpy.base import layout
from mcpy.base.errors import Error, diagnostic
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter
from mcpy.manifest.node import Node, read_toml
from mcpy.manifest.workspace import Workspaces

FILE, SDIST_METADATA = "pyproject.toml", "PKG-INFO"
_KEYS = ("packages", "include", "exclude", "sdist_exclude", "version", "stubs", "write_version")
_USUAL_LICENCES = ("LICEN[CS]E*", "COPYING*", "NOTICE*")
_ASSIGNED_VERSION = r"""(?m)^{}\b[^=\n]*=([^"'\n]*)["']([^"'\n]+)["']([^#\n]*)"""


class ToolTable(NamedTuple):
    """`[tool.mcpy]`. Its values are kept as nodes, for the errors that only later steps can find."""

    packages: list[Node] | None
    # The source of each included file or directory, by its name in the wheel.
    include: dict[str, Node]
    exclude: list[Node]
    sdist_exclude: list[Node]
    version: Node
    stubs: Node
    # The name in the wheel of the module that is to hold the version, if any.
    write_version: Node

    @property
    def version_file(self) -> str:
        return self.version.child("file").of(str) if isinstance(self.version.value, dict) else ""


def read_tool() -> ToolTable:
    table = read_toml(FILE, Reads()).child("tool", {}).child("mcpy", {}).only(_KEYS)
    include = {}
    for name, node in table.child("include", {}).entries():
        place = PurePosixPath(name)
        if place.is_absolute() or ".." in place.parts or not place.parts or isinstance(node.value, dict):
            raise node.error(f"`{name}` is no place in a wheel", 'write "PACKAGE/NAME" = "SOURCE", in quotes')
        include[str(place)] = node
    stubs, write_version = table.child("stubs", False), table.child("write_version", "")
    stubs.of(bool)
    if not re.fullmatch(r"((\w+/)*\w+\.py)?", write_version.of(str)):
        raise write_version.error("this is no module of a wheel", 'write it like "PACKAGE/_version.py"')
    return ToolTable(
        packages=table.child("packages").elements() if "packages" in table else None,
        include=include,
        exclude=table.child("exclude", []).elements(),
        sdist_exclude=table.child("sdist_exclude", []).elements(),
        version=table.child("version"),
        stubs=stubs,
        write_version=write_version,
    )


def read_metadata(tool: ToolTable, reporter: Reporter) -> StandardMetadata:
    """Return the metadata of `[project]`, with the manifest's name and version where it has none."""
    node, package = read_toml(FILE, Reads()).child("project", {}), _package_table()
    project: dict[str, object] = {"name": package.get("name"), **node.of(dict)}
    dynamic = node.strings("dynamic")
    for key in set(dynamic) - {"version", "dependencies"}:
        raise node.child("dynamic").error(f"mcpy cannot work out `{key}`", "write it under [project]")
    if "version" in node and (tool.version.value is not None or "version" in dynamic):
        raise node.child("version").error("the version is also dynamic", "keep one of the two")
    if "version" not in node:
        project["version"] = _dynamic_version(tool) or package.get("version")
    if project["version"] is None:
        problem, help = "the package has no version", "give one under [project], [tool.mcpy] or [package]"
        if "version" in dynamic:
            raise node.child("dynamic").error(problem, help)
        project["version"] = "0.0.0"
        reporter.report([diagnostic("warning", "manifest-invalid", f"{problem}, so it is 0.0.0", help=help)])
    project["dynamic"] = []
    licences = sorted(str(path) for glob in _USUAL_LICENCES for path in Path().glob(glob) if path.is_file())
    if licences and not isinstance(project.get("license"), dict):
        project.setdefault("license-files", licences)
    try:
        metadata = StandardMetadata.from_pyproject({"project": project}, allow_extra_keys=False)
    except (ConfigurationError, InvalidVersion, UnicodeDecodeError) as error:
        raise node.error(str(error), "correct it") from None
    return metadata


def stem(metadata: StandardMetadata) -> str:
    """Return `NAME-VERSION`, with which the names of the package's archives begin."""
    return f"{metadata.canonical_name.replace('-', '_')}-{metadata.version}"


def _package_table() -> dict[str, object]:
    if not os.path.isfile(layout.MANIFEST):
        problem = f"there is no {layout.MANIFEST} beside {FILE}"
        raise Error("manifest-missing", problem, help="write one, with a target for each module")
    workspace = Workspaces(Reads()).of(".")
    defaults = workspace.table.child("package", {}).of(dict) if workspace else {}
    return {**defaults, **read_toml(layout.MANIFEST, Reads()).child("package", {}).of(dict)}


def _dynamic_version(tool: ToolTable) -> str | None:
    node = tool.version
    if node.value is None:
        return None
    if isinstance(node.value, dict):
        node.only(["file"]).require("file", 'file = "VERSION"')
        text = Reads().text(tool.version_file)
        found = re.search(_ASSIGNED_VERSION.format("__version__"), text)
        found = found or re.search(_ASSIGNED_VERSION.format("VERSION"), text)
        if found and ("+" in found[1] or found[3].strip(" \t);")):
            raise node.error(f"{tool.version_file} works its version out", "write it as one plain string")
        if not found and len(text.split()) != 1:
            help = 'put only the version in it, or a line `__version__ = "1.2.3"`'
            raise node.error(f"there is no version in {tool.version_file}", help)
        return found[2] if found else text.strip()
    if node.value != "git":
        raise node.error("this is no source of a version", 'write "git", or { file = "PATH" }')
    if os.path.isfile(SDIST_METADATA):  # An sdist has no repository.
        return str(email.message_from_bytes(Path(SDIST_METADATA).read_bytes())["Version"])

    import dunamai

    try:
        found_in_git = dunamai.Version.from_git(
            dunamai.Pattern.DefaultUnprefixed, strict=True, ignore_untracked=True
        )
    except (RuntimeError, ValueError) as error:
        raise node.error(f"git gives no version: {error}", "tag a commit, as in `git tag v0.1.0`") from None
    return found_in_git.serialize(style=dunamai.Style.Pep440, dirty=True, metadata=None)


def add_local_version(metadata: StandardMetadata, label: str) -> None:
    try:
        if label and (version := metadata.version):
            metadata.version = Version(f"{version}{'.' if version.local else '+'}{label}")
    except InvalidVersion:
        help = "use letters, digits and dots"
        raise Error("usage", f"`{label}` cannot be a local version", help=help) from None
