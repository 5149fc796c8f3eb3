"""Making a new package a member of the workspace around it."""

from __future__ import annotations

import os
from pathlib import Path

import tomlkit

from mcpy.base import layout
from mcpy.base.errors import Error, diagnostic
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter
from mcpy.manifest import manifest_edits
from mcpy.manifest.node import read_toml
from mcpy.manifest.workspace import Workspace, Workspaces


def workspace_for(directory: Path) -> Workspace | None:
    """Return the nearest workspace above a new package, or None if there is none or it excludes the package.

    A listed member may not exist yet.
    """
    around = Workspaces(Reads(), lenient=True).around(str(directory))
    if not around or around[0].excludes(str(directory)):
        return None
    for place in (
        os.path.join(around[0].dir, member, layout.MANIFEST) for member in (".", *around[0].members)
    ):
        package = read_toml(place, Reads()).child("package", {}) if os.path.isfile(place) else None
        if package and package.child("name").value == directory.name:
            problem = f"the workspace has a member `{directory.name}` already"
            raise Error("already-exists", problem, at=os.path.normpath(place), help="choose another name")
    return around[0]


def join(directory: Path, workspace: Workspace, reporter: Reporter) -> None:
    """List the package as a member, and drop from its manifest the keys that it inherits from the root."""
    manifest = directory / layout.MANIFEST
    own, defaults = tomlkit.parse(manifest.read_text("utf-8")), workspace.table.child("package", {})
    for table, key, offered in [("package", "version", defaults), ("build", "accel", workspace.table)]:
        if key in offered:
            own.get(table, {}).pop(key, None)
    if own.get("toolkits", {}).keys() <= workspace.root.child("toolkits", {}).of(dict).keys():
        own.pop("toolkits", None)
    for key in ("toolkits", "accel"):
        if key in own or key in own.get("build", {}):
            text, help = (
                f"its `{key}` counts only in the root",
                f"move it to {os.path.relpath(workspace.root.file)}",
            )
            reporter.report([diagnostic("warning", "member-setting-ignored", text, help=help)])
    manifest.write_text(tomlkit.dumps(own).rstrip("\n") + "\n", "utf-8")

    now = Workspaces(Reads(), lenient=True).at(workspace.dir)
    if now and not now.lists(str(directory)):
        member = os.path.relpath(directory, workspace.dir)
        manifest_edits.save(
            workspace.root.file,
            lambda root: root.get("workspace", {}).setdefault("members", []).append(member),
        )
        reporter.status("Added", f"{directory.name} to the members in {os.path.relpath(workspace.root.file)}")
