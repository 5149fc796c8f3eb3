"""The notes that say who uses the store's parts: build directories, and prefixes that were installed into."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.toolkits import store


class User(NamedTuple):
    # This is a build directory's lock, or a name in a prefix that stands for one install.
    path: str
    # These are the names of the directories of the parts that it uses.
    parts: list[str]

    @property
    def is_build(self) -> bool:
        return self.path.endswith(f"/{layout.STATE}/lock")


def note(path: str, directories: Iterable[Path]) -> None:
    """Record that the build or the install at `path` uses these parts.

    A build with nothing to do never looks at the store, but it does touch its own lock. The note leads `gc`
    there.
    """
    with contextlib.suppress(OSError):  # The store may be another user's.
        records.save(str(_file(path)), (path, sorted(map(str, directories))))


def users() -> Iterator[User]:
    """Yield the user in each note, whichever mcpy or Python wrote it. A note is named for the path in it."""
    for file in _directory().glob("[0-9a-f]" * 24):
        match records.load_any_format(str(file)):
            case (str(path), list(directories)) if _file(path) == file:
                yield User(path, [os.path.basename(directory) for directory in directories])


def drop_stale() -> None:
    """Delete the notes of builds that are gone, and of installs whose parts are all gone.

    A prefix may have been moved or copied, so its note stays for as long as one of its parts does.
    """
    for user in users():
        paths = [Path(user.path)] if user.is_build else [store.home() / name for name in user.parts]
        if not any(map(os.path.exists, paths)):
            records.remove(str(_file(user.path)))


def _directory() -> Path:
    return Path(layout.home(), "users")


def _file(path: str) -> Path:
    return _directory() / records.digest(path)[:24]
