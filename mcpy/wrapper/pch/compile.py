"""Run a compile with a precompiled header, if one fits or is worth making. Else run it as it is."""

import os
import time
from collections.abc import Mapping

from mcpy.base import depfiles, records
from mcpy.cfamily.leading_includes import Leading
from mcpy.model.compile_options import fill
from mcpy.wrapper import spawn, step_report
from mcpy.wrapper.config import Job, PchConfig
from mcpy.wrapper.pch import header as headers
from mcpy.wrapper.pch.header import Header
from mcpy.wrapper.spawn import ProcessResult
from mcpy.wrapper.step_report import StepReport, StepTimes


def run(config: PchConfig, command: list[str], env: Mapping[str, str]) -> ProcessResult:
    job, log, began = config.job, f"{config.job.scratch}/compiler-output", time.time()
    try:
        header, is_new = _find_or_make(config)
    except OSError:  # The store only saves time, so failing to read or write it is no error.
        header, is_new = None, False
    if not header or not job.compile.options.pch:
        return spawn.run(command, env, log)

    headers.mark_used(header)
    ready = time.time()
    use = [fill(word, header.path, header.compiled) for word in job.compile.options.pch.use]
    done = spawn.run([*command, *use], env, log)
    # A message could name mcpy's file as an includer, or be one that the headers' pragmas would silence.
    if done.status or done.output:
        plain = spawn.run(command, env, log)
        if not plain.status and not plain.output:
            # An old header may only be damaged. A new one would do the same again.
            headers.discard(header, for_good=is_new)
        return plain
    _complete_depfile(job, header)
    steps = [
        StepTimes(name="precompiled header", start=began, end=ready, was_reused=not is_new),
        StepTimes(name="compile", start=ready, end=time.time()),
    ]
    step_report.write(job.report_file, StepReport(steps=steps, host_headers={}))
    return done


def _find_or_make(config: PchConfig) -> tuple[Header | None, bool]:
    """Return the header with the most includes that fits, and whether it has just been made."""
    text, leading = records.read(config.text_file) or b"", Leading.from_plain(config.leading)
    for count in range(len(config.directories), 0, -1):
        directory = config.directories[count - 1]
        header = headers.load(directory)
        if header and header.fits(text, leading):
            return header, False
        is_refused = header is not None and not header.path
        if count != config.wanted or is_refused:
            continue
        if header := headers.make(config.job, directory, leading.includes[:count], text, leading):
            return header, True
    return None, False


def _complete_depfile(job: Job, header: Header) -> None:
    """List the files that the header read in place of the header, as the plain compile would."""
    depfile = job.fill(job.compile.depfile)
    listed = depfiles.parse(os.fsdecode(records.read(depfile) or b""))
    files = [*(path for path in listed if not path.startswith(header.path)), *header.files]
    records.write_if_changed(depfile, os.fsencode(depfiles.rule(job.object, files)))
