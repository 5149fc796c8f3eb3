"""A compile that may write a module's interface file. If that comes out the same, no importer is compiled."""

import contextlib
import os
import re
from collections.abc import Callable

from mcpy.base import depfiles, layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import ABSENT, differing, stamps
from mcpy.base.values import Plain
from mcpy.run.wrapper.objects import content_of
from mcpy.run.wrapper.orders import Job
from mcpy.run.wrapper.spawning import Done


def make(job: Job, terms: dict[str, Plain], build: BuildDir, compile: Callable[[], Done]) -> Done:
    file, aside = job.fill(terms["file"]), f"{job.scratch}/interface"
    if os.path.exists(file):
        os.replace(file, aside)
    place = _place_in_store(job, build) if terms["is_shared"] else None
    is_stored = place is not None and _take(job, place)
    done = Done(status=0, said=b"") if is_stored else compile()
    if done.status:
        return done
    _drop_modules_from_depfile(job, build)
    if place and not is_stored:
        _store(job, place)
    if _are_alike(file, aside, os.fsencode(terms["dates"])):
        os.replace(aside, file)
    return done


def _are_alike(one: str, other: str, dates: bytes) -> bool:
    if not all(map(os.path.exists, (one, other))) or os.path.getsize(one) != os.path.getsize(other):
        return False
    texts = [records.read(path) or b"" for path in (one, other)]
    return len({re.sub(dates, b"", text) if dates else text for text in texts}) == 1


def _drop_modules_from_depfile(job: Job, build: BuildDir) -> None:
    """The dyndep file has them. ninja trusts a depfile of the last run, and would find a cycle in a swap."""
    depfile = job.fill(job.compile.depfile)
    names = re.escape(os.fsencode(build.path)) + rb"/\S+\.(?:bmi|modules)(?!\S)"
    if text := records.read(depfile):
        target, colon, files = text.partition(b":")
        records.write_if_changed(depfile, target + colon + re.sub(names, b"", files))


def _place_in_store(job: Job, build: BuildDir) -> str:
    """It is named for all that decides the file, bar the headers, and for nothing of this project's."""
    compile = job.compile
    made = [path for path in compile.inputs if path.startswith(build.path + "/")]
    tools = [path for path in compile.inputs if path not in made]
    key = [compile.words, compile.env, job.source, tools, stamps(tools), [*map(content_of, made)]]
    return os.path.join(layout.home(), "modules", records.digest(key)[:32])


def _take(job: Job, place: str) -> bool:
    with contextlib.suppress(OSError):  # It is only a saving.
        read, data = records.load(place) or ({}, b"")
        if data and not differing(read):
            rule = " ".join(map(depfiles.escaped, read))
            records.write_if_changed(job.fill(job.compile.depfile), os.fsencode(f"interface: {rule}\n"))
            records.write_if_changed(job.object, data)
            return True
    return False


def _store(job: Job, place: str) -> None:
    files = depfiles.parse(os.fsdecode(records.read(job.fill(job.compile.depfile)) or b""))
    read = dict(zip(files, stamps(files), strict=True))
    with contextlib.suppress(OSError):
        if read and ABSENT not in read.values() and all(os.stat(f).st_ctime_ns < job.began for f in files):
            records.save(place, (read, records.read(job.object)))
