"""Looking at the machine in a way that can be checked later.

Whatever the planner learns goes through a `Reads`. A plan, or a probe's result, is reused for as long as
asking the same questions again gives the same answers.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from stat import S_ISDIR, S_ISREG

from mcpy.base import layout

# Each question that was asked, as (kind, name), and its answer.
Seen = dict[tuple[str, str], object]

ABSENT = 0
UNKNOWN = -1  # `hash` never gives -1, so no file has this stamp.
# Two changes within one tick of a file system's clock can leave one stamp. In nanoseconds.
_COARSEST_CLOCK = 2_000_000_000
# The ways in which the store's directory is spelled, once they are needed.
_STORE_NAMES: list[str] = []


def stamps(paths: Iterable[str]) -> list[int]:
    """A number for each file that changes whenever it does. The inode's change time cannot be set back."""
    found = []
    stat = os.stat
    for path in paths:
        try:
            s = stat(path)
        except OSError:
            found.append(ABSENT)
        else:
            changed = _changed(path, s) if s.st_nlink > 1 else s.st_ctime_ns
            found.append(hash((changed, s.st_mtime_ns, s.st_size, s.st_ino)))
    return found


def _changed(path: str, status: os.stat_result) -> int:
    """The store's files are hard links to one copy, and each new link moves that copy's change time."""
    if status.st_nlink > 1 and S_ISREG(status.st_mode):
        if not _STORE_NAMES:
            _STORE_NAMES.extend(f"{spell(layout.home())}/" for spell in (os.path.abspath, os.path.realpath))
        if (path if path[0] == "/" else os.path.abspath(path)).startswith(tuple(_STORE_NAMES)):
            return 0
    return status.st_ctime_ns


def stamp(path: str) -> int:
    return stamps([path])[0]


def differing(recorded: Mapping[str, int]) -> dict[str, int]:
    """The files whose stamps are not the recorded ones, with their stamps now."""
    if (found := stamps(recorded)) == list(recorded.values()):
        return {}
    pairs = zip(recorded.items(), found, strict=True)
    return {path: now for (path, before), now in pairs if now != before}


def stamp_if_older(path: str, moment: int) -> int:
    """The stamp of a file that was read some time after `moment`, if it cannot have changed since."""
    found = stamp(path)
    try:
        return found if _changed(path, os.stat(path)) < moment else UNKNOWN
    except OSError:
        return ABSENT


def listing(directory: str) -> str:
    """The names of the files and, with a slash, directories here, NUL-separated."""
    return _scan(directory)[0]


def _scan(directory: str) -> tuple[str, bool]:
    """Also whether there are links, whose targets can come and go with no change to this directory."""
    try:
        with os.scandir(directory) as scanning:
            entries = list(scanning)
    except (FileNotFoundError, NotADirectoryError):
        return "", False
    names = [e.name if e.is_file() else e.name + "/" if e.is_dir() else "" for e in entries]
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


_LOOK: dict[str, Callable[[str], object]] = {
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
        _LOOK[kind](name) == value
        for (kind, name), value in seen.items()
        if kind not in ("stamp", "listed")
        # A directory whose stamp has not changed need not be listed again.
        if not (kind == "listing" and seen.get(("listed", name)) == stamp(name))
    )


class Reads:
    def __init__(self, unsaved: Mapping[str, bytes] | None = None) -> None:
        """`unsaved` has manifests, by their real paths, as they will be if a change to them works."""
        self.seen: Seen = {}
        self.unsaved = unsaved or {}

    def _look(self, kind: str, name: str) -> object:
        if (kind, name) not in self.seen:
            self.seen[kind, name] = _LOOK[kind](name)
        return self.seen[kind, name]

    def env(self, name: str) -> str | None:
        value = self._look("env", name)
        return None if value is None else str(value)

    def watch(self, path: str) -> None:
        self._look("stamp", path)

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
        """`program`, `file`, `directory`, or the empty string."""
        return str(self._look("type", path))

    def is_file(self, path: str) -> bool:
        return self.type(path) in ("file", "program")

    def real_path(self, path: str) -> str:
        return str(self._look("link", path))

    def listing(self, directory: str) -> list[str]:
        if ("listing", directory) not in self.seen:
            mark = stamp_if_older(directory, time.time_ns() - _COARSEST_CLOCK)
            self.seen["listing", directory], has_links = _scan(directory)
            self.seen["listed", directory] = UNKNOWN if has_links else mark
        names = str(self.seen["listing", directory])
        return names.split("\0") if names else []

    def memory(self) -> int:
        return int(str(self._look("memory", "")))

    def distrust(self) -> None:
        self.seen["never", ""] = True
