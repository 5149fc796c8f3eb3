"""The stable ABIs that a target keeps to, and the action that checks the symbols of its linked file."""

from __future__ import annotations

import json
import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcpy.base import layout, records
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.capabilities import PythonPackages
from mcpy.packs.command_words import File
from mcpy.packs.hook_results import StableAbi
from mcpy.packs.options import make_options
from mcpy.packs.pack import capabilities_of
from mcpy.plan import links, python_modules
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.targets import Target
from mcpy.platform import commands, libraries, ninja


def stable_abis(context: PlanContext, builder: GraphBuilder, settings: Settings) -> dict[str, StableAbi]:
    """Return the ABIs that the packs' options among these settings choose, by the distribution's name."""
    found = {}
    for distribution in builder.distributions if settings.options else ():
        if pack := context.packs.for_distribution(distribution.name):
            ctx, options = (
                PackContext(context, builder, context.root, pack),
                make_options(pack, settings.options),
            )
            with user_code.pack_blamed(pack.name):
                for capability in capabilities_of(pack, PythonPackages):
                    if abi := capability.stable_abi(ctx, distribution, options):
                        found[distribution.name] = abi
    return found


def declare(
    context: PlanContext,
    builder: GraphBuilder,
    target: Target,
    settings: Settings,
    abis: Mapping[str, StableAbi],
    shared: Sequence[Target],
) -> None:
    """Declare the check of a target that has just been linked, and that loads the `shared` libraries."""
    file = target.output
    linked = [path for path in builder.link_of(file).inputs if libraries.is_shared(path)]
    own = [library.output for library in shared]
    shipped = [context.config.dir.for_wheel(file)] if links.is_linked_for_wheel(context, target) else []
    # `binaries.check_symbols` says what these mean.
    terms: dict[str, object] = {
        "file": file,
        "own": own,
        "shipped": shipped,
        "trusted": [os.path.abspath(layout.home()), *(str(each.site) for each in builder.distributions)],
        "linked": [path for path in linked if not path.startswith(context.config.dir.state)],
        "abis": [
            [f"the stable ABI of {name} {abi.since}", abi.libraries, sorted(abi.symbols)]
            for name, abi in abis.items()
        ],
    }
    inputs = [file, *own, *shipped]
    if target.spec.python:
        lax = [path for path in (file, *own) if libraries.allows_undefined(builder.link_of(path).words)]
        inputs.append(python := os.path.realpath(python_modules.interpreter(context).executable))
        terms |= {"python": python, "may_be_undefined": lax}
        if target.spec.abi3:
            terms["abi3"] = _python_abi(python_modules.stable_abi(settings))
    ctx = PackContext(context, builder, target.package, f"the target {target.key}", target)
    place = os.path.abspath(f"{context.config.dir.gen('.python')}/{records.digest(target.key)[:16]}.json")
    ctx.action(
        role="check",
        name=f"check symbols of {os.path.basename(file)}",
        command=[*commands.run_main("mcpy.binaries.check_symbols"), os.path.relpath(place)],
        inputs=[ctx.write(place, json.dumps(terms)), *map(os.path.abspath, inputs)],
    )
    if target.spec.abi3:
        read = [path for output in (file, *own) for path in builder.link_of(output).inputs]
        _check_foreign_builds(ctx, context.config.dir.foreign, read, python_modules.stable_abi(settings))


def _check_foreign_builds(ctx: PackContext, foreign: str, linked: Sequence[str], minor: int) -> None:
    """Declare a check of each dependency that CMake builds and that has one of the `linked` files."""
    files: dict[str, list[str]] = defaultdict(list)
    for path in (path for path in linked if path.startswith(f"{foreign}/")):
        files[Path(path).relative_to(foreign).parts[0]].append(os.path.abspath(path))
    script = File(Path(__file__).with_name("foreign") / "check_python_abi.py")
    for name, paths in files.items():
        build = os.path.abspath(f"{foreign}/{name}/build")
        ctx.action(
            role="check",
            name=f"check the ABI of {name}",
            command=[sys.executable, "-IS", script, ninja.program(), build, str(minor), name],
            inputs=paths,
        )


def _python_abi(minor: int) -> tuple[str, list[str]]:
    import abi3info  # type: ignore[import-untyped]

    items = [*abi3info.FUNCTIONS.items(), *abi3info.DATAS.items()]
    names = sorted(symbol.name for symbol, item in items if item.added.minor <= minor)
    return f"the stable ABI of Python 3.{minor}", names
