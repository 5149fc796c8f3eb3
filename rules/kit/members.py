"""Finds the relocatable device code in foreign archives and objects.

As a script, it runs a device link with that code added. Device linkers are given objects and never archives,
because they pass over a member that lacks an architecture, and say nothing.
"""

from __future__ import annotations

import json
import mmap
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

_ARCHIVE, _THIN_ARCHIVE, _HEADER = b"!<arch>\n", b"!<thin>\n", 60


class Signs(NamedTuple):
    """Regular expressions for the bytes that one backend's compilers leave in an object."""

    # In relocatable code. Its group, if it has one, is the name by which a device link knows the object.
    relocatable: str
    # In the result of a device link, once for each of those names.
    linked: str = ""


def found(path: str, pattern: str) -> set[bytes]:
    parts = filter(os.path.isfile, thin_members(path) or [path]) if pattern else ()
    return {match for part in parts for match in re.findall(pattern.encode(), _mapped(part))}


def thin_members(path: str) -> list[str]:
    """The files that a thin archive stands for. An ordinary one holds its members, and stands for none."""
    data = _mapped(path)
    if data[:8] == _THIN_ARCHIVE:
        for name, content in _entries(data):
            if name == b"//":
                names = os.fsdecode(bytes(content)).split("/\n")[:-1]
                return [os.path.join(os.path.dirname(path), each) for each in names]
    return []


def unlinked(files: Sequence[str], named: Collection[str], signs: Signs) -> Iterator[tuple[str, memoryview]]:
    """Each relocatable object, with its file. One that has its device link counts only if it is `named`."""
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
        is_empty = os.fstat(file.fileno()).st_size == 0
        return memoryview(b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _objects(path: str) -> list[memoryview]:
    data = _mapped(path)
    if data[:8] != _ARCHIVE:
        return [*map(_mapped, thin_members(path))] or [data]
    return [content for name, content in _entries(data) if name not in (b"/", b"//", b"/SYM64/")]


def _entries(archive: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """They end where the archive is damaged, which the linker will report."""
    offset = len(_ARCHIVE)
    while (size := bytes(archive[offset + 48 : offset + 58]).strip()).isdigit():
        start = offset + _HEADER
        yield bytes(archive[offset : offset + 16]).strip(), archive[start : start + int(size)]
        offset = start + int(size) + int(size) % 2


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
        # Messages name the object, and so its name says where it came from.
        objects.append(
            f"{directory}/{re.sub(r'[^A-Za-z0-9.]', '_', os.path.basename(path))}-{len(objects)}.o"
        )
        with open(objects[-1], "wb") as file:
            file.write(content)
    status = subprocess.call(if_none if if_none and not objects else [*command, *objects])
    shutil.rmtree(directory)
    return status


if __name__ == "__main__":
    sys.exit(_link(sys.argv[2:], **json.loads(sys.argv[1])))
