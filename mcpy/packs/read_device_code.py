"""Taking archives and ELF files apart into sections, for packs to find their device code in."""

from __future__ import annotations

from collections.abc import Sequence

from mcpy.base.errors import Error
from mcpy.binaries import archives, elf, span
from mcpy.binaries.span import Span
from mcpy.packs import user_code
from mcpy.packs.hook_results import Code
from mcpy.packs.pack import Pack

# This maps each backend to its images, each with the number of the object that holds it.
ImagesByBackend = dict[str, list[tuple[int, Code]]]


def device_code(path: str, packs: Sequence[Pack]) -> ImagesByBackend:
    found: ImagesByBackend = {}
    with span.opened(path) as file:
        is_archive = archives.is_archive(file)
        for number, sections in enumerate(map(_by_name, archives.members(file) if is_archive else [file])):
            for pack in packs:
                with user_code.pack_blamed(pack.name):
                    if images := [(number, code) for code in pack.read(sections)]:
                        found.setdefault(pack.backend or pack.name, []).extend(images)
        if not (found or is_archive or elf.is_64_bit(file)):
            help = "name an object, an archive, a shared library or a program"
            raise Error("file-invalid", "this is not a 64-bit ELF file, or an archive of them", help=help)
    return found


def _by_name(file: Span) -> dict[str, Span]:
    """Return an object's sections as `Pack.read` takes them. Any other file is one section, with no name."""
    if not elf.is_64_bit(file):
        return {"": file}
    found = {"#header": file.part(0, 64)}
    for section in elf.sections(file)[1:]:
        if section.kind != elf.NO_BITS:
            name = section.name
            found[f"{name}#{len(found)}" if name in found or not name else name] = section.data
    return found
