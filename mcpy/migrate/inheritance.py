"""Stating what a library passes on once, as `public`, and dropping its users' copies of that."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from mcpy.configure.registry import Packs
from mcpy.lang.dependency_order import reachable
from mcpy.migrate.ask_packs import flag_setting
from mcpy.migrate.found_project import FoundProject, FoundSource, FoundTarget, shown
from mcpy.migrate.ordering import must_follow
from mcpy.packs.hook_results import Setting

_FOR_ALL_LANGUAGES = ("defines", "include_dirs", "deps", "standard")


def settle(project: FoundProject, packs: Packs) -> None:
    targets = project.targets
    links = {
        name: {other: is_public for other, is_public in target.links.items() if other in targets}
        for name, target in targets.items()
    }
    offered = {name: _can_be_public(name, target, project) for name, target in targets.items()}

    def exported(names: Iterable[str]) -> set[Setting]:
        """Return what the compiles of a target get from these libraries."""
        reached = reachable(
            names, lambda name: (other for other, is_public in links[name].items() if is_public)
        )
        return {
            setting for name in reached for setting in (*offered[name], *_from_subprojects(targets[name]))
        }

    def passed(names: Iterable[str]) -> set[Setting]:
        return {
            setting for name in names for setting in targets[name].passed if isinstance(setting[1], tuple)
        }

    for name, target in targets.items():
        # Libraries that need each other would each leave a setting to the other.
        below = [other for other in links[name] if name not in reachable([other], links.__getitem__)]
        public = [other for other in below if links[name][other]]
        known = exported(public) | set(_from_subprojects(target))
        target.public = [("deps", (other,)) for other, is_public in links[name].items() if is_public]
        target.public += [setting for setting in offered[name] if setting not in known]
        if target.kind == "shared":
            covered = passed(public) | known | set(target.public)
            target.public += [
                setting
                for setting in target.passed
                if setting not in covered and isinstance(setting[1], tuple)
            ]
        given = exported(links[name]) | {*offered[name], *target.given}
        target.sources = {
            path: _without(source, given, project.ordered, packs) for path, source in target.sources.items()
        }
        for_link = target.passed if target.kind == "lib" and target.passed else target.settings
        covered = given | passed(below) | set(target.public)
        private = [("deps", (other,)) for other, is_public in links[name].items() if not is_public]
        needed = [
            *(setting for setting in target.compile_deps if setting not in given),
            *(setting for setting in for_link if setting not in covered),
        ]
        target.settings = list(dict.fromkeys([*private, *needed]))


def _from_subprojects(target: FoundTarget) -> list[Setting]:
    """Return the part of a library's usage that its dependencies give by themselves."""
    return [setting for setting in target.given if setting in target.usage and setting[0] != "deps"]


def _can_be_public(name: str, target: FoundTarget, project: FoundProject) -> list[Setting]:
    """Return the library's usage, bar the flags that its own sources lack. `public` would give them those."""
    kept = []
    for setting in target.usage:
        alike = [
            source
            for source in target.sources.values()
            if any(key == setting[0] for key, _ in source.settings)
        ]
        if setting[0] in _FOR_ALL_LANGUAGES or all(setting in source.settings for source in alike):
            kept.append(setting)
        elif "install" not in target.keys:
            flag = shown(setting).partition(" ")[2]
            project.note_not_carried(f"the flag {flag}, for those who use the installed {name}", target.at)
    if "install" not in target.keys:
        for setting in target.for_some_languages:
            text = f"{shown(setting)}, for those who use the installed {name} in only some languages"
            project.note_not_carried(text, target.at)
    return kept


def _without(
    source: FoundSource, given: Collection[Setting], ordered: Collection[Setting], packs: Packs
) -> FoundSource:
    """Return a source without the settings that it is `given`. A define that it must not have is undone."""
    kept: list[Setting] = []
    for setting in source.settings:
        # What a target is given comes before its own flags, so a flag that must come later is repeated.
        is_late = any(other in kept for other in must_follow(setting, source.settings, ordered))
        if setting not in given or setting in ordered or is_late or setting[0] == "standard":
            kept.append(setting)

    def names(settings: Iterable[Setting]) -> set[str]:
        return {
            re.split("[=(]", value[0])[0]
            for key, value in settings
            if key == "defines" and isinstance(value, tuple)
        }

    undone = sorted(names(given) - names(source.settings))
    return source._replace(
        settings=(
            *kept,
            *(setting for name in undone for setting in flag_setting(packs, source.language, f"-U{name}")),
        )
    )
