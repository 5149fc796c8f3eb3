"""Taking archives and ELF files apart into sections, for packs to find their device code in."""

from __future__ import annotations

import contextlib
import gc
import struct
from collections.abc import Iterator, Mapping, Sequence

from mcpy.base.errors import Error
from mcpy.binaries import archives, elf, span
from mcpy.binaries.span import Span
from mcpy.packs import user_code
from mcpy.packs.capabilities import MachineCode
from mcpy.packs.hook_results import Code, Image, Kernel
from mcpy.packs.pack import Pack, capabilities_of

# This maps each backend to its images, each with the number of the object that holds it.
ImagesByBackend = dict[str, list[tuple[int, Code]]]


def device_code(path: str, packs: Sequence[Pack], *, may_be_data: bool = False) -> ImagesByBackend:
    found: ImagesByBackend = {}
    with span.opened(path) as file:
        is_archive = archives.is_archive(file)
        for number, sections in enumerate(map(_by_name, archives.members(file) if is_archive else [file])):
            for pack in packs:
                with user_code.pack_blamed(pack.name):
                    if images := [(number, code) for code in pack.read(sections)]:
                        found.setdefault(pack.backend or pack.name, []).extend(images)
        if not (found or may_be_data):
            _check_kind(file)
    return found


def images_in(path: str, packs: Sequence[Pack], *, may_be_data: bool) -> Iterator[tuple[Pack, Image]]:
    """Yield a file's images, each with the pack that knows it."""
    with span.opened(path) as file:
        has_images = False
        for part in archives.members(file) if archives.is_archive(file) else [file]:
            sections = _by_name(part)
            for pack in packs:
                with user_code.pack_blamed(pack.name):
                    for image in _images(pack, part, sections):
                        has_images = True
                        yield pack, image
        if not (has_images or may_be_data):
            _check_kind(file)


def kernels_of(pack: Pack, data: bytes, arch: str, *, sizes_only: bool) -> list[Kernel]:
    with reading(pack) as reader:
        return [*reader.kernels(data, arch, sizes_only=sizes_only)]


@contextlib.contextmanager
def reading(pack: Pack) -> Iterator[MachineCode]:
    """Give a pack's reader of machine code, for one image."""
    with user_code.pack_blamed(pack.name), _damage_reported():
        yield capabilities_of(pack, MachineCode)[0]
    # mcpy runs without the automatic collector, so a reader's cycles would keep every image in memory.
    gc.collect(0)


@contextlib.contextmanager
def _damage_reported() -> Iterator[None]:
    """Turn what a reader raises at a table that leads nowhere into the error for a damaged file."""
    try:
        yield
    except (LookupError, ValueError, struct.error) as error:
        raise Span.damaged(f"an image cannot be read: {error!r}") from None


def _images(pack: Pack, file: Span, sections: Mapping[str, Span]) -> Iterator[Image]:
    if readers := capabilities_of(pack, MachineCode):
        with _damage_reported():
            yield from readers[0].images(file, sections)
        return
    # The code's place is not known, so any change to the file may be a change to it.
    problem = f"the {pack.name} pack does not read kernels"
    for code in pack.read(sections):
        yield Image(code.arch, code.bytes, lambda: span.whole(file), problem)


def _check_kind(file: Span) -> None:
    if not (archives.is_archive(file) or elf.is_64_bit(file)):
        help = "name an object, an archive, a shared library, a program or a wheel"
        raise Error("file-invalid", "this is not a 64-bit ELF file, or an archive of them", help=help)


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
