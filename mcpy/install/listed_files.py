"""The files that a manifest's `[install]` lists."""

from __future__ import annotations

import os
from pathlib import Path

from mcpy.base.errors import Error
from mcpy.install import receipts
from mcpy.install.places import Places
from mcpy.plan.planner import Plan
from mcpy.plan.run_time_files import named_matches
from mcpy.plan.scope import Scope
from mcpy.resolve.package import Package


def of_packages(plan: Plan, places: Places) -> dict[str, Path]:
    """Return the files of the packages that are being installed, by their names in the prefix."""
    files: dict[str, Path] = {}
    generated = [*plan.builder.declared_outputs, *plan.builder.written]
    for package in (plan.context.members[name].package for name in plan.context.installing):
        for folder, globs in package.manifest.installed_files.items():
            for path, name in named_matches(globs, Scope(plan.context, package), generated):
                if _is_from_an_install(path, name):
                    continue
                place = places._replace(bindir="bin").name_of(os.path.normpath(f"{folder}/{name}"))
                if (first := files.setdefault(place, Path(os.path.abspath(path)))) != Path(
                    os.path.abspath(path)
                ):
                    problem, help = f"two files would be installed as {place}", "give them different folders"
                    raise Error("duplicate-output", problem, first=str(first), second=path, help=help)
    return files


def _is_from_an_install(path: str, name: str) -> bool:
    """Whether the wildcards that matched `name`, which ends `path`, led into a prefix among the sources."""
    return any(map(receipts.is_prefix, Path(path).parents[: name.count("/")]))


def has_headers(package: Package) -> bool:
    """Whether the package lists its headers itself, so that none are gathered for it."""
    return any(Path(folder).parts[:1] == ("include",) for folder in package.manifest.installed_files)
