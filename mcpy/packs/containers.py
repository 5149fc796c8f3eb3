"""Taking archives and ELF files apart into sections, for packs to find their device code in."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from mcpy.base.errors import Error
from mcpy.packs import user_code
from mcpy.packs.pack import Pack
from mcpy.packs.reading import Code, Span
from mcpy.platform.libraries import ARCHIVE, ELF_64

_NO_BITS, _EXTENDED = 8, 0xFFFF

# For each backend, each image with the number of the object that holds it.
Found = dict[str, list[tuple[int, Code]]]


def device_code(path: str, packs: Sequence[Pack]) -> Found:
    found: Found = {}
    with open(path, "rb") as file:
        whole = Span(file.fileno(), 0, os.fstat(file.fileno()).st_size)
        try:
            for number, sections in enumerate(_objects(whole)):
                for pack in packs:
                    with user_code.pack_blamed(pack.name):
                        if images := [(number, code) for code in pack.read(sections)]:
                            found.setdefault(pack.backend or pack.name, []).extend(images)
        except Error as error:
            raise error.located(path) from None
        if not found and not whole.read(0, 8).startswith((ELF_64, ARCHIVE)):
            help = "name an object, an archive, a shared library or a program"
            raise Error(
                "file-invalid", "this is not a 64-bit ELF file, or an archive of them", at=path, help=help
            )
    return found


def _objects(file: Span) -> Iterator[dict[str, Span]]:
    """The sections of each object, by name. A file that is not ELF is one section, with no name."""
    if file.read(0, 8) != ARCHIVE:
        yield _sections(file)
        return
    offset = 8
    while offset < file.size:
        name, size, end = file.unpack("16s32x10s2s", offset)
        if end != b"`\n" or not size.strip().isdigit():
            raise Span.damaged(f"there is no archive member at {offset}")
        member = file.part(offset + 60, int(size))
        if name.strip() not in (b"/", b"//", b"/SYM64/"):
            yield _sections(member)
        offset += 60 + member.size + member.size % 2


def _sections(file: Span) -> dict[str, Span]:
    if file.read(0, 6) != ELF_64:
        return {"": file}
    table, step, count, names_index = file.unpack("<Q10xHHH", 0x28)
    if not table or step < 64:
        raise Span.damaged("it has no table of sections")

    def header(index: int) -> tuple[int, ...]:
        return file.unpack("<II16xQQI", table + index * step)

    # Numbers too large for the file's header are in the first section's.
    count = count or header(0)[3]
    file.part(table, count * step)
    names = file.part(*header(header(0)[4] if names_index == _EXTENDED else names_index)[2:4])
    found = {"#header": file.part(0, 64)}
    for name, kind, offset, size, _ in map(header, range(1, count)):
        if kind != _NO_BITS:
            text = names.read(name, 256).partition(b"\0")[0].decode(errors="replace")
            found[f"{text}#{len(found)}" if text in found or not text else text] = file.part(offset, size)
    return found
