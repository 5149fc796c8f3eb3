"""Finds HIP: its headers and runtime, its clang, and the device libraries."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcpy.api import Error, Probe, Tool
from mcpy_rules.kit import gnu, queries

# This architecture stands for SPIR-V, which AMD's runtime compiles for any of its cards.
SPIRV = "amdgcnspirv"
_FIRST_CLANG_WITH_SPIRV = 19
_FIRST_CLANG_WITH_DRIVER_FLAG = 19
_VERSION_HEADER = "include/hip/hip_version.h"
_LIB_DIRS = ("lib", "lib64", f"lib/{platform.machine()}-linux-gnu")
_USUAL = ("/opt/rocm", "/opt/rocm/core", "/usr", "/usr/local")
_HELP = 'pin rocm = "6.3" under [toolkits]; or install ROCm, or set ROCM_PATH'


@dataclass(frozen=True)
class Rocm:
    root: Path
    version: str
    is_pinned: bool = False

    @property
    def include_dirs(self) -> tuple[str, ...]:
        return () if self.root == Path("/usr") else (str(self.root / "include"),)

    def is_from_conda(self, ctx: Probe) -> bool:
        return ctx.exists(self.root / "conda-meta")

    def library(self, ctx: Probe, name: str) -> Path:
        for directory in _LIB_DIRS:
            if ctx.exists(path := self.root / directory / name):
                return path
        # AMD's runtime wheel has only the name with a version.
        for path in (
            path for directory in _LIB_DIRS for path in ctx.glob(f"{name}.*", self.root / directory)
        ):
            return path
        raise Error("tool-missing", f"HIP at {self.root} has no {name}", help=_HELP)


def find(ctx: Probe) -> Rocm:
    named = [*ctx.env_paths("HIP_PATH"), *ctx.env_paths("ROCM_PATH")][:1]
    tried = []
    for root in [ctx.toolkit] if ctx.toolkit else named or _roots(ctx):
        tried.append(str(root))
        if (version := _version(ctx, root)) is not None:
            ctx.installation(
                root, "$HIP_PATH or $ROCM_PATH" if named else "PATH or the usual place", chosen=True
            )
            return Rocm(root, version, is_pinned=bool(ctx.toolkit) and ctx.exists(root / "conda-meta"))
    raise Error("tool-missing", "there is no HIP", tried=", ".join(dict.fromkeys(tried)), help=_HELP)


def unused_on_path(ctx: Probe, rocm: Rocm) -> str:
    """Describe the hipcc on PATH if a variable has led to another release, or return an empty string."""
    hipcc = None if ctx.toolkit else ctx.which("hipcc")
    version = _version(ctx, Path(hipcc.path).resolve().parent.parent) if hipcc else None
    return f"{hipcc.path} (HIP {version})" if hipcc and version not in (None, rocm.version) else ""


def _version(ctx: Probe, root: Path) -> str | None:
    if not ctx.exists(header := root / _VERSION_HEADER):
        return None
    return ".".join(re.findall(r"#define HIP_VERSION_(?:MAJOR|MINOR|PATCH) +(\d+)", ctx.read(header)))


def _roots(ctx: Probe) -> Iterator[Path]:
    """Yield the places where HIP may be when no variable names one, the likeliest first."""
    if hipcc := ctx.which("hipcc"):
        yield Path(hipcc.path).resolve().parent.parent
    yield from map(Path, _USUAL)
    # ROCm's own clang is in bin, llvm/bin or lib/llvm/bin.
    if clang := ctx.find_tool("HIPCXX") or ctx.which("amdclang++"):
        yield from Path(clang.path).resolve().parents[1:4]
    releases = (header.parents[2] for header in ctx.glob(f"rocm-*/{_VERSION_HEADER}", "/opt"))
    yield from sorted(releases, key=lambda root: [*map(int, re.findall(r"\d+", root.name))], reverse=True)


def compiler(ctx: Probe, rocm: Rocm) -> tuple[Tool, list[str]]:
    """Return HIP's clang and the architectures that it knows.

    hipcc is avoided, because it hands its arguments to a shell.
    """
    # Spack, among others, keeps HIP apart from the rest of ROCm.
    homes = list(dict.fromkeys([rocm.root, *ctx.env_paths("ROCM_PATH")[:1]]))
    # No variable changes a pinned toolkit.
    pinned = ctx.which(rocm.root / "bin/clang++") if rocm.is_pinned else None
    found = pinned or ctx.find_tool("HIPCXX") or next(filter(None, map(ctx.which, _clangs(ctx, homes))), None)
    if found is None:
        raise Error("tool-missing", f"HIP at {rocm.root} has no clang++", help=f"{_HELP} or HIPCXX")
    if Path(found.path).is_relative_to(rocm.root) and rocm.is_from_conda(ctx):
        found = replace(found, args=(*found.args, *_host_libraries(ctx)))
    clang = gnu.describe(ctx, found)
    libraries = rocm.root / "lib/amdgcn/bitcode" if pinned else _device_libraries(ctx, homes, clang)
    words = (
        f"--rocm-path={rocm.root}",
        f"--hip-version={rocm.version}",
        f"--rocm-device-lib-path={libraries}",
    )
    archs = ["gfx" + path.stem.rpartition("_")[2] for path in ctx.glob("oclc_isa_version_*.bc", libraries)]
    if int(clang.version.partition(".")[0] or 0) >= _FIRST_CLANG_WITH_SPIRV:
        archs.append(SPIRV)
    files = (*clang.files, str(libraries / "ocml.bc"))
    return replace(clang, args=(*clang.args, *words), files=files), sorted(
        archs, key=lambda arch: (len(arch), arch)
    )


def _host_libraries(ctx: Probe) -> list[str]:
    """Return the flags that make conda's clang use the host compiler's C and C++ libraries.

    It would otherwise take the headers beside it, and the host compiler could not link the result.
    """
    cxx = ctx.tool("cxx")
    triple, libgcc, sysroot = (
        ctx.run([cxx, question], check=False).stdout.strip()
        for question in ("-dumpmachine", "-print-libgcc-file-name", "-print-sysroot")
    )
    gcc = [f"--gcc-install-dir={Path(libgcc).parent}"] if libgcc.endswith("/libgcc.a") else []
    return ["--no-default-config", f"--target={triple}", f"--sysroot={sysroot or '/'}", *gcc]


def _clangs(ctx: Probe, homes: list[Path]) -> Iterator[Path]:
    """Yield the paths where HIP's clang may be, the likeliest first."""
    yield from (directory / "clang++" for directory in ctx.env_paths("HIP_CLANG_PATH"))
    for home in homes:
        yield from (home / folder / "bin/clang++" for folder in ("llvm", "lib/llvm", "lib64/rocm/llvm"))
        # A distribution's hipcc names the clang that its device libraries were built for.
        for script in ctx.glob("{bin,share/perl5}/{hipcc*,hipvars.pm}", home):
            numbers = re.findall(rb"clang(?:\+\+)?-(\d+)", script.read_bytes())
            yield from (home / f"bin/clang++-{int(number)}" for number in numbers)
        if config := ctx.which(home / "bin/hipconfig"):
            output = queries.listing(ctx, [config, "--hipclangpath"])
            yield from (Path(line, "clang++") for line in output.splitlines() if line.startswith("/"))
        yield home / "bin/clang++"


def _device_libraries(ctx: Probe, homes: list[Path], clang: Tool) -> Path:
    """Return the directory of ROCm's device libraries.

    Like clang, this prefers the libraries in clang's resource directory, which were built for that clang.
    """
    if named := ctx.env_paths("HIP_DEVICE_LIB_PATH"):
        return named[0]
    resources = Path(ctx.run([clang, "-print-resource-dir"]).stdout.strip())
    parents = [resources / folder for folder in ("lib", "lib64", "")]
    parents += [home / directory for home in homes for directory in ("", "lib/llvm", "llvm", *_LIB_DIRS)]
    places = [parent / "amdgcn/bitcode" for parent in parents]
    for place in places:
        if ctx.exists(place / "ocml.bc"):
            return place
    raise Error(
        "tool-missing",
        f"HIP at {homes[0]} has no device libraries",
        tried=", ".join(map(str, places)),
        help=f"{_HELP} or HIP_DEVICE_LIB_PATH",
    )


def rank(arch: str) -> int:
    if arch in (SPIRV, "spirv"):
        return 0
    # A generic processor ranks as the first card that it could cover: gfx10-3-generic as gfx1030.
    if found := re.fullmatch(r"gfx(\d+)(?:-(\d))?-generic(:\w+[+-])*", arch):
        return int(f"{found[1]}{found[2] or 0}0", 16)
    if found := re.fullmatch(r"gfx([0-9a-f]+)(?::\w+[+-])*|(?:sm|compute)_(\d+)[af]?", arch):
        return int(found[1] or found[2], 16)
    help = "write it like gfx90a, gfx90a:xnack+ or sm_80; with features, list several as in hip+{A,B}"
    raise Error("accel-unknown-arch", f"`{arch}` is not a HIP architecture", help=help)


def offload(archs: Sequence[str]) -> list[str]:
    if "spirv" in archs:  # chipStar's compiler has its own flag.
        return []
    # Generic processors need this version, which older clangs have but do not choose.
    version = ["-mcode-object-version=6"] if any("-generic" in arch for arch in archs) else []
    return [*(f"--offload-arch={arch}" for arch in archs), *version]


def old_driver(clang: Tool) -> list[str]:
    """Return the flag that selects clang's old offload driver, if this clang needs one.

    With its new driver, clang leaves the registration of relocatable kernels to a link of its own.
    """
    return (
        ["--no-offload-new-driver"]
        if int(clang.version.partition(".")[0] or 0) >= _FIRST_CLANG_WITH_DRIVER_FLAG
        else []
    )
