"""Write a graph into its build directory: for mcpy's later builds, and for other tools."""

from __future__ import annotations

import os

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import Reads
from mcpy.graph import compile_commands, ninja, store
from mcpy.model.graph import Graph


def save(graph: Graph, build: BuildDir, reads: Reads) -> None:
    store.save(build.graph, graph)
    reads.wrote(build.graph)


def export(graph: Graph, build: BuildDir, schedule: ninja.Schedule, reads: Reads) -> None:
    """Write the whole graph as `build.ninja`, and its compiles as `compile_commands.json`."""
    records.write_if_changed(build.ninja_file, os.fsencode(ninja.render(graph, build, schedule)))
    records.write_if_changed(build.compile_commands, compile_commands.render(graph, os.getcwd()))
    reads.wrote(build.ninja_file)
    reads.wrote(build.compile_commands)
