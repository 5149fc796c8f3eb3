"""Snapshots: copies of built files that never change, from which Python imports while other builds go on.

Each is a directory named for its contents. A process that uses one holds a shared lock on a file in it.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from mcpy.base import records
from mcpy.platform import locks

# `build_on_import.client` has this name too.
IN_USE = "in-use"
# With this, the path of a receipt becomes that of the directory of its snapshots.
SUFFIX = ".snapshots"


def take(
    directory: str, copies: Mapping[str, str], links: Mapping[str, str], texts: Mapping[str, bytes]
) -> str:
    """Return the snapshot in `directory` that has these files, each by its name there. Make it if need be."""
    contents = {name: (records.sha256_of(path), os.stat(path).st_mode) for name, path in copies.items()}
    place = Path(directory, records.digest([sorted(each.items()) for each in (contents, links, texts)])[:16])
    if all(os.path.lexists(place / name) for name in (IN_USE, *copies, *links, *texts)):
        return str(place)
    records.remove(str(place))
    os.makedirs(directory, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=directory) as scratch:
        made = Path(scratch, "new")
        for name in (IN_USE, *copies, *links, *texts):
            (made / name).parent.mkdir(parents=True, exist_ok=True)
        for name, path in copies.items():
            shutil.copy(path, made / name)
        for name, target in links.items():
            (made / name).symlink_to(target)
        for name, text in {**texts, IN_USE: b""}.items():
            (made / name).write_bytes(text)
        made.rename(place)
    return str(place)


def remove_unused(directory: str, keep: Iterable[str] = ()) -> bool:
    """Remove the snapshots in `directory` that no process uses. Return whether none is left."""
    for mark in set(Path(directory).glob(f"*/{IN_USE}")) - {Path(place, IN_USE) for place in keep}:
        with contextlib.suppress(FileNotFoundError), open(mark, "r+b") as file:
            if locks.lock_file(file.fileno(), wait=False):
                mark.unlink()  # A process that is waiting for the lock then knows that it came too late.
                shutil.rmtree(mark.parent, ignore_errors=True)
    return not any(Path(directory).glob(f"*/{IN_USE}"))
