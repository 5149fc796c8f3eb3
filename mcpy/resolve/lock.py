"""`mcpy.lock`: the commit of each git dependency, and the packages of conda dependencies and toolkits."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads, stamp
from mcpy.manifest.node import Node, read_toml
from mcpy.model.solutions import CondaPackage, Requirement, Solution
from mcpy.model.toolkits import Component, Part
from mcpy.resolve.git import COMMIT

FORMAT = 1
_SHA256 = "[0-9a-f]{64}"


class Pin(NamedTuple):
    name: str
    url: str
    reference: str
    commit: str


class Lock:
    def __init__(self, reads: Reads, *, read: bool = True) -> None:
        """Read the lock file. Without `read`, start empty whatever the file holds."""
        self._reads = reads
        self._file = _file_to_write()
        reads.watch(layout.LOCK_FILE)
        reads.watch(self._file)
        source = self._file if os.path.exists(self._file) else layout.LOCK_FILE
        self._stamp = stamp(self._file)
        self.saved: frozenset[Pin] = frozenset()
        self.saved_parts: frozenset[Part] = frozenset()
        self.saved_solutions: frozenset[Solution] = frozenset()
        if read and reads.is_file(source):
            try:
                root = read_toml(source, reads)
                self.saved = _read_git_pins(root)
                self.saved_parts = frozenset(map(_read_part, root.child("toolkit", []).elements()))
                self.saved_solutions = frozenset(map(_read_solution, root.child("conda", []).elements()))
            except Error as error:
                if error.code == "lock-invalid":
                    raise
                help = "restore it from version control, or delete it to pin everything afresh"
                raise Error("lock-invalid", error.summary, **{**error.details, "help": help}) from None
        self.pins, self.solutions = set(self.saved), set(self.saved_solutions)
        self.parts = {part.key: part for part in self.saved_parts}

    def commit(self, url: str, reference: str) -> str | None:
        """Return the pinned commit, or None. Packages from one repository and reference share a commit."""
        return next(
            (pin.commit for pin in sorted(self.pins) if (pin.url, pin.reference) == (url, reference)), None
        )

    def release(self, names: Collection[str]) -> None:
        """Drop the pins of `names`, and of the packages that share their repositories and references."""
        moving = {(pin.url, pin.reference) for pin in self.pins if pin.name in names}
        self.pins = {pin for pin in self.pins if (pin.url, pin.reference) not in moving}

    def keep_only(self, requirements: Collection[Requirement]) -> None:
        kept = (solution.only(requirements) for solution in self.solutions)
        self.solutions = {solution for solution in kept if solution.requirements}

    def save(self) -> None:
        now = (frozenset(self.pins), frozenset(self.parts.values()), frozenset(self.solutions))
        if now == (self.saved, self.saved_parts, self.saved_solutions):
            return
        if stamp(self._file) != self._stamp:
            self._merge(Lock(Reads()))
        lines = ["# Written by mcpy. Commit it; `mcpy update` moves its pins.", f"version = {FORMAT}"]
        for pin in sorted(self.pins):
            lines += ["", "[[git]]", *_fields(pin._asdict())]
        for solution in sorted(self.solutions):
            lines += ["", "[[conda]]", *_fields({"variant": solution.variant, "platform": solution.platform})]
            lines += [*_rows("requirements", solution.requirements), *_rows("packages", solution.packages)]
        for part in sorted(self.parts.values()):
            keys = dict(
                zip(("name", "version", "part", "platform"), part.key, strict=True), source=part.source
            )
            lines += ["", "[[toolkit]]", *_fields(keys), *_rows("components", part.components)]
        records.write_users_file(self._file, "\n".join([*lines, ""]).encode())
        self._stamp = stamp(self._file)
        self._reads.wrote(self._file)
        self._reads.seen.pop(("type", self._file), None)

    def _merge(self, newer: Lock) -> None:
        """Merge in a lock file that another build or the user saved meanwhile. Its changes win."""
        self._reads.distrust()
        added = newer.pins - self.saved
        self.release([pin.name for pin in added])
        self.pins = (self.pins - (self.saved - newer.pins)) | added
        gone = self.saved_parts - newer.saved_parts
        self.parts = {key: part for key, part in self.parts.items() if part not in gone}
        self.parts.update({part.key: part for part in newer.saved_parts - self.saved_parts})
        solved = newer.solutions - self.saved_solutions
        changed_keys = {solution[:3] for solution in solved | (self.saved_solutions - newer.solutions)}
        self.solutions = {
            solution for solution in self.solutions if solution[:3] not in changed_keys
        } | solved


def _file_to_write() -> str:
    """Return the path of the lock file or, if the sources are read-only, of a copy in the target directory.

    The copy is named for the file that it continues, and so is dropped when that file changes.
    """
    if not layout.chosen_target() or os.access(".", os.W_OK):
        return layout.LOCK_FILE
    return f"{layout.shared_state()}/lock-{records.digest(records.read(layout.LOCK_FILE))[:16]}.toml"


def _read_git_pins(root: Node) -> frozenset[Pin]:
    version = root.require("version", "it")
    if version.of(int) != FORMAT:
        problem = f"this lock has format {version.value}, and this mcpy reads format {FORMAT}"
        raise version.error(problem, "upgrade mcpy", "lock-invalid")
    pins = []
    for node in root.only(("version", "git", "conda", "toolkit")).child("git", []).elements():
        name, url, commit = (node.require(key, "it").of(str) for key in ("name", "url", "commit"))
        if not COMMIT.fullmatch(commit):
            raise node.error(f"`{commit[:80]}` is not a full commit name", "")
        pins.append(Pin(name, url, node.get("reference", str, ""), commit))
    return frozenset(pins)


def _read_part(node: Node) -> Part:
    components = (
        Component(
            _checked_word(element, "name"),
            _checked_word(element, "version"),
            _checked_word(element, "sha256", _SHA256),
        )
        for element in node.require("components", "it").elements()
    )
    key = (
        _checked_word(node, "name"),
        _checked_word(node, "version"),
        _checked_word(node, "part") if "part" in node else "",
    )
    return Part(
        *key,
        _checked_word(node, "platform"),
        _checked_word(node, "source", "wheels|conda"),
        tuple(components),
    )


def _read_solution(node: Node) -> Solution:
    requirements = tuple(
        Requirement(
            _checked_word(element, "name"), element.get("version", str, ""), element.get("build", str, "")
        )
        for element in node.require("requirements", "it").elements()
    )
    packages = tuple(
        CondaPackage(
            *(
                _checked_word(element, "name"),
                _checked_word(element, "version"),
                _checked_word(element, "build"),
            ),
            *(_checked_word(element, "sha256", _SHA256), element.strings("needs")),
        )
        for element in node.require("packages", "it").elements()
    )
    needed = {
        *(requirement.name for requirement in requirements),
        *(name for pinned in packages for name in pinned.needs),
    }
    for name in needed - {pinned.name for pinned in packages}:
        raise node.error(f"`{name[:80]}` is needed, and is not among the packages", "")
    return Solution(
        _checked_word(node, "variant", r"\w[\w.,]*"), _checked_word(node, "platform"), requirements, packages
    )


def _checked_word(table: Node, key: str, pattern: str = r"\w[\w.+!-]*") -> str:
    """Return a key's text, checked against `pattern` because it ends up in paths and installers' input."""
    if not re.fullmatch(pattern, text := table.require(key, "it").of(str), re.ASCII):
        raise table.child(key).error(f"`{text[:80]}` cannot be a {key}", "")
    return text


def _rows(key: str, rows: Iterable[Component | Requirement | CondaPackage]) -> list[str]:
    return [
        f"{key} = [",
        *(f"    {{ {', '.join(_fields(row._asdict()))} }}," for row in rows),
        "]",
    ]


def _fields(values: Mapping[str, object]) -> list[str]:
    return [f"{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in values.items() if text]
