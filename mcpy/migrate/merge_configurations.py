"""Merging the `FoundProject` of each configuration into one project, which states each setting once.

Each setting, source and target comes with the set of the configurations that have it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mcpy.configure.registry import Packs
from mcpy.lang.dependency_order import reachable
from mcpy.manifest.raw_settings import C_STANDARDS, CXX_STANDARDS
from mcpy.migrate.found_project import FoundProject, FoundSource, listed
from mcpy.packs.hook_results import Setting

Configs = frozenset[int]
SettingConfigs = dict[Setting, Configs]
_NONE: Configs = frozenset()
_FOR_ALL_LANGUAGES = ("defines", "include_dirs")
_STANDARDS = {"standard": CXX_STANDARDS, "c_standard": C_STANDARDS}


@dataclass
class MergedTarget:
    kind: str
    keys: dict[str, object]
    configs: Configs = _NONE
    # Each source, as each configuration has it.
    sources: dict[str, dict[int, FoundSource]] = field(default_factory=dict)
    private: SettingConfigs = field(default_factory=dict)
    public: SettingConfigs = field(default_factory=dict)
    # The settings that only some of the target's sources have, by source.
    per_file: dict[str, SettingConfigs] = field(default_factory=dict)

    def languages(self) -> set[str]:
        return {source.language for by_config in self.sources.values() for source in by_config.values()}


@dataclass
class Merged:
    standards: dict[str, str]
    build: SettingConfigs
    targets: dict[str, MergedTarget]


def merge(projects: Sequence[FoundProject], packs: Packs) -> Merged:
    sources = [
        source
        for project in projects
        for target in project.targets.values()
        for source in target.sources.values()
    ]
    standards = _standards(sources)
    targets: dict[str, MergedTarget] = {}
    for config, project in enumerate(projects):
        for name, found in project.targets.items():
            target = targets.setdefault(name, MergedTarget(found.kind, found.keys))
            target.configs |= {config}
            implied = [
                f"{source.rule}:{offer}"
                for source in found.sources.values()
                for offer in packs.get(source.rule).implied_offers
            ]
            for setting in (
                setting
                for setting in found.settings
                if setting[0] != "deps" or listed([setting], "deps")[0] not in implied
            ):
                target.private[setting] = target.private.get(setting, _NONE) | {config}
            for path, source in found.sources.items():
                kept = tuple(
                    setting for setting in source.settings if not _is_the_standard(setting, standards)
                )
                target.sources.setdefault(path, {})[config] = source._replace(settings=kept)

    # The languages that each key applies to.
    languages_of: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        for key in (*_FOR_ALL_LANGUAGES, *(key for key, _ in source.settings)):
            languages_of[key].add(source.language)
    for target in targets.values():
        _hoist_to_target(target, languages_of)
    compiled = [target for target in targets.values() if "command" not in target.keys]
    build = _hoist_to_package(compiled, languages_of)
    _make_public(targets)
    return Merged(standards, build, targets)


def _standards(sources: Iterable[FoundSource]) -> dict[str, str]:
    """Return the commonest standard of each language. Sources with another standard keep their flag."""
    counts: dict[str, Counter[str]] = {key: Counter() for key in _STANDARDS}
    of_devices: Counter[str] = Counter()
    for key, value in (setting for source in sources for setting in source.settings):
        if isinstance(value, str) and value in _STANDARDS.get(key.rpartition(".")[2], ()):
            counts.get(key, of_devices)[value] += 1
    counts["standard"] = counts["standard"] or of_devices
    return {key: counted.most_common(1)[0][0] for key, counted in counts.items() if counted}


def _is_the_standard(setting: Setting, standards: Mapping[str, str]) -> bool:
    key, value = setting
    if isinstance(value, tuple):
        return key not in _FOR_ALL_LANGUAGES and any(
            value[0].endswith(f"={standard}") for standard in standards.values()
        )
    is_same_year = key.endswith(".standard") and str(value)[-2:] == standards.get("standard", "")[-2:]
    return key in _STANDARDS or is_same_year


def _hoist_to_target(target: MergedTarget, languages_of: Mapping[str, set[str]]) -> None:
    """Give `target` each setting that all its sources in that setting's languages have.

    The other settings go to `target.per_file`.
    """
    pairs = [
        (config, source) for by_config in target.sources.values() for config, source in by_config.items()
    ]
    kinds = {(config, source.language, frozenset(source.settings)) for config, source in pairs}
    for setting in dict.fromkeys(setting for _, source in pairs for setting in source.settings):
        reached = [
            (config, setting in has)
            for config, language, has in kinds
            if language in languages_of[setting[0]]
        ]
        lacking = {config for config, has in reached if not has}
        if any(config not in lacking for config, _ in reached):
            target.private[setting] = target.configs - lacking
    for path, by_config in target.sources.items():
        own: SettingConfigs = {}
        for config, source in by_config.items():
            for setting in (
                setting for setting in source.settings if config not in target.private.get(setting, _NONE)
            ):
                own[setting] = own.get(setting, _NONE) | {config}
        if own:
            target.per_file[path] = {
                setting: target.configs if has == by_config.keys() else has for setting, has in own.items()
            }


def _hoist_to_package(
    targets: Sequence[MergedTarget], languages_of: Mapping[str, set[str]]
) -> SettingConfigs:
    """Remove and return the settings that all targets share. Archives do not count for link settings."""
    build: SettingConfigs = {}
    for setting in dict.fromkeys(setting for target in targets for setting in target.private):
        key = setting[0]
        if key in languages_of:
            relevant = [target for target in targets if target.languages() & languages_of[key]]
        else:
            relevant = [target for target in targets if target.kind != "lib" or key == "deps"]
        configs = _NONE.union(*(target.private.get(setting, _NONE) for target in relevant))
        is_shared = all(target.private.get(setting, _NONE) == configs & target.configs for target in relevant)
        if is_shared and configs and (len(relevant) > 1 or len(targets) == 1):
            build[setting] = configs
            for target in relevant:
                target.private.pop(setting, None)
    return build


def _make_public(targets: Mapping[str, MergedTarget]) -> None:
    """Make a library's setting public if all that link the library have it too, and drop their copies."""

    def links(name: str) -> dict[str, Configs]:
        held = {**targets[name].private, **targets[name].public}
        found = {listed([setting], "deps")[0]: has for setting, has in held.items() if setting[0] == "deps"}
        return {
            other: has for other, has in found.items() if other in targets and targets[other].kind != "module"
        }

    linked = {name: links(name) for name in targets}
    _leave_to_archives(targets, linked)
    # Libraries with the fewest dependencies come first, so that the deepest library gets a setting.
    for name in sorted(targets, key=lambda name: len(reachable([name], linked.__getitem__))):
        library, users = targets[name], {user: has[name] for user, has in linked.items() if name in has}
        for setting, configs in list(library.private.items()) if users and library.kind != "module" else ():
            is_passed = setting[0] in (*_FOR_ALL_LANGUAGES, "deps")
            if is_passed and all(
                configs & has <= targets[user].private.get(setting, _NONE) or not targets[user].sources
                for user, has in users.items()
            ):
                library.public[setting] = library.private.pop(setting)
                for user, has in users.items():
                    _take_away(targets[user].private, setting, configs & has)


def _leave_to_archives(
    targets: Mapping[str, MergedTarget], linked: Mapping[str, Mapping[str, Configs]]
) -> None:
    """Move system libraries to the archive that needs them. CMake repeats them in each user's link."""
    for name, archive in ((name, target) for name, target in targets.items() if target.kind == "lib"):
        links = [targets[user] for user, has in linked.items() if name in has and targets[user].kind != "lib"]
        for setting in [setting for setting in links[0].private if setting[0] == "libs"] if links[1:] else ():
            if all(
                target.private.get(setting) == target.private["deps", (name,)] == target.configs
                for target in links
            ):
                archive.private[setting] = archive.configs
                for target in links:
                    del target.private[setting]


def _take_away(held: SettingConfigs, setting: Setting, configs: Configs) -> None:
    if setting in held and held[setting] <= configs:
        del held[setting]
