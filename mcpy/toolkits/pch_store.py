"""The store's automatic precompiled headers. Each has a directory, whose date is that of its last use."""

import contextlib
import os

from mcpy.base import layout, records

LOCK, RECORD = "mcpy-lock", "record"
# The headers of all projects take at most this much. One of PyTorch's takes a third of it.
MOST_BYTES = 2 << 30
# A directory counts as at least this large, which limits how many there can be.
_LEAST_BYTES = 1 << 20


def home() -> str:
    return os.path.abspath(os.path.join(layout.home(), "pch"))


def directory(digest: str) -> str:
    return f"{home()}/{digest[:32]}"


def empty(directory: str) -> None:
    for name in set(os.listdir(directory)) - {LOCK}:
        records.remove(f"{directory}/{name}")


def trim(keep: str) -> None:
    """Remove the least recently used headers, other than `keep`, until the rest are within the limit."""
    total = _size(keep)
    for path, _ in sorted(_last_used().items(), key=lambda pair: -pair[1]):
        if path != keep and (total := total + _size(path)) > MOST_BYTES:
            _remove(path)


def drop_unused_since(moment: float) -> None:
    for path, used in _last_used().items():
        if used <= moment:
            _remove(path)


def _last_used() -> dict[str, float]:
    """Return the directories that mcpy made, with their dates."""
    found = {}
    for name in os.listdir(home()) if os.path.isdir(home()) else ():
        with contextlib.suppress(FileNotFoundError):  # Another build may be removing it.
            if os.path.isfile(f"{home()}/{name}/{LOCK}"):
                found[f"{home()}/{name}"] = os.path.getmtime(f"{home()}/{name}")
    return found


def _size(directory: str) -> int:
    with contextlib.suppress(FileNotFoundError):
        return max(_LEAST_BYTES, sum(entry.stat().st_size for entry in os.scandir(directory)))
    return 0


def _remove(directory: str) -> None:
    """Remove a directory. A compile that is using it fails, and then runs again without it."""
    with contextlib.suppress(OSError):
        empty(directory)
        records.remove(directory)
