"""The device images that Intel's compiler leaves in a file, and what runs them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from mcpy.api import Code, Span
from mcpy_rules.kit import offloading

# An image is labelled with its triple, which stands for any of the targets that start like this.
_CARDS = {"spir64_gen": "intel_gpu_", "nvptx64": "nvidia_gpu_", "amdgcn": "amd_gpu_"}
# An object's label ends with its card. A linked image names it inside: in its PTX, or in its bundle.
_CARD = re.compile(rb"(?:\.target |-cuda-+|-amdhsa-+)(sm_\d+a?|gfx[0-9a-f]{3,4})[^0-9a-f]")
_BLOCK = 1 << 18


def read(sections: Mapping[str, Span]) -> Iterator[Code]:
    for label, span in offloading.bundled_sections(sections, "sycl"):
        arch = triple = label.partition("-")[0]
        if triple in ("nvptx64", "amdgcn"):
            blocks = (span.read(start, 2 * _BLOCK) for start in range(0, span.size, _BLOCK))
            cards = {*_CARD.findall(f"{label} ".encode())} or {
                card for each in blocks for card in _CARD.findall(each)
            }
            arch = _CARDS[triple] + cards.pop().decode() if len(cards) == 1 else triple
        yield Code(arch, "ir" if arch == "spir64" else "machine", span.size, 0)


def suits(code: Code, arch: str) -> bool:
    if code.arch == "spir64":
        return not arch.startswith(("nvptx64", "nvidia_gpu_", "amdgcn", "amd_gpu_"))
    # Such an image has PTX too, which the driver compiles for later cards.
    if numbers := re.fullmatch(r"nvidia_gpu_sm_(\d+) nvidia_gpu_sm_(\d+)a?", f"{code.arch} {arch}"):
        return int(numbers[1]) <= int(numbers[2])
    triple = arch.partition("-")[0]
    return code.arch == triple or (triple in _CARDS and code.arch.startswith(_CARDS[triple]))


def doubt(codes: Sequence[Code], arch: str) -> str | None:
    for code in codes:
        if code.arch in _CARDS and arch.startswith(_CARDS[code.arch]):
            return f"a {code.arch} image does not name its card"
    return None
