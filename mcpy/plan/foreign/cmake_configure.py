"""Configure with CMake. That takes seconds, so it is repeated only when something that it read changes.

CMake lists its scripts and templates itself. What those scripts looked at comes from its trace.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from mcpy.base import cache, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads, Seen, stamps
from mcpy.lang import globs
from mcpy.machine.tools import Tool
from mcpy.packs.pack import Context
from mcpy.plan.foreign import cmake_consumer, cmake_file_api
from mcpy.platform import libraries

VARIABLE = re.compile(r"ENV\{(\w+)\}")
_LOOKS_AT_MACHINE = re.compile(
    r'"cmd":"(?i:file|configure_file|execute_process|try_\w+|find_\w+|include)"|"EXISTS"'
)
_WILDCARD = re.compile(r"[*?[]")
# An installed package, or its headers, appear in these directories of a prefix.
_IN_PREFIX = ("", "include", "share", "lib/cmake", "lib64/cmake", "share/cmake")


def configure(
    ctx: Context,
    cmake: Tool,
    home: Path,
    defines: Mapping[str, str],
    env: Mapping[str, str],
    tools: Iterable[Tool],
) -> Seen:
    """Bring `home/build` up to date, and return the reads that it depends on."""
    record, source, tools = str(home / "configured"), defines.get("MCPY_SOURCE"), [cmake, *tools]
    key = [
        *(cmake_consumer.files(), str(home), dict(defines), dict(env)),
        *([tool.env, stamps(tool.files)] for tool in tools),
    ]
    entry = cache.load(record, key)
    if entry and entry.holds():
        return entry.seen

    # CMake caches what it once found, the default of each option and the result of each check. Only a
    # project's objects are worth keeping, and only while the key is the same.
    stale = [home / "configured", home / "build/CMakeCache.txt"] if entry and source else [home]
    trace = _run(ctx, cmake, home, defines, env, stale)
    if entry and source and not trace.written.issuperset(entry.value):
        # A header that is no longer generated would hide the one that replaces it.
        trace = _run(ctx, cmake, home, defines, env, [home])
    reads = trace.reads
    reads.watch(str(home / "build/version"))
    if source:
        globs.find("**", source, reads)
    for given in (defines.get("CMAKE_PREFIX_PATH", ""), env.get("CMAKE_PREFIX_PATH", "")):
        for prefix in filter(None, re.split("[:;]", given)):
            for place in _IN_PREFIX:
                reads.listing(os.path.join(prefix, place))
    cache.save(record, key, sorted(trace.written), reads.seen)
    return reads.seen


def _run(
    ctx: Context,
    cmake: Tool,
    home: Path,
    defines: Mapping[str, str],
    env: Mapping[str, str],
    stale: Sequence[Path],
) -> _Trace:
    for path in stale:
        records.remove(str(path))
    cmake_consumer.write(home)
    build, log = home / "build", home / "trace.json"
    words = [
        "-S",
        str(home),
        "-B",
        str(build),
        "-GNinja",
        *(f"-D{name}={value}" for name, value in defines.items()),
    ]
    words += ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={log}"]
    done = ctx.run([cmake, *words], env=env, check=False, timeout=3600)
    if done.returncode:
        raise Error(
            "dependency-missing",
            f"CMake could not provide `{ctx.name}`",
            cmake=done.stderr[max(0, done.stderr.find("CMake Error")) :].strip()[:2000],
            help="check its `targets` and `defines`; CMAKE_PREFIX_PATH says where packages are installed.\n"
            "If it needs a library of a pinned toolkit, name that in its `deps`",
        )
    trace = _Trace(home)
    for script in cmake_file_api.reply(build, "cmakeFiles")["inputs"]:
        trace.script(str(home / script["path"]), own=bool(script.get("isCMake")))
    for directory, command, arguments in _commands(log):
        trace.command(directory, command, arguments)
    log.unlink()
    return trace


def _commands(log: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the traced commands that may look at the machine, each with the base directory of its paths."""
    last_lists_line = ""
    with log.open(errors="replace") as lines:
        for line in lines:
            if '/CMakeLists.txt","frame"' in line:
                last_lists_line = line
            if _LOOKS_AT_MACHINE.search(line):
                call = json.loads(line)
                directory = os.path.dirname(json.loads(last_lists_line or line)["file"])
                arguments = [word for argument in call["args"] for word in argument.split(";") if word]
                yield directory, call["cmd"].lower(), arguments


class _Trace:
    """What one run of CMake read outside its own directory, and the files that its scripts wrote."""

    def __init__(self, home: Path) -> None:
        self._home = f"{home}/"
        self.reads = Reads()
        self.written: set[str] = set()

    def script(self, path: str, *, own: bool) -> None:
        """Note a script that CMake read, and the variables it names. `own` is whether it comes with CMake."""
        if not self._is_outside(path) or not os.path.isfile(path):
            return
        if not own:
            self.reads.watch(path)
        for name in VARIABLE.findall(Path(path).read_text(errors="replace")):
            # PATH differs from shell to shell, and the tools that mcpy found on it are in the cache key.
            if not own or name != "PATH":
                self.reads.env(name)

    def command(self, directory: str, name: str, arguments: list[str]) -> None:
        def paths(words: Iterable[str]) -> list[str]:
            plain = (word for word in words if word.isprintable())
            return [path for word in plain if self._is_outside(path := os.path.join(directory, word))]

        def after(keyword: str) -> list[str]:
            return [word for before, word in pairwise(arguments) if before == keyword]

        mode = arguments[0] if name == "file" and arguments else ""
        if name == "configure_file" or mode in ("WRITE", "GENERATE", "CONFIGURE"):
            made = after("OUTPUT") or arguments[1:2]
            self.written.update(path for path in made if "/CMakeFiles/" not in path)
        elif name.startswith("find_"):
            roots = [f"{package}_{end}" for package in arguments[:1] for end in ("ROOT", "DIR")]
            for variable in (*after("ENV"), *(roots if name == "find_package" else ())):
                self.reads.env(variable)
        elif name in ("if", "elseif", "include"):
            for path in paths(arguments[:1] if "OPTIONAL" in arguments else after("EXISTS")):
                self.reads.type(path)
        elif mode.startswith("GLOB"):
            for pattern in paths(filter(_WILDCARD.search, arguments)):
                self._glob(pattern, "**" if mode == "GLOB_RECURSE" else "*")
        else:
            for path in paths(arguments):
                copied = globs.find("**", path, self.reads) if mode == "COPY" and os.path.isdir(path) else ()
                for file in filter(os.path.isfile, (path, *copied)):
                    self.reads.watch(file)

    def _glob(self, pattern: str, last: str) -> None:
        """List each directory that the pattern reaches into."""
        fixed = os.path.dirname(_WILDCARD.split(pattern)[0])
        depth = pattern[len(fixed) :].strip("/").count("/")
        globs.find("*/" * depth + last, fixed, self.reads)

    def _is_outside(self, path: str) -> bool:
        return not os.path.normpath(path).startswith((self._home, *libraries.KERNEL_FILES))
