"""Files that belong beside a target's own: its data, and the names that others load it by."""

from __future__ import annotations

import os
import re

from mcpy.graph.action import Action, Command, File, Output
from mcpy.manifest.settings import Settings
from mcpy.plan import actions
from mcpy.plan.targets import Member, Target


def declare(member: Member) -> None:
    for target in member.targets.values():
        if target.spec.python:
            _make_python_module(target)
        directory = os.path.dirname(target.output)
        kept = set(target.scope.matches(target.spec.data, needed=True))
        for item in (each for each in target.spec.data if not each.text.startswith("!")):
            # What a wildcard matched keeps its directories.
            fixed = os.path.dirname(re.split(r"[*?{]", target.scope.paths([item])[0])[0]) if kept else ""
            for path in sorted(kept.intersection(target.scope.matches([item], needed=False))):
                name = os.path.relpath(path, fixed or ".")
                _declare(target, f"copy {name}", ["cp", File(path), Output(f"{directory}/{name}")])
        if target.spec.soversion:
            link = ["ln", "-s", os.path.basename(target.output), Output(f"{directory}/{target.soname}")]
            _declare(target, f"name {target.soname}", link, target.output)


def _make_python_module(target: Target) -> None:
    from mcpy.foreign.trees import interpreter

    include, suffix = interpreter(target.member)
    target.added.append(Settings(system_include_dirs=(include,)))
    if not target.spec.output:
        target.output = f"{os.path.dirname(target.output)}/{target.name.replace('.', '/')}{suffix}"


def _declare(target: Target, label: str, words: list[str], *inputs: str) -> None:
    actions.declare(target.member, Action("artifact", label, "data", Command.of(words, inputs)), [target])
