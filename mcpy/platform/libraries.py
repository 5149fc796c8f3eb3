"""What built files are called, and how a program finds its shared libraries."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence

# By kind of target, inside a build directory or an install prefix.
OUTPUT_NAMES = {
    "bin": "bin/{}",
    "test": "bin/{}",
    "lib": "lib/lib{}.a",
    "shared": "lib/lib{}.so",
    "module": "lib/lib{}.so",
}
# In a run path, the directory of the file that is being loaded.
BESIDE_ITSELF = "$ORIGIN"
# How the name of a Python module for the stable ABI ends; and any module's.
STABLE_ABI = ".abi3.so"
PYTHON_MODULE = re.compile(r"\.(abi3\w*|(cpython|pypy)[\w-]+)\.so$")
# The run path with which a file is linked for a wheel, until its real one is known.
PLACEHOLDER_RUN_PATH = BESIDE_ITSELF + "/."
SYSTEM_HEADERS = "/usr/include"
# What is here is made up as it is read, and its times mean nothing.
KERNEL_FILES = ("/proc/", "/sys/")

_LIBRARY = re.compile(r"lib(.+?)\.(a|so(\.[0-9]+)*)")
_SYSTEM = re.compile(r"(/usr)?/lib(32|64|x32)?(/[^/]+-linux-[^/]+)?(/[^/]+\.(a|o|so[.\d]*))?/?")
# A library's name in a string. What follows `.so` may be a format, or be added when the code runs.
_MENTION = re.compile(rb"lib[\w.+-]{1,100}?\.so(?:\.\d+)*(?=[.%\0])")


def name_of(path: str) -> str | None:
    """The name that links this file, such as `z` for libz.so.1. None if it is no library."""
    found = _LIBRARY.fullmatch(os.path.basename(path))
    return found[1] if found else None


def file_names(name: str) -> list[str]:
    """The files that `-lNAME` looks for, the preferred one first."""
    return [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]


def by_flag(paths: Iterable[str]) -> dict[str, str]:
    """The file that each `-l` flag takes from a directory that holds these."""
    found = {}
    for path in sorted(paths, key=is_shared):
        name = os.path.basename(path)
        found[f"-l:{name}"] = path
        if plain := re.fullmatch(r"lib(.+)\.(a|so)", name):
            found[f"-l{plain[1]}"] = path
    return found


def joined_flag(flag: str, value: str) -> str:
    """As one word, a link flag that takes the next word as its value. Empty for any other."""
    if flag == "-Xlinker":
        return _to_linker(value)
    return flag + value if flag in ("-L", "-l", "-T", "-u", "-z") else ""


def if_needed(paths: Sequence[str], *, always: bool = False) -> list[str]:
    """Words that link each of these shared libraries only if it has something that is needed; or `always`."""
    opening = _to_linker("--push-state,--no-as-needed" if always else "--push-state,--as-needed")
    return [opening, *paths, _to_linker("--pop-state")] if paths else []


def _to_linker(text: str) -> str:
    return f"-Wl,{text}"


def pkg_config_dirs(triple: str, sysroot: str) -> list[str]:
    """Where the .pc files for another machine are, whether it has a root of its own or shares this one."""
    places = [f"usr/local/lib/{triple}", f"usr/lib/{triple}", f"usr/{triple}/lib", "usr/share"]
    places += ["usr/lib64", "usr/lib"] if sysroot.strip("/") else []
    return [os.path.join(sysroot or "/", place, "pkgconfig") for place in places]


def is_static(path: str) -> bool:
    return path.endswith(".a")


def is_shared(path: str) -> bool:
    return ".so." in os.path.basename(path) + "."


def is_library(path: str) -> bool:
    return is_static(path) or is_shared(path)


def is_system(path: str) -> bool:
    """Whether this is a directory that the loader searches without being told, or a library in one."""
    return _SYSTEM.fullmatch(path) is not None


def is_system_header(path: str) -> bool:
    return path == "/usr/local/include" or f"{path}/".startswith(f"{SYSTEM_HEADERS}/")


def versioned(path: str, version: str) -> str:
    """The name by which programs ask for this version of a shared library."""
    name = os.path.basename(path)
    return f"{name}.{version}" if version else name


def unversioned(path: str) -> str:
    return re.sub(r"(?<=\.so)\.[^/]+$", "", path)


def has_search_path() -> bool:
    """Whether the user's environment has the loader search anywhere before a program's run path."""
    return bool(os.environ.get("LD_LIBRARY_PATH"))


def loaded_first(directories: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """The variables to change, so that the libraries in these directories are not hidden by namesakes.

    The loader searches LD_LIBRARY_PATH before a run path. It is left alone unless it has such a namesake.
    """
    searched = env.get("LD_LIBRARY_PATH", "")
    others = re.split("[:;]", searched) if searched else []
    hidden = [
        directory
        for directory in (dict.fromkeys(directories) if others else ())
        if os.path.isdir(directory)
        if any(
            os.path.exists(os.path.join(other, name)) for name in os.listdir(directory) for other in others
        )
    ]
    return {"LD_LIBRARY_PATH": ":".join([*hidden, searched])} if hidden else {}


def loaded_by(path: str | os.PathLike[str]) -> list[tuple[str, str]]:
    """The shared libraries that a built file loads, each with where it is found, or the empty string."""
    import shutil

    if not shutil.which("ldd"):
        return []
    env = {"PATH": os.environ.get("PATH", "")}
    done = subprocess.run(
        ["ldd", os.path.abspath(path)], capture_output=True, errors="surrogateescape", env=env
    )
    found = re.findall(r"^\s*(\S+) => (?:not found|(.*) \(0x\w+\))$", done.stdout, re.MULTILINE)
    return [(name, where and os.path.normpath(where)) for name, where in found]


def opened_by(path: str, directories: Sequence[str]) -> dict[str, str]:
    """The libraries in `directories` that this one may open while it runs, by name.

    Nothing records those, so they are the ones that its strings name, with or without a version.
    """
    import glob
    import mmap

    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        opens = data.find(b"dlopen\0") >= 0 or data.find(b"dlmopen\0") >= 0
        names = sorted({name.decode() for name in _MENTION.findall(data)}) if opens else []
    found = {}
    for name in names:
        patterns = (glob.escape(os.path.join(directory, name)) for directory in directories)
        matches = (glob.glob(pattern) + sorted(glob.glob(f"{pattern}.[0-9]*")) for pattern in patterns)
        files = filter(name_of, filter(os.path.isfile, next(filter(None, matches), [])))
        found.update({os.path.basename(file): file for file in files})
    return found
