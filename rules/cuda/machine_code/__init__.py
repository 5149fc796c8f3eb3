"""Finds CUDA's images in built files, and reads their kernels, for `mcpy diff` and `inspect --sizes`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from mcpy.api import Image, Install, Kernel, Listing, MachineCode, Probe, Span
from mcpy_rules.kit import compression, offloading

from .. import fatbin

# These begin a fat binary, a cubin, and the part of PTX that names its architecture.
_SIGNS = (
    re.escape(fatbin.MAGIC) + rb"\x01\x00\x10\x00",
    rb"\x7fELF\x02\x01\x01[\x33\x41].{10}\xbe\x00",
    rb"\.target[ \t]+sm_\d",
)
_LOADERS = rb"cu(da)?(Module|Library)Load"


class CudaCode(MachineCode):
    def images(self, file: Span, sections: Mapping[str, Span]) -> Iterator[Image]:
        holders = {name: span for name, span in sections.items() if name.partition("#")[0] in fatbin.SECTIONS}
        holders |= {"": file} if file.read(0, 4) == fatbin.MAGIC else {}
        # An object keeps its relocatable code for a device link. Any other file has had that link.
        is_linked = ".nv_fatbin" in sections and file.unpack("<16xH", 0) != (1,)
        for name, span in holders.items():
            for entry in (entry for entries in fatbin.containers(span) for entry in entries):
                is_lto, is_ptx = (entry.code.arch.startswith(kind) for kind in ("lto_", "compute_"))
                problem = "it is for link-time optimisation, and has no machine code yet" if is_lto else ""
                is_input = is_linked and name.startswith("__nv_relfatbin") and not is_ptx
                # NVIDIA stores code for link-time optimisation in a form of its own.
                read = partial(compression.whole, entry.contents) if is_lto else entry.read
                yield Image(entry.code.arch, entry.code.bytes, read, problem, is_input)
        codes = [] if holders else fatbin.read(sections)
        if codes and codes != [fatbin.LOADED]:
            yield Image(codes[0].arch, file.size, partial(compression.whole, file))
        elif "" not in holders:
            yield from offloading.data_with_images(sections, _SIGNS, _LOADERS)

    def kernels(self, image: bytes, arch: str, *, sizes_only: bool) -> Iterable[Kernel]:
        from . import cubin, ptx

        reader = ptx.Ptx(image) if arch.startswith("compute_") else cubin.Cubin(image, arch)
        return reader.kernels(sizes_only=sizes_only)

    def listings(
        self, ctx: Probe, install: Install, image: Path, arch: str, symbols: Collection[str]
    ) -> Mapping[str, Listing]:
        from . import ptx, sass

        if arch.startswith("compute_"):
            return dict(zip(symbols, map(ptx.Ptx(image.read_bytes()).listing, symbols), strict=True))
        return sass.listings(ctx, install, image, arch, symbols)
