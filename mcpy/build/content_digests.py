"""Digests of the project's own files, which tell a touched file from a changed file.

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

_LARGEST_FILE = 16 << 20
# These two values stand in place of a digest. `_NO_DIGEST` is for a file whose every touch counts, such as
# one that names the time of its compile. `_USES_FILE_DATE` is for a file that names a file's date: a touch of
# any source that includes it may then give another object.
_NO_DIGEST, _USES_FILE_DATE = b"", syntax.FILE_DATE


def touched(build: BuildDir, recorded: Mapping[str, int], changed: Mapping[str, int]) -> dict[str, int]:
    """Return the `changed` files whose contents are the same as before, with their new stamps."""
    known = (records.load(build.digests) or {}) if changed else {}
    same = {
        path: now
        for path, now in changed.items()
        if path in known and known[path][0] == recorded[path] and known[path][1]
        if _digest(path, now) == known[path][1]
    }
    if not same or any(digest == _USES_FILE_DATE for _, digest in known.values()):
        return {}
    records.save(build.digests, {**known, **{path: (now, known[path][1]) for path, now in same.items()}})
    return same


def renew(build: BuildDir, recorded: Mapping[str, int], unread: Collection[str]) -> None:
    """After a run, take the digests that are missing, and drop those of files that were saved meanwhile.

    A command may have read either version of such a file. No command read the files in `unread`.
    """
    old, root = records.load(build.digests) or {}, os.getcwd() + "/"
    own = {
        path: file_stamp
        for path, file_stamp in recorded.items()
        if (path[0] != "/" or path.startswith(root)) and file_stamp not in (ABSENT, UNKNOWN)
    }
    saved_meanwhile = differing({path: file_stamp for path, file_stamp in own.items() if path not in unread})
    known = {
        path: old[path]
        if path in old and old[path][0] == file_stamp
        else (file_stamp, _digest(path, file_stamp))
        for path, file_stamp in own.items()
        if path not in saved_meanwhile
    }
    if known != old:
        records.save(build.digests, known)


def _digest(path: str, expected_stamp: int) -> bytes:
    """Return a digest of the file's contents and permissions, if it still has the stamp `expected_stamp`."""
    try:
        status = os.stat(path)
        data = records.read(path) if os.path.isfile(path) and status.st_size <= _LARGEST_FILE else None
    except OSError:
        return _NO_DIGEST
    if data is None or stamp(path) != expected_stamp:
        return _NO_DIGEST
    if _USES_FILE_DATE in data:
        return _USES_FILE_DATE
    if syntax.reads_clock(data):
        return _NO_DIGEST
    return hashlib.sha256(b"%d %b" % (status.st_mode, data)).digest()[:16]
