"""The files that a build adds to a Python package, by their names in a wheel."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from mcpy.base import layout
from mcpy.base.errors import suggest
from mcpy.base.layout import BuildDir
from mcpy.build import goals
from mcpy.manifest.node import Node
from mcpy.model.request import Request
from mcpy.model.summary import Goal, Summary
from mcpy.wheels.published_files import Walker
from mcpy.wheels.pyproject import ToolTable

_TARGET = re.compile(r"\$\{target\.(.+)\}")


class Products(NamedTuple):
    """The files that a build adds to a wheel. Paths are absolute."""

    modules: dict[str, Goal]
    # The files of those modules, and of the targets that `include` names.
    linked: dict[str, str]
    # The project's shared libraries.
    libraries: list[Goal]
    # All other files: the targets' data, and what `include` names.
    files: dict[str, str]


class Shipped(NamedTuple):
    """The targets that a wheel holds. Those with a place of their own come by their names in the wheel."""

    modules: dict[str, Goal]
    # Those modules, and the targets that `include` names.
    placed: dict[str, Goal]
    libraries: list[Goal]


def shipped(tool: ToolTable, summary: Summary, request: Request, root: str) -> Shipped:
    with layout.WorkingDirectory(root):
        keys = goals.with_needs(summary, goals.named(summary, request, []))
    built = [goal for goal in map(summary.goals.__getitem__, keys) if goal.path and not goal.host]
    modules = {
        os.path.join(*goal.name.split(".")[:-1], os.path.basename(str(goal.path))): goal
        for goal in built
        if goal.is_python_module
    }
    placed = dict(modules)
    for name, node in tool.include.items():
        if (named := _TARGET.fullmatch(node.of(str))) and (
            goal := _goal_named(node, named[1], built, summary)
        ):
            placed[name] = goal
    return Shipped(modules, placed, [goal for goal in built if goal.kind == "shared"])


def gather(tool: ToolTable, summary: Summary, request: Request, root: str) -> Products:
    """Return the files that the build of `summary` adds to a wheel.

    The summary's paths start from `root`. The working directory is that of pyproject.toml.
    """
    targets, files = shipped(tool, summary, request, root), dict[str, str]()
    with layout.WorkingDirectory(root):
        gen = f"{root}/{BuildDir(summary.dir).gen(summary.membership.chosen(request)[0])}"
    for name, node in tool.include.items():
        if not _TARGET.fullmatch(node.value):
            files |= _included(name, node, re.sub(r"^\$\{gen\}", lambda _: gen, node.value))
    for name, goal in targets.placed.items():
        files |= data_of(goal, os.path.dirname(name), root)
    return Products(
        modules=targets.modules,
        linked={name: f"{root}/{goal.path}" for name, goal in targets.placed.items()},
        libraries=targets.libraries,
        files=files,
    )


def data_of(goal: Goal, directory: str, root: str) -> dict[str, str]:
    """Return the data files that `goal` reads from beside itself, named as if it were in `directory`."""
    beside = os.path.dirname(str(goal.path))
    return {
        os.path.normpath(os.path.join(directory, os.path.relpath(path, beside))): f"{root}/{path}"
        for path in goal.run_time_files
        if path.startswith(beside + "/") and not os.path.islink(f"{root}/{path}")
    }


def _goal_named(node: Node, name: str, built: list[Goal], summary: Summary) -> Goal | None:
    """Return the built goal called `name`, or None if its `when` does not hold."""
    found = [goal for goal in built if name in (goal.name, f"{goal.package}/{goal.name}")]
    if not found and name not in summary.off:
        raise node.error(f"the build has no file for `{name}`", suggest(name, [goal.name for goal in built]))
    return found[-1] if found else None


def _included(name: str, node: Node, source: str) -> dict[str, str]:
    if not os.path.exists(source):
        help = "name a file or a directory, one under ${gen} that the build makes, or ${target.NAME}"
        raise node.error(f"there is no {source}", help)
    return {
        os.path.normpath(os.path.join(name, os.path.relpath(path, source))): os.path.abspath(path)
        for path in Walker().files(source)
    }
