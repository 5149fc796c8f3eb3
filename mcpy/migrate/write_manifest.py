"""Writing the text of a merged project's manifest and of its build program."""

from __future__ import annotations

import json
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from mcpy.base.reads import Reads
from mcpy.configure.registry import HOST, Packs
from mcpy.lang import accel as accels
from mcpy.lang.accel import Accel
from mcpy.migrate import alternatives, infer_globs
from mcpy.migrate.alternatives import PROFILES, Alternative
from mcpy.migrate.found_project import FoundProject, Remark
from mcpy.migrate.merge_configurations import Configs, Merged, MergedTarget, SettingConfigs
from mcpy.migrate.toml_text import Table, key_text, table_text

_DEFAULTS = {"standard": "c++17", "c_standard": "c11"}
# At least this many targets that differ only in name and source are written as one, with `each`.
_MIN_TARGETS_FOR_EACH = 3
_STEM = "${each.stem}"
_NOT_CARRIED = "# Not carried over from CMake. `mcpy init --check` accepts whatever such a comment lists.\n"
_ONE_FEATURE = """\
if sum(name in ctx.features for name in {}) > 1:
    raise Error("usage", "each of these features is a whole configuration", help="choose one")"""


class Writer:
    def __init__(
        self, projects: Sequence[FoundProject], merged: Merged, chosen: Sequence[Alternative], packs: Packs
    ) -> None:
        self._projects, self._merged, self._choices, self._packs = projects, merged, chosen, packs
        self._all, self._reads = frozenset(range(len(projects))), Reads()

    def manifest(self, lost: Sequence[Remark]) -> str:
        merged, first = self._merged, self._projects[0]
        package: Table = {"name": first.name, **({"version": first.version} if first.version else {})}
        package |= {key: value for key, value in merged.standards.items() if value != _DEFAULTS[key]}
        package |= {"autotests": False} if os.path.isdir("tests") else {}
        # A bare backend on the command line takes its architectures from here.
        accel = next((choice.accel for choice in self._choices if choice.accel and not choice.features), None)
        build = {**({"accel": _spelled(accel)} if accel else {}), **self._settings(merged.build, self._all)}
        targets = {name: self._target(target) for name, target in merged.targets.items()}
        dependencies = self._tables([project.dependencies for project in self._projects])
        kinds = [target.kind for target in merged.targets.values() if "command" not in target.keys]
        # Unless it names its own, a test links the objects of a package's only program.
        if dependencies or {"lib", "shared"} & {*kinds} or ("test" in kinds and kinds.count("bin") == 1):
            _link_only_what_is_named(build, targets.values())
        build |= _shared_keys([*targets.values()])
        for_tests = {name: table for name, table in dependencies.items() if self._is_only_for_tests(name)}
        actions = self._tables([project.actions for project in self._projects])
        tables = [
            ("package", package),
            ("features", {name: [] for choice in self._choices for name in choice.features}),
            (
                "dependencies",
                {key_text(name): table for name, table in dependencies.items() if name not in for_tests},
            ),
            ("dev-dependencies", {key_text(name): table for name, table in for_tests.items()}),
            ("build", build),
            *(
                (f"targets.{key_text(name)}", _flat(table))
                for name, table in _merge_with_each(targets).items()
            ),
            *((f"actions.{key_text(name)}", table) for name, table in actions.items()),
            ("install", self._install()),
        ]
        comments = [_NOT_CARRIED + "".join(f"#   {remark}\n" for remark in lost)] if lost else []
        return "\n".join([*(table_text(name, table) for name, table in tables if table), *comments])

    def _is_only_for_tests(self, dependency: str) -> bool:
        """Whether all tests, and only they, name a dependency. A test that names none would get it too."""
        setting = ("deps", (dependency,))
        compiled = [target for target in self._merged.targets.values() if "command" not in target.keys]
        users = [
            target
            for target in compiled
            if setting in {**self._merged.build, **target.private, **target.public}
        ]
        return bool(users) and users == [target for target in compiled if target.kind == "test"]

    def _install(self) -> Table:
        held: SettingConfigs = {}
        for config, project in enumerate(self._projects):
            for setting in (
                (key_text(folder), (pattern,))
                for folder, patterns in project.install.items()
                for pattern in patterns
            ):
                held[setting] = held.get(setting, frozenset()) | {config}
        empty: Table = {key_text(folder): [] for project in self._projects for folder in project.install}
        return empty | self._settings(held, self._all)

    def build_program(self) -> str:
        """Return the text of the build program, or an empty string if none is needed."""
        statements: dict[str, set[int]] = defaultdict(set)
        for config, project in enumerate(self._projects):
            for text in project.statements.values():
                statements[text].add(config)
        features = sorted(name for choice in self._choices for name in choice.features)
        is_exclusive = features[1:] and any(configs != self._all for configs in statements.values())
        lines = [_ONE_FEATURE.format(features)] if is_exclusive else []
        for text, configs in statements.items():
            tests = alternatives.in_python(self._choices, configs, self._all)
            lines.append(text if configs == self._all else f"if {tests}:\n{textwrap.indent(text, '    ')}")
        head = "from mcpy.api import Error\n\n\n" if is_exclusive else ""
        return head + "def build(ctx):\n" + textwrap.indent("\n".join(lines), "    ") + "\n" if lines else ""

    def _when(self, configs: Iterable[int], within: Configs) -> Table:
        own = within.intersection(configs)
        return {} if own == within else {"when": alternatives.condition(self._choices, own, within)}

    def _tables(self, by_config: Sequence[Mapping[str, Table]]) -> dict[str, Table]:
        """Merge the configurations' named tables. A table that differs is written once for each version."""
        found = {}
        for name in dict.fromkeys(name for tables in by_config for name in tables):
            versions = [tables[name] for tables in by_config if name in tables]
            for number, table in enumerate(
                version for n, version in enumerate(versions) if version not in versions[:n]
            ):
                configs = [config for config, tables in enumerate(by_config) if tables.get(name) == table]
                kept = {key: value for key, value in table.items() if value != []}
                found[f"{name}-{number + 1}" if number else name] = {**kept, **self._when(configs, self._all)}
        return found

    def _settings(self, held: SettingConfigs, within: Configs, prefix: str = "") -> Table:
        table: Table = {}
        for (key, value), configs in held.items():
            when = self._when(configs, within)
            if isinstance(value, tuple):
                table.setdefault(prefix + key, []).extend(
                    {"value": word, **when} if when else word for word in value
                )
            else:
                table[prefix + key] = value
        return table

    def _target(self, target: MergedTarget) -> Table:
        table: Table = {"kind": target.kind, **self._when(target.configs, self._all)}
        if "command" not in target.keys:
            table["sources"] = self._sources(target)
        table |= self._settings(target.private, target.configs)
        table |= self._settings(target.public, target.configs, "public.")
        alike: dict[object, list[str]] = defaultdict(list)
        for path, held in target.per_file.items():
            alike[tuple(held.items())].append(path)
        entries = [
            {"glob": self._globs(paths), **self._settings(target.per_file[paths[0]], target.configs)}
            | self._when({config for path in paths for config in target.sources[path]}, target.configs)
            for paths in alike.values()
        ]
        return {**table, **({"flags": entries} if entries else {}), **target.keys}

    def _globs(self, paths: Sequence[str]) -> str | list[str]:
        patterns = infer_globs.cover(paths, self._reads)
        return patterns[0] if len(patterns) == 1 else patterns

    def _sources(self, target: MergedTarget) -> list[str | Table]:
        groups: dict[tuple[tuple[str, str], ...], list[str]] = defaultdict(list, {(): []})
        for path, by_config in target.sources.items():
            config, source = next(iter(by_config.items()))
            pack, keys = self._packs.get(source.rule), self._when(by_config, target.configs)
            if pack.backend:
                own, whole = (
                    accels.parse(*source.accels),
                    self._choices[config // len(PROFILES)].accel.get(pack.backend),
                )
                is_narrowed = own.backends[0].archs and str(own) != str(whole)
                if keys.get("when") == f'accelerator = "{pack.backend}"':
                    keys = {}
                keys = {"accel": _spelled(own) if is_narrowed else pack.backend, **keys}
            if os.path.splitext(path)[1] not in pack.extensions:
                keys["rule"] = pack.name if pack.backend else HOST
            groups[tuple(keys.items())].append(path)
        # The plain globs come first, since an exclusion among them acts on all the entries before it.
        plain = infer_globs.cover(groups.pop(()), self._reads)
        return [*plain, *({"glob": self._globs(paths), **dict(keys)} for keys, paths in groups.items())]


def _spelled(accel: Accel) -> str:
    return re.sub(r"\{(\w+)\}", r"\1", str(accel))


def _link_only_what_is_named(build: Table, targets: Iterable[Table]) -> None:
    """Add an empty `deps` to `[build]` if a target names no library, or that target would link them all."""

    def names_none(table: Table) -> bool:
        deps = [*table.get("deps", ()), *table.get("public.deps", ())]
        return all(":" in (dep["value"] if isinstance(dep, dict) else dep) for dep in deps)

    if any(names_none(table) for table in targets if "command" not in table):
        build["public.deps" if "deps" in build else "deps"] = []


def _shared_keys(targets: Sequence[Table]) -> Table:
    """Take from the targets the `install` and the `expect.skip` that most have, for `[build]`."""
    shared: Table = {}
    others = [table for table in targets if table["kind"] != "test"]
    if sum("install" in table for table in others) * 2 > len(others):
        shared["install"] = False
        for table in others:
            if table.pop("install", None) is None:
                table["install"] = True
    for table in (table for table in targets if table.get("expect", {}).get("skip") == []):
        shared["expect.skip"] = []
        table["expect"] = {key: value for key, value in table["expect"].items() if key != "skip"}
    return shared


def _flat(table: Table) -> Table:
    return {key: value for key, value in table.items() if value != {}}


def _merge_with_each(targets: Mapping[str, Table]) -> dict[str, Table]:
    """Return `targets`, with `each` tables for the programs that differ only by their one source's stem."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for name, table in targets.items():
        (entry,) = table["sources"] if len(table.get("sources", ())) == 1 else [None]
        path = entry["glob"] if isinstance(entry, dict) else entry
        if isinstance(path, str) and not re.search("[*{]", path) and table["kind"] in ("bin", "test"):
            stem = os.path.splitext(os.path.basename(path))[0]
            shape = {
                **table,
                "sources": [{**entry, "glob": "${each}"} if isinstance(entry, dict) else "${each}"],
            }
            shape |= {"output": _STEM.join(table["output"].rsplit(stem, 1))} if "output" in table else {}
            shape |= (
                {
                    "env": {
                        key: value.replace(name, _STEM.join(name.rsplit(stem, 1)))
                        for key, value in table["env"].items()
                    }
                }
                if "env" in table
                else {}
            )
            if stem in name:
                alike[json.dumps([_STEM.join(name.rsplit(stem, 1)), shape])][name] = path
    written, each_tables = dict(targets), dict[str, Table]()
    for text, members in sorted(alike.items(), key=lambda item: -len(item[1])):
        name, table = json.loads(text)
        # Two tables cannot share a name, so a second such group is written out.
        if len(members) >= _MIN_TARGETS_FOR_EACH and name not in each_tables:
            each_tables[name] = {
                "kind": table["kind"],
                "each": infer_globs.cover(members.values(), Reads()),
                **table,
            }
            written = {key: value for key, value in written.items() if key not in members}
    return {**written, **each_tables}
