"""Skip a compile without modules if it would give an existing object. Else run it, or its launcher."""

import os
import sys

from mcpy.base import depfiles, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import differing
from mcpy.platform import jobserver
from mcpy.wrapper import fingerprints, journal, object_records, prefix_setup, quick_compiles, spare_cores
from mcpy.wrapper.config import EMBEDDED, Job, WrapperConfig
from mcpy.wrapper.fingerprints import Fingerprint
from mcpy.wrapper.object_records import ObjectRecord


def make(job: Job, config: WrapperConfig) -> int:
    build, reuse = BuildDir(config.build), job.compile.options.reuse
    old = object_records.load(job, build, build)
    candidates = _candidates(job, config, old) if reuse else []
    key, fingerprint, keep = None, None, []
    if config.launcher and job.compile.launched:
        from mcpy.wrapper import cache_key

        key, fingerprint = cache_key.key_and_fingerprint(
            job, config.launcher, lambda: _preprocess(job, config)
        )
    elif reuse and (candidates or not reuse.keep):
        fingerprint = _preprocess(job, config)
    elif reuse:
        keep = [*map(job.fill, reuse.keep)]

    for record in candidates:
        is_same_text = fingerprint and record.fingerprint and record.fingerprint.digest == fingerprint.digest
        if fingerprint and is_same_text and _reuse(job, build, record, fingerprint, old):
            _gather_leftovers(job)
            outcome = journal.KEPT if record is old else journal.COPIED
            journal.add(build.journal, job.object, journal.JournalEntry(outcome=outcome))
            return 0

    # A compile that cannot be skipped has something in it that mcpy does not understand.
    way = prefix_setup.choose(job, config) if fingerprint or job.compile.options.steps else None
    if config.launcher:
        from mcpy.wrapper import run_launcher

        done = run_launcher.run(job, way, key, keep, _threads(job, config), config.launcher, build)
    else:
        done = prefix_setup.run_directly(job, way, keep, _threads(job, config), build)
    _gather_leftovers(job)
    sys.stdout.buffer.write(done.output)
    sys.stdout.flush()
    is_same = False
    if not done.status and os.path.isfile(job.object):
        fingerprint = fingerprints.collect(job, reuse, build) if reuse and keep else fingerprint
        fingerprint = (
            fingerprint if fingerprint and fingerprints.are_settled(fingerprint.files, job) else None
        )
        is_same = object_records.save(
            job,
            build,
            fingerprint,
            object_records.warned_of(done.output, fingerprint),
            object_records.unseen(job, fingerprint),
            old,
        )
    outcome = journal.SAME if is_same else journal.NEW
    has_report = not done.status and os.path.isfile(job.report_file)
    if has_report:
        os.makedirs(build.step_reports, exist_ok=True)
        os.replace(job.report_file, build.step_report(job.object))
    entry = journal.JournalEntry(outcome=outcome, peak=done.peak, retried=done.retried, has_report=has_report)
    journal.add(build.journal, job.object, entry)
    if job.compile.may_go_unchecked:
        quick_compiles.note(build, done.processor_seconds)
    return done.status


def _preprocess(job: Job, config: WrapperConfig) -> Fingerprint | None:
    """Run the preprocessor, as the compile's own first steps if it has such, and return the fingerprint."""
    build, reuse = BuildDir(config.build), job.compile.options.reuse
    assert reuse
    if job.compile.options.steps and reuse.keep and not (done := prefix_setup.preprocess(job, config)).status:
        for path in _leftovers(job):
            os.symlink(os.path.abspath(path), f"{job.scratch}/{os.path.basename(path)}")
        return fingerprints.collect(job, reuse, build, done.output)
    return fingerprints.preprocess(job, reuse, build)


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
    rule = " ".join(
        map(depfiles.escaped, dict.fromkeys([*(listed_by_passes or fingerprint.files), *record.unseen]))
    )
    records.write_if_changed(depfile, os.fsencode(f"object: {rule}\n"))
    return True


def _leftovers(job: Job) -> list[str]:
    """Return the intermediate files that the compile has left beside its object."""
    options = job.compile.options
    if not options.steps and not (options.reuse and options.reuse.keep):
        return []
    directory, object = os.path.split(job.object)
    return [
        f"{directory}/{name}"
        for name in os.listdir(directory)
        if name.startswith(object + ".") and not name.endswith((".o", ".d", ".json", ".tmp", EMBEDDED))
    ]


def _gather_leftovers(job: Job) -> None:
    for path in _leftovers(job):
        os.replace(path, f"{job.scratch}/{os.path.basename(path)}")


def _threads(job: Job, config: WrapperConfig) -> list[str]:
    """Return the flag that asks for threads, if any. Such threads would take no tokens from a job server."""
    if not job.compile.options.threads or jobserver.address():
        return []
    flag, most = job.compile.options.threads
    share = min(most, spare_cores.share(config.workload))
    return [flag.replace("{}", str(share))] if share > 1 else []
