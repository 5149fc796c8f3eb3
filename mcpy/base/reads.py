"""Tracked reads of files and environment variables, which can be checked again later.

Whatever the planner learns goes through a `Reads`. A plan, or a probe's result, is reused for as long as
repeating those reads gives the same answers.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from stat import S_ISDIR, S_ISREG

from mcpy.base import layout

# This maps each read, as (kind, name), to its answer.
Seen = dict[tuple[str, str], object]

ABSENT = 0
UNKNOWN = -1  # `hash` never gives -1, so no file has this stamp.
# Two changes within one tick of a file system's clock can leave one stamp. This is the longest tick, in ns.
_COARSEST_CLOCK = 2_000_000_000
# This holds the absolute and the real path of the store, filled in when they are first needed.
_STORE_PATHS: list[str] = []


def stamps(paths: Iterable[str]) -> list[int]:
    """Return each file's stamp: a number that changes whenever the file does.

    It includes the inode's change time, which cannot be set back.
    """
    found = []
    stat = os.stat
    for path in paths:
        try:
            status = stat(path)
        except OSError:
            found.append(ABSENT)
        else:
            changed = _change_time(path, status) if status.st_nlink > 1 else status.st_ctime_ns
            found.append(hash((changed, status.st_mtime_ns, status.st_size, status.st_ino)))
    return found


def _change_time(path: str, status: os.stat_result) -> int:
    """Return a file's change time, or 0 for a hard link in the store, where each new link moves that time."""
    if status.st_nlink > 1 and S_ISREG(status.st_mode):
        if not _STORE_PATHS:
            _STORE_PATHS.extend(f"{spell(layout.home())}/" for spell in (os.path.abspath, os.path.realpath))
        if (path if path[0] == "/" else os.path.abspath(path)).startswith(tuple(_STORE_PATHS)):
            return 0
    return status.st_ctime_ns


def stamp(path: str) -> int:
    return stamps([path])[0]


def differing(recorded: Mapping[str, int]) -> dict[str, int]:
    """Return the files whose stamps differ from the recorded ones, each with its current stamp."""
    if (found := stamps(recorded)) == list(recorded.values()):
        return {}
    pairs = zip(recorded.items(), found, strict=True)
    return {path: now for (path, before), now in pairs if now != before}


def stamp_if_older(path: str, moment: int) -> int:
    """Return the stamp of a file that was read after `moment`, or UNKNOWN if it has changed since then."""
    found = stamp(path)
    try:
        return found if _change_time(path, os.stat(path)) < moment else UNKNOWN
    except OSError:
        return ABSENT


def listing(directory: str) -> str:
    """Return the names in a directory, separated by NULs. The name of a subdirectory ends in a slash."""
    return _scan(directory)[0]


def _scan(directory: str) -> tuple[str, bool]:
    """Return a directory's listing, and whether it has links, whose targets can change while it does not."""
    try:
        with os.scandir(directory) as scanning:
            entries = list(scanning)
    except (FileNotFoundError, NotADirectoryError):
        return "", False
    names = [
        entry.name if entry.is_file() else entry.name + "/" if entry.is_dir() else "" for entry in entries
    ]
    if chosen := layout.chosen_target():
        is_beside = os.path.abspath(directory) == os.path.dirname(chosen)
        names = [name for name in names if not is_beside or name != f"{os.path.basename(chosen)}/"]
    if layout.MANIFEST in names:
        names = list(set(names) - {layout.TARGET + "/", layout.COMPILE_COMMANDS, layout.LOCK_FILE})
    return "\0".join(sorted(filter(None, names))), any(map(os.DirEntry.is_symlink, entries))


def file_type(path: str) -> str:
    try:
        mode = os.stat(path).st_mode
    except (OSError, ValueError):
        return ""
    if S_ISREG(mode):
        return "program" if os.access(path, os.X_OK) else "file"
    return "directory" if S_ISDIR(mode) else ""


def _memory(_: str) -> int:
    from mcpy.platform import memory  # Only a plan with device code asks.

    return memory.available()


_READERS: dict[str, Callable[[str], object]] = {
    "env": os.environ.get,
    "stamp": stamp,
    "type": file_type,
    "listing": listing,
    "memory": _memory,
    "link": os.path.realpath,
    "never": lambda _: False,
}


def still_true(seen: Seen) -> bool:
    stamped = {name: value for (kind, name), value in seen.items() if kind == "stamp"}
    return stamps(stamped) == list(stamped.values()) and all(
        _READERS[kind](name) == value
        for (kind, name), value in seen.items()
        if kind not in ("stamp", "listed")
        # A directory whose stamp has not changed need not be listed again.
        if not (kind == "listing" and seen.get(("listed", name)) == stamp(name))
    )


class Reads:
    def __init__(self, unsaved: Mapping[str, bytes] | None = None) -> None:
        """`unsaved` maps manifests' real paths to edited text, which is saved only if the edit works."""
        self.seen: Seen = {}
        self.unsaved = unsaved or {}

    def _read(self, kind: str, name: str) -> object:
        if (kind, name) not in self.seen:
            self.seen[kind, name] = _READERS[kind](name)
        return self.seen[kind, name]

    def env(self, name: str) -> str | None:
        value = self._read("env", name)
        return None if value is None else str(value)

    def watch(self, path: str) -> None:
        self._read("stamp", path)

    def watch_since(self, path: str, moment: int) -> None:
        """Watch a file that was read some time after `moment`, and may have changed again since."""
        self.seen.setdefault(("stamp", path), stamp_if_older(path, moment))

    def wrote(self, path: str) -> None:
        self.seen["stamp", path] = stamp(path)

    def text(self, path: str) -> str:
        self.watch(path)
        with open(path, encoding="utf-8-sig") as file:
            return file.read()

    def type(self, path: str) -> str:
        """Return `program`, `file`, `directory`, or the empty string."""
        return str(self._read("type", path))

    def is_file(self, path: str) -> bool:
        return self.type(path) in ("file", "program")

    def real_path(self, path: str) -> str:
        return str(self._read("link", path))

    def listing(self, directory: str) -> list[str]:
        if ("listing", directory) not in self.seen:
            directory_stamp = stamp_if_older(directory, time.time_ns() - _COARSEST_CLOCK)
            self.seen["listing", directory], has_links = _scan(directory)
            self.seen["listed", directory] = UNKNOWN if has_links else directory_stamp
        names = str(self.seen["listing", directory])
        return names.split("\0") if names else []

    def memory(self) -> int:
        return int(str(self._read("memory", "")))

    def distrust(self) -> None:
        """Make `still_true` fail for these reads, so that their result is never reused."""
        self.seen["never", ""] = True
