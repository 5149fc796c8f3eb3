"""Finding the dependencies that a library has only by default, and that only the package's programs use.

A dependency is left out of a library's interface only on two kinds of evidence: nothing of the library can
include one of its headers, and the library's code needs none of its symbols.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from mcpy.binaries import symbols
from mcpy.cfamily import include_closure
from mcpy.install.headers import Headers
from mcpy.lang.dependency_order import reachable
from mcpy.manifest.settings import Settings
from mcpy.plan.modules.views import libraries_of
from mcpy.plan.planner import Plan
from mcpy.plan.settings import join
from mcpy.plan.targets import Target
from mcpy.platform import libraries


def of_library(plan: Plan, library: Target, headers: Headers) -> set[Target]:
    """Return the library's needs that it does not use. It must have been built."""
    built, planned = plan.assembly.built, plan.assembly.built[library]
    defaults = [need.target for need in planned.needs if need.by_default and need.linked]
    has_programs = any(
        target.package is library.package and target.kind in ("bin", "module") for target in built
    )
    names = symbols.names_in(planned.objects) if defaults and has_programs else None
    if names is None or planned.compiled.module_rules:
        return set()
    public = _settings(plan, library)
    sources = [
        path for unit in planned.compiled.units for path in (*unit.sources, *unit.joined, *unit.settings.pch)
    ]
    below = reachable([library], lambda target: libraries_of(built[target]))
    read, missing = include_closure.reached(
        map(os.path.abspath, [*sources, *headers.in_directories(public.include_dirs)]),
        _directories(
            Settings.join(
                [
                    *(_settings(plan, target) for target in below),
                    *(unit.settings for unit in planned.compiled.units),
                ]
            )
        ),
    )
    # Nothing says which package a header in the system's own directory belongs to.
    reads_system = any(
        os.path.isfile(f"{top}/{name}") and not libraries.is_of_the_c_library(name)
        for name in missing
        for top in (libraries.SYSTEM_HEADERS, "/usr/local/include")
    )

    def is_used(dependency: Target) -> bool:
        parts = reachable([dependency], lambda target: libraries_of(built[target]))
        offered = symbols.names_in(path for part in parts for path in _linked_files(plan, part))
        return (
            offered is None
            or not offered.defined.isdisjoint(names.needed)
            or any(part.spec.whole_archive or built[part].compiled.module_rules for part in parts)
            or any(
                _has_any(plan, part, read) or (reads_system and _is_the_systems(plan, part)) for part in parts
            )
        )

    return {dependency for dependency in defaults if not is_used(dependency)}


def _settings(plan: Plan, target: Target) -> Settings:
    return join(fragment for fragment in plan.assembly.built[target].fragments if fragment.public)


def _directories(settings: Settings) -> list[str]:
    return [*dict.fromkeys(map(os.path.abspath, (*settings.include_dirs, *settings.system_include_dirs)))]


def _is_the_systems(plan: Plan, target: Target) -> bool:
    found = plan.builder.found(target.package)
    return bool(found and found.lookup and not found.files)


def _has_any(plan: Plan, target: Target, paths: Iterable[str]) -> bool:
    """Whether any of these files is a header of `target`. In a shared directory, any but another's is."""
    tops = tuple(f"{directory}/" for directory in _directories(_settings(plan, target)))
    others = [
        found.files
        for package in plan.context.packages
        if package is not target.package and (found := plan.builder.found(package))
    ]
    return any(path.startswith(tops) and not any(path in files for files in others) for path in paths)


def _linked_files(plan: Plan, target: Target) -> Iterator[str]:
    """Yield the files that linking `target` takes. One that cannot be found is an empty string."""
    planned, found = plan.assembly.built[target], plan.builder.found(target.package)
    settings = join(planned.fragments)
    words = found.libs if found and found.files else (*settings.ldflags, *settings.libs)
    directories = [word[2:] for word in words if word.startswith("-L")]
    yield from [target.output] if planned.contents is not None else []
    for word in words:
        if word.startswith("-l") or not ("/" in word or word.startswith("-")):
            name = word.removeprefix("-l")
            paths = (
                f"{directory}/{file}" for directory in directories for file in libraries.file_names(name)
            )
            yield next(filter(os.path.isfile, paths), "") or libraries.in_system(name)
        elif not word.startswith("-"):
            yield word
