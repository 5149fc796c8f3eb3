"""Merging the `FoundProject` of each configuration into one project, which states each setting once.

Each setting, source and target comes with the set of the configurations that have it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mcpy.configure.registry import Packs
from mcpy.manifest.raw_settings import C_STANDARDS, CXX_STANDARDS
from mcpy.migrate.found_project import FoundProject, FoundSource, listed
from mcpy.migrate.ordering import must_follow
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
            for setting in found.public:
                target.public[setting] = target.public.get(setting, _NONE) | {config}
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
    ordered = {setting for project in projects for setting in project.ordered}
    for target in targets.values():
        _hoist_to_target(target, languages_of, ordered)
    compiled = [target for target in targets.values() if "command" not in target.keys]
    build = _hoist_to_package(compiled, languages_of, ordered)
    # A library need not raise its users' standard to the package's own.
    for target in targets.values():
        target.public = {
            setting: has
            for setting, has in target.public.items()
            if setting[0] != "standard" or str(setting[1])[-2:] > standards.get("standard", "17")[-2:]
        }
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


def _hoist_to_target(
    target: MergedTarget, languages_of: Mapping[str, set[str]], ordered: Collection[Setting]
) -> None:
    """Give `target` each setting that all its sources in that setting's languages have.

    The other settings go to `target.per_file`, and so do any that must follow one of those.
    """
    pairs = [
        (config, source) for by_config in target.sources.values() for config, source in by_config.items()
    ]
    kinds = {(config, source.language, source.settings) for config, source in pairs}
    for setting in dict.fromkeys(setting for _, source in pairs for setting in source.settings):
        reached = [
            (config, setting in has)
            for config, language, has in kinds
            if language in languages_of[setting[0]]
        ]
        lacking = {config for config, has in reached if not has}
        lacking |= {
            config
            for config, _, has in kinds
            if any(
                config not in target.private.get(other, _NONE) for other in must_follow(setting, has, ordered)
            )
        }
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
    targets: Sequence[MergedTarget], languages_of: Mapping[str, set[str]], ordered: Collection[Setting]
) -> SettingConfigs:
    """Remove and return the settings that all targets share. Archives do not count for link settings.

    Those then come first, so a setting stays if it is `ordered`, or if it must follow one that stays.
    """
    build: SettingConfigs = {}
    for setting in dict.fromkeys(setting for target in targets for setting in target.private):
        key = setting[0]
        if key in languages_of:
            relevant = [target for target in targets if target.languages() & languages_of[key]]
        else:
            relevant = [target for target in targets if target.kind != "lib" or key == "deps"]
        configs = _NONE.union(*(target.private.get(setting, _NONE) for target in relevant))
        is_shared = all(target.private.get(setting, _NONE) == configs & target.configs for target in relevant)
        is_shared &= setting not in ordered and not any(
            must_follow(setting, [*target.private], ordered) for target in relevant
        )
        if is_shared and configs and (len(relevant) > 1 or len(targets) == 1):
            build[setting] = configs
            for target in relevant:
                target.private.pop(setting, None)
    return build
