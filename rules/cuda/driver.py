"""Probes NVIDIA's driver, and makes stubs of its libraries, so that programs link on machines without it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from mcpy.api import Context, File, Link, Output, Probe, Settings
from mcpy_rules.kit import queries

from . import libraries
from .toolkit import Toolkit

_LIBRARY = "libcuda.so.1"
# This maps the name of each offer to the driver's library.
LIBRARIES = {"driver": _LIBRARY, "nvml": "libnvidia-ml.so.1"}
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_FLAGS = ("-x", "c", "-shared", "-fPIC", "-nostdlib")
_HEADERS = ("cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h", "cudaProfiler.h")


def probe(ctx: Probe) -> list[str]:
    """Record the driver's version and cards, and return the cards' architectures."""
    ctx.watch("/dev/nvidiactl")
    ctx.watch("/dev/nvidia0")
    # The driver numbers the cards in CUDA_VISIBLE_DEVICES from 0, in the order given there.
    chosen = [*filter(None, map(str.strip, ctx.env(_VISIBLE).split(",")))]
    ctx.env("CUDA_DEVICE_ORDER")
    answer = queries.ask(ctx, Path(__file__).with_name("ask_driver.py"), _LIBRARY)
    for file in answer.get("files", ()):
        ctx.watch(file)
    if answer.get("version"):
        ctx.fact("cuda.driver", answer["version"])
    for index, (name, arch) in enumerate(answer.get("cards", ())):
        ctx.device(name, arch, selector=(_VISIBLE, chosen[index] if chosen[index:] else str(index)))
    if not answer.get("cards"):
        ctx.advise(
            "no-device",
            "no NVIDIA card is usable here, so CUDA code can be built but not run",
            cause=answer["problem"],
            help="build for a named architecture, as in --accel cuda+sm_80; to run, install the driver",
        )
    return [arch for _, arch in answer.get("cards", ())]


def stub_settings(ctx: Context, toolkit: Toolkit, name: str, link: Link) -> Settings:
    """Return the settings that link one of `LIBRARIES`. A program links a stub, and loads the real one."""
    is_direct, file = f"cuda:{name}" in link.offers, LIBRARIES[name]
    if link.kind == "interface":
        return Settings(libs=(f":{file}",) if is_direct else ())
    made = ctx.scratch / "stubs" / file
    source = _stub_source(ctx, toolkit) if name == "driver" else _nvml_source(ctx, toolkit)
    words = [*_FLAGS, f"-Wl,-soname,{file}", File(source), "-o", Output(made)]
    ctx.action(role="artifact", name=f"stub {file}", command=[ctx.tool("cxx"), *words])
    stub = os.path.relpath(made)
    flags = [stub] if is_direct else [f"-Wl,-rpath-link,{os.path.dirname(stub)}"]
    if is_direct and name == "nvml":  # A program that opens NVML with dlopen must start without a driver.
        flags = ["-Wl,--push-state,--as-needed", stub, "-Wl,--pop-state"]
    return Settings(ldflags=tuple(flags), link_inputs=(str(made),))


def stub_now(ctx: Context, toolkit: Toolkit) -> Path:
    """Build the driver's stub at once, and return its path.

    A foreign project looks for the stub before any action runs.
    """
    library = ctx.build_dir / f"foreign/.cuda-{toolkit.version}/stubs" / _LIBRARY
    source = _stub_source(ctx, toolkit)
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        ctx.run([ctx.tool("cxx"), *_FLAGS, f"-Wl,-soname,{_LIBRARY}", source, "-o", f"{library}.part"])
        Path(f"{library}.part").rename(library)
    ctx.watch(library)
    return library


def _stub_source(ctx: Context, toolkit: Toolkit) -> Path:
    text = "".join(ctx.read(path) for name in _HEADERS if (path := toolkit.header(ctx, name)))
    names = set(re.findall(r"\bCUDAAPI\s+(cu\w+)", text))
    for stream, name in re.findall(r"#\s*define\s+cu\w+\s+(?:__CUDA_API_(PTDS|PTSZ)\()?(cu\w+)", text):
        names.update([name, f"{name}_{stream.lower()}"] if stream else [name])
    # 34 is CUDA_ERROR_STUB_LIBRARY.
    functions = "".join(f"int {name}(void) {{ return 34; }}\n" for name in sorted(names))
    return ctx.write(ctx.scratch / "driver.c", functions)


def _nvml_source(ctx: Context, toolkit: Toolkit) -> Path:
    text = ctx.read(libraries.header(ctx, toolkit, "nvml"))
    # 12 is NVML_ERROR_LIBRARY_NOT_FOUND.
    names = sorted(set(re.findall(r"\b(nvml[A-Z]\w*)\s*\(", text)))
    return ctx.write(
        ctx.scratch / "nvml.c", "".join(f"int {name}(void) {{ return 12; }}\n" for name in names)
    )
