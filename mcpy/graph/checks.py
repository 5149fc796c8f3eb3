"""Refuse a graph that ninja would reject, or would run wrongly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from mcpy.base.errors import Error, nearest
from mcpy.base.layout import BuildDir
from mcpy.base.reads import Reads
from mcpy.lang.dependency_order import needs_first
from mcpy.model.graph import Action, Graph, files_of


def check(graph: Graph, build: BuildDir, reads: Reads) -> None:
    # Each run of `Graph.similar_runs` is checked as one node, which is known by its index.
    runs = graph.similar_runs
    made_by: dict[str, int] = {}
    for index, actions in enumerate(runs):
        files = files_of(actions)
        count = len(made_by) + len(files)
        made_by.update(dict.fromkeys(files, index))
        if len(made_by) < count:
            counts = Counter(path for run in runs for path in files_of(run))
            raise _duplicate(next(path for path in files if counts[path] > 1), graph)
    for path in made_by.keys() & graph.written:
        raise _duplicate(path, graph)

    needs: dict[int | str, Sequence[int | str]] = {
        alias: list(dict.fromkeys(made_by.get(path, path) for path in paths))
        for alias, paths in graph.aliases.items()
    }
    for index, actions in enumerate(runs):
        first = actions[0]
        inputs = [*first.inputs, *[action.inputs[0] for action in actions[1:] if action.inputs]]
        _check_names([*inputs, *first.outputs], first.at)
        _check_inputs(first, made_by, build, reads)
        makers = {made_by[path] for path in made_by.keys() & [*inputs, first.dyndep]}
        needs[index] = [*sorted(makers), first.after] if first.after else sorted(makers)

    def label(node: int | str) -> str:
        return runs[node][0].label if isinstance(node, int) else "(waits for)"

    needs_first(list(needs), lambda node: needs.get(node, ()), "actions", label)


def _check_names(paths: Sequence[str], at: str) -> None:
    def has_break(text: str) -> bool:
        return "\t" in text or "\n" in text or "\r" in text

    if has_break("".join(paths)):
        problem = f"{next(filter(has_break, paths))!r} has a tab or a line break in it"
        raise Error("path-unsupported", problem, at=at, help="rename it")


def _check_inputs(action: Action, made_by: Mapping[str, int], build: BuildDir, reads: Reads) -> None:
    # A compile's source was found by a glob, or is generated.
    for path in action.inputs[1:] if action.is_per_source else action.inputs:
        if path not in made_by and not reads.is_file(path):
            close = nearest(path, [path for path in made_by if path.startswith(build.gen(""))])
            help = "correct the path; for a directory, use a glob: DIR/**"
            raise Error(
                "input-missing",
                f"{path} is an input, but it is not a file and no action writes it",
                at=action.at,
                help=f"did you mean {close}?" if close else help,
            )


def _duplicate(path: str, graph: Graph) -> Error:
    writers = [action for action in graph.actions for file in action.files if file == path]
    if path == writers[0].stamp:  # One action is declared twice. Its stamp means nothing to its author.
        path = next(iter(writers[0].outputs), f"the result of `{writers[0].label}`")
    first, second, *_ = [*(f"{action.at} ({action.label})" for action in writers), "ctx.write"]
    help = "give one another output"
    if writers[1:] and writers[0].at == writers[1].at:
        help = "one declaration makes both: give each a name of its own, as with a value from `each`"
    if first == second:
        first, second = f"{first}, twice", ""
    return Error("duplicate-output", f"two actions write {path}", first=first, second=second, help=help)
