"""Making a new package a member of the workspace around it."""

from __future__ import annotations

import os
from pathlib import Path

import tomlkit

from mcpy.base import layout, records
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter
from mcpy.manifest.workspace import Workspace, Workspaces


def workspace_for(directory: Path) -> Workspace | None:
    """The nearest above it, unless that excludes it. A member that is listed may not exist yet."""
    around = Workspaces(Reads(), lenient=True).around(str(directory))
    return around[0] if around and not around[0].excludes(str(directory)) else None


def join(directory: Path, workspace: Workspace, reporter: Reporter) -> None:
    """List the package in the root, and let it take from there what the root has."""
    manifest = directory / layout.MANIFEST
    own, defaults = tomlkit.parse(manifest.read_text("utf-8")), workspace.table.child("package", {})
    for table, key, offered in [("package", "version", defaults), ("build", "accel", workspace.table)]:
        if key in offered:
            own.get(table, {}).pop(key, None)
    if own.get("toolkits", {}).keys() <= workspace.root.child("toolkits", {}).of(dict).keys():
        own.pop("toolkits", None)
    manifest.write_text(tomlkit.dumps(own).rstrip("\n") + "\n", "utf-8")

    now = Workspaces(Reads(), lenient=True).at(workspace.dir)
    if now and not now.lists(str(directory)):
        file = Path(workspace.root.file)
        written = file.read_bytes().decode("utf-8")
        text = written.removeprefix("\ufeff")
        root = tomlkit.parse(text)
        root.get("workspace", {}).setdefault("members", []).append(os.path.relpath(directory, workspace.dir))
        edited = written.removesuffix(text) + tomlkit.dumps(root)
        records.write_if_changed(str(file.resolve()), edited.encode())
        reporter.status("Added", f"{directory.name} to the members in {os.path.relpath(file)}")
