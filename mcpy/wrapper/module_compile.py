"""Run a compile with modules. An interface file that comes out the same recompiles no importer."""

import os
import sys

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.model.compile_options import INTERFACE, MODULE_MAP, InterfaceOptions
from mcpy.wrapper import journal, spawn
from mcpy.wrapper.config import Job


def make(job: Job, interface: InterfaceOptions, build: BuildDir) -> int:
    # Each output has a pattern for the dates in it. The two are one file if the compile generates no code.
    outputs = {job.object: "", job.fill(interface.file): interface.dates}
    old = {path: f"{job.scratch}/old{number}" for number, path in enumerate(outputs) if os.path.exists(path)}
    for path, aside in old.items():
        os.replace(path, aside)

    if interface.is_shared:
        from mcpy.wrapper import std_module_cache

        done = std_module_cache.cached_compile(job, build, lambda: _compile(job, build))
    else:
        done = _compile(job, build)
    sys.stdout.buffer.write(done.output)
    sys.stdout.flush()

    same = [path for path, aside in old.items() if not done.status and _are_alike(path, aside, outputs[path])]
    for path in same:
        os.replace(old[path], path)
    outcome = journal.SAME if job.object in same else journal.NEW
    journal.add(
        build.journal, job.object, journal.JournalEntry(outcome=outcome, peak=done.peak, retried=done.retried)
    )
    return done.status


def _compile(job: Job, build: BuildDir) -> spawn.ProcessResult:
    done = spawn.run_within_memory(job.command, [], os.environ, f"{job.scratch}/output", build)
    # Modules' files are dropped from the depfile. ninja trusts the last run's, and would find a cycle when
    # two modules swap roles.
    if text := os.fsdecode(records.read(depfile := job.fill(job.compile.depfile)) or b""):

        def is_module_file(word: str) -> bool:
            return word.startswith(build.path + "/") and word.endswith((INTERFACE, MODULE_MAP))

        target, colon, files = text.partition(":")
        lines = (
            " ".join(word for word in line.split(" ") if not is_module_file(word))
            for line in files.split("\n")
        )
        records.write_if_changed(depfile, os.fsencode(target + colon + "\n".join(lines)))
    return done


def _are_alike(new: str, old: str, dates: str) -> bool:
    if not os.path.exists(new) or os.path.getsize(new) != os.path.getsize(old):
        return False
    texts = [records.read(path) or b"" for path in (new, old)]
    if dates:
        import re

        texts = [re.sub(os.fsencode(dates), b"", text) for text in texts]
    return texts[0] == texts[1]
