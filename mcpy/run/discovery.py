"""The files that an action turns out to depend on, and that ninja is never told of.

Linkers and assemblers list what they read, but with temporary files among them, which ninja would take for
missing inputs. So mcpy reads those lists after the run, keeps them in the ledger, and watches the files.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from mcpy.base import depfiles, records
from mcpy.base.layout import shorten
from mcpy.lang.ordering import reachable
from mcpy.model.graph import Action
from mcpy.platform import libraries

# The assembler's `.incbin "NAME"` and `.include "NAME"`, also inside a C string, or as `INCBIN(x, "NAME")`.
_EMBEDS = re.compile(rb'(?:incbin|INCBIN|\.include)[^"\n]*"([^"\\\n]+)')
_STRING = re.compile(rb'(?="([^"\\\n\0]+)")')


def read_by(action: Action, outputs: Container[str]) -> list[str]:
    """What it read in its last run, besides its inputs and its depfile's. `outputs` are all actions'."""
    known = {*action.inputs, *action.command.joined, *action.files}
    paths = _listed(action.fill(action.also_read), known) if action.also_read else []
    if action.command.rule:
        # Not every assembler can be asked, so the source's text is searched too.
        sources = [action.inputs[0], *action.command.joined]
        places = (".", *map(os.path.dirname, sources), *action.command.search)
        paths += reachable(sources, lambda path: _embedded(path, places))
    archives = [path for path in (*paths, *action.inputs) if libraries.is_static(path)]
    paths += [member for path in archives for member in libraries.thin_members(path)]
    # A linker also opens the shared libraries that its inputs need, but takes nothing from them.
    return [
        path
        for path in dict.fromkeys(map(_spelled, paths))
        if path not in known and not (path in outputs and libraries.is_shared(path))
    ]


def by_products(compiles: Iterable[Action], started: int) -> dict[str, list[str]]:
    """What compiles wrote unasked since ninja `started`, by key: such as `a.c.dwo` beside `a.c.o`."""
    by_directory: dict[str, dict[str, Action]] = defaultdict(dict)
    for action in compiles:
        by_directory[os.path.dirname(action.key)][os.path.splitext(action.key)[0]] = action
    found = defaultdict(list)
    for directory, by_stem in by_directory.items():
        for name in os.listdir(directory) if os.path.isdir(directory) else ():
            path = f"{directory}/{name}"
            maker = by_stem.get(os.path.splitext(path)[0])
            if maker and path not in maker.files and os.lstat(path).st_ctime_ns >= started:
                found[maker.key].append(path)
    return found


def embedded_names(text: bytes) -> list[str]:
    """A macro may put the name after `.incbin`, so in a source that has that word, any string may be one."""
    names = _STRING.findall(text) if b".incbin" in text else []
    return [os.fsdecode(name) for name in (*_EMBEDS.findall(text), *names)]


def _listed(report: str, known: set[str]) -> list[str]:
    def is_file(path: str) -> bool:
        return path in known or os.path.isfile(path)

    names = depfiles.parse(os.fsdecode(records.read(report) or b""), is_file)
    return [name for name in names if name not in known and is_file(name)]


def _embedded(path: str, places: Iterable[str]) -> Iterator[str]:
    for name in embedded_names(records.read(path) or b""):
        yield from filter(os.path.isfile, (_spelled(os.path.join(place, name)) for place in places))


def _spelled(path: str) -> str:
    """As the graph has it, unless a `..` follows a link, so that the shorter name is another file's."""
    short = shorten(path)
    return path if "/../" in path and os.path.realpath(short) != os.path.realpath(path) else short
