"""The manifests of the project itself: the root's, and those of its workspace's members."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from mcpy.base import layout
from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.reads import Reads
from mcpy.manifest.dependencies import read_workspace_dependency
from mcpy.manifest.load import read_manifest
from mcpy.manifest.node import Node, read_toml
from mcpy.manifest.workspace import Workspaces
from mcpy.model.members import Membership
from mcpy.resolve.package import Package

_ROOT_ONLY = ("toolkits", "profile", "capabilities", "patch")


class ProjectManifests(NamedTuple):
    root: Package
    # These are the root, if it is a package, and then the workspace's members.
    members: Sequence[Package]
    membership: Membership
    warnings: Sequence[Diagnostic]

    @property
    def packages(self) -> list[Package]:
        return list(dict.fromkeys([self.root, *self.members]))


def load_project(reads: Reads, system: Collection[str] = ()) -> ProjectManifests:
    """Load the root and its members. `system` names the dependencies to take from the machine."""
    workspace = Workspaces(reads).at(".")
    manifest = read_manifest(workspace.root if workspace else read_toml(layout.MANIFEST, reads), workspace)
    manifest = manifest.patched(manifest.patches, system)
    root = Package(manifest, ".", "the root", manifest.version)
    members = [root] if manifest.is_package else []
    warnings: list[Diagnostic] = []
    for entry in workspace.table.child("dependencies", {}).entries() if workspace else ():
        read_workspace_dependency(*entry)
    for directory in workspace.members if workspace else ():
        node = read_toml(f"{directory}/{layout.MANIFEST}", reads)
        if "workspace" in node:
            help = "remove the table, or `exclude` this directory in the root"
            raise node.child("workspace").error("a member cannot be a workspace too", help)
        own = read_manifest(node, workspace).patched(manifest.patches, system)
        members.append(Package(own, directory, f"path {directory}", own.version))
        warnings += _ignored_settings(node, has_other_accel=own.accel not in (None, manifest.accel))

    dirs: dict[str, str] = {}
    for member in members:
        if (first := dirs.setdefault(member.name, member.dir)) != member.dir:
            problem = f"two members are named `{member.name}`"
            raise Error("dependency-conflict", problem, first=first, second=member.dir, help="rename one")
    defaults = [name for name, path in dirs.items() if workspace and path in workspace.default_members]
    membership = Membership(dirs=dirs, defaults=defaults, is_workspace=workspace is not None)
    return ProjectManifests(root, members, membership, warnings)


def _ignored_settings(member: Node, *, has_other_accel: bool) -> Iterator[Diagnostic]:
    nodes = {member.child(key).at: f"the root's [{key}]" for key in _ROOT_ONLY if key in member}
    if has_other_accel:
        nodes[member.child("build").child("accel").at] = "the root's workspace.accel"
    for at, place in nodes.items():
        text = "in a workspace, this counts only in the root"
        yield diagnostic("warning", "member-setting-ignored", text, at=at, help=f"move it to {place}")
