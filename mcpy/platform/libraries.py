"""The names of built files, and the ways in which a program finds its shared libraries."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence

# Each kind of target has this path inside a build directory or an install prefix.
OUTPUT_NAMES = {
    "bin": "bin/{}",
    "test": "bin/{}",
    "lib": "lib/lib{}.a",
    "shared": "lib/lib{}.so",
    "module": "lib/lib{}.so",
}
# In a run path, this stands for the directory of the file that is being loaded.
ORIGIN = "$ORIGIN"
# STABLE_ABI ends the name of a Python module for the stable ABI. PYTHON_MODULE matches any ABI's ending.
STABLE_ABI = ".abi3.so"
PYTHON_MODULE = re.compile(r"\.(abi3\w*|(cpython|pypy)[\w-]+)\.so$")
# A file for a wheel is linked with this run path, until its real one is known.
PLACEHOLDER_RUN_PATH = ORIGIN + "/."
# Any Python has loaded the libraries that match this before it imports a module.
IN_EVERY_PYTHON = re.compile(r"lib(python|pypy|(c|m|dl|pthread|rt|util)\.so)")
C_LIBRARY_PARTS = ("dl", "rt", "pthread")
CXX_LIBRARY = "libstdc++.so.6"
SYSTEM_HEADERS = "/usr/include"
# The kernel makes up these files as they are read, so their times mean nothing.
KERNEL_FILES = ("/proc/", "/sys/")

_LIBRARY = re.compile(r"lib(.+?)\.(a|so(\.[0-9]+)*)")
_SYSTEM = re.compile(r"(/usr)?/lib(32|64|x32)?(/[^/]+-linux-[^/]+)?(/[^/]+\.(a|o|so[.\d]*))?/?")
_C_LIBRARY_HEADER = re.compile(
    r"(sys|net|netinet|arpa|linux|asm)/.*|(std\w+|assert|complex|ctype|errno|fenv|float|inttypes|limits|locale"
    r"|math|setjmp|signal|strings?|tgmath|threads|time|uchar|wchar|wctype|dirent|dlfcn|fcntl|netdb|poll|pthread"
    r"|sched|semaphore|termios|unistd|malloc|alloca|endian|getopt|features)\.h"
)
# This matches a library's name in a string. A version after `.so` may be a format, or be added at run time.
_LIBRARY_IN_STRING = re.compile(rb"lib[\w.+-]{1,100}?\.so(?:\.\d+)*(?=[.%\0])")


def name_of(path: str) -> str | None:
    """Return the name that links a library, such as `z` for libz.so.1, or None if the file is no library."""
    found = _LIBRARY.fullmatch(os.path.basename(path))
    return found[1] if found else None


def names_among(words: Iterable[str]) -> tuple[str, ...]:
    """Return the names of the libraries among link words."""
    names = (word[2:] if word.startswith("-l") else name_of(word) for word in words)
    return tuple(dict.fromkeys(filter(None, names)))


def file_names(name: str) -> list[str]:
    """Return the file names that `-lNAME` looks for, the preferred one first."""
    return [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]


def by_flag(paths: Iterable[str]) -> dict[str, str]:
    """Map each `-l` flag to the file that it selects from a directory that holds `paths`."""
    found = {}
    for path in sorted(paths, key=is_shared):
        name = os.path.basename(path)
        found[f"-l:{name}"] = path
        if plain := re.fullmatch(r"lib(.+)\.(a|so)", name):
            found[f"-l{plain[1]}"] = path
    return found


def joined_flag(flag: str, value: str) -> str:
    """Join a link flag and its separate value into one word. Return "" if the flag takes no value."""
    if flag == "-Xlinker":
        return _to_linker(value)
    return flag + value if flag in ("-L", "-l", "-T", "-u", "-z") else ""


def if_needed(paths: Sequence[str], *, always: bool = False) -> list[str]:
    """Return the words that link each shared library only if it is needed or, with `always`, in any case."""
    opening = _to_linker("--push-state,--no-as-needed" if always else "--push-state,--as-needed")
    return [opening, *paths, _to_linker("--pop-state")] if paths else []


def allows_undefined(flags: Iterable[str]) -> bool:
    """Whether these flags tell the linker that the file is meant to have undefined symbols."""
    return bool(re.search(r"-z[, ]?undefs|--unresolved-symbols[=,]ignore-", " ".join(flags)))


def _to_linker(text: str) -> str:
    return f"-Wl,{text}"


def pkg_config_dirs(triple: str, sysroot: str) -> list[str]:
    """Return the directories of another machine's .pc files, whether or not it has a sysroot of its own."""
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
    """Whether `path` is a directory that the loader searches by default, or a library in one."""
    return _SYSTEM.fullmatch(path) is not None


def in_system(name: str) -> str:
    """Return the file that `-lNAME` finds in the system's directories, or an empty string."""
    directories = ("/usr/local/lib", f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib")
    paths = (f"{directory}/{file}" for directory in directories for file in file_names(name))
    return next(filter(os.path.isfile, paths), "")


def is_of_the_c_library(header: str) -> bool:
    """Whether a header's name is one of those that C, POSIX and Linux give every program."""
    return _C_LIBRARY_HEADER.fullmatch(header) is not None


def is_system_header(path: str) -> bool:
    return path == "/usr/local/include" or f"{path}/".startswith(f"{SYSTEM_HEADERS}/")


def versioned(path: str, version: str) -> str:
    """Return the file name by which programs ask for this version of a shared library."""
    name = os.path.basename(path)
    return f"{name}.{version}" if version else name


def marked(name: str, mark: str) -> str:
    """Return a shared library's file name with `mark` added before its ending."""
    stem, ending, version = name.partition(".so")
    return f"{stem}-{mark}{ending}{version}"


def unversioned(path: str) -> str:
    return re.sub(r"(?<=\.so)\.[^/]+$", "", path)


def has_search_path() -> bool:
    """Whether the user's environment has the loader search anywhere before a program's run path."""
    return bool(os.environ.get("LD_LIBRARY_PATH"))


def unshadowing_env(directories: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to set so that the libraries in `directories` are not hidden by namesakes.

    The loader searches LD_LIBRARY_PATH before a run path. That variable changes only if it has a namesake.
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
    """Return the name and path of each shared library that a file loads. A missing one's path is empty."""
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
    """Return the libraries in `directories` that `path` may open with dlopen, by file name.

    No table lists them, so they are found by their names in the file's strings, with or without a version.
    """
    import glob
    import mmap

    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        opens = data.find(b"dlopen\0") >= 0 or data.find(b"dlmopen\0") >= 0
        names = sorted({name.decode() for name in _LIBRARY_IN_STRING.findall(data)}) if opens else []
    found = {}
    for name in names:
        patterns = (glob.escape(os.path.join(directory, name)) for directory in directories)
        matches = (glob.glob(pattern) + sorted(glob.glob(f"{pattern}.[0-9]*")) for pattern in patterns)
        files = filter(name_of, filter(os.path.isfile, next(filter(None, matches), [])))
        found.update({os.path.basename(file): file for file in files})
    return found
