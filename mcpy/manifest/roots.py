"""Finds the project's root: the directory of the nearest manifest, or of that manifest's workspace."""

import contextlib
import os

from mcpy.base import cache, layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads


def find_root(start: str) -> str | None:
    start = os.path.realpath(start)
    found = [
        directory
        for directory in (start, *layout.ancestors(start))
        if os.path.isfile(f"{directory}/{layout.MANIFEST}")
    ]
    if len(found) < 2:
        return found[0] if found else None
    # Loading the parser would make a build with nothing to do much slower, so a member's root is cached.
    key = [os.getcwd(), *found]
    name = f"member-{records.name_for(key)}"
    for directory in found[1:]:
        with contextlib.suppress(OSError):
            entry = cache.load(f"{layout.shared_state(directory)}/{name}", key)
            if entry and entry.value == directory and entry.holds():
                return directory

    from mcpy.manifest.workspace import Workspaces

    reads = Reads()
    workspace = Workspaces(reads).of(found[0])
    root = os.path.abspath(workspace.dir) if workspace else found[0]
    state = layout.shared_state(root)
    if root != found[0] and os.path.isdir(state) and not os.path.islink(state):
        with contextlib.suppress(OSError):
            cache.save(f"{state}/{name}", key, root, reads.seen)
    return root


def in_project(start: str) -> layout.WorkingDirectory:
    root = find_root(start)
    if root is None:
        raise Error(
            "manifest-missing",
            f"there is no {layout.MANIFEST} in {start} or above it",
            help="go to a project, name one with -C DIR, or start one with `mcpy new NAME`",
        )
    return layout.WorkingDirectory(root)
