"""Finds the relocatable device code in foreign archives and objects.

`main` runs a device link with that code added. Device linkers are given objects and never archives,
because they silently skip a member that lacks an architecture.
"""

from __future__ import annotations

import functools
import json
import mmap
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from mcpy.api import Error, objects_in


class Signs(NamedTuple):
    """Regular expressions for the bytes that one backend's compilers leave in an object."""

    # This matches in relocatable code. Its group, if any, is the name by which a device link knows the
    # object.
    relocatable: str
    # This matches in the result of a device link, once for the name of each linked object.
    linked: str = ""


def found(path: str, pattern: str) -> set[bytes]:
    objects = _objects(path) if pattern else ()
    return {match for content in objects for match in re.findall(pattern.encode(), content)}


def files_of(path: str) -> list[str]:
    """Return an archive or an object, with the files that it refers to if it is a thin archive."""
    return _files_of(path, os.stat(path).st_ctime_ns) if os.path.isfile(path) else [path]


@functools.cache  # Many links take the same archives, and listing one reads each member's header.
def _files_of(path: str, version: int) -> list[str]:
    return list(dict.fromkeys([path, *(file for file, _, _ in _object_locations(path))]))


def unlinked(files: Sequence[str], named: Collection[str], signs: Signs) -> Iterator[tuple[str, memoryview]]:
    """Yield the file and the bytes of each relocatable object that needs a device link.

    An object that has its device link already counts only if its file is `named`.
    """
    linked = {name for path in files for name in found(path, signs.linked)}
    taken: set[bytes] = set()
    pattern = re.compile(signs.relocatable.encode())
    for path in files:
        for content in _objects(path):
            names = set(pattern.findall(content))
            is_a_device_link = signs.linked and re.search(signs.linked.encode(), content)
            if names - taken and not is_a_device_link and (path in named or names - linked):
                taken |= names if pattern.groups else set()
                yield path, content


def _mapped(path: str) -> memoryview:
    with open(path, "rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _object_locations(path: str) -> list[tuple[str, int, int]]:
    """Return the file, offset and size of each object in `path`.

    A damaged archive counts as empty here, since the linker will report it.
    """
    try:
        return objects_in(path) if os.path.isfile(path) else []
    except Error:
        return []


def _objects(path: str) -> list[memoryview]:
    mapped = functools.cache(_mapped)
    return [mapped(file)[offset : offset + size] for file, offset, size in _object_locations(path) if size]


def _link(
    command: list[str],
    files: list[str],
    named: list[str],
    signs: list[str],
    needed: Mapping[str, str],
    directory: str,
    if_none: list[str],
) -> int:
    shutil.rmtree(directory, ignore_errors=True)
    os.makedirs(directory)
    objects: list[str] = []
    for path, content in unlinked(files, named, Signs(*signs)):
        for arch in (arch for arch, sign in needed.items() if not re.search(sign.encode(), content)):
            print(f"error[accel-mismatch]: the relocatable code in {path} has nothing for {arch}")
            return 1
        # The device linker's messages name the object, so its name says which file it came from.
        objects.append(
            f"{directory}/{re.sub(r'[^A-Za-z0-9.]', '_', os.path.basename(path))}-{len(objects)}.o"
        )
        with open(objects[-1], "wb") as file:
            file.write(content)
    status = subprocess.call(if_none if if_none and not objects else [*command, *objects])
    shutil.rmtree(directory)
    return status


def main() -> None:
    sys.exit(_link(sys.argv[2:], **json.loads(sys.argv[1])))
