"""A script that fails unless a linked file will register all of its relocatable kernels.

In the section `__nv_module_id`, each relocatable object has its name, and each device link has `def NAME` for
each of its objects. A device link waits for all of its objects, and an object only calls its device link.
"""

from __future__ import annotations

import mmap
import os
import struct
import sys

_SECTION, _LINKED = b"__nv_module_id\0", "def "
# An object that is not relocatable has this in place of a name.
_NO_NAME = "__NV_MODULE_ID"


def names_in(path: str) -> list[str]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        table, step, count, index_of_names = struct.unpack_from("<Q10xHHH", data, 0x28)
        # Numbers that are too large for the file's header are in the first section's header.
        large_count, large_index = struct.unpack_from("<32xQI", data, table)
        count = count or large_count
        index_of_names = large_index if index_of_names == 0xFFFF else index_of_names
        sections = [struct.unpack_from("<I20xQQ", data, table + index * step) for index in range(count)]
        for name, start, size in sections:
            place = sections[index_of_names][1] + name
            if data[place : place + len(_SECTION)] == _SECTION:
                return [
                    os.fsdecode(raw_name) for raw_name in data[start : start + size].split(b"\0") if raw_name
                ]
    return []


def main(path: str) -> int:
    names = names_in(path)
    linked = {name.removeprefix(_LINKED) for name in names if name.startswith(_LINKED)}
    held = {name for name in names if not name.startswith(_LINKED)} - {_NO_NAME}
    if held == linked:
        return 0
    print(f"{os.path.basename(path)} would not register all of its kernels, and launches of those would fail")
    for name in sorted(held - linked):
        print(f"  it has the relocatable object {name}, and no device link of that")
    for name in sorted(linked - held):
        print(f"  it has a device link of {name}, and takes that object from a shared library")
    print("help: set cuda.rdc for such a source; for a foreign archive, name its path in `libs`")
    print("      and the archive in cuda.rdc_libs")
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
