"""Keeping the paths of the machine that built a bundle out of its files."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from mcpy.install.write_files import Content, Symlink

DEFAULT_PREFIX = "/usr/local"


def without_store(
    files: Mapping[str, Content], parts: Collection[str], prefix: str, scratch: Path
) -> dict[str, Path]:
    """Return copies of the files that name a directory of the store, which name `prefix` in its place.

    conda writes its prefix into a library that looks for files there. Leading slashes make the new path as
    long as the old, so that nothing in the file moves.
    """
    changed = {}
    for name, content in files.items():
        if isinstance(content, Path):
            data = replaced = content.read_bytes()
            for part in map(os.fsencode, sorted(parts, key=len, reverse=True)):
                fitting = prefix if len(os.fsencode(prefix)) <= len(part) else DEFAULT_PREFIX
                replaced = replaced.replace(part, os.fsencode(fitting).rjust(len(part), b"/"))
            if replaced != data:
                changed[name] = Path(tempfile.mkdtemp(dir=scratch), content.name)
                changed[name].write_bytes(replaced)
                shutil.copymode(content, changed[name])
    return changed


def mentions(files: Mapping[str, Content], directories: Collection[str]) -> dict[str, str]:
    """Return the files that name something in these directories, each with the first such path."""
    # A directory just below the root, such as `/src`, is also the end of many relative paths.
    starts = [
        (b"" if path.count("/") > 1 else rb"(?<![\w.-])") + re.escape(os.fsencode(path))
        for path in directories
    ]
    pattern = re.compile(rb"(?:%b)(?![\w.-])[\w./+-]{0,200}" % b"|".join(starts))
    found = {}
    for name, content in files.items():
        data = os.fsencode(content.target) if isinstance(content, Symlink) else content
        data = data.read_bytes() if isinstance(data, Path) else data
        if any(os.fsencode(path) in data for path in directories) and (path := pattern.search(data)):
            found[name] = os.fsdecode(path[0])
    return found
