"""A parsed `build`, `run` or `test`. It is cached by its words, since loading the parser takes long."""

import os
import sys

from mcpy.base import cache, layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Result
from mcpy.base.values import Value
from mcpy.cli.terminal import Terminal
from mcpy.manifest import roots
from mcpy.model.request import Options, Request


class Invocation(Value):
    verb: str
    # The directory from which to look for the project.
    start: str
    request: Request
    options: Options
    names: list[str]
    json: bool
    quiet: bool

    def perform(self, passed_on: list[str], terminal: Terminal) -> Result:
        terminal.structured, terminal.quiet = self.json, self.quiet
        if self.verb == "test":
            from mcpy.verbs.test import test

            return test(self.start, self.request, self.options, self.names, passed_on, terminal)
        if self.verb == "run":
            from mcpy.verbs.run import run

            return run(self.start, self.request, self.options, self.names, passed_on, terminal)
        from mcpy.verbs.build import build

        return build(self.start, self.request, self.options, self.names, terminal)


def recall(words: list[str]) -> Invocation | None:
    # A wrong guess at the root costs only time: an entry is used only for exactly these words.
    try:
        root = roots.find_root(words[words.index("-C") + 1] if "-C" in words[:-1] else ".")
    except Error:
        return None  # A verb that needs the root will say what is wrong with it.
    entry = cache.load(_path(root, words), _key(words)) if root else None
    if entry is None or not entry.holds():
        return None
    fields, request, options = entry.value
    return Invocation(**fields, request=Request(**request), options=Options(**options))


def keep(words: list[str], invocation: Invocation) -> None:
    """Cache `invocation` by its words, but only in a planned project, so a refusal leaves no `target/`."""
    root = roots.find_root(invocation.start)
    if root and os.path.isdir(state := layout.shared_state(root)) and not os.path.islink(state):
        fields = dict(vars(invocation))
        value = (fields, vars(fields.pop("request")), vars(fields.pop("options")))
        # Another version of mcpy may read the same words differently.
        reads = Reads()
        reads.watch(__file__)
        cache.save(_path(root, words), _key(words), value, reads.seen)


def _path(root: str, words: list[str]) -> str:
    return f"{layout.shared_state(root)}/call-{records.name_for([os.getcwd(), words])}"


def _key(words: list[str]) -> object:
    return [os.getcwd(), words, sys.executable, __file__]
