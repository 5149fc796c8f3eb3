"""Use an installed Python distribution as a dependency, as a pack describes it or as its files suggest."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from pathlib import Path

from mcpy.base.errors import Error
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

# `Distribution.files` would look at each file, and some distributions have ten thousand.
_ASK = """
import sys
sys.path[:] = sys.argv[2:] + [each for each in sys.path if each]
import csv, importlib.metadata, json
found = importlib.metadata.distribution(sys.argv[1])
record = found.read_text("RECORD")
files = [row[0] for row in csv.reader(record.splitlines()) if row] if record else found.files or ()
print(json.dumps([found.version, str(found.locate_file("")), list(map(str, files))]))
"""


def find(context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency) -> Found:
    found = _ask(PackContext(context, builder, package, dependency.at), context, dependency.location)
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
        return Found(tree_settings(dependency, includes, files), found.version)

    context.prober.probe(pack)
    with user_code.pack_blamed(pack.name):
        settings = pack.describe(PackContext(context, builder, package, pack), found)
    # What the manifest says comes before what the pack knows.
    written = tree_settings(dependency._replace(libs=dependency.libs or ()), includes, files)
    if dependency.include_dirs:
        settings = replace(settings, system_include_dirs=written.system_include_dirs)
    if dependency.libs is not None:
        settings = replace(settings, libs=written.libs, run_paths=written.run_paths)
    settings += Settings(defines=dependency.defines) + python_modules.headers(context, builder)
    return Found(settings, found.version)


def _ask(ctx: PackContext, context: PlanContext, name: str) -> Distribution:
    program = python_modules.program(context)
    ctx.env("PYTHONPATH")
    for directory in context.sites:
        ctx.watch(directory)
    answer = ctx.run([program, "-c", _ASK, name, *context.sites], check=False, env=python_modules.LOCALE)
    if answer.returncode:
        help = f"install it: {program} -m pip install {name}"
        if context.for_wheel or context.sites:
            help = "list it in `requires` under [build-system] or, for a build with no isolation, install it"
        raise Error("dependency-missing", f"{program} has no distribution `{name}`", help=help)
    version, site, files = json.loads(answer.stdout)
    ctx.watch(site)
    return Distribution(name.lower(), version, Path(site), tuple(files), program)
