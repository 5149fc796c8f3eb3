"""Skip a compile without modules if it would give an existing object. Else run it, or its launcher."""

import os
import sys

from mcpy.base import depfiles, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import differing
from mcpy.wrapper import fingerprints, journal, object_records, steps_setup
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

        key, fingerprint = cache_key.key_and_fingerprint(job, config.launcher, build)
    elif reuse and (candidates or not reuse.keep):
        fingerprint = fingerprints.preprocess(job, reuse, build)
    elif reuse:
        keep = [*map(job.fill, reuse.keep)]

    for record in candidates:
        is_same_text = fingerprint and record.fingerprint and record.fingerprint.digest == fingerprint.digest
        if fingerprint and is_same_text and _reuse(job, build, record, fingerprint, old):
            outcome = journal.KEPT if record is old else journal.COPIED
            journal.add(build.journal, job.object, journal.JournalEntry(outcome=outcome))
            return 0

    if config.launcher:
        from mcpy.wrapper import run_launcher

        done = run_launcher.run(job, key, keep, _threads(job, config), config.launcher, build)
    else:
        done = steps_setup.run_directly(job, keep, _threads(job, config), build)
    if keep:
        _gather_kept(job)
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
    entry = journal.JournalEntry(
        outcome=outcome, peak=done.peak, retried=done.retried, reused_steps=steps_setup.reused(job)
    )
    journal.add(build.journal, job.object, entry)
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
    rule = " ".join(
        map(depfiles.escaped, dict.fromkeys([*(listed_by_passes or fingerprint.files), *record.unseen]))
    )
    records.write_if_changed(depfile, os.fsencode(f"object: {rule}\n"))
    return True


def _gather_kept(job: Job) -> None:
    """Move what the compile has left beside its object into the scratch directory."""
    directory, object = os.path.split(job.object)
    for name in os.listdir(directory):
        if name.startswith(object + ".") and not name.endswith((".o", ".d", ".json", ".tmp", EMBEDDED)):
            os.replace(f"{directory}/{name}", f"{job.scratch}/{name}")


def _threads(job: Job, config: WrapperConfig) -> list[str]:
    """Return the flag that asks for threads, if any.

    When fewer compiles remain than could run at once, each takes its share of the spare cores.
    """
    if not job.compile.options.threads:
        return []
    flag, most = job.compile.options.threads
    remaining = max(1, config.count - journal.count(BuildDir(config.build).journal))
    share = min(most, config.width // remaining)
    return [flag.replace("{}", str(share))] if share > 1 else []
