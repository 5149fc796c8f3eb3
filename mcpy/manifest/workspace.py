"""The `[workspace]` of a root manifest, and which packages belong to one."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from mcpy.base import layout
from mcpy.base.errors import suggest
from mcpy.base.reads import Reads
from mcpy.lang import globs
from mcpy.manifest.node import MAX_BYTES, Node, read_toml

_KEYS = ("members", "exclude", "default_members", "accel", "package", "dependencies")
_INHERITED = ("version", "description", "license", "standard", "c_standard")
# Only a manifest with such a line is parsed, so a mistake in some other project above this one is harmless.
_HEADING = re.compile(rb"""(?:^|[\r\n]|\xef\xbb\xbf)[ \t]*\[?[ \t]*["']?workspace["']?[ \t]*[].=]""")


class Workspace(NamedTuple):
    # This is the root's whole manifest.
    root: Node
    # These are the members' directories, relative to the root's. The root is not among them.
    members: Sequence[str]
    default_members: Sequence[str]
    excluded: Sequence[str]

    @property
    def dir(self) -> str:
        return os.path.dirname(self.root.file) or "."

    @property
    def table(self) -> Node:
        return self.root.child("workspace")

    def lists(self, directory: str) -> bool:
        return os.path.relpath(directory, self.dir) in self.members

    def excludes(self, directory: str) -> bool:
        return _is_under(os.path.relpath(directory, self.dir), self.excluded)


class Workspaces:
    """Finds workspaces by their directories, and reads each once."""

    def __init__(self, reads: Reads, *, lenient: bool = False) -> None:
        """With `lenient`, a member that is listed need not exist."""
        self._reads, self._lenient = reads, lenient
        self._by_dir: dict[str, Workspace | None] = {}

    def at(self, directory: str) -> Workspace | None:
        """Return the workspace whose root is `directory`, or None."""
        if (directory := layout.shorten(directory)) not in self._by_dir:
            self._by_dir[directory] = self._read(layout.shorten(os.path.join(directory, layout.MANIFEST)))
        return self._by_dir[directory]

    def around(self, directory: str) -> list[Workspace]:
        """Return the workspaces whose roots are above `directory`, the nearest first."""
        return list(filter(None, map(self.at, layout.ancestors(os.path.abspath(directory)))))

    def of(self, directory: str) -> Workspace | None:
        """Return the workspace whose root is `directory`, or else the nearest that lists it as a member."""
        return self.at(directory) or next(
            (workspace for workspace in self.around(directory) if workspace.lists(directory)), None
        )

    def _read(self, path: str) -> Workspace | None:
        if not self._reads.is_file(path) or not os.access(path, os.R_OK):
            return None
        self._reads.watch(path)
        with open(path, "rb") as file:
            if not _HEADING.search(file.read(MAX_BYTES)):
                return None
        root = read_toml(path, self._reads)
        return _read_workspace(root, self._reads, needed=not self._lenient) if "workspace" in root else None


def _read_workspace(root: Node, reads: Reads, *, needed: bool) -> Workspace:
    table, base = root.child("workspace").only(_KEYS), os.path.dirname(root.file) or "."
    table.child("package", {}).only(_INHERITED)

    def directories(key: str, *, needed: bool) -> list[str]:
        entries = table.child(key, []).elements()
        return list(dict.fromkeys(path for node in entries for path in _matched(node, base, reads, needed)))

    excluded = directories("exclude", needed=False)
    members = [path for path in directories("members", needed=needed) if not _is_under(path, excluded)]
    defaults = [
        path for path in directories("default_members", needed=needed) if not _is_under(path, excluded)
    ]
    known = {*members, "."} if "package" in root else set(members) - {"."}
    for path in (path for path in defaults if needed and path not in known):
        raise table.child("default_members").error(f"`{path}` is not a member", suggest(path, known))
    return Workspace(root, [path for path in members if path != "."], defaults, excluded)


def _matched(entry: Node, base: str, reads: Reads, needed: bool) -> list[str]:
    """Return the directories that one glob matches. Wildcards skip directories that have no manifest."""
    pattern = os.path.normpath(entry.of(str))
    if os.path.isabs(pattern) or pattern.split("/")[0] == "..":
        help = "name a directory under it, or make that package a `path` dependency"
        raise entry.error(f"`{pattern[:80]}` is outside the workspace", help)
    files = entry.parsed(lambda _: globs.find(f"{pattern}/{layout.MANIFEST}", base, reads))
    if globs.is_literal(pattern) and not files:
        if needed:
            help = f"correct the path, or start that package with `mcpy new {pattern}`"
            raise entry.error(f"there is no {layout.MANIFEST} in `{pattern[:80]}`", help)
        return [pattern]
    return [os.path.relpath(os.path.dirname(file) or ".", base) for file in files]


def _is_under(path: str, directories: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{directory}/") for directory in directories)
