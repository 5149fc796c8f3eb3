"""The store's copies of the headers of Python environments, each named for its contents.

An installer makes a new environment for each build of a wheel, and the headers' new paths would have every
source compiled again. Equal headers have one copy here, whichever environment they came from.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from pathlib import Path

from mcpy.base import layout, records

# This file marks a directory as mcpy's, and has the date of its last use.
_MARK = "mcpy-headers"
_MOST_BYTES = 512 << 20
_UPWARDS = re.compile(rb"""include\s*["<]([^">\n]*\.\./[^">\n]*)""")


def home() -> str:
    return os.path.abspath(os.path.join(layout.home(), "headers"))


def lasting_copy(directory: str) -> str:
    """Return the copy of a directory, or the directory itself if a copy may not serve or cannot be made."""
    with contextlib.suppress(OSError):  # The store may be another user's.
        if (files := _self_contained_files(directory)) is not None:
            name = os.path.basename(directory)
            digests = [(path, hashlib.sha256(text).hexdigest()) for path, text in sorted(files.items())]
            place = Path(home(), records.digest([name, digests])[:32])
            if not place.exists():
                _write(place, {_MARK: b"", **{f"{name}/{path}": text for path, text in files.items()}})
            os.utime(place / _MARK)
            return str(place / name)
    return directory


def drop_unused_since(moment: float) -> None:
    for mark in Path(home()).glob(f"{'[0-9a-f]' * 32}/{_MARK}"):
        if mark.stat().st_mtime <= moment:
            # It is moved first, so that no build finds half of it.
            with tempfile.TemporaryDirectory(prefix=".", dir=home()) as scratch:
                mark.parent.rename(f"{scratch}/old")


def _self_contained_files(directory: str) -> dict[str, bytes] | None:
    """Return a directory's files by relative path, or None if they are too large or may reach outside it."""
    files, size = {}, 0
    for parent, below, names in os.walk(directory):
        below[:] = (name for name in below if name != "__pycache__")
        if any(os.path.islink(f"{parent}/{name}") for name in below):
            return None
        here = os.path.relpath(parent, directory)
        for name in names:
            if (size := size + os.path.getsize(f"{parent}/{name}")) > _MOST_BYTES:
                return None
            text = files[f"{here}/{name}"] = Path(parent, name).read_bytes()
            included = map(os.fsdecode, _UPWARDS.findall(text) if b"../" in text else ())
            if any(os.path.normpath(f"{here}/{path}").startswith("../") for path in included):
                return None
    return files


def _write(place: Path, files: dict[str, bytes]) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=place.parent) as scratch:
        made = Path(scratch, "new")
        for name, text in files.items():
            (made / name).parent.mkdir(parents=True, exist_ok=True)
            (made / name).write_bytes(text)
        records.protect(str(made))
        with contextlib.suppress(OSError):  # Another build may have been quicker.
            made.rename(place)
