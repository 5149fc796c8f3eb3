"""`mcpy clean`. Other tools use `target/` too, so only mcpy's own files are removed."""

import contextlib
import os
from collections.abc import Collection

from mcpy.base import layout, ownership
from mcpy.base.errors import diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.build.lock import BuildLock
from mcpy.graph import store
from mcpy.launchers import launcher_choice
from mcpy.manifest import roots
from mcpy.platform import locks
from mcpy.resolve.members import load_project


def clean(start: str, members: Collection[str], reporter: Reporter) -> Result:
    with roots.in_project(start):
        launcher_choice.note_cleaning()
        if members:
            return _clean_members(members, reporter)
        # A clean removes the builds' own locks, so two cleans take turns through a lock on the root.
        root = os.open(".", os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # Not every file system can lock a directory.
                locks.lock_file(root, wait=True)
            _clean(reporter)
        finally:
            os.close(root)
    return Result()


def _clean(reporter: Reporter) -> None:
    if not ownership.link_compile_commands(None):
        text = f"{layout.COMPILE_COMMANDS} is not mcpy's, so it stays"
        reporter.report([diagnostic("note", "file-left", text)])
    builds = _build_dirs()
    for build in builds:
        with BuildLock(reporter) as lock:
            lock.acquire(build)
            if not ownership.clean(build):
                text = f"files stay in {build.path}, because the list of those that mcpy made is lost"
                help = "if none of them is yours, delete the directory"
                reporter.report([diagnostic("warning", "file-left", text, help=help)])
    ownership.clean_target()
    reporter.status("Removed", f"{len(builds)} build director{'y' if len(builds) == 1 else 'ies'}")


def _clean_members(names: Collection[str], reporter: Reporter) -> Result:
    """Remove the outputs of the named members' compiles and links. The next build finds them missing."""
    load_project(Reads()).membership.check(names)
    owners = tuple(f"the target {name}/" for name in names)
    for build in _build_dirs():
        with BuildLock(reporter) as lock:
            lock.acquire(build)
            actions = store.load(build.snapshot).actions
            ownership.remove(
                build, [path for action in actions if action.at.startswith(owners) for path in action.files]
            )
    reporter.status("Removed", f"what was built of {', '.join(names)}")
    return Result()


def _build_dirs() -> list[BuildDir]:
    return [build for build in layout.configurations() if ownership.is_build_dir(build.path)]
