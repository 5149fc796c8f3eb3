"""The files that a target needs beside it when it runs: its data, and the link for its soname."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from mcpy.manifest.raw_settings import Item
from mcpy.packs.command_words import File, Output
from mcpy.plan import actions
from mcpy.plan.commands import expand_command
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.scope import Scope
from mcpy.platform import commands
from mcpy.resolve.package import Package


def declare(context: PlanContext, builder: GraphBuilder, package: Package) -> None:
    for target in context.members[package.name].targets.values():
        directory, file = os.path.split(target.output)
        steps = [
            (f"copy {name}", expand_command(commands.copy(File(path), Output(f"{directory}/{name}"))))
            for path, name in named_matches(target.spec.data, Scope.of(context, target))
        ]
        if target.spec.soversion:
            link = commands.symlink(file, Output(f"{directory}/{target.soname}"))
            steps.append((f"name {target.soname}", expand_command(link, inputs=[target.output])))
        for title, command_line in steps:
            actions.declare(
                context, builder, package, command_line.action("artifact", title, "data"), [target]
            )


def named_matches(
    globs: Sequence[Item], scope: Scope, generated: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    """Yield each file that the globs match, and its copy's name: its path from the first wildcard on."""
    kept = set(scope.matches(globs, needed=True, generated=generated))
    for item in globs if kept else ():
        for pattern in scope.paths([item]) if not item.text.startswith("!") else ():
            before_wildcard = os.path.dirname(re.split(r"[*?{]", pattern)[0])
            for path in sorted(kept.intersection(scope.matches([item], needed=False, generated=generated))):
                yield path, os.path.relpath(path, before_wildcard or ".")
