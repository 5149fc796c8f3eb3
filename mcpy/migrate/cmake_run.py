"""Configuring a project with CMake, and reading its file API, its trace and its list of tests."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.machine.tools import Machine
from mcpy.migrate import ctest_listing
from mcpy.migrate.cmake_project import Call, CMakeProject
from mcpy.migrate.mirror import Mirror
from mcpy.plan.foreign import cmake, cmake_file_api
from mcpy.platform import environment, ninja

_WANTED_CALLS = re.compile(
    r'"cmd":"(?i:add_custom_(command|target)|configure_file|fetchcontent_declare|find_package|execute_process'
    r'|\w+_discover_tests|file|include|option|set|cmake_dependent_option)"|"TIMESTAMP"'
    r'|"APPEND","\w+_(LIBRARIES|INCLUDE_DIRS)"'
)
_IN_A_CHECK = re.compile(r'/CMakeFiles/[^"]*/CMakeLists\.txt","frame"')
_DESCRIBE = Path(__file__).with_name("describe.cmake")
_USER = "mcpy-user-of-"


def configure(root: str, scratch: Path, arguments: Sequence[str], build_type: str) -> CMakeProject:
    tool = Machine(Reads(), root).find_tool("CMAKE", *cmake.NAMES)
    if tool is None:
        raise Error("tool-missing", "there is no cmake", help="install CMake 3.20 or later, or set CMAKE")
    mirror = Mirror(root, scratch / "tree")
    source, build, trace = mirror.source, scratch / "build", scratch / "trace"
    words = ["-DCMAKE_INSTALL_LIBDIR:PATH=lib", "-Wno-dev", *arguments, f"-DCMAKE_BUILD_TYPE={build_type}"]
    words += ["-S", str(source), "-B", str(build), "-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja.program()}"]
    words += ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_EXPORT_NO_PACKAGE_REGISTRY=ON"]
    words += [f"-DCMAKE_PROJECT_INCLUDE_BEFORE={_DESCRIBE}"]
    words += ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={trace}"]
    has_users = True
    while True:
        mirror.make()
        records.remove(str(build))
        (query := build / ".cmake/api/v1/query").mkdir(parents=True)
        for name in ("codemodel-v2", "cache-v2", "toolchains-v1"):
            (query / name).touch()
        done = run([*tool.words, *words, f"-DMCPY_ADDS_USERS={has_users}"])
        if mirror.widen(set(_paths_named(trace, source))):
            continue
        # If only the last stage has failed, a library that nothing links may be unfit to link.
        if not (done.returncode and has_users and "Configuring done" in done.stdout):
            break
        has_users = False
    if done.returncode:
        output = (
            done.stderr[max(0, done.stderr.find("CMake Error")) :].strip()[:3000].replace(str(source), ".")
        )
        help = "give the arguments that it needs after `--`"
        raise Error("tool-failed", "CMake could not configure the project", cmake=output, help=help)

    directories = cmake_file_api.reply(build, "codemodel-v2")["configurations"][0]["directories"]
    listed = cmake_file_api.targets(build)
    targets = [target for target in listed if not target["name"].startswith(_USER)]
    users = {
        target["name"].removeprefix(_USER): target for target in listed if target["name"].startswith(_USER)
    }
    in_all = run([ninja.program(), "-C", str(build), "-t", "inputs", "--no-shell-escape", "all"]).stdout
    configured = CMakeProject(
        root=root,
        source=str(source),
        mirror=str(scratch / "tree"),
        build=str(build),
        cmake=tool.path,
        arguments=arguments,
        cache={entry["name"]: entry["value"] for entry in cmake_file_api.reply(build, "cache-v2")["entries"]},
        compilers={
            toolchain["language"]: toolchain["compiler"].get("version", "")
            for toolchain in cmake_file_api.reply(build, "toolchains-v1")["toolchains"]
        },
        targets=targets,
        installing=[cmake_file_api.document(build, directory["jsonFile"]) for directory in directories],
        users=users if has_users else None,
        properties={
            path.name: cmake_file_api.saved_values(path) for path in sorted(build.glob("mcpy/targets/*"))
        },
        directories={
            os.path.normpath(source / directory["source"]): os.path.normpath(build / directory["build"])
            for directory in directories
        },
        commands=dict(_commands(build)),
        calls=[],
        tests=_tests(tool.path, build, build_type, targets),
        in_all={os.path.normpath(build / line) for line in in_all.splitlines()},
    )
    mirror.link_surroundings()
    return configured._replace(calls=list(_calls(configured, trace)))


def variables_in(configured: CMakeProject, directory: str) -> dict[str, str]:
    """Return the variables that a subdirectory had at its `project` call, or none if it has no such call."""
    path = Path(configured.build, "mcpy/variables", hashlib.md5(os.fsencode(directory)).hexdigest())
    return cmake_file_api.saved_values(path) if path.exists() else {}


def run(words: Sequence[str]) -> subprocess.CompletedProcess[str]:
    # Without the first, a `git status` in the copy would write to the repository.
    env = {**environment.tool_env(), "GIT_OPTIONAL_LOCKS": "0", "DESTDIR": ""}
    return subprocess.run(words, capture_output=True, errors="replace", stdin=subprocess.DEVNULL, env=env)


def _paths_named(trace: Path, source: Path) -> Iterator[str]:
    """Yield each word of the traced commands as a path, from its own file and from its CMakeLists.txt."""
    list_directory = str(source)
    trace.touch()  # CMake may have refused its arguments.
    with trace.open(errors="replace") as lines:
        for call in (json.loads(line) for line in lines if _DESCRIBE.name not in line):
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


def _tests(cmake_path: str, build: Path, build_type: str, targets: Sequence[Any]) -> Any:
    """Return CTest's list of tests. Programs get stubs meanwhile, or CTest would omit their commands."""
    programs = [target["artifacts"][0]["path"] for target in targets if target["type"] == "EXECUTABLE"]
    stubs = [path for path in (build / program for program in programs) if not path.exists()]
    stubs = [path for path in stubs if path.resolve().is_relative_to(build.parent.resolve())]
    for path in stubs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("#!/bin/sh\n")
        path.chmod(0o755)
    beside = Path(cmake_path).with_name("ctest")
    words = ["--test-dir", str(build), "--show-only=json-v1", *(["-C", build_type] if build_type else [])]
    done = run([str(beside) if beside.exists() else "ctest", *words])
    for path in stubs:
        path.unlink(missing_ok=True)
    found = re.search(r"(?ms)^\{.*", done.stdout)
    if not found or done.returncode:
        return None
    listing = json.loads(found[0])
    ctest_listing.make_names_unique(listing["tests"])
    return listing


def _calls(configured: CMakeProject, trace: Path) -> Iterator[Call]:
    list_line = ""
    with trace.open(errors="replace") as lines:
        # A check's own CMakeLists.txt must not hide the project's from the calls that follow the check.
        for line in (line for line in lines if not _IN_A_CHECK.search(line)):
            if '/CMakeLists.txt","frame"' in line:
                list_line = line
            if _WANTED_CALLS.search(line) and list_line and _DESCRIBE.name not in line:
                call, outer = json.loads(line), json.loads(list_line)
                is_direct = call["file"].startswith(f"{configured.source}/")
                if outer["file"].startswith(f"{configured.source}/"):
                    own = call if is_direct else outer
                    words = [word for argument in call["args"] for word in argument.split(";") if word]
                    at = configured.place(own["file"], own["line"])
                    yield Call(call["cmd"].lower(), words, at, os.path.dirname(outer["file"]), is_direct)
