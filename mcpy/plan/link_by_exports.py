"""Make links depend only on shared libraries' exports. An action that runs the result depends on all."""

from __future__ import annotations

from mcpy.base.layout import BuildDir
from mcpy.model.graph import Action
from mcpy.packs.units import Link
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.platform import commands


def by_exports(action: Action, link: Link, builder: GraphBuilder, build: BuildDir) -> Action:
    """Return the link action, made to depend on its shared libraries' exports.

    The link of a shared library also writes the file of its own exports.
    """
    # A library that a flag names may be read whole.
    loaded = [
        library.path for library in link.libraries if library.shared and builder.has_exports(library.path)
    ]
    replaced = {path: build.exports(path) for path in loaded if path not in link.settings.link_inputs}
    if replaced and link.kind != "lib":
        builder.add_loaded(link.output, loaded)
        action = action._replace(inputs=tuple(replaced.get(path, path) for path in action.inputs))
    if link.kind != "shared":
        return action
    builder.add_exports(link.output)
    then = (*commands.run_main("mcpy.binaries.exports"), link.output, file := build.exports(link.output))
    return action._replace(
        outputs=(*action.outputs, file), command=action.command._replace(then=then), restat=True
    )
