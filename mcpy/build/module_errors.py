"""Errors that say what to do when a compile fails at an `import`, since compilers say little of why."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from mcpy.base import records
from mcpy.base.errors import Error
from mcpy.cfamily import syntax
from mcpy.configure.registry import HOST
from mcpy.model.graph import Action, Graph
from mcpy.plan.modules.collate import declaring

_SETTING = f"{HOST}.modules = true"


def explain(failures: Mapping[str, Sequence[str]], graph: Graph) -> Error | None:
    """Return an error that explains a failure caused by modules, or None.

    `failures` has what each failed command printed, by its label or by its outputs.
    """
    for action in (action for action in graph.actions if action.is_per_source):
        lines = failures.get(action.label) or failures.get(" ".join(action.files))
        if lines and action.role == "scan":  # A scanner's messages do not quote the source.
            lines = os.fsdecode(records.read(action.inputs[0]) or b"").splitlines()
        for line in filter(None, map(syntax.MODULE_LINE.match, lines or ())):
            if error := _explained(action, line, graph):
                return error
    return None


def _explained(action: Action, line: re.Match[str], graph: Graph) -> Error | None:
    source, rule = action.inputs[0], action.command.rule
    problem = f"{source} has `{line['text']}`"
    if line["header"]:
        return Error("module-unsupported", problem, help="include that header: mcpy builds no header units")
    if action.dyndep or not rule:
        return None
    if rule != HOST:
        return Error(
            "module-unsupported",
            f"{problem}, and the {rule} compiler cannot use modules",
            help="declare what this file defines and needs in a header. Include that here, and in a module\n"
            "between `module;` and `export module NAME;`. The module can then export or call it",
        )
    sources = {action.inputs[0]: action.at for action in graph.actions if action.command.rule == HOST}
    setting = 'standard = "c++20" or later under [package]'
    if provider := line["name"] and declaring(line["name"], sources):
        return Error(
            "module-missing",
            f"{source} imports `{line['name']}`, which {action.at} cannot see",
            found=f"{provider}, in {sources[provider]}",
            help=f"the importer must have that library in `deps`, and {setting};\n"
            f"the library must have a source with a module's extension, or {_SETTING}",
        )
    help = f"set {_SETTING} under [build], and {setting}"
    return Error("module-unsupported", f"{problem}, and {action.at} is built without modules", help=help)
