"""A build step, with the arguments `LIBRARY FILE`, that writes a digest of a shared library's interface.

Programs depend on FILE in place of the library, and FILE is rewritten only if the digest changes. So they are
not linked again when only the library's code has changed.
"""

import sys
from collections.abc import Iterator

from mcpy.base import records
from mcpy.base.errors import Error
from mcpy.binaries import elf, span

_FUNCTION_TYPES = (2, 10)
# Every byte of these sections is part of the interface.
_INTERFACE_SECTIONS = (".dynstr", ".gnu.version", ".gnu.warning", ".note.gnu.property", ".ARM.attributes")


def main() -> None:
    library, path = sys.argv[1:]
    try:
        records.write_if_changed(path, records.digest(_description(library)).encode() + b"\n")
    except OSError as error:
        sys.exit(f"{error.filename or path}: {error.strerror}")


def _description(library: str) -> object:
    """Return all that a linker takes from `library`, or the whole file's hash if it cannot be parsed."""
    try:
        with span.opened(library) as file:
            if elf.is_64_bit(file) and (dynamic := elf.dynamic(library)):
                return dynamic._replace(strings=(0, 0)), [*_interface(file)]
    except Error:
        pass
    return records.sha256_of(library)


def _interface(file: span.Span) -> Iterator[object]:
    yield file.read(0, 20), file.read(48, 4)  # These hold the machine, and its flags.
    sections = elf.sections(file)
    yield [
        (section.name, span.whole(section.data))
        for section in sections
        if section.name.startswith(_INTERFACE_SECTIONS)
    ]
    first_name_at: dict[int, bytes] = {}
    for symbol in elf.dynamic_symbols(sections):
        yield symbol.name, symbol.info, symbol.visibility, bool(symbol.section)
        if symbol.section >= len(sections):
            yield symbol.section, symbol.address
        elif symbol.section and symbol.info & 15 not in _FUNCTION_TYPES:
            # A program copies a variable, with its size, its alignment and its other names.
            section = sections[symbol.section]
            alignment = min(section.alignment, symbol.address & -symbol.address)
            yield section.name, symbol.size, alignment, first_name_at.setdefault(symbol.address, symbol.name)
