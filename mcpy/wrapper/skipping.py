"""A compile with no modules: skip it if that gives the same object, and else run it or a launcher."""

import os
import sys

from mcpy.base import depfiles, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import differing
from mcpy.wrapper import journal, objects, reading, spawning
from mcpy.wrapper.objects import Made
from mcpy.wrapper.orders import EMBEDDED, Job, Orders
from mcpy.wrapper.reading import Reading


def make(job: Job, orders: Orders) -> int:
    build, terms = BuildDir(orders.build), job.compile.options.reuse
    old = objects.load(job, build, build)
    earlier = _candidates(job, orders, old) if terms else []
    key, read, keep = None, None, []
    if orders.launching and job.compile.launched:
        from mcpy.wrapper import keys

        key, read = keys.key_and_reading(job, orders.launching, build)
    elif terms and (earlier or not terms.keep):
        read = reading.preprocess(job, terms, build)
    elif terms:
        keep = [*map(job.fill, terms.keep)]

    for made in earlier:
        is_same_text = read and made.reading and made.reading.digest == read.digest
        if read and is_same_text and _reuse(job, build, made, read, old):
            outcome = journal.KEPT if made is old else journal.COPIED
            journal.add(build.journal, job.object, journal.Entry(outcome=outcome))
            return 0

    if orders.launching:
        from mcpy.wrapper import launching

        done = launching.run(job, key, keep, _threads(job, orders), orders.launching, build)
    else:
        command, log = [*job.command, *keep], f"{job.scratch}/said"
        done = spawning.run_within_memory(command, _threads(job, orders), os.environ, log, build)
    if keep:
        _gather_kept(job)
    sys.stdout.buffer.write(done.said)
    sys.stdout.flush()
    is_same = False
    if not done.status and os.path.isfile(job.object):
        read = reading.collect(job, terms, build) if terms and keep else read
        read = read if read and reading.are_settled(read.files, job) else None
        is_same = objects.save(
            job, build, read, objects.warned_of(done.said, read), objects.unseen(job, read), old
        )
    outcome = journal.SAME if is_same else journal.NEW
    journal.add(
        build.journal, job.object, journal.Entry(outcome=outcome, peak=done.peak, retried=done.retried)
    )
    return done.status


def _candidates(job: Job, orders: Orders, old: Made | None) -> list[Made]:
    """The objects that only the preprocessor could rule out: this configuration's, then the others'."""
    build, recipe = BuildDir(orders.build), objects.recipe(job)

    def may_serve(made: Made, read: Reading) -> bool:
        there = made.object.removesuffix(job.object.removeprefix(build.path)) + "/"
        files = [
            build.path + path[len(there) - 1 :] if path.startswith(there) else path for path in read.files
        ]
        return (
            made.recipe == recipe
            # Another configuration's warnings have not been shown in this one.
            and (made is old or not made.warned_of)
            and all(objects.content_of(path) == content for path, content in made.warned_of.items())
            and all(map(os.path.isfile, files))
            and not differing(made.unseen)
            and reading.layout_of(files, read.precision, job, build, every_macro=read.has_every_macro)[0]
            == read.layout
        )

    found = [old, *(objects.load(job, build, BuildDir(other)) for other in orders.others)]
    return [made for made in found if made and made.reading and may_serve(made, made.reading)]


def _reuse(job: Job, build: BuildDir, made: Made, read: Reading, old: Made | None) -> bool:
    """Leave what the compile would have left. False if that cannot be done after all."""
    depfile = job.fill(job.compile.depfile)
    passes_listed = depfiles.parse(os.fsdecode(records.read(depfile) or b""))
    if read.volatile and not passes_listed:  # No line marker names a file that `#embed` reads.
        return False
    if made is not old:
        records.write_if_changed(job.object, records.read(made.object) or b"")
        if objects.content_of(job.object) != made.content:  # That configuration is being built just now.
            return False
        os.utime(job.object)
        objects.save(job, build, read, {}, made.unseen, old)
    rule = " ".join(map(depfiles.escaped, dict.fromkeys([*(passes_listed or read.files), *made.unseen])))
    records.write_if_changed(depfile, os.fsencode(f"object: {rule}\n"))
    return True


def _gather_kept(job: Job) -> None:
    """Move what the compile has left beside its object into the scratch directory."""
    directory, object = os.path.split(job.object)
    for name in os.listdir(directory):
        if name.startswith(object + ".") and not name.endswith((".o", ".d", ".json", ".tmp", EMBEDDED)):
            os.replace(f"{directory}/{name}", f"{job.scratch}/{name}")


def _threads(job: Job, orders: Orders) -> list[str]:
    """When fewer compiles remain than could run at once, each takes its share of the rest."""
    if not job.compile.options.threads:
        return []
    flag, most = job.compile.options.threads
    remaining = max(1, orders.count - journal.count(BuildDir(orders.build).journal))
    share = min(most, orders.width // remaining)
    return [flag.replace("{}", str(share))] if share > 1 else []
