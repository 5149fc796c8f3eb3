"""Tell which files under the root belong to some members, for the verbs that check or change sources."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator

from mcpy.base import layout
from mcpy.plan.planner import Plan


def non_member_paths(plan: Plan, members: Collection[str]) -> list[str]:
    """Return the project's files and directories that are not these members', as real paths from the root.

    They are other packages, what is generated or installed there, and directories of system headers.
    """
    context = plan.context
    units = (unit for built in plan.assembly.built.values() for unit in built.compiled.units)
    foreign = {path for unit in units for path in unit.settings.system_include_dirs}
    foreign |= {layout.TARGET, layout.target(), context.config.dir.path, layout.home(), sys.prefix}
    foreign |= {package.dir for package in context.packages}
    is_own = dict.fromkeys(map(_real, foreign), False)
    is_own.update({_real(context.membership.dirs[name]): True for name in members})
    inside = {path: own for path, own in is_own.items() if not f"{path}/".startswith("../")}
    above_own = {parent for path, own in inside.items() if own for parent in _parents(path)}

    def without_members(path: str) -> Iterator[str]:
        if path not in above_own:
            yield path
        else:
            for child in (os.path.normpath(f"{path}/{name}") for name in os.listdir(path)):
                yield from () if inside.get(child) else without_members(child)

    return sorted({other for path, own in inside.items() if not own for other in without_members(path)})


def _real(path: str) -> str:
    return os.path.relpath(os.path.realpath(path))


def _parents(path: str) -> list[str]:
    return [os.path.relpath(parent) for parent in layout.ancestors(os.path.abspath(path))]
