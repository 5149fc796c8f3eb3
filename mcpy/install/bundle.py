"""What a bundle has beyond any other prefix: licences, and no path of the machine that built it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Diagnostic, diagnostic
from mcpy.install import builder_paths
from mcpy.install.licences import Licences
from mcpy.install.origins import Origins
from mcpy.install.places import Places
from mcpy.install.prefix import Prefix, installed_keys
from mcpy.lang.dependency_order import reachable
from mcpy.plan.modules.views import libraries_of
from mcpy.plan.planner import Plan
from mcpy.plan.settings import join
from mcpy.platform import libraries


def complete(prefix: Prefix, plan: Plan, places: Places, scratch: Path) -> tuple[Prefix, list[Diagnostic]]:
    """Return `prefix` as a bundle, and what its owner should know of it."""
    licences = _licences(prefix, plan, Origins(plan.context, places, bundle=True))
    # The project's own code will use a path that a define gives it, so that one stays, with a warning.
    defines = "\n".join(
        define for planned in plan.assembly.built.values() for define in join(planned.fragments).defines
    )
    parts = [part for part in map(os.path.abspath, plan.context.prober.toolkits.used) if part not in defines]
    redirected = builder_paths.without_store(prefix.files, parts, places.prefix, scratch)
    files = {**prefix.files, **redirected, **licences.files}
    local = {os.getcwd(), os.path.abspath(layout.target()), os.path.abspath(layout.home())}
    naming = builder_paths.mentions(files, local - {"/", places.prefix})
    return replace(prefix, files=files), list(_diagnostics(sorted(redirected), naming, licences, places))


def _licences(prefix: Prefix, plan: Plan, origins: Origins) -> Licences:
    licences, built, keys = Licences(), plan.assembly.built, set(installed_keys(plan))
    targets = reachable(
        (target for target in built if target.key in keys), lambda target: libraries_of(built[target])
    )
    for package in dict.fromkeys(target.package for target in targets):
        found = plan.builder.found(package)
        if not found or (package.foreign and package.foreign.build):
            licences.add_package(package, is_own=plan.context.is_own(package))
        elif found.files:  # Its headers are compiled in, even if no file of it is copied.
            licences.add_files([min(found.files)])
    outputs = {target.output for target in targets}
    words = (
        word
        for action in plan.graph.actions
        if not outputs.isdisjoint(action.outputs)
        for word in action.words
    )
    archives = {word for word in words if libraries.is_static(word) and origins.is_copied(word)}
    licences.add_files(
        [*prefix.copied, *sorted(path for path in archives if not origins.is_in_project(path))]
    )
    return licences


def _diagnostics(
    redirected: list[str], naming: dict[str, str], licences: Licences, places: Places
) -> Iterator[Diagnostic]:
    for name in filter(libraries.is_shared, redirected):
        text = f"{name} now looks for its own files under {places.prefix}, and no longer in mcpy's store"
        yield diagnostic("note", "not-bundled", text, help="if it needs any, put them there with [install]")
    if naming:
        text, files = (
            "some files name a path of this machine",
            "\n".join(map(": ".join, sorted(naming.items()))),
        )
        help = "look for `${package.dir}` or `${gen}` in a define or a generated file"
        yield diagnostic("warning", "not-bundled", text, files=files, help=help)
    if licences.lacking:
        text = f"no licence was found for {', '.join(sorted(licences.lacking))}"
        yield diagnostic(
            "warning", "not-bundled", text, help='list it under [install], as "share/licenses/NAME"'
        )
