"""Skip a compile without modules if it would give an existing object. Else run it, or its launcher."""

import contextlib
import os
import sys
import threading

from mcpy.base import depfiles, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import differing
from mcpy.platform import jobserver
from mcpy.wrapper import (
    fingerprints,
    journal,
    object_records,
    preprocessing,
    quick_compiles,
    spare_cores,
    ways,
)
from mcpy.wrapper.config import Job, WrapperConfig
from mcpy.wrapper.fingerprints import Fingerprint
from mcpy.wrapper.object_records import ObjectRecord
from mcpy.wrapper.spawn import ProcessResult


def make(job: Job, config: WrapperConfig) -> int:
    build, reuse = BuildDir(config.build), job.compile.options.reuse
    old = object_records.load(job, build, build)
    candidates = _candidates(job, config, old) if reuse else []
    if old and old.warned_of:
        # A compile that warns would run twice with a precompiled header.
        job = job.replace(compile=job.compile.replace(options=job.compile.options.replace(pch=None)))
    if config.launcher and job.compile.launched:
        from mcpy.wrapper import cache_key

        key, fingerprint = cache_key.key_and_fingerprint(job, config, config.launcher)
    elif candidates:
        key, fingerprint = None, preprocessing.fingerprint(job, config)
    else:
        return _finish(job, build, old, *_compile_and_fingerprint(job, config))

    for record in candidates:
        is_same_text = fingerprint and record.fingerprint and record.fingerprint.digest == fingerprint.digest
        if fingerprint and is_same_text and _reuse(job, build, record, fingerprint, old):
            preprocessing.gather_leftovers(job)
            outcome = journal.KEPT if record is old else journal.COPIED
            journal.add(build.journal, job.object, journal.JournalEntry(outcome=outcome))
            return 0
    if candidates:
        # Only the preprocessor saw this change, so the sources that would share a new header may be skipped.
        config = config.replace(pch_wanted={})
    done = _compile(job, config, key, keep=[], has_text=fingerprint is not None)
    return _finish(job, build, old, done, fingerprint)


def _compile_and_fingerprint(job: Job, config: WrapperConfig) -> tuple[ProcessResult, Fingerprint | None]:
    """Run a compile that cannot be skipped this time, and work out the fingerprint for the next."""
    build, reuse = BuildDir(config.build), job.compile.options.reuse
    output = preprocessing.run(job, config, is_needed_first=False) if reuse else None
    if output is None:
        keep = [*map(job.fill, reuse.keep if reuse else ())]
        done = _compile(job, config, None, keep, has_text=False)
        preprocessing.gather_leftovers(job)
        return done, fingerprints.collect(job, build) if keep and not done.status else None

    found: list[Fingerprint | None] = []

    def collect() -> None:
        with contextlib.suppress(OSError):  # Without a fingerprint, the next compile is not skipped.
            found.append(fingerprints.collect(job, build, output))

    # This process would otherwise be idle while the compiler runs.
    collector = threading.Thread(target=collect)
    collector.start()
    try:
        done = _compile(job, config, None, keep=[], has_text=True)
    finally:
        collector.join()
    return done, found[0] if found else None


def _compile(
    job: Job, config: WrapperConfig, key: str | None, keep: list[str], *, has_text: bool
) -> ProcessResult:
    build, way = BuildDir(config.build), ways.choose(job, config, has_text=has_text)
    if config.launcher:
        from mcpy.wrapper import run_launcher

        return run_launcher.run(job, way, key, keep, _threads(job, config), config.launcher, build)
    return ways.run_directly(job, way, keep, _threads(job, config), build)


def _finish(
    job: Job, build: BuildDir, old: ObjectRecord | None, done: ProcessResult, fingerprint: Fingerprint | None
) -> int:
    """Pass on the compiler's output, record the object, and return the exit status."""
    preprocessing.gather_leftovers(job)
    sys.stdout.buffer.write(done.output)
    sys.stdout.flush()
    is_same = False
    if not done.status and os.path.isfile(job.object):
        if fingerprint and not fingerprints.are_settled(fingerprint.files, job):
            fingerprint = None
        warned_of = object_records.warned_of(done.output, fingerprint)
        unseen = object_records.unseen(job, fingerprint)
        is_same = object_records.save(job, build, fingerprint, warned_of, unseen, old)
    has_report = not done.status and os.path.isfile(job.report_file)
    if has_report:
        os.makedirs(build.step_reports, exist_ok=True)
        os.replace(job.report_file, build.step_report(job.object))
    outcome = journal.SAME if is_same else journal.NEW
    entry = journal.JournalEntry(outcome=outcome, peak=done.peak, retried=done.retried, has_report=has_report)
    journal.add(build.journal, job.object, entry)
    if job.compile.may_go_unchecked:
        quick_compiles.note(build, done.processor_seconds)
    return done.status


def _candidates(job: Job, config: WrapperConfig, old: ObjectRecord | None) -> list[ObjectRecord]:
    """Return the records of the objects that only the preprocessor could rule out, this build's first."""
    build, command_digest = BuildDir(config.build), object_records.command_digest(job)

    def may_serve(record: ObjectRecord, fingerprint: Fingerprint) -> bool:
        its_build_dir = record.object.removesuffix(job.object.removeprefix(build.path)) + "/"
        files = [
            build.path + path[len(its_build_dir) - 1 :] if path.startswith(its_build_dir) else path
            for path in fingerprint.files
        ]
        return (
            record.command_digest == command_digest
            # Another configuration's warnings have not been shown in this one.
            and (record is old or not record.warned_of)
            and all(
                object_records.content_digest(path) == content for path, content in record.warned_of.items()
            )
            and all(map(os.path.isfile, files))
            and not differing(record.unseen)
            and fingerprints.layout_of(
                files, fingerprint.precision, job, build, every_macro=fingerprint.has_every_macro
            )[0]
            == fingerprint.layout
        )

    found = [old, *(object_records.load(job, build, BuildDir(other)) for other in config.others)]
    return [
        record for record in found if record and record.fingerprint and may_serve(record, record.fingerprint)
    ]


def _reuse(
    job: Job, build: BuildDir, record: ObjectRecord, fingerprint: Fingerprint, old: ObjectRecord | None
) -> bool:
    """Put in place the object and depfile that the compile would write. Return False if that fails."""
    depfile = job.fill(job.compile.depfile)
    listed_by_passes = depfiles.parse(os.fsdecode(records.read(depfile) or b""))
    if fingerprint.volatile and not listed_by_passes:  # No line marker names a file that `#embed` reads.
        return False
    if record is not old:
        records.write_if_changed(job.object, records.read(record.object) or b"")
        if object_records.content_digest(job.object) != record.content:
            return False  # The other configuration is being built just now.
        os.utime(job.object)
        object_records.save(job, build, fingerprint, {}, record.unseen, old)
    files = [*(listed_by_passes or fingerprint.files), *record.unseen]
    records.write_if_changed(depfile, os.fsencode(depfiles.rule("object", files)))
    return True


def _threads(job: Job, config: WrapperConfig) -> list[str]:
    """Return the flag that asks for threads, if any. Such threads would take no tokens from a job server."""
    if not job.compile.options.threads or jobserver.address():
        return []
    flag, most = job.compile.options.threads
    share = min(most, spare_cores.share(config.workload))
    return [flag.replace("{}", str(share))] if share > 1 else []
