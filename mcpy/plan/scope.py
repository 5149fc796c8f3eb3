"""Evaluate conditions and expand placeholders, for one package and one round of an `each`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from mcpy.base.errors import Error, suggest
from mcpy.base.layout import shorten
from mcpy.configure.installed_distributions import python_program
from mcpy.lang import globs, placeholders
from mcpy.lang.conditions import CfgValues, Condition
from mcpy.machine.tools import Machine
from mcpy.manifest.raw_settings import Item
from mcpy.manifest.targets import Each
from mcpy.packs import user_code
from mcpy.packs.command_words import File
from mcpy.plan.commands import as_argument
from mcpy.plan.context import PlanContext
from mcpy.plan.targets import Placeholders, Target
from mcpy.resolve.package import Package

_FORMS = ("gen", "python", "package.name", "package.version", "package.dir", "target.NAME", "tool.NAME")


@dataclass(frozen=True, eq=False)
class Scope:
    context: PlanContext
    package: Package
    # Placeholders that only this scope has, such as `each` and `inputs`.
    local: Placeholders = field(default_factory=dict)

    @staticmethod
    def of(context: PlanContext, target: Target) -> Scope:
        return Scope(context, target.package, target.placeholders)

    @cached_property
    def gen(self) -> str:
        return self.context.config.dir.gen(self.package.name)

    @cached_property
    def _cfg_values(self) -> CfgValues:
        return {**self.context.cfg_values, **self.package.cfg_values()}

    def holds(self, condition: Condition) -> bool:
        return condition.holds(self._cfg_values)

    def words(
        self, items: Iterable[Item], used: list[str] | None = None, *, absolute: bool = False
    ) -> list[str]:
        """Expand the items whose conditions hold. Files that become inputs are added to `used`."""

        def lookup(name: str) -> str | list[str]:
            value = self._lookup(name, [] if used is None else used)
            expanded = [
                (os.path.abspath(word) if absolute else as_argument(word)) if isinstance(word, File) else word
                for word in ([value] if isinstance(value, str) else value)
            ]
            return expanded[0] if isinstance(value, str) else expanded

        words = []
        for item in items:
            if self.holds(item.when):
                try:
                    words += placeholders.expand(item.text, lookup)
                except Error as error:
                    raise error.located(item.at) from None
        return words

    def word(self, item: Item, *, absolute: bool = False) -> str:
        words = self.words([item], absolute=absolute)
        if len(words) != 1:
            raise Error(
                "manifest-invalid", f"`{item.text}` is a list", at=item.at, help="one value goes here"
            )
        return words[0]

    def paths(self, items: Iterable[Item], used: list[str] | None = None) -> list[str]:
        return [
            shorten(os.path.join(self.package.dir, word)) for word in self.words(items, used, absolute=True)
        ]

    def variables(self, env: Mapping[str, Item], used: list[str] | None, *, absolute: bool) -> dict[str, str]:
        active = {name: item for name, item in env.items() if self.holds(item.when)}
        return {name: " ".join(self.words([item], used, absolute=absolute)) for name, item in active.items()}

    def matches(
        self, patterns: Iterable[Item], *, needed: bool, generated: Iterable[str] | None = ()
    ) -> list[str]:
        """Return the files that the globs match, less the `!` globs'. If `needed`, each must match some.

        Under `${gen}`, globs see only the `generated` files. With None, those globs are passed over.
        """
        found: dict[str, None] = {}
        excluded: set[str] = set()
        for item in patterns:
            negated = item.text.startswith("!")
            for pattern in self.words([replace(item, text=item.text.removeprefix("!"))], absolute=True):
                files = self._find(pattern, item.at, generated)
                if files == [] and needed and not negated:
                    raise self._no_match_error(pattern, item)
                if negated:
                    excluded.update(files or ())
                else:
                    found.update(dict.fromkeys(files or ()))
                    excluded.difference_update(files or ())
        return [path for path in found if path not in excluded] if excluded else list(found)

    def rounds(self, each: Each | None) -> Iterator[tuple[str, Scope]]:
        """Yield a short name and a scope for each round."""
        if each is None:
            yield "", self
            return
        for path in self.matches(each.globs, needed=True):
            stem = os.path.splitext(os.path.basename(path))[0]
            yield stem, self.having({"each": File(path), "each.stem": stem})
        for index, row in enumerate(each.rows):
            if self.holds(row.when):
                values = {f"each.{key}": value for key, value in row.values.items()}
                yield str(row.values.get("name", index)), self.having(values)

    def having(self, values: Placeholders) -> Scope:
        return Scope(self.context, self.package, {**self.local, **values})

    def with_files(self, inputs: Iterable[str], outputs: Iterable[str], depfile: str) -> Scope:
        """Return the scope of an action's command, which has `inputs`, `outputs` and `depfile`."""
        files: Placeholders = {"inputs": [*map(File, inputs)], "outputs": [*map(File, outputs)]}
        return self.having({**files, "depfile": File(depfile)} if depfile else files)

    def _find(self, pattern: str, at: str, generated: Iterable[str] | None) -> list[str] | None:
        base = self.package.dir
        # A directory that a placeholder put in is taken literally, whatever characters it holds.
        for directory in (self.gen, self.package.dir, "."):
            if pattern.startswith(prefix := os.path.abspath(directory) + "/"):
                base, pattern = directory, pattern.removeprefix(prefix)
                break
        if base == self.gen and generated is None:
            return None
        tree = globs.ListedFiles(generated or ()) if base == self.gen else self.context.reads
        try:
            files = globs.find(pattern, base, tree)
        except Error as error:
            raise error.located(at) from None
        return list(map(shorten, files)) if os.path.isabs(pattern) or ".." in pattern else files

    def _no_match_error(self, pattern: str, item: Item) -> Error:
        path = shorten(os.path.join(self.package.dir, pattern))
        help = "correct it or remove it; a glob starts from the manifest's directory"
        if "\\" in pattern:
            help = "separate directories with `/`"
        elif os.path.isdir(path):
            help = f"that is a directory: write {item.text.rstrip('/')}/**"
        return Error("glob-empty", f"{item.text} matches no file", at=item.at, help=help)

    def _lookup(self, name: str, used: list[str]) -> str | list[str]:
        package = self.package
        plain: dict[str, str | list[str]] = {
            "gen": File(self.gen),
            "package.name": package.name,
            "package.version": package.version,
            "package.dir": File(package.dir),
            **{f"option.{key}": value for key, value in package.options.items()},
            **self.local,
        }
        if name in plain:
            return plain[name]
        kind, _, rest = name.partition(".")
        if name == "python":
            used.append(python := python_program(Machine(self.context.reads, self.context.caller)))
            return python
        if kind == "tool" and "/" in rest:
            used.append(program := self._conda_program(*rest.split("/", 1)))
            return program
        if kind == "tool" and rest:
            tool = self.context.tool(rest)
            used += tool.files
            return list(tool.words)
        if kind == "target" and rest and self.context.members.by_name:
            used.append(output := self.context.members.built_file(package, rest))
            return File(output)
        if rest and kind in self.context.packs.names and (path := self._pack_placeholder(kind, rest)):
            return File(path)
        raise Error(
            "manifest-invalid",
            f"there is no placeholder `${{{name[:80]}}}` here",
            help=suggest(name, {*plain, *_FORMS}) + " For a literal `${`, write `$${`",
        )

    def _pack_placeholder(self, rule: str, name: str) -> str | None:
        pack = self.context.packs.get(rule)
        if not self.context.config.is_active(pack):
            raise Error(
                "accel-mismatch",
                f"`${{{rule}.{name}}}` has no value in a build without {pack.backend}",
                build=self.context.config.describe(),
                help=f"build with --accel {pack.backend}, or add when = 'accelerator = \"{pack.backend}\"'",
            )
        self.context.prober.probe(pack)
        self.context.prober.tools_used.update(self.context.prober.probed[rule].tools)
        with user_code.pack_blamed(rule):
            return pack.placeholder(name)

    def _conda_program(self, dependency: str, name: str) -> str:
        """Return the path of a program that a `conda` dependency brings."""
        asked = {**self.package.dev_dependencies, **self.package.dependencies}
        known = [alias for alias, package in asked.items() if package in self.context.prefixes]
        if dependency not in known:
            problem = f"{self.package.name} has no conda dependency `{dependency}`"
            raise Error("tool-missing", problem, help=suggest(dependency, known))
        directory = self.context.prefixes[asked[dependency]].dir / "bin"
        if name not in (programs := self.context.reads.listing(str(directory))):
            raise Error(
                "tool-missing", f"`{dependency}` has no program `{name}`", help=suggest(name, programs)
            )
        return str(directory / name)
