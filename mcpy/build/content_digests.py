"""Digests of the project's own files, by which one that was touched is told from one that has changed.

A digest is kept with the stamp that its file had, and counts only while the ledger has that stamp too.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Mapping

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import ABSENT, UNKNOWN, differing, stamp
from mcpy.cfamily import syntax

_LARGEST = 16 << 20
# In place of a digest. A file that names the time of its compile gives another object after a touch. One
# that names a file's date may do that for any source that includes it.
_NONE, _DATES_FILES = b"", syntax.FILE_DATE


def touched(build: BuildDir, recorded: Mapping[str, int], changed: Mapping[str, int]) -> dict[str, int]:
    """Those of the `changed` files whose contents are as they were, with their new stamps."""
    known = (records.load(build.digests) or {}) if changed else {}
    same = {
        path: now
        for path, now in changed.items()
        if path in known and known[path][0] == recorded[path] and known[path][1]
        if _digest(path, now) == known[path][1]
    }
    if not same or any(digest == _DATES_FILES for _, digest in known.values()):
        return {}
    records.save(build.digests, {**known, **{path: (now, known[path][1]) for path, now in same.items()}})
    return same


def renew(build: BuildDir, recorded: Mapping[str, int], unread: Collection[str]) -> None:
    """After a run, take the digests that are missing, and drop those of files that were saved meanwhile.

    A command may have read either text of such a file. None read the files in `unread`.
    """
    old, root = records.load(build.digests) or {}, os.getcwd() + "/"
    own = {
        path: mark
        for path, mark in recorded.items()
        if (path[0] != "/" or path.startswith(root)) and mark not in (ABSENT, UNKNOWN)
    }
    saved = differing({path: mark for path, mark in own.items() if path not in unread})
    known = {
        path: old[path] if path in old and old[path][0] == mark else (mark, _digest(path, mark))
        for path, mark in own.items()
        if path not in saved
    }
    if known != old:
        records.save(build.digests, known)


def _digest(path: str, mark: int) -> bytes:
    """Of its contents and permissions, if it has the stamp `mark`."""
    try:
        found = os.stat(path)
        data = records.read(path) if os.path.isfile(path) and found.st_size <= _LARGEST else None
    except OSError:
        return _NONE
    if data is None or stamp(path) != mark:
        return _NONE
    if _DATES_FILES in data:
        return _DATES_FILES
    if syntax.reads_clock(data):
        return _NONE
    return hashlib.sha256(b"%d %b" % (found.st_mode, data)).digest()[:16]
