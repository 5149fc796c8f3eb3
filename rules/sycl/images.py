"""Reads the device images that SYCL compilers leave in a file, and judges which devices run them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from mcpy.api import Code, Span
from mcpy_rules.kit import offloading

from . import adaptive

# An image is labelled with its triple. This maps each triple to the prefix of the targets that it stands for.
_CARDS = {"spir64_gen": "intel_gpu_", "nvptx64": "nvidia_gpu_", "amdgcn": "amd_gpu_"}
# An object's label ends with its card. A linked image names the card inside: in its PTX, or in its bundle.
_CARD = re.compile(rb"(?:\.target |-cuda-+|-amdhsa-+)(sm_\d+a?|gfx[0-9a-f]{3,4})[^0-9a-f]")
_ADAPTIVE_CALL = re.compile(rb"(register_hcf_object)")
_ADAPTIVE_IMAGE = re.compile(rb"format=llvm-ir\n\{\.__binary\nstart=\d+\nsize=(\d+)")
_BLOCK = 1 << 18


def read(sections: Mapping[str, Span]) -> Iterator[Code]:
    for label, span in offloading.bundled_sections(sections, "sycl"):
        arch = triple = label.partition("-")[0]
        if triple in ("nvptx64", "amdgcn"):
            named = _CARD.findall(f"{label} ".encode())
            cards = {*named} or {*_matches(_CARD, span)}
            arch = _CARDS[triple] + cards.pop().decode() if len(cards) == 1 else triple
        yield Code(arch, "ir" if arch == "spir64" else "machine", span.size, 0)
    # AdaptiveCpp's images are among the constants, which are searched only in a file that calls its runtime.
    names = (sections[name] for name in (".dynstr", ".strtab") if name in sections)
    if any(any(_matches(_ADAPTIVE_CALL, span)) for span in names):
        for span in (span for name, span in sections.items() if name.startswith(".rodata")):
            yield from (Code(adaptive.ARCH, "ir", int(size), 0) for size in _matches(_ADAPTIVE_IMAGE, span))


def _matches(pattern: re.Pattern[bytes], span: Span) -> Iterator[bytes]:
    """Yield the first group of each match of `pattern` in `span`."""
    for start in range(0, span.size, _BLOCK):
        yield from (
            match[1] for match in pattern.finditer(span.read(start, _BLOCK + 1024)) if match.start() < _BLOCK
        )


def suits(code: Code, arch: str) -> bool:
    if code.arch == adaptive.ARCH:
        return True
    if code.arch == "spir64":
        return not arch.startswith(("nvptx64", "nvidia_gpu_", "amdgcn", "amd_gpu_"))
    # An image for an NVIDIA card has PTX too, which the driver compiles for later cards.
    if numbers := re.fullmatch(r"nvidia_gpu_sm_(\d+) nvidia_gpu_sm_(\d+)a?", f"{code.arch} {arch}"):
        return int(numbers[1]) <= int(numbers[2])
    triple = arch.partition("-")[0]
    return code.arch == triple or (triple in _CARDS and code.arch.startswith(_CARDS[triple]))


def doubt(codes: Sequence[Code], arch: str) -> str | None:
    for code in codes:
        if code.arch in _CARDS and arch.startswith(_CARDS[code.arch]):
            return f"a {code.arch} image does not name its card"
    return None
