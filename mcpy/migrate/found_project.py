"""What a project holds in one configuration, before its repeated settings are merged."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcpy.base import layout
from mcpy.packs.hook_results import Setting

_MOST_NAMED = 5


class FoundSource(NamedTuple):
    language: str
    # The pack that compiles the source, and the accels that the source asks for.
    rule: str
    accels: tuple[str, ...]
    settings: tuple[Setting, ...]


class Remark(NamedTuple):
    text: str
    # The place in the CMake files that the remark is about.
    at: str

    def __str__(self) -> str:
        return f"{self.at or layout.CMAKE_LISTS}: {self.text}"


@dataclass
class FoundTarget:
    kind: str
    at: str = ""
    # The sources, by their paths as a manifest spells them.
    sources: dict[str, FoundSource] = field(default_factory=dict)
    # The settings of the whole target: those of its link, and the `deps` that its compiles need.
    settings: list[Setting] = field(default_factory=list)
    compile_deps: list[Setting] = field(default_factory=list)
    # The project's libraries that it names, each with whether its users get that library too.
    links: dict[str, bool] = field(default_factory=dict)
    # All that a library's users get from it and from those below it: for their compiles, and for their links.
    usage: list[Setting] = field(default_factory=list)
    passed: list[Setting] = field(default_factory=list)
    # The defines and include directories that its users get for only some languages. None can be public.
    for_some_languages: list[Setting] = field(default_factory=list)
    # The settings that it gets from the subprojects that it names.
    given: list[Setting] = field(default_factory=list)
    # `inheritance.py` works this out from the fields above, and leaves in the others only what is private.
    public: list[Setting] = field(default_factory=list)
    # The target's other manifest keys, such as `args`.
    keys: dict[str, object] = field(default_factory=dict)


class Product(NamedTuple):
    """A file that a build makes, in the terms in which two builds are compared."""

    kind: str
    at: str
    file: str
    soname: str
    sources: list[tuple[str, FoundSource]]
    # In these settings of its link, `deps` has every library that is linked, directly or not.
    link: list[Setting]
    # These libraries give it all their objects.
    whole: list[str]


class FoundTest(NamedTuple):
    at: str
    # These are a manifest's keys for it. Its `command` has the program, whether or not that is its own.
    keys: dict[str, object]


@dataclass
class Facts:
    """What a build does, whatever the manifest that is written for it looks like."""

    products: dict[str, Product] = field(default_factory=dict)
    # The version of each language's compiler, if it is known.
    compilers: dict[str, str] = field(default_factory=dict)
    tests: dict[str, FoundTest] = field(default_factory=dict)
    # This maps each name in a prefix to the file that it copies, or to an empty string if that is built.
    installed: dict[str, str] = field(default_factory=dict)
    # The names by which others ask for the libraries, such as `find_package(NAME)` and `NAME.pc`.
    known_as: list[str] = field(default_factory=list)
    # The text of each configured file, and the command that makes each other generated file.
    texts: dict[str, str] = field(default_factory=dict)
    commands: dict[str, list[str]] = field(default_factory=dict)
    # The files that each of those commands is run again for.
    inputs: dict[str, list[str]] = field(default_factory=dict)
    # For each CMake project that is built as a dependency, how each of its targets is compiled.
    subprojects: dict[str, dict[str, set[str]]] = field(default_factory=dict)


@dataclass
class FoundProject:
    name: str
    version: str = ""
    targets: dict[str, FoundTarget] = field(default_factory=dict)
    # The manifest's `[actions]`, `[dependencies]` and `[install]` tables.
    actions: dict[str, dict[str, object]] = field(default_factory=dict)
    dependencies: dict[str, dict[str, object]] = field(default_factory=dict)
    install: dict[str, list[str]] = field(default_factory=dict)
    # The statements of a build program, by the file that each writes.
    statements: dict[str, str] = field(default_factory=dict)
    # These include directories have a header's name in common with another, so their order counts.
    ordered: set[Setting] = field(default_factory=set)
    # These accels are only for the libraries of backends that compile no source.
    for_offers: list[str] = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)
    lost: list[Remark] = field(default_factory=list)

    @property
    def accels(self) -> list[str]:
        sources = (source for target in self.targets.values() for source in target.sources.values())
        return [*(accel for source in sources for accel in source.accels), *self.for_offers]

    def note_not_carried(self, text: str, at: str) -> None:
        """Record something that the new manifest cannot carry over."""
        if (remark := Remark(" ".join(text.split()), at)) not in self.lost:
            self.lost.append(remark)


def as_name(text: str) -> str:
    """Return the valid manifest name that is nearest to `text`."""
    return re.sub(r"[^\w.+-]+", "-", text).strip("-.+")[:90] or "unnamed"


def some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """Return the first few of `names`, and how many more there are.

    A digest stands for the others, so that a remark that was accepted covers no later change among them.
    """
    rest = sorted(names[most:])
    digest = hashlib.sha256(repr(rest).encode()).hexdigest()[:6]
    return ", ".join(names[:most]) + (f" and {len(rest)} more [{digest}]" if rest else "")


def listed(settings: Iterable[Setting], key: str) -> list[str]:
    """Return all the words that `settings` give for the list `key`."""
    return [
        word
        for setting_key, value in settings
        if setting_key == key and isinstance(value, tuple)
        for word in value
    ]


def shown(setting: Setting) -> str:
    """Return a setting as a remark spells it: its key, and then its value."""
    key, value = setting
    return f"{key} {' '.join(value) if isinstance(value, tuple) else value}"
