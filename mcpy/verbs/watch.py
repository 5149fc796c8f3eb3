"""`--watch`: run a command again when a file that its build read changes.

File system events only wake the loop. The files' own times say what has changed, so no change is lost between
two rounds, or before the files to watch are known.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

import watchfiles

from mcpy.base import layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import UNKNOWN, listing, stamp_if_older
from mcpy.base.reporting import Reporter, Result
from mcpy.build import ledger_file, plan_cache
from mcpy.manifest import roots
from mcpy.model.request import Request
from mcpy.model.summary import Summary

# In milliseconds: how long to wait for an event before looking anyway, and for an editor to finish saving.
_POLL_MS, _DEBOUNCE_MS = 500, 100


def watch(request: Request, words: Sequence[str], reporter: Reporter) -> Result:
    """Run the command `words` again after each change, until a signal ends mcpy."""
    with roots.in_project(request.start):
        while True:
            changes = _Changes(request)
            # The working directory must not be searched for modules.
            start = "import sys; sys.path[:] = filter(None, sys.path); from mcpy.__main__ import main; main()"
            with subprocess.Popen([sys.executable, "-c", start, *words], cwd=request.cwd) as child:
                try:
                    changed = _wait(child, changes, reporter)
                finally:
                    child.send_signal(signal.SIGTERM)
            reporter.status("Changed", changed)


def _wait(child: subprocess.Popen[bytes], changes: _Changes, reporter: Reporter) -> str:
    is_running = True
    while True:
        if is_running and child.poll() is not None:
            is_running = False
            reporter.status("Watching", "for changes; Ctrl-C ends it")
        files, directories = changes.watched(is_running=is_running)
        if changed := changes.first(files, directories):
            return changed
        places = {
            ".",
            *(
                directory
                for directory in directories
                if not os.path.isabs(directory) and os.path.isdir(directory)
            ),
        }
        events = watchfiles.watch(
            *places, debounce=_DEBOUNCE_MS, rust_timeout=_POLL_MS, yield_on_timeout=True, recursive=False
        )
        try:
            next(events)
        except (OSError, RuntimeError):  # A directory has just gone, or the user's watches are used up.
            time.sleep(_POLL_MS / 1000)


class _Changes:
    """The changes to a build's files since a round began."""

    def __init__(self, request: Request) -> None:
        self._request, self._began = request, time.time_ns()
        self._present: set[str] = set()
        self._names: dict[str, set[str]] = {}
        self.first(*self.watched(is_running=True))

    def watched(self, *, is_running: bool) -> tuple[set[str], set[str]]:
        """Return the files that the build read, and the directories where a new file could matter."""
        entry = plan_cache.entry(self._request)
        ledger = entry and ledger_file.load(BuildDir(entry.value["dir"]))
        seen = entry.seen if entry else {}
        files = {
            layout.MANIFEST,
            *(name for kind, name in seen if kind == "stamp"),
            *(ledger.sources if ledger else ()),
        }
        directories = {
            *(name for kind, name in seen if kind == "listing"),
            *(ledger.directories if ledger else ()),
        }
        if entry:
            files.update(_named_by_tests(Summary.from_record(entry.value)))
        last_run = records.load(BuildDir(entry.value["dir"]).last_run) if entry else None
        if not is_running and not (entry and entry.holds() and last_run and not last_run["failed"]):
            files.update(_project_files())  # A build that fails does not say all that it read.
        if is_running:  # The build itself may write the lock.
            files.discard(layout.LOCK_FILE)
        return set(filter(_is_user_path, files)), set(filter(_is_user_path, directories))

    def first(self, files: set[str], directories: set[str]) -> str | None:
        present = set(filter(os.path.isfile, files))
        gone = [path for path in self._present if not os.path.isfile(path)]
        changed = [*gone, *(path for path in present if stamp_if_older(path, self._began) == UNKNOWN)]
        self._present = present
        # Files that a program or an editor leaves behind mostly have other extensions than the sources.
        extensions = {os.path.splitext(path)[1] for path in files} - {""}
        for directory in directories:
            names = {name for name in listing(directory).split("\0") if not name.startswith((".", "__"))}
            new = names - self._names.setdefault(directory, names)
            paths = (os.path.normpath(os.path.join(directory, name)) for name in new)
            changed += [
                path
                for path in paths
                if os.path.splitext(path)[1] in extensions or _contains_any(path, extensions)
            ]
        return min(changed, default=None)


def _contains_any(directory: str, extensions: set[str]) -> bool:
    return any(
        os.path.splitext(name)[1] in extensions for _, _, names in os.walk(directory) for name in names
    )


def _named_by_tests(summary: Summary) -> Iterator[str]:
    """Yield the first two words of each `command`, which may name a script. Later words may be outputs."""
    for goal in summary.goals.values():
        directory = goal.cwd or summary.membership.dirs.get(goal.package, ".")
        yield from (layout.shorten(os.path.join(directory, word)) for word in goal.command[:2])


def _project_files() -> Iterator[str]:
    for directory, below, names in os.walk("."):
        is_generated = "pyvenv.cfg" in names or layout.holds_a_build([*names, *(f"{n}/" for n in below)])
        below[:] = [name for name in below if name[0] != "." and name != layout.TARGET and not is_generated]
        for name in (name for name in names if name[0] not in ".#" and not name.endswith(("~", ".log"))):
            yield layout.shorten(os.path.join(directory, name))


def _is_user_path(path: str) -> bool:
    own = (
        f"{layout.target()}/",
        layout.COMPILE_COMMANDS,
        f"{os.path.abspath(layout.home())}/",
        "/dev/",
        "/sys/",
    )
    return not f"{layout.shorten(path)}/".startswith(own)
