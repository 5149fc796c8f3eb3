"""Writing the text of a merged project's manifest and of its build program."""

from __future__ import annotations

import itertools
import json
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mcpy.base.reads import Reads
from mcpy.configure.registry import HOST, Packs
from mcpy.lang import accel as accels
from mcpy.lang.accel import Accel
from mcpy.migrate import infer_globs
from mcpy.migrate.found_project import FoundProject
from mcpy.migrate.merge_configurations import Configs, Merged, MergedTarget, SettingConfigs

_WIDTH = 110
_DEFAULTS = {"standard": "c++17", "c_standard": "c11"}
# At least this many targets that differ only in name and source are written as one, with `each`.
_MIN_TARGETS_FOR_EACH = 3
# These stand for the name and the source in the table that such targets share.
_NAME, _FILE = "${each.NAME}", "${each.FILE}"
_ONE_FEATURE = """\
if sum(name in ctx.features for name in {}) > 1:
    raise Error("usage", "each of these features is a whole configuration", help="choose one")"""

Table = dict[str, Any]


class Alternative(NamedTuple):
    """The accel and features that select one configuration, and the `when` condition that tests for it."""

    accel: Accel
    features: list[str]
    condition: str


def choices(projects: Sequence[FoundProject], arguments: Sequence[Sequence[str]]) -> list[Alternative]:
    """Return how to select each configuration.

    Their backends select them, if no two share a backend. Otherwise each but the first gets a feature.
    """
    found = [accels.parse(*dict.fromkeys(project.accels)) for project in projects]
    backends = [tuple(backend.name for backend in accel) or ("none",) for accel in found]
    if len({name for names in backends for name in names}) == sum(map(len, backends)):
        return [
            Alternative(accel, [], f'accelerator = "{names[0]}"')
            for accel, names in zip(found, backends, strict=True)
        ]
    features: list[str] = []
    for number, words in enumerate(arguments[1:], 2):
        added = [word for word in words if word not in arguments[0]]
        name = (
            re.sub(r"\W+", "-", re.sub(r"(?i)^-D|(:\w+)?=(on|true|1)$", "", "".join(added[:1])))
            .strip("-")
            .lower()
        )
        features.append(name[:60] if name and name not in features else f"configuration-{number}")
    tests = [f'feature = "{name}"' for name in features]
    others = [
        Alternative(accel, [name], test) for accel, name, test in zip(found[1:], features, tests, strict=True)
    ]
    return [Alternative(found[0], [], f"not({_any(tests)})"), *others]


def _any(conditions: Sequence[str]) -> str:
    return conditions[0] if len(conditions) == 1 else f"any({', '.join(conditions)})"


class Writer:
    def __init__(
        self, projects: Sequence[FoundProject], merged: Merged, chosen: Sequence[Alternative], packs: Packs
    ) -> None:
        self._projects, self._merged, self._choices, self._packs = projects, merged, chosen, packs
        self._all, self._reads = frozenset(range(len(projects))), Reads()

    def manifest(self) -> str:
        merged, first = self._merged, self._projects[0]
        package: Table = {"name": first.name, **({"version": first.version} if first.version else {})}
        package |= {key: value for key, value in merged.standards.items() if value != _DEFAULTS[key]}
        package |= {"autotests": False} if os.path.isdir("tests") else {}
        # A bare backend on the command line takes its architectures from here.
        accel = next((choice.accel for choice in self._choices if choice.accel and not choice.features), None)
        build = {**({"accel": _spelled(accel)} if accel else {}), **self._settings(merged.build, self._all)}
        targets = {name: self._target(target) for name, target in merged.targets.items()}
        dependencies = self._tables([project.dependencies for project in self._projects])
        if dependencies or any(target.kind in ("lib", "shared") for target in merged.targets.values()):
            _link_only_what_is_named(build, targets.values())
        tables = [
            ("package", package),
            ("features", {name: [] for choice in self._choices for name in choice.features}),
            ("dependencies", {_key(name): table for name, table in dependencies.items()}),
            ("build", build),
            *((f"targets.{_key(name)}", table) for name, table in _merge_with_each(targets).items()),
            *(
                (f"actions.{_key(name)}", table)
                for name, table in self._tables([project.actions for project in self._projects]).items()
            ),
        ]
        return "\n".join(_table(name, table) for name, table in tables if table)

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
            tests = " or ".join(map(self._in_python, sorted(configs)))
            lines.append(text if configs == self._all else f"if {tests}:\n{textwrap.indent(text, '    ')}")
        head = "from mcpy.api import Error\n\n\n" if is_exclusive else ""
        return head + "def build(ctx):\n" + textwrap.indent("\n".join(lines), "    ") + "\n" if lines else ""

    def _in_python(self, config: int) -> str:
        choice = self._choices[config]
        if any(alternative.features for alternative in self._choices):
            return f"{choice.features[0]!r} in ctx.features" if choice.features else "not ctx.features"
        return f"{choice.accel.backends[0].name!r} in ctx.accel" if choice.accel else "not ctx.accel"

    def _when(self, configs: Iterable[int], within: Configs) -> Table:
        own = sorted(within.intersection(configs))
        return {} if len(own) == len(within) else {"when": _any([self._choices[n].condition for n in own])}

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
                own, whole = accels.parse(*source.accels), self._choices[config].accel.get(pack.backend)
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


def _merge_with_each(targets: Mapping[str, Table]) -> dict[str, Table]:
    """Return `targets`, with single-source programs that are otherwise alike merged into `each` tables."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for name, table in targets.items():
        (entry,) = table["sources"] if len(table.get("sources", ())) == 1 else [None]
        path = entry["glob"] if isinstance(entry, dict) else entry
        if isinstance(path, str) and not re.search("[*{]", path) and table["kind"] in ("bin", "test"):
            shape = {**table, "sources": [{**entry, "glob": _FILE} if isinstance(entry, dict) else _FILE]}
            if env := table.get("env"):
                shape["env"] = {key: value.replace(name, _NAME) for key, value in env.items()}
            alike[json.dumps(shape)][name] = path
    written, each_tables = dict(targets), dict[str, Table]()
    for text, members in sorted(alike.items(), key=lambda item: -len(item[1])):
        if len(members) >= _MIN_TARGETS_FOR_EACH:
            name, file, each_value = _each_patterns(members, each_tables)
            table = json.loads(text.replace(_NAME, name).replace(_FILE, file))
            each_tables[name] = {"kind": table["kind"], "each": each_value, **table}
            written = {key: value for key, value in written.items() if key not in members}
    return {**written, **each_tables}


def _each_patterns(members: Mapping[str, str], taken: Collection[str]) -> tuple[str, str, object]:
    """Return the name, the source and the value of `each` for one table that stands for `members`.

    The name avoids those in `taken`, since two tables cannot share a name.
    """
    stems = {name: os.path.splitext(os.path.basename(path))[0] for name, path in members.items()}
    patterns = {"${each.stem}".join(name.rsplit(stem, 1)) for name, stem in stems.items()}
    if len(patterns) == 1 and patterns.isdisjoint(taken):
        return patterns.pop(), "${each}", infer_globs.cover(members.values(), Reads())
    keys = (f"name{number if number > 1 else ''}" for number in itertools.count(1))
    key = next(key for key in keys if f"${{each.{key}}}" not in taken)
    return f"${{each.{key}}}", "${each.file}", [{key: name, "file": path} for name, path in members.items()]


def _table(name: str, table: Table) -> str:
    return "".join([f"[{name}]\n", *(f"{_line(key, value)}\n" for key, value in table.items())])


def _line(key: str, value: object) -> str:
    text = f"{key} = {_value(value)}"
    if len(text) <= _WIDTH or not isinstance(value, list):
        return text
    rows = [""]
    for element in value:
        word = f"{_value(element)},"
        if rows[-1] and (
            len(rows[-1]) + len(word) + 5 > _WIDTH or isinstance(element, dict) or rows[-1][0] == "{"
        ):
            rows.append("")
        rows[-1] = f"{rows[-1]} {word}".lstrip()
    return "\n".join([f"{key} = [", *(f"    {row}" for row in rows), "]"])


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, str) and re.search(r'["\\]', value) and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)
