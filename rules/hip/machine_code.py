"""Finds HIP's images in built files, and reads their kernels, for `mcpy diff` and `inspect --sizes`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from mcpy.api import Image, Install, Kernel, Listing, MachineCode, Probe, Span
from mcpy_rules.kit import compression, offloading

from . import chipstar, rocm

# These are HIP's numbers in an offload binary. LLVM changed the number from 3 to 4.
OFFLOAD_KINDS = (3, 4)
# Each key stands in for the architecture of code that mcpy cannot open, and its value says why not.
UNOPENED = {
    "compressed": "its offload bundle is compressed in a way that mcpy cannot open",
    "unreadable": "its offload bundle has a form that mcpy does not know",
    "kpack": "its device code is kept apart, in a .kpack file",
}
_AMD_GPU = 224
# These begin a bundle, a compressed bundle, and a code object.
_SIGNS = (
    rb"__CLANG_OFFLOAD_BUNDLE__[^\0]\0{7}",
    rb"CCOB[\1-\3]\0[\0\1]\0",
    rb"\x7fELF\x02\x01\x01\x40.{10}\xe0\x00",
)
_LOADERS = rb"hip(Module|Library)Load"
_NO_MACHINE_CODE = "it is intermediate code, and has no machine code yet"


class HipCode(MachineCode):
    def images(self, file: Span, sections: Mapping[str, Span]) -> Iterator[Image]:
        from .code_object import CodeObject

        if ".rocm_kpack_ref" in sections:
            yield Image("kpack", 0, bytes, UNOPENED["kpack"])
            return
        if "#header" in sections and file.unpack("<18xH", 0) == (_AMD_GPU,):
            read = partial(compression.whole, file)
            yield Image(CodeObject(read()).arch, file.size, read)
            return
        holders = [span for name, span in sections.items() if name.partition("#")[0] == ".hip_fatbin"]
        if file.read(0, 24).startswith((b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__")):
            holders.append(file)
        else:
            yield from offloading.data_with_images(sections, _SIGNS, _LOADERS)
        for _, target, stored, span in (
            entry for each in holders for entry in offloading.bundle_entries(each)
        ):
            problem = UNOPENED.get(target, "" if span.read(0, 4) == b"\x7fELF" else _NO_MACHINE_CODE)
            yield Image(arch_of(target), stored, partial(compression.whole, span), problem)
        for target, span in offloading.bundled_sections(sections, "hip"):
            yield Image(arch_of(target), span.size, partial(compression.whole, span), _NO_MACHINE_CODE)
        for name, span in sections.items():
            for code in (code for kind in OFFLOAD_KINDS for code in offloading.binaries({name: span}, kind)):
                yield Image(code.arch, code.bytes, partial(compression.whole, span), _NO_MACHINE_CODE)

    def kernels(self, image: bytes, arch: str, *, sizes_only: bool) -> Iterable[Kernel]:
        from .code_object import CodeObject

        return CodeObject(image).kernels(sizes_only=sizes_only)

    def listings(
        self, ctx: Probe, install: Install, image: Path, arch: str, symbols: Collection[str]
    ) -> Mapping[str, Listing]:
        from .disassembly import Disassembly

        return dict(zip(symbols, map(Disassembly(ctx, image, arch).listing, symbols), strict=True))


def arch_of(target: str) -> str:
    """Return the architecture in the target of a bundle's entry."""
    arch = re.sub(f".*?-(?=gfx|{rocm.SPIRV})", "", target, count=1)
    return chipstar.ARCH if chipstar.TRIPLE in arch else arch
