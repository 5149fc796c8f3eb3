"""The devices that an installed torch was built for, and those that its users ask for in torch's own way."""

from __future__ import annotations

import mmap
import re
from pathlib import Path

from mcpy.api import BuiltFor, Error, Probe

ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
# torch also takes the names of NVIDIA's generations. Each stands for these architectures.
_GENERATIONS = {
    "Maxwell": "5.0 5.2+PTX",
    "Maxwell+Tegra": "5.3",
    "Pascal": "6.0 6.1+PTX",
    "Volta": "7.0+PTX",
    "Volta+Tegra": "7.2",
    "Turing": "7.5+PTX",
    "Ampere": "8.0 8.6+PTX",
    "Ampere+Tegra": "8.7",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell": "10.0 10.3 12.0 12.1+PTX",
    "Blackwell+Tegra": "11.0",
}
_NUMBER = re.compile(r"[1-9]\d?\.\d[af]?(\+PTX)?")
# `torch.cuda.get_arch_list()` splits this string. It takes seconds to call, and is empty with no card.
_OWN_LIST = re.compile(rb"\0((?:(?:sm|compute)_\d+[af]? ?)+)\0")


def built_for(ctx: Probe, root: Path) -> BuiltFor:
    if version := version_of(ctx, root, "cuda"):
        return BuiltFor("cuda", ".".join(version.split(".")[:2]), asked_archs(ctx), _own_archs(ctx, root))
    if version_of(ctx, root, "hip"):
        return BuiltFor("hip", asked_archs=_words(ctx, "PYTORCH_ROCM_ARCH"))
    return BuiltFor("sycl" if version_of(ctx, root, "xpu") else "")


def version_of(ctx: Probe, root: Path, toolkit: str) -> str:
    """Return the version of a toolkit that torch was built with, or an empty string if it was not used."""
    found = re.search(rf"(?m)^{toolkit}\b.*= ['\"]([\d.]+)", ctx.read(root / "version.py"))
    return found[1] if found else ""


def asked_archs(ctx: Probe) -> tuple[str, ...]:
    words = [word for name in _words(ctx, ARCH_LIST) for word in _GENERATIONS.get(name, name).split()]
    if words == ["native"]:
        return ()
    for word in (word for word in words if not _NUMBER.fullmatch(word)):
        help = 'write it like "8.0;9.0+PTX", or unset it'
        raise Error("environment-invalid", f"`{word}` in ${ARCH_LIST} is no architecture", help=help)
    return tuple(words)


def _words(ctx: Probe, variable: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^;,\s]+", ctx.env(variable)))


def _own_archs(ctx: Probe, root: Path) -> tuple[str, ...]:
    ctx.watch(library := root / "lib/libtorch_python.so")
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts = (found.start() for found in re.finditer(rb"\0sm_", data))
        lists = [found[1] for start in starts if (found := _OWN_LIST.match(data, start))]
    return tuple(max(lists, key=len, default=b"").decode().split())
