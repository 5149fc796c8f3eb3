"""Use a CMake package or project as a dependency.

A small project links programs to the wanted targets, and CMake's file API reports how.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from mcpy.base.layout import shorten
from mcpy.configure.registry import HOST
from mcpy.machine.tools import Tool
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.command_words import File
from mcpy.packs.hook_results import Lookup
from mcpy.packs.pack import Context
from mcpy.plan.context import PlanContext
from mcpy.plan.foreign import cmake_configure, cmake_consumer, cmake_file_api
from mcpy.plan.foreign.found import Found
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.settings import Evaluator
from mcpy.platform import libraries, ninja
from mcpy.resolve.package import Package

NAMES = ("cmake", Path(sys.executable).with_name("cmake"))
_NINJA = ninja.program()
_COMPILER = re.compile(r"CMAKE_(\w+?)(?<!_HOST)_COMPILER")
# CMake or its pkg-config obeys these variables although no script names them. The first group hold paths.
_PATH_VARIABLES = (
    *("CMAKE_PREFIX_PATH", "CMAKE_INCLUDE_PATH", "CMAKE_LIBRARY_PATH", "CMAKE_PROGRAM_PATH"),
    *("PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"),
)
_OTHER_VARIABLES = ("CMAKE_TOOLCHAIN_FILE", "PKG_CONFIG_SYSROOT_DIR")


def find(context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency) -> Found:
    ctx = PackContext(context, builder, package, dependency.at)
    cmake = ctx.need_tool("CMAKE", *NAMES, help="install CMake 3.20 or later")
    return ask(context, builder, package, dependency, cmake)


def ask(
    context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency, cmake: Tool
) -> Found:
    ctx = PackContext(context, builder, package, dependency.at)
    home = Path(context.config.dir.foreign, package.name).absolute()
    source = str(ctx.dir) if dependency.build else ""
    defines = _pack_defines(context, builder, package)
    languages = sorted({found[1] for key in defines if (found := _COMPILER.fullmatch(key))} - {"C", "CXX"})
    defines = {
        "CMAKE_MAKE_PROGRAM": _NINJA,
        "CMAKE_BUILD_TYPE": "Debug" if context.profile.opt == "0" else "Release",
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_BUILD_RPATH": libraries.ORIGIN,
        "MCPY_LANGUAGES": ";".join(languages),
        "MCPY_TARGETS": ";".join(dependency.targets),
        "MCPY_COMPONENTS": ";".join(dependency.components),
        **({"MCPY_SOURCE": source} if source else {"MCPY_PACKAGE": dependency.location}),
        **defines,
        **_offer_defines(context, builder, package, dependency, languages),
    }
    for name, _, value in (define.partition("=") for define in dependency.defines):
        # Flags come after the build's own, which may be a sanitizer's or lead to a toolkit's libraries.
        before = f"{defines[name]} " if name.endswith("_FLAGS") and defines.get(name) else ""
        defines[name] = before + value.replace("${package.dir}", os.path.abspath(dependency.base))
    searched = (*_PATH_VARIABLES, f"{dependency.location}_ROOT", f"{dependency.location}_DIR")
    env = {name: os.pathsep.join(map(str, ctx.env_paths(name))) for name in searched if ctx.env(name)}
    env.update({name: ctx.env(name) for name in _OTHER_VARIABLES if ctx.env(name)})
    for key in [*defines]:
        if variable := cmake_configure.VARIABLE.fullmatch(key):
            env[variable[1]] = defines.pop(key)
    tools = builder.findings.tools.values()
    seen = cmake_configure.configure(ctx, cmake, home, defines, env, tools)
    # What is in the store never changes, and checking all its scripts would slow every build.
    stored = tuple(f"{prefix.dir}/" for prefix in context.prefixes.values())
    context.reads.seen.update({key: value for key, value in seen.items() if not key[1].startswith(stored)})

    build = home / "build"
    settings = cmake_file_api.compile_settings(build, languages, device=bool(context.config.backends))
    settings += cmake_file_api.link_settings(build)
    for backend in context.config.backends if source else ():
        builder.use_backend(backend)
    if targets := cmake_file_api.needed_targets(build):
        made = [path for path in settings.libs if path.startswith(f"{build}/")]
        ctx = PackContext(context, builder, package, package.origin)
        settings += _declare_build(ctx, build, source, targets, made)
    version, names = (build / "version").read_text(), libraries.names_among(settings.libs)
    linked = tuple((build / "targets").read_text().split(";"))
    linked = names if linked == (cmake_consumer.FROM_VARIABLES,) else linked
    lookup = Lookup(dependency.location, version, dependency.components, linked, libs=names)
    return Found(settings, version, None if source else lookup)


def _pack_defines(context: PlanContext, builder: GraphBuilder, package: Package) -> dict[str, str]:
    """Return the defines that tell CMake of this build's compilers and architectures."""
    defines: dict[str, str] = {}
    for pack in (context.packs.get(HOST), *context.config.backends.values()):
        with user_code.pack_blamed(pack.name):
            ctx = PackContext(context, builder, package, pack)
            defines.update(pack.cmake_defines(ctx, context.config.archs(pack)))
    return defines


def _offer_defines(
    context: PlanContext,
    builder: GraphBuilder,
    package: Package,
    dependency: Dependency,
    languages: list[str],
) -> dict[str, str]:
    """Return the defines that let CMake find the offers in `deps`, which may each have their own prefix."""
    if not dependency.offers:
        return {}
    evaluator, ctx = Evaluator(context, builder), PackContext(context, builder, package, dependency.at)
    fragments = (evaluator.named_offer(name, dependency.at, public=True) for name in dependency.offers)
    offered = Settings.join(fragment.settings for group in fragments for fragment in group)
    # CMake does not look for a library's name with a version in it, and wheels ship only such names.
    links = Path(context.config.dir.gen(".offered"), package.name).absolute()
    for directory in offered.run_paths:
        for path in ctx.glob("lib*", directory):
            if libraries.is_shared(str(path)) and (name := libraries.name_of(str(path))):
                ctx.symlink(links / libraries.file_names(name)[0], path)
    headers = ";".join(dict.fromkeys((*offered.include_dirs, *offered.system_include_dirs)))
    places = [str(links), *(os.path.dirname(path) for path in offered.libs if os.path.isabs(path))]
    return {
        "CMAKE_LIBRARY_PATH": ";".join(dict.fromkeys(places)),
        "CMAKE_BUILD_RPATH": ";".join([libraries.ORIGIN, *dict.fromkeys(offered.run_paths)]),
        "CMAKE_INCLUDE_PATH": headers,
        **{
            f"CMAKE_{language}_STANDARD_INCLUDE_DIRECTORIES": headers for language in ("C", "CXX", *languages)
        },
    }


def _declare_build(ctx: Context, build: Path, source: str, targets: list[str], made: list[str]) -> Settings:
    """Declare the action that runs CMake's build, and return settings that depend on its outputs.

    `source` is the project's tree, or empty for an installed package.
    """
    script = File(Path(__file__).with_name("rebuild.py"))
    mark, depfile = str(build / "mcpy-generated"), str(build / "mcpy.d")
    outputs = [*dict.fromkeys(made), mark]
    ctx.action(
        role="source",
        name=f"cmake {ctx.name}",
        command=[sys.executable, "-IS", script, str(build), source, mark, depfile, _NINJA, *targets],
        inputs=[*(ctx.glob("**") if source else ()), build / "version"],
        outputs=outputs,
        depfile=depfile,
        raw_depfile=True,
        targets=[ctx.name],
    )
    return Settings(compile_inputs=(shorten(mark),), link_inputs=tuple(map(shorten, outputs[:-1])))
