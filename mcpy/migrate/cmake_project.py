"""All that CMake has said of a project in one configuration."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_TARGET_NAME = re.compile(r"[\w.+-]+(?:::[\w.+-]+)*")


class Call(NamedTuple):
    """One call of a CMake command in the project's own files, from the trace."""

    name: str
    arguments: list[str]
    at: str
    # The directory of the CMakeLists.txt that led to the call.
    directory: str
    # Whether the call is written in the project, and not in a module of CMake's that the project has called.
    is_direct: bool


class CMakeProject(NamedTuple):
    # The real project; the copy that CMake saw; the directory that stands for `/` above the copy; and the
    # build directory.
    root: str
    source: str
    mirror: str
    build: str
    cmake: str
    arguments: Sequence[str]
    cache: dict[str, str]
    # The version of each language's compiler.
    compilers: Mapping[str, str]
    # The file API's targets, and its directories with their install rules.
    targets: list[Any]
    installing: list[Any]
    # For each library, a target that only links it. This is None if CMake refused such targets.
    users: Mapping[str, Any] | None
    # Some properties of each target, those with nothing to build included.
    properties: Mapping[str, Mapping[str, str]]
    # The build directory of each source directory in the copy.
    directories: dict[str, str]
    # The compile commands, by target and source.
    commands: dict[tuple[str, str], list[str]]
    calls: list[Call]
    # This is None if CTest could not list the tests.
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

    def place_of(self, target: Any) -> str:
        return self.place_in(target["backtraceGraph"], target.get("backtrace"))

    def in_source(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.source, path))

    def in_build(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.build, path))

    def files_of(self, target: Any) -> list[str]:
        return [self.in_build(artifact["path"]) for artifact in target.get("artifacts", ())]

    def called(self, *names: str) -> list[Call]:
        return [call for call in self.calls if call.name in names]

    def linked_names(self, target: str, *, public: bool) -> Iterator[str]:
        """Yield the names in what a target links, or offers its users, under any condition."""
        properties = self.properties.get(target, {})
        text = properties.get("INTERFACE_LINK_LIBRARIES" if public else "LINK_LIBRARIES", "")
        for item in text.split(";"):
            if not item.startswith(("$<LINK_ONLY:", "$<INSTALL_INTERFACE:")):
                yield from (properties.get(f"ALIAS {name}") or name for name in _TARGET_NAME.findall(item))


def needs_of(name: str, by_name: Mapping[str, Any]) -> list[str]:
    """Return the names of those of the file API's targets that CMake builds before the target `name`."""
    names = (needed["id"].partition("::")[0] for needed in by_name[name].get("dependencies", ()))
    return [needed for needed in names if needed in by_name]


def keywords(arguments: Sequence[str], names: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Return each keyword of a call with the words after it. Leading words get the empty keyword."""
    found: list[tuple[str, list[str]]] = [("", [])]
    for word in arguments:
        if word in names:
            found.append((word, []))
        else:
            found[-1][1].append(word)
    return found


def words_after(parts: Sequence[tuple[str, list[str]]], *names: str) -> list[str]:
    return [word for key, words in parts if key in names for word in words]
