"""What someone who uses a library without mcpy needs: its headers, its flags, and all that it links."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpy.manifest.raw_settings import Layer
from mcpy.manifest.settings import Settings
from mcpy.manifest.targets import TargetSpec
from mcpy.packs.units import Library
from mcpy.plan import links
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.settings import join
from mcpy.plan.target_actions import PlannedTargets
from mcpy.plan.targets import Target
from mcpy.platform.libraries import OUTPUT_NAMES


class Interface(NamedTuple):
    # The settings for compiling, with only the project's own `include_dirs`; and for linking, after the
    # libraries.
    settings: Settings
    libraries: Sequence[Library]


def device_archive(context: PlanContext) -> Target:
    """Return one sealed archive of the installed static libraries, whose user does no device link.

    With an archive for each library, two that share a dependency would clash.
    """
    package = context.members[context.installing[0]].package
    name, held = (
        f"{package.name}-device-code",
        tuple(target for target in _installed(context) if target.kind == "lib"),
    )
    spec = TargetSpec(name, "lib", Layer("mcpy install", lists={"deps": ()}, sources=()))
    output = f"{context.config.dir.path}/{OUTPUT_NAMES['lib'].format(name)}"
    return Target(name, package, spec, output, (spec.layer,), sealed=True, holds=held)


def _installed(context: PlanContext) -> list[Target]:
    return [library for name in context.installing for library in context.members[name].libraries()]


def interfaces(
    context: PlanContext, builder: GraphBuilder, assembly: PlannedTargets, archive: Target
) -> dict[Target, Interface]:
    """Return the interface of each library that is being installed. `archive` is the `device_archive`."""
    if refusal := next(filter(None, map(assembly.refused.get, _installed(context))), None):
        raise refusal
    found = {}
    sealed = [Library(archive.output, False, False, ())] if assembly.built[archive].contents else []
    for target in _installed(context):
        link, exported = links.interface(context, builder, target, assembly.built), assembly.exports[target]
        settings = join(exported)
        outside = {
            path for fragment in exported if fragment.external for path in fragment.settings.include_dirs
        }
        system = [*map(os.path.abspath, sorted(outside)), *settings.system_include_dirs]
        settings = replace(
            settings,
            include_dirs=tuple(dict.fromkeys(path for path in settings.include_dirs if path not in outside)),
            system_include_dirs=tuple(dict.fromkeys(system)),
            ldflags=link.settings.ldflags,
            libs=link.settings.libs,
            run_paths=link.settings.run_paths,
        )
        found[target] = Interface(settings, [*(sealed if target.kind == "lib" else ()), *link.libraries])
    return found
