"""Run a package's build program, `build.py`, and give it its `ctx`."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.base import cache, layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.configure.registry import HOST
from mcpy.lang import placeholders, templates
from mcpy.machine.tools import AnyPath
from mcpy.manifest.load import check_condition
from mcpy.manifest.node import Node
from mcpy.manifest.raw_settings import Item, read_layer
from mcpy.packs import user_code
from mcpy.packs.command_words import Word
from mcpy.plan import program_reads
from mcpy.plan.commands import ExpandedCommand, expand_command, mentioned_files
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.scope import Scope
from mcpy.plan.sources import target_sources
from mcpy.resolve.package import Package


class ProgramContext(PackContext):
    """The `ctx` of a build program. Its strings may hold placeholders, as a manifest's do."""

    @property
    def sources(self) -> list[Path]:
        """The package's sources that this build keeps, and that are not host code."""
        targets = self._context.members[self.name].targets.values()
        paths = [
            path
            for target in targets
            if target.kind != "test"
            for group in target_sources(self._context, self._builder, target, None).groups
            if not group.pack or group.pack.name != HOST
            for path in group.paths
        ]
        return [Path(os.path.abspath(path)) for path in dict.fromkeys(paths)]

    def settings(self, target: str | None = None, **settings: object) -> None:
        """Add settings to the package or to one target, spelled as in the manifest."""
        node = Node(_as_toml_value(settings), self._who, "ctx.settings", [])
        layer = read_layer(node)
        for condition, at in node.conditions:
            check_condition(condition, at, self._package.manifest)
        member = self._context.members[self.name]
        for owner in [self._package] if target is None else node.parsed(member.own, target):
            self._builder.add_layer(owner, layer)

    def compiles(
        self, code: str, *, language: str = "c++", flags: Sequence[str] = (), link: bool = False
    ) -> bool:
        """Whether the build's compiler takes this code. The answer is cached."""
        context, words = self._context, list(map(str, flags))
        host = context.packs.get(HOST)

        def ask(reads: Reads) -> bool:
            # The answer rests on what the compiler's probe read, and on what the pack reads now.
            reads.seen.update(context.prober.probe(host).reads.seen)
            findings = replace(self._findings, reads=reads)
            ctx = PackContext(context, GraphBuilder(findings), self._package, self._who)
            return host.compiles(ctx, code, language, words, link=link)

        key = [str(self.dir), str(code), language, words, link, self.standard, self.c_standard]
        cache_file = f"{self._build.foreign}/.compiles/{records.digest(key)[:16]}"
        return bool(cache.cached(cache_file, key, ask, self._reads))

    def configure(
        self, template: AnyPath, values: Mapping[str, object], name: AnyPath = "", *, braces: bool = False
    ) -> Path:
        """Write a header under `gen` from a template in CMake's style. `braces` fills `${NAME}` too."""
        try:
            text = templates.fill(self.read(template), values, braces=braces)
        except Error as error:
            raise error.located(str(template)) from None
        return self.write(name or Path(template).name.removesuffix(".in"), text)

    def _place(self, path: AnyPath) -> str:
        if not isinstance(path, str):
            return self._path(path)
        return self._path(Scope(self._context, self._package).word(Item(path, self._who), absolute=True))

    def _expand_command(
        self,
        words: Sequence[Word],
        inputs: list[str],
        outputs: list[str],
        depfile: str,
        env: Mapping[str, str],
    ) -> ExpandedCommand:
        scope = Scope(self._context, self._package).with_files(inputs, outputs, depfile)
        used: list[str] = []
        expanded: list[Word] = []
        for word in words:
            expanded += scope.words([Item(word, self._who)], used) if type(word) is str else [word]
        items = {name: Item(os.fspath(value), self._who) for name, value in env.items()}
        variables = scope.variables(items, used, absolute=False)
        named = [os.fspath(word) for word in expanded[1:] if isinstance(word, (str, os.PathLike))]
        used += mentioned_files(self._context, named, self._builder.written)
        return expand_command(expanded, [*inputs, *map(layout.shorten, used)], outputs, variables)


def _warn_of_hiding_the_frontend(context: PlanContext, builder: GraphBuilder, path: str) -> None:
    reads = context.reads
    is_python_package = reads.is_file("pyproject.toml") and "mcpy.backend" in reads.text("pyproject.toml")
    if is_python_package and "__main__" not in reads.text(path):
        builder.findings.warn(
            "build-warning",
            f"`python -m build` would run this project's {path}, make no wheel, and report no error",
            help=f"use `pyproject-build`, and end {path} with this line:\n"
            'if __name__ == "__main__": raise SystemExit("use pyproject-build")',
        )


def run_program(context: PlanContext, builder: GraphBuilder, package: Package) -> None:
    reads, gen = context.reads, context.config.dir.gen(package.name)
    path = layout.shorten(os.path.join(package.dir, layout.BUILD_PROGRAM))
    if (
        builder.installed(package)
        or package.is_described
        or not package.manifest.is_package
        or not reads.is_file(path)
    ):
        return
    builder.add_program(package)
    reads.watch(path)
    if package is context.root and not context.for_wheel:
        _warn_of_hiding_the_frontend(context, builder, path)
    os.makedirs(gen, exist_ok=True)
    before = _change_times(gen)
    directories = [package.dir, *(context.members[name].package.dir for name in package.needs)]
    with (
        _importing_from(directories, reads),
        user_code.blamed("build-program-failed", path, f"mend {path}"),
        program_reads.noted(reads, directories),
    ):
        build = getattr(user_code.import_file(path), "build", None)
        if not callable(build):
            raise Error(
                "build-program-failed", "there is no `build` function", at=path, help="add `def build(ctx):`"
            )
        build(ProgramContext(context, builder, package, path))
    # A file that the program wrote without `ctx` must be written again if it is deleted.
    for name, _ in _change_times(gen).items() - before.items():
        reads.wrote(name)


def _change_times(gen: str) -> dict[str, int]:
    return {str(path): path.stat().st_ctime_ns for path in Path(gen).rglob("*") if path.is_file()}


@contextlib.contextmanager
def _importing_from(directories: list[str], reads: Reads) -> Iterator[None]:
    """Let a program import from its package and its dependencies, and leave nothing for the next one."""
    roots = [os.path.abspath(directory) for directory in directories]
    search, known = list(sys.path), set(sys.modules)
    sys.path[:0] = roots
    try:
        with user_code.no_bytecode():
            yield
    finally:
        sys.path[:] = search
        for name in set(sys.modules) - known:
            file = getattr(sys.modules[name], "__file__", None) or ""
            top = name.partition(".")[0]
            if any(file == f"{root}/{top}.py" or file.startswith(f"{root}/{top}/") for root in roots):
                reads.watch(file)
                del sys.modules[name]


def _as_toml_value(value: object) -> object:
    """Return a Python value in the form that TOML would have given it."""
    if isinstance(value, Mapping):
        return {key: _as_toml_value(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_toml_value(item) for item in value]
    if isinstance(value, os.PathLike):
        return placeholders.escape(os.fspath(value))
    return str(value) if isinstance(value, str) else value
