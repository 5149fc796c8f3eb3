"""Use an installed Python distribution as a dependency, as a pack describes it or as its files suggest."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from mcpy.base.errors import Error
from mcpy.configure.installed_distributions import find_distribution
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.hook_results import Distribution
from mcpy.plan import python_modules
from mcpy.plan.context import PlanContext
from mcpy.plan.foreign.found import Found
from mcpy.plan.foreign.prebuilt import tree_settings
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.resolve.package import Package
from mcpy.toolkits import header_store


def find(context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency) -> Found:
    found = _installed(PackContext(context, builder, package, dependency.at), context, dependency.location)
    builder.add_distribution(found)
    guessed = sorted(
        {file.partition("/include/")[0] + "/include" for file in found.files if "/include/" in file}
    )
    includes = [os.path.join(found.site, directory) for directory in dependency.include_dirs or guessed]
    files = (
        os.path.join(found.site, file) for file in found.files if re.search(r"(^|/)lib(64)?/[^/]*$", file)
    )
    pack = context.packs.for_distribution(found.name)
    if pack is None:
        settings = _with_lasting_headers(context, tree_settings(dependency, includes, files), found.site)
        return Found(settings, found.version, distribution=found.name)

    context.prober.probe(pack)
    with user_code.pack_blamed(pack.name):
        settings = pack.describe(PackContext(context, builder, package, pack), found)
    # What the manifest says comes before what the pack knows.
    written = tree_settings(dependency._replace(libs=dependency.libs or ()), includes, files)
    if dependency.include_dirs:
        settings = replace(settings, system_include_dirs=written.system_include_dirs)
    if dependency.libs is not None:
        settings = replace(settings, libs=written.libs, run_paths=written.run_paths)
    settings = _with_lasting_headers(context, settings, found.site)
    settings += Settings(defines=dependency.defines) + python_modules.headers(context, builder)
    return Found(settings, found.version, distribution=found.name)


def _installed(ctx: PackContext, context: PlanContext, name: str) -> Distribution:
    if found := find_distribution(ctx, name, context.sites):
        return found
    program = python_modules.program(context)
    help = f"install it: {program} -m pip install {name}"
    if context.for_wheel or context.sites:
        help = "list it in `requires` under [build-system] or, for a build with no isolation, install it"
    raise Error("dependency-missing", f"{program} has no distribution `{name}`", help=help)


def _with_lasting_headers(context: PlanContext, settings: Settings, site: Path) -> Settings:
    """Return the settings with, for a wheel, the store's copies of the header directories under `site`."""
    if not context.for_wheel:
        return settings
    inside = f"{site}/"
    named = [*settings.system_include_dirs, *settings.host_flags]
    copies: dict[str, str] = {}
    for directory in sorted({word[word.index(inside) :] for word in named if inside in word}):
        if os.path.isdir(directory) and not f"{directory}/".startswith(tuple(copies)):
            copies[f"{directory}/"] = f"{header_store.lasting_copy(directory)}/"

    def moved(word: str) -> str:
        old = next((directory for directory in copies if directory in f"{word}/"), None)
        return f"{word}/".replace(old, copies[old])[:-1] if old else word

    return replace(
        settings,
        system_include_dirs=tuple(map(moved, settings.system_include_dirs)),
        host_flags=tuple(map(moved, settings.host_flags)),
    )
