"""Refuse a graph that ninja would reject, or would run wrongly."""

from __future__ import annotations

from collections.abc import Sequence

from mcpy.errors import Error, nearest
from mcpy.graph.action import Action, Batch, Graph
from mcpy.lang.ordering import needs_first
from mcpy.reads import Reads


def check(graph: Graph, build_dir: str, reads: Reads) -> None:
    makers: list[Action | Batch] = [*graph.actions, *graph.batches]
    made_by: dict[str, int] = {}
    for index, maker in enumerate(makers):
        outputs = maker.outputs if isinstance(maker, Action) else maker.objects
        for path in made_by.keys() & outputs:
            raise _duplicate(path, makers[made_by[path]].at, maker.at)
        made_by.update(dict.fromkeys(outputs, index))
    for path in made_by.keys() & graph.written:
        raise _duplicate(path, makers[made_by[path]].at, "ctx.write")

    # The graph of makers, each known by its index, and of aliases.
    needs: dict[int | str, Sequence[int | str]] = {
        alias: list({made_by.get(path, path): 0 for path in paths}) for alias, paths in graph.aliases.items()
    }
    for index, maker in enumerate(makers):
        paths = (*maker.command.inputs, *(maker.sources if isinstance(maker, Batch) else ()))
        _check_names((*paths, *maker.command.outputs), maker.at)
        for path in maker.command.inputs:
            if path not in made_by and not reads.is_file(path):
                raise _missing(
                    path, maker.at, [each for each in made_by if each.startswith(build_dir + "/gen")]
                )
        needs[index] = [
            *sorted({made_by[path] for path in made_by.keys() & paths}),
            *filter(None, [maker.after]),
        ]

    def label(node: int | str) -> str:
        maker = makers[node] if isinstance(node, int) else None
        if isinstance(maker, Batch):
            return f"{maker.rule} {maker.sources[0]}"
        return maker.label if maker else "(waits for)"

    needs_first(list(needs), lambda node: needs.get(node, ()), "actions", label)


def _check_names(paths: Sequence[str], at: str) -> None:
    def has_control(text: str) -> bool:
        return "\t" in text or "\n" in text or "\r" in text

    if has_control("".join(paths)):
        name = next(filter(has_control, paths))
        raise Error("path-unsupported", f"{name!r} has a tab or a line break in it", at=at, help="rename it")


def _duplicate(path: str, first: str, second: str) -> Error:
    problem = f"two actions write {path}"
    return Error("duplicate-output", problem, first=first, second=second, help="give one another output")


def _missing(path: str, at: str, generated: list[str]) -> Error:
    close = nearest(path, generated)
    return Error(
        "input-missing",
        f"{path} is an input, but it is not a file and no action writes it",
        at=at,
        help=f"did you mean {close}?" if close else "correct the path; for a directory, use a glob: DIR/**",
    )
