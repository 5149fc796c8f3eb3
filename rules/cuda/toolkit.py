"""Finds a CUDA toolkit, and reads its layout and its limits."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcpy.api import Context, Error, Probe, Tool

from . import archs, cross, toolkit_layouts
from .host import Host

_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_PARTS = ("cicc", "ptxas", "cudafe++", "fatbinary", "nvlink")


@dataclass(frozen=True)
class Toolkit:
    nvcc: Tool
    # This says how the toolkit was found, such as "$CUDA_PATH".
    chosen_by: str
    host: Host
    # The version has only the major and minor numbers, as in "13.0".
    version: str
    root: Path
    bin_dir: Path
    nvvm_dir: Path
    include_dirs: tuple[str, ...]
    library_dirs: tuple[str, ...]
    # These further directories have an `include` and a `lib` or `lib64`, for NVIDIA's libraries.
    library_roots: tuple[Path, ...]
    # This nvcc has or passes on these options, which are written with no leading dashes.
    options: frozenset[str]
    archs: tuple[str, ...]
    standards: tuple[str, ...]
    # This maps each host compiler to the newest major version that nvcc accepts.
    newest_hosts: dict[str, int]
    # From 2.41 on, glibc declares `cospi` and others in a way that older headers contradict.
    takes_new_glibc: bool = True

    def header(self, ctx: Probe, name: str) -> Path | None:
        places = (Path(directory, name) for directory in (*self.include_dirs, "/usr/include"))
        return next(filter(ctx.exists, places), None)

    def library(self, ctx: Context, *names: str) -> str:
        """Return the path of the first library of `names` that exists for the target machine."""
        if not cross.is_cross_build(ctx):
            return self.build_machine_library(ctx, *names)
        part, home = ctx.toolkit_part(f"runtime{cross.SUFFIX}"), self.bin_dir.parent
        for path in (
            root / "lib" / name for name in names for root in ([part] if part else cross.roots(home))
        ):
            if ctx.exists(path):
                return str(path)
        raise cross.missing(names[0], home)

    def build_machine_library(self, ctx: Probe, *names: str) -> str:
        for path in (Path(directory, name) for name in names for directory in self.library_dirs):
            if ctx.exists(path):
                return str(path)
        raise Error(
            "tool-missing",
            f"CUDA {self.version} at {self.root} has no {names[0]}",
            help="install that part of the toolkit",
        )

    def shared_runtime(self, ctx: Context) -> str:
        # Every CUDA 11 calls it libcudart.so.11.0, and those before have their own minor number.
        major = self.version.partition(".")[0]
        return self.library(ctx, *(f"libcudart.so.{end}" for end in (major, f"{major}.0", self.version)))

    def stable_symbol_flags(self, object: str, all_objects: Sequence[str]) -> list[str]:
        """Return the flags that make nvcc derive its symbols from the path of `object`.

        It would otherwise use a random number and the source's full path. `all_objects` are the files that
        `object` may stand for.
        """
        words = [f"-frandom-seed={object}"] if "frandom-seed" in self.options else []
        # nvcc splits what it passes on at each space, however that is quoted.
        if "orig_src_path_name" in self.options and not any(" " in path for path in all_objects):
            words += [f"-Xcudafe=--orig_src_path_name={object}", f"-Xcicc=--orig_src_path_name,{object}"]
        return words

    def check_host(self) -> None:
        host, glibc = self.host.tool, self.host.glibc
        newest = self.newest_hosts.get(host.family)
        gcc = min(self.newest_hosts.get("gcc", 14), 14)
        help = f'have mcpy install one that works, with gcc = "{gcc}" under [toolkits]; or use a newer CUDA'
        if newest and int(host.version.partition(".")[0]) > newest:
            raise Error(
                "cuda-host-compiler",
                f"CUDA {self.version} cannot use {host.family} {host.version} as its host compiler",
                takes=", or ".join(f"{family} up to {major}" for family, major in self.newest_hosts.items()),
                found=host.path,
                help=help,
            )
        if not self.takes_new_glibc and [*map(int, re.findall(r"\d+", glibc))] >= [2, 41]:
            problem = f"CUDA {self.version} cannot use the host compiler's glibc {glibc}"
            raise Error("cuda-host-compiler", problem, takes="glibc up to 2.40", help=f"{help}, from 13.0 on")


def find(ctx: Probe, host: Host) -> Toolkit:
    nvcc, why = _find_nvcc(ctx)
    # The nvcc on PATH may be a link or a wrapper. Only nvcc itself knows where the rest of the toolkit is.
    steps = ctx.run([nvcc, "--dryrun", *host.nvcc_words, "-x", "cu", "-c", os.devnull]).stderr
    profile_variables = dict(re.findall(r"^#\$ (\w+)=(.*)$", steps, re.MULTILINE))
    numbers = [re.search(rf"__CUDACC_VER_{part}__=(\d+)", steps) for part in ("MAJOR", "MINOR", "BUILD")]
    if "_HERE_" not in profile_variables or not all(numbers):
        help = "point CUDACXX at NVIDIA's nvcc, inside its toolkit"
        raise Error(
            "tool-failed", f"{nvcc.path} does not answer as nvcc does", output=steps[-500:], help=help
        )
    major, minor, build = (number[1] for number in numbers if number)
    bin_dir = Path(os.path.realpath(profile_variables["_HERE_"]))
    root = Path(os.path.realpath(profile_variables.get("TOP") or bin_dir.parent))
    nvvm_dir = Path(os.path.realpath(profile_variables.get("CICC_PATH") or root / "nvvm/bin")).parent
    directories = (bin_dir, nvvm_dir / "bin")
    parts = [
        str(path)
        for directory in directories
        for name in ("nvcc", *_PARTS)
        if ctx.exists(path := directory / name)
    ]

    help = ctx.run([nvcc, "--help"]).stdout
    toolkit = Toolkit(
        nvcc=replace(nvcc, files=(*nvcc.files, *parts), family="CUDA", version=f"{major}.{minor}.{build}"),
        chosen_by=why,
        host=host,
        version=f"{major}.{minor}",
        root=root,
        bin_dir=bin_dir,
        nvvm_dir=nvvm_dir,
        include_dirs=toolkit_layouts.include_dirs(profile_variables),
        library_dirs=toolkit_layouts.library_dirs(profile_variables, root),
        library_roots=toolkit_layouts.library_roots(ctx, bin_dir.parent, f"{major}.{minor}"),
        options=frozenset(re.findall(r"--(\w[\w-]*)", help + steps)),
        archs=tuple(sorted(set(re.findall(r"'((?:sm|compute)_\d+[af]?)'", help)), key=archs.parse)),
        standards=tuple(dict.fromkeys(re.findall(r"'(c\+\+\d\d)'", help))),
        newest_hosts={},
    )
    ctx.installation(bin_dir.parent, why, chosen=True)
    for place, how in toolkit_layouts.nvcc_places(ctx):
        if ctx.exists(place) and os.path.realpath(place) not in map(os.path.realpath, toolkit.nvcc.files):
            ctx.installation(place.parent.parent, how)
    config, maths = (toolkit.header(ctx, f"crt/{name}.h") for name in ("host_config", "math_functions"))
    return replace(
        toolkit,
        newest_hosts=_newest_hosts(ctx.read(config)) if config else {},
        takes_new_glibc=not maths or " cospi(double x);" not in ctx.read(maths),
    )


def unused_on_path(ctx: Probe, toolkit: Toolkit) -> str:
    """Describe the nvcc on PATH if it is of another release than `toolkit`, or return an empty string.

    The result is also empty if `--toolkit` or CUDACXX chose the toolkit. Variables such as CUDA_HOME are no
    such choice: they often stay behind when an environment module changes PATH.
    """
    other = None if toolkit.chosen_by in ("--toolkit", "$CUDACXX") else ctx.which("nvcc")
    if other is None or os.path.samefile(other.path, toolkit.nvcc.path):
        return ""
    try:
        release = re.search(r"release (\d+\.\d+)", ctx.run([other, "--version"]).stdout)
    except Error:
        release = None
    version = release[1] if release else "of an unknown release"
    return "" if version == toolkit.version else f"{other.path} (CUDA {version})"


def _find_nvcc(ctx: Probe) -> tuple[Tool, str]:
    """Return nvcc, and how it was found."""
    if ctx.toolkit is None and (named := ctx.find_tool("CUDACXX", env=_VARIABLES)):
        return _through_link(named), "$CUDACXX"
    places = (
        [(toolkit_layouts.nvcc_in(ctx, ctx.toolkit), "--toolkit")]
        if ctx.toolkit
        else toolkit_layouts.nvcc_places(ctx)
    )
    for place, how in places:
        if nvcc := ctx.which(place, env=_VARIABLES):
            return _through_link(nvcc), how
        if how[0] in "$-":
            problem = f"{how} names {place.parent.parent}, and there is no bin/nvcc in it"
            raise Error("tool-missing", problem, help="point it at a CUDA toolkit, or leave it out")
    raise Error(
        "tool-missing",
        "there is no CUDA compiler (nvcc)",
        tried="CUDACXX, CUDA_PATH, CUDA_HOME, CUDAToolkit_ROOT, NVIDIA's wheels, PATH, /usr/local and /opt",
        help='have mcpy install one, with cuda = "13.0" under [toolkits]; set CUDA_PATH; or use --no-accel',
    )


def _through_link(nvcc: Tool) -> Tool:
    """Resolve a symbolic link to nvcc, which looks for its toolkit beside the path that it is started by."""
    real = os.path.realpath(nvcc.path)
    return (
        replace(nvcc, path=real) if os.path.islink(nvcc.path) and os.path.basename(real) == "nvcc" else nvcc
    )


def _newest_hosts(config: str) -> dict[str, int]:
    gcc = re.findall(r"#if __GNUC__ > (\d+)", config)
    clang = re.findall(r"\(__clang_major__ >= +(\d+)\)", config)
    newest = {"gcc": int(gcc[-1]) if gcc else 0, "clang": int(clang[-1]) - 1 if clang else 0}
    return {family: major for family, major in newest.items() if major}
