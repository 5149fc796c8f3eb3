"""Build programs: a package's `build.py`."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mcpy import layout
from mcpy.errors import Error, suggest
from mcpy.graph.action import Command, Word
from mcpy.lang import placeholders
from mcpy.machine import AnyPath
from mcpy.manifest.layers import Item, read_layer
from mcpy.manifest.load import check_condition
from mcpy.manifest.node import Node
from mcpy.packs import trusted
from mcpy.packs.registry import HOST
from mcpy.plan import actions
from mcpy.plan.context import Context
from mcpy.plan.sources import target_sources
from mcpy.plan.targets import Member


class ProgramContext(Context):
    """The `ctx` of a build program. Its strings may hold placeholders, as a manifest's do."""

    @property
    def sources(self) -> list[Path]:
        """The package's sources that this build keeps, and that are not host code."""
        targets = [target for target in self._member.targets.values() if target.kind != "test"]
        groups = [group for target in targets for group in target_sources(target, None).groups]
        paths = [
            path for group in groups if not group.pack or group.pack.name != HOST for path in group.paths
        ]
        return [Path(os.path.abspath(path)) for path in dict.fromkeys(paths)]

    def settings(self, target: str | None = None, **settings: object) -> None:
        """Add settings to the package or to one target, spelled as in the manifest."""
        node = Node(_plain(settings), self._who, "ctx.settings", [])
        layer = read_layer(node)
        for condition, at in node.conditions:
            check_condition(condition, at, self._member.package.manifest)
        owners = [self._member] if target is None else node.parsed(self._member.own, target)
        for owner in owners:
            owner.layers.append(layer)

    def compiles(
        self, code: str, *, language: str = "c++", flags: Sequence[str] = (), link: bool = False
    ) -> bool:
        """Whether the build's compiler takes this code. The answer is cached."""
        return self._draft.packs.get(HOST).compiles(self, code, language, list(map(str, flags)), link=link)

    def configure(self, template: AnyPath, values: Mapping[str, object], name: AnyPath = "") -> Path:
        """Write a header under `gen` from a template in CMake's style: `@NAME@` and `#cmakedefine`."""

        def define(found: re.Match[str]) -> str:
            if found[1]:
                return f"#define {found[2]} {int(bool(values.get(found[2])))}"
            return f"#define {found[2]}{found[3]}" if values.get(found[2]) else f"/* #undef {found[2]} */"

        def fill(found: re.Match[str]) -> str:
            if found[1] not in values:
                problem = f"there is no value for @{found[1]}@"
                raise Error("build-program-failed", problem, at=str(template), help=suggest(found[1], values))
            return str(int(value) if isinstance(value := values[found[1]], bool) else value)

        text = re.sub(r"(?m)^#\s*cmakedefine(01)?[ \t]+(\w+)(.*)", define, self.read(template))
        return self.write(name or Path(template).name.removesuffix(".in"), re.sub(r"@(\w+)@", fill, text))

    def _place(self, path: AnyPath) -> str:
        if not isinstance(path, str):
            return self._path(path)
        return self._path(self._member.scope.word(Item(path, self._who), absolute=True))

    def _command(
        self,
        words: Sequence[Word],
        inputs: list[str],
        outputs: list[str],
        depfile: str | None,
        env: Mapping[str, str],
    ) -> Command:
        scope = actions.with_files(self._member.scope, inputs, outputs, depfile)
        used: list[str] = []
        expanded: list[Word] = []
        for word in words:
            expanded += scope.words([Item(word, self._who)], used) if type(word) is str else [word]
        items = {name: Item(os.fspath(value), self._who) for name, value in env.items()}
        variables = scope.variables(items, used, absolute=False)
        return Command.of(expanded, [*inputs, *map(layout.shorten, used)], outputs, variables)


def run_program(member: Member) -> None:
    draft = member.scope.draft
    reads = draft.findings.reads
    path = layout.shorten(os.path.join(member.package.dir, layout.BUILD_PROGRAM))
    if member.installed or not reads.is_file(path):
        return
    member.has_program = True
    reads.watch(path)
    os.makedirs(member.scope.gen, exist_ok=True)
    before = _generated(member.scope.gen)
    directories = [member.package.dir, *(draft.members[name].package.dir for name in member.package.needs)]
    with _importing_from(directories, member), trusted.blamed("build-program-failed", path, f"mend {path}"):
        build = getattr(trusted.import_file(path), "build", None)
        if not callable(build):
            raise Error(
                "build-program-failed", "there is no `build` function", at=path, help="add `def build(ctx):`"
            )
        build(ProgramContext(member, path))
    # A file that the program wrote for itself must be written again if it goes.
    for name, _ in _generated(member.scope.gen).items() - before.items():
        reads.wrote(name)


def _generated(gen: str) -> dict[str, int]:
    return {str(path): path.stat().st_ctime_ns for path in Path(gen).rglob("*") if path.is_file()}


@contextlib.contextmanager
def _importing_from(directories: list[str], member: Member) -> Iterator[None]:
    """Let a program import from its package and its dependencies, and leave nothing for the next one."""
    roots = [os.path.abspath(directory) for directory in directories]
    search, known = list(sys.path), set(sys.modules)
    sys.path[:0] = roots
    try:
        with trusted.no_bytecode():
            yield
    finally:
        sys.path[:] = search
        for name in set(sys.modules) - known:
            file = getattr(sys.modules[name], "__file__", None) or ""
            top = name.partition(".")[0]
            if any(file == f"{root}/{top}.py" or file.startswith(f"{root}/{top}/") for root in roots):
                member.scope.draft.findings.reads.watch(file)
                del sys.modules[name]


def _plain(value: object) -> object:
    """A Python value as TOML would have given it."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return placeholders.escape(os.fspath(value))
    return str(value) if isinstance(value, str) else value
