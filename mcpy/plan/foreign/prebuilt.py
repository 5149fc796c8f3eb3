"""Use headers and libraries that are built already, in a directory of their own, as a dependency."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mcpy.base.errors import Error, suggest
from mcpy.lang.accel import Accel, Backend
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.settings import Settings
from mcpy.model.toolkits import is_within
from mcpy.packs import user_code
from mcpy.packs.hook_results import Code
from mcpy.packs.pack import Pack
from mcpy.plan.context import PlanContext
from mcpy.plan.foreign.found import Found
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.platform import libraries
from mcpy.resolve.package import Package


def prebuilt(context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency) -> Found:
    ctx, root = PackContext(context, builder, package, dependency.at), os.path.abspath(package.dir)
    if not ctx.exists(root):
        raise Error("dependency-missing", f"there is no directory {root}", help="correct `prebuilt`")
    if dependency.accel is not None:
        _check_covered(context, builder, dependency, dependency.accel)
    includes = dependency.include_dirs or [name for name in ["include"] if ctx.exists(name)]
    files = map(str, ctx.glob("{.,lib,lib64}/lib*", root))
    return Found(tree_settings(dependency, [os.path.join(root, include) for include in includes], files), "")


def tree_settings(dependency: Dependency, includes: Sequence[str], files: Iterable[str]) -> Settings:
    found: dict[str, str] = {}
    # A shared library wins over an archive, and a short name over a numbered one.
    for path in sorted(files, key=lambda path: (libraries.is_static(path), len(path), path)):
        if name := libraries.name_of(path):
            found.setdefault(name, path)
    for name in set(dependency.libs or ()) - found.keys():
        raise Error("dependency-missing", f"`{dependency.name}` has no lib{name}", help=suggest(name, found))
    for directory in (include for include in includes if not os.path.isdir(include)):
        raise Error("dependency-missing", f"there is no directory {directory}", help="correct `include_dirs`")
    libs = [found[name] for name in (sorted(found) if dependency.libs is None else dependency.libs)]
    archives = [path for path in libs if libraries.is_static(path)]
    # Archives in no stated order may need each other, so they are repeated until any chain is covered.
    repeats = [path for _ in archives[1:] for path in archives] if dependency.libs is None else []
    return Settings(
        system_include_dirs=tuple(map(os.path.abspath, includes)),
        defines=dependency.defines,
        libs=(*libs, *repeats),
        run_paths=tuple({os.path.dirname(path): None for path in libs if path not in archives}),
    )


def _check_covered(context: PlanContext, builder: GraphBuilder, dependency: Dependency, has: Accel) -> None:
    config = context.config
    shared = [(backend, config.backends[backend.name]) for backend in has if backend.name in config.backends]
    lacking = [] if shared else [backend.name for backend in config.accel]
    for backend, pack in shared:
        builder.use_backend(backend.name)
        with user_code.pack_blamed(pack.name):
            lacking += [arch for arch in config.archs(pack) if not covers(pack, backend, arch)]
        if (
            backend.version
            and pack.version
            and not is_within(pack.version, backend.version.partition(".")[0])
        ):
            lacking.append(f"{backend.name}{pack.version}")
    if lacking:
        raise Error(
            "accel-mismatch",
            f"the prebuilt `{dependency.name}` has no code for {', '.join(lacking)}",
            has=str(has) or "no accelerator",
            build=config.describe(),
            help="build for what it has, or use a build of it that covers this one",
        )


def covers(pack: Pack, has: Backend, wanted: str) -> bool:
    """Whether a library built for `has` runs wherever the build's code for `wanted` is meant to."""
    own = pack.architectures(has)
    if has.bare or wanted in own:
        return True
    # A floor that stands for no code of its own is a promise about all later architectures.
    promises = has.floor and not pack.architectures(replace(has, archs=()))
    if promises and pack.rank(wanted) >= pack.rank(has.floor):
        return True

    def runs(arch: str, device: str) -> bool:
        return pack.suits(Code(arch, "machine", 0, 0), device)

    # A name that is no card's, such as that of portable code, is meant for every card that it suits.
    cards = set(pack.cards.values())
    devices = [wanted, *(card for card in cards if wanted not in cards and runs(wanted, card))]
    return all(any(runs(arch, device) for arch in own) for device in devices)
