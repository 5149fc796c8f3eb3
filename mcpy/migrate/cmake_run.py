"""Configuring a project with CMake, and reading its file API, its trace and its list of tests."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.machine.tools import Machine
from mcpy.migrate.mirror import Mirror
from mcpy.plan.foreign import cmake, cmake_file_api
from mcpy.platform import environment, ninja

_WANTED_CALLS = re.compile(
    r'"cmd":"(?i:add_custom_command|configure_file|fetchcontent_declare|find_package|add_test|install)"'
)


class Call(NamedTuple):
    """One call of a CMake command in the project's own files, from the trace."""

    name: str
    arguments: list[str]
    at: str
    # The directory of the CMakeLists.txt that led to the call.
    directory: str


class CMakeProject(NamedTuple):
    # The real project; the copy that CMake saw; the directory that stands for `/` above the copy; and the
    # build directory.
    root: str
    source: str
    mirror: str
    build: str
    cache: dict[str, str]
    targets: list[Any]
    # The build directory of each source directory in the copy.
    directories: dict[str, str]
    # The compile commands, by target and source.
    commands: dict[tuple[str, str], list[str]]
    calls: list[Call]
    tests: Any
    # The files that CMake's `all` target makes or reads.
    in_all: set[str]

    def place(self, file: str, line: object) -> str:
        return f"{os.path.relpath(os.path.join(self.source, file), self.source)}:{line}"

    def place_in(self, graph: Any, node: int | None) -> str:
        """Return the project's outermost `FILE:LINE` in a backtrace, bar `add_subdirectory` and `include`."""
        places: list[str] = []
        while node is not None:
            frame = graph["nodes"][node]
            file = os.path.join(self.source, graph["files"][frame["file"]])
            if "line" in frame and file.startswith(f"{self.source}/"):
                is_entering = graph["commands"][frame["command"]].lower() in ("add_subdirectory", "include")
                places += [] if is_entering and places else [self.place(file, frame["line"])]
            node = frame.get("parent")
        return places[-1] if places else ""


def configure(root: str, scratch: Path, arguments: Sequence[str]) -> CMakeProject:
    tool = Machine(Reads(), root).find_tool("CMAKE", *cmake.NAMES)
    if tool is None:
        raise Error("tool-missing", "there is no cmake", help="install CMake 3.20 or later, or set CMAKE")
    mirror = Mirror(root, scratch / "tree")
    source, build, trace = mirror.source, scratch / "build", scratch / "trace"
    words = [
        "-DCMAKE_BUILD_TYPE=Release",
        "-Wno-dev",
        *arguments,
        "-S",
        str(source),
        "-B",
        str(build),
        "-GNinja",
    ]
    words += [f"-DCMAKE_MAKE_PROGRAM={ninja.program()}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    words += ["-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON", "-DCMAKE_UNITY_BUILD=OFF"]
    words += ["-DCMAKE_EXPORT_NO_PACKAGE_REGISTRY=ON"]
    words += ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={trace}"]
    while True:
        mirror.make()
        records.remove(str(build))
        (query := build / ".cmake/api/v1/query").mkdir(parents=True)
        for name in ("codemodel-v2", "cache-v2"):
            (query / name).touch()
        done = _run([*tool.words, *words])
        if not mirror.widen(set(_paths_named(trace, source))):
            break
    if done.returncode:
        output = (
            done.stderr[max(0, done.stderr.find("CMake Error")) :].strip()[:3000].replace(str(source), ".")
        )
        help = "give the arguments that it needs after `--`"
        raise Error("tool-failed", "CMake could not configure the project", cmake=output, help=help)

    model = cmake_file_api.reply(build, "codemodel-v2")["configurations"][0]
    targets = [
        json.loads((build / ".cmake/api/v1/reply" / target["jsonFile"]).read_bytes())
        for target in model["targets"]
    ]
    in_all = _run([ninja.program(), "-C", str(build), "-t", "inputs", "--no-shell-escape", "all"]).stdout
    configured = CMakeProject(
        root=root,
        source=str(source),
        mirror=str(scratch / "tree"),
        build=str(build),
        cache={entry["name"]: entry["value"] for entry in cmake_file_api.reply(build, "cache-v2")["entries"]},
        targets=targets,
        directories={
            os.path.normpath(source / directory["source"]): os.path.normpath(build / directory["build"])
            for directory in model["directories"]
        },
        commands=dict(_commands(build)),
        calls=[],
        tests=_tests(tool.path, build, targets),
        in_all={os.path.normpath(build / line) for line in in_all.splitlines()},
    )
    mirror.link_surroundings()
    return configured._replace(calls=list(_calls(configured, trace)))


def _run(words: Sequence[str]) -> subprocess.CompletedProcess[str]:
    # Otherwise a `git status` in the copy would write to the repository.
    env = {**environment.tool_env(), "GIT_OPTIONAL_LOCKS": "0"}
    return subprocess.run(words, capture_output=True, errors="replace", stdin=subprocess.DEVNULL, env=env)


def _paths_named(trace: Path, source: Path) -> Iterator[str]:
    """Yield each word of the traced commands as a path, from its own file and from its CMakeLists.txt."""
    list_directory = str(source)
    trace.touch()  # CMake may have refused its arguments.
    with trace.open(errors="replace") as lines:
        for call in map(json.loads, lines):
            directory, name = os.path.split(call.get("file", ""))
            list_directory = directory if name == "CMakeLists.txt" else list_directory
            text = ";".join(call.get("args", ()))
            for word in {*text.split(";"), *re.findall(r"[^\s;<>\"',=:]+", re.sub(r"-[IL]", " ", text))}:
                yield from (os.path.join(start, word) for start in {list_directory, directory})


def _commands(build: Path) -> Iterator[tuple[tuple[str, str], list[str]]]:
    listed = build / layout.COMPILE_COMMANDS
    for entry in json.loads(listed.read_bytes()) if listed.exists() else ():
        try:
            words = shlex.split(entry["command"])
        except ValueError as error:
            problem = f"CMake's own command for {os.path.basename(entry['file'])} is broken: {error}"
            raise Error("tool-failed", problem, help="look for a `;` or a quote in its defines") from None
        if target := re.search(
            r"CMakeFiles/([^/]+)\.dir/", words[words.index("-o") + 1] if "-o" in words else ""
        ):
            yield (
                (target[1], os.path.normpath(entry["file"])),
                [word for word in words[1:] if word != entry["file"]],
            )


def _tests(cmake_path: str, build: Path, targets: Sequence[Any]) -> Any:
    """Return CTest's list of tests. Programs get stubs meanwhile, or CTest would omit their commands."""
    programs = [target["artifacts"][0]["path"] for target in targets if target["type"] == "EXECUTABLE"]
    stubs = [path for path in (build / program for program in programs) if not path.exists()]
    stubs = [path for path in stubs if path.resolve().is_relative_to(build.parent.resolve())]
    for path in stubs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("#!/bin/sh\n")
        path.chmod(0o755)
    beside = Path(cmake_path).with_name("ctest")
    done = _run(
        [str(beside) if beside.exists() else "ctest", "--test-dir", str(build), "--show-only=json-v1"]
    )
    for path in stubs:
        path.unlink(missing_ok=True)
    found = re.search(r"(?ms)^\{.*", done.stdout)
    return json.loads(found[0]) if found and not done.returncode else {"tests": []}


def _calls(configured: CMakeProject, trace: Path) -> Iterator[Call]:
    list_line = ""
    with trace.open(errors="replace") as lines:
        for line in lines:
            if '/CMakeLists.txt","frame"' in line:
                list_line = line
            if _WANTED_CALLS.search(line) and list_line:
                call, outer = json.loads(line), json.loads(list_line)
                if outer["file"].startswith(f"{configured.source}/"):
                    own = call if call["file"].startswith(f"{configured.source}/") else outer
                    words = [word for argument in call["args"] for word in argument.split(";") if word]
                    at = configured.place(own["file"], own["line"])
                    yield Call(call["cmd"].lower(), words, at, os.path.dirname(outer["file"]))


def keywords(arguments: Sequence[str], names: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Return each keyword of a call with the words after it. Leading words get the empty keyword."""
    found: list[tuple[str, list[str]]] = [("", [])]
    for word in arguments:
        if word in names:
            found.append((word, []))
        else:
            found[-1][1].append(word)
    return found
