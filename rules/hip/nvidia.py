"""HIP on NVIDIA's cards. Its headers turn HIP into CUDA, so the cuda pack does the work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mcpy.api import Backend, Context, Error, Link, Pack, Settings, Unit

from .rocm import Rocm

# This maps each major version of CUDA to the first HIP whose headers do without what that version removed.
_OLDEST_HIP = {"12": (6, 0), "13": (7, 1)}


def targets_nvidia(archs: Sequence[str]) -> bool:
    return any(arch.startswith(("sm_", "compute_")) for arch in archs)


def review(ctx: Context, backend: Backend, rocm: Rocm) -> None:
    cuda, cuda_ctx = ctx.borrow("cuda")
    oldest = _OLDEST_HIP.get(cuda.version.partition(".")[0], (0, 0))
    if tuple(map(int, rocm.version.split(".")[:2])) < oldest:
        raise Error(
            "tool-missing",
            f"the headers of HIP {rocm.version} do not compile with CUDA {cuda.version}",
            needs="HIP {}.{} or later".format(*oldest),
            found=str(rocm.root),
            help="set HIP_PATH to newer headers, with their nvidia_detail directory",
        )
    cuda.review(cuda_ctx, cuda.complete(cuda_ctx, replace(backend, name="cuda", version=""), []))


def settings(ctx: Context) -> Settings:
    cuda, cuda_ctx = ctx.borrow("cuda")
    return cuda.offer(cuda_ctx, "runtime") + Settings(defines=("__HIP_PLATFORM_NVIDIA__",))


def compile(ctx: Context, unit: Unit) -> None:
    cuda, cuda_ctx = ctx.borrow("cuda")
    cuda.compile(cuda_ctx, replace(unit, options=_options(cuda, unit.options)))


def link(ctx: Context, link: Link) -> Link:
    if link.kind == "lib" and not (link.options.sealed or link.sealed):
        return link
    cuda, cuda_ctx = ctx.borrow("cuda")
    hip_units = [unit for unit in link.units if unit.rule == "hip"]
    units = tuple(replace(unit, rule="cuda", options=_options(cuda, unit.options)) for unit in hip_units)
    options = _options(cuda, link.options)
    # HIP's headers call the driver as well as the runtime: hipInit is cuInit.
    needed = frozenset(["cuda:runtime", "cuda:driver"])
    direct = bool(hip_units) or "hip:runtime" in link.offers
    if not direct and "hip:runtime" not in link.indirect_offers:
        return link
    offers, indirect = (needed, frozenset[str]()) if direct else (frozenset[str](), needed)
    as_cuda = replace(link, units=units, options=options, offers=offers, indirect_offers=indirect)
    linked = cuda.link(cuda_ctx, as_cuda)
    return replace(link, objects=linked.objects, libraries=linked.libraries, settings=linked.settings)


def _options(cuda: Pack, hip: Any) -> Any:
    return cuda.Options(
        flags=hip.flags, host_flags=hip.host_flags, rdc=hip.rdc, sealed=hip.sealed, budget=hip.budget
    )
