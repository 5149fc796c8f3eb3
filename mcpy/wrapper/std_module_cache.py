"""The interface files of a compiler's own modules, which all projects share through the user's store."""

import contextlib
import os
from collections.abc import Callable

from mcpy.base import depfiles, layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import differing, stamps
from mcpy.wrapper.config import Job
from mcpy.wrapper.fingerprints import are_settled
from mcpy.wrapper.object_records import content_digest
from mcpy.wrapper.spawn import ProcessResult


def cached_compile(job: Job, build: BuildDir, compile: Callable[[], ProcessResult]) -> ProcessResult:
    """Copy the interface file from the store, or else call `compile` and store the result.

    The store only saves time, so failing to read or write it is no error.
    """
    stored, depfile = _store_path(job, build), job.fill(job.compile.depfile)
    with contextlib.suppress(OSError):
        headers, data = records.load(stored) or ({}, b"")
        if data and not differing(headers):
            records.write_if_changed(depfile, os.fsencode(depfiles.rule("interface", headers)))
            records.write_if_changed(job.object, data)
            os.utime(stored)  # This tells `mcpy toolkit gc` that the file is in use.
            return ProcessResult(status=0, output=b"")
    done = compile()
    files = [] if done.status else depfiles.parse(os.fsdecode(records.read(depfile) or b""))
    headers = dict(zip(files, stamps(files), strict=True))
    with contextlib.suppress(OSError):
        if files and are_settled(files, job):
            records.save(stored, (headers, records.read(job.object)))
    return done


def _store_path(job: Job, build: BuildDir) -> str:
    """Return the file's path in the store, named for all that decides it but its headers.

    Nothing specific to this project goes into the name.
    """
    compile = job.compile
    imported = [path for path in compile.inputs if path.startswith(build.path + "/")]
    tools = [path for path in compile.inputs if path not in imported]
    key = [compile.words, compile.env, job.source, tools, stamps(tools), [*map(content_digest, imported)]]
    return os.path.join(layout.home(), "modules", records.digest(key)[:32])
