"""compile_commands.json, which tells editors how each source is compiled."""

from __future__ import annotations

import json
import os
import re
from itertools import repeat

from mcpy.model.compile_options import OBJECT, SOURCE
from mcpy.model.graph import Graph

_encode = json.JSONEncoder(ensure_ascii=False).encode


def render(graph: Graph, directory: str) -> bytes:
    source, object = _inside_quotes([SOURCE, OBJECT])
    placeholder = re.compile(f"({re.escape(source)}|{re.escape(object)})")
    runs = []
    for actions in graph.similar_runs:
        command = actions[0].command
        if command.editor or actions[0].generates_code:
            # The entry is encoded once for all actions that share the command, which is many times quicker.
            arguments = command.editor or command.words
            entry = _encode(
                {
                    "directory": directory,
                    "file": command.editor_file,
                    "output": OBJECT,
                    "arguments": arguments,
                }
            )
            files = {
                source: _inside_quotes([*command.joined, *(action.inputs[0] for action in actions)]),
                object: _inside_quotes(
                    [*(actions[0].key for _ in command.joined), *(action.key for action in actions)]
                ),
            }
            columns = [files.get(piece) or repeat(piece) for piece in placeholder.split(entry)]
            runs.append(os.fsencode(",\n".join(map("".join, zip(*columns, strict=False)))))
    return b"[\n%b\n]\n" % b",\n".join(runs)


def _inside_quotes(texts: list[str]) -> list[str]:
    whole = "".join(texts)
    if whole.isprintable() and '"' not in whole and "\\" not in whole:  # As usual, nothing needs escaping.
        return texts
    return [text[1:-1] for text in map(json.encoder.encode_basestring, texts)]
