"""Comparing the commands that mcpy plans from the new manifest with CMake's."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from mcpy.configure.registry import Packs
from mcpy.migrate.found_project import FoundProject, FoundTarget, Remark
from mcpy.migrate.paths import GEN, Paths
from mcpy.migrate.translate_flags import Translator
from mcpy.packs.hook_results import Setting
from mcpy.plan.planner import Plan

# These keys say how a source is compiled, and are not compared, since the flags show the same.
_NOT_FLAGS = ("rule", "standard", "c_standard")


def compare(project: FoundProject, plan: Plan, packs: Packs, profile_flags: Collection[str]) -> list[Remark]:
    """Return a remark for each difference between CMake's commands in `project` and those of `plan`.

    `profile_flags` are the flags of CMake's build type, which were left out of `project`.
    """
    root, build = os.getcwd(), plan.context.config.dir
    built = {os.path.abspath(goal.path): goal.name for goal in plan.summary.goals.values() if goal.path}
    paths = Paths(root, os.path.abspath(build.gen(project.name)), built=built)
    translator = Translator(packs, paths, root, lambda _: None)
    compiles = {
        (
            action.key.removeprefix(build.obj(project.name, "")).partition("/")[0],
            paths.path(action.inputs[0], root),
        ): action
        for action in plan.graph.actions
        if action.generates_code
    }
    makers = {action.outputs[0]: action for action in plan.graph.actions if action.outputs}

    def differences(theirs: Iterable[Setting], ours: Iterable[Setting]) -> Iterator[str]:
        wanted, has = (
            {text for key, value in side if (text := _shown(key, value, profile_flags))}
            for side in (theirs, ours)
        )
        yield from (f"only CMake has {text}" for text in sorted(wanted - has))
        yield from (f"only mcpy has {text}" for text in sorted(has - wanted))

    def of_target(name: str, target: FoundTarget) -> Iterator[tuple[str, str]]:
        offered: list[Setting] = []
        for path, source in target.sources.items():
            if action := compiles.get((name, path)):
                words = [word for word in action.words[1:] if word != action.inputs[0]]
                ours = translator.compile(source.language, tuple(words))
                offered += [setting for setting in ours if setting[0] == "deps"]
                accels = [
                    ("accel", accel)
                    for accel in source.accels
                    if any(key == "accel" for key, _ in ours) and "+" in accel
                ]
                kept = [
                    setting for setting in ours if setting[0] != "deps" and (accels or setting[0] != "accel")
                ]
                yield from ((text, path) for text in differences([*source.settings, *accels], kept))
            elif not any(key.endswith(".emit") for key, _ in source.settings):
                yield "only CMake compiles it", path
        goal = plan.summary.goals.get(f"{project.name}/{name}")
        if goal and goal.path and "lib" not in (target.kind, goal.kind):
            ours = [*translator.link(makers[goal.path].words[1:]), *offered]
            # CMake's object libraries are archives here, so mcpy's link may name more libraries.
            known = [
                setting
                for setting in ours
                if setting in target.settings or setting[0] != "deps" or ":" in str(setting[1])
            ]
            theirs = [
                setting for setting in target.settings if not _is_unnamed_in_links(setting, project, plan)
            ]
            yield from (
                (text, "the link")
                for text in differences(
                    theirs, [setting for setting in known if setting != ("deps", (name,))]
                )
            )

    grouped: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name, target in project.targets.items():
        for text, where in of_target(name, target):
            grouped[text].append((name, where))
    return [
        Remark(
            f"{text}, for {places[0][1]} of {places[0][0]}"
            + (f" and {len(places) - 1} more" if places[1:] else ""),
            project.targets[places[0][0]].at,
        )
        for text, places in grouped.items()
    ]


def _is_unnamed_in_links(setting: Setting, project: FoundProject, plan: Plan) -> bool:
    """Whether `setting` is a dependency that no link command names as a file of the project."""
    name = setting[1][0] if setting[0] == "deps" and isinstance(setting[1], tuple) else ""
    goal = plan.summary.goals.get(f"{project.name}/{name}")
    return name in project.dependencies or bool(goal and (goal.kind == "module" or not goal.path))


def _shown(key: str, value: object, profile_flags: Collection[str]) -> str:
    text = " ".join(value) if isinstance(value, tuple) else str(value)
    is_profile_flag = text in profile_flags or (key == "defines" and f"-D{text}" in profile_flags)
    if key in _NOT_FLAGS or is_profile_flag or (key, text) == ("include_dirs", GEN):
        return ""
    return f"{key} {text}"
