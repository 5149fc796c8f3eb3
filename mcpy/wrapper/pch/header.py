"""Make a precompiled header, and tell whether one fits a source.

A header fits if the source's own preprocessed text starts with the header's, macros included. So the real
preprocessor confirms at each compile that the same files are found, and that they mean the same.
"""

import contextlib
import os

from mcpy.base import depfiles, records
from mcpy.base.layout import normalized
from mcpy.base.reads import differing, stamps
from mcpy.base.values import Value
from mcpy.cfamily import leading_includes, macros, preprocessed
from mcpy.cfamily.leading_includes import Leading
from mcpy.model.compile_options import fill
from mcpy.platform import locks
from mcpy.toolkits import pch_store
from mcpy.wrapper import fingerprints, spawn
from mcpy.wrapper.config import Job

# Headers with less preprocessed text than this many bytes are read about as quickly as they are loaded.
_LEAST_TEXT = 200_000
_SEPARATOR = b"mcpy_reads_them_again"


class Header(Value):
    """The record of one directory in the store."""

    # The file with the `#include` lines, or the empty string if those are not to be precompiled.
    path: str
    # The files that it reads, with their stamps.
    files: dict[str, int]
    # These are as `leading_includes.digest` takes and gives them.
    count: int
    digest: str

    @property
    def compiled(self) -> str:
        return self.path + ".gch"

    def fits(self, text: bytes, leading: Leading) -> bool:
        return bool(self.path) and leading_includes.digest(text, self.count, leading) == self.digest


def load(directory: str) -> Header | None:
    """Return the header in a directory of the store, unless a file that it read has changed."""
    plain = records.load(f"{directory}/{pch_store.RECORD}")
    header = Header.from_plain(plain) if plain else None
    if not header or differing(header.files) or (header.path and not os.path.isfile(header.compiled)):
        return None
    return header


def make(job: Job, directory: str, includes: list[str], text: bytes, leading: Leading) -> Header | None:
    """Precompile `includes` for the job's source. Return None if that fails or another compile is at it."""
    os.makedirs(directory, exist_ok=True)
    with open(f"{directory}/{pch_store.LOCK}", "a") as lock:
        if not locks.lock_file(lock.fileno(), wait=False):
            return None
        if (header := load(directory)) and header.fits(text, leading):
            return header
        lines = os.fsencode("".join(f"#include {name}\n" for name in includes))
        header = _examine(job, directory, lines)
        if not header or (header.path and not header.fits(text, leading)):
            return None
        pch_store.empty(directory)
        if header.path:
            done = _precompile(job, header, lines)
            if done.status:  # The disk or the memory may have run out, so a later compile tries again.
                pch_store.empty(directory)
                return None
            # Warnings would not be repeated for each source.
            if done.output or os.path.getsize(header.compiled) > pch_store.MOST_BYTES:
                pch_store.empty(directory)
                header = header.replace(path="")
        if differing(header.files) or not fingerprints.are_settled(header.files, job):
            return None
        records.save(f"{directory}/{pch_store.RECORD}", header.to_plain())
    pch_store.trim(keep=directory)
    return header if header.path else None


def _examine(job: Job, directory: str, lines: bytes) -> Header | None:
    """Preprocess the `#include` lines, and return the record for them. Return None if that fails."""
    assert job.compile.options.reuse
    extension = os.path.splitext(job.source)[1]
    trial = job.replace(
        source=f"{job.scratch}/header/includes{extension}", object=f"{job.scratch}/header/object"
    )
    # The source keeps its own `#include` lines, so reading each header a second time must change nothing.
    records.write_if_changed(trial.source, b"%b%b\n%b" % (lines, _SEPARATOR, lines))
    os.makedirs(trial.scratch, exist_ok=True)
    (words,) = job.compile.options.reuse.passes
    done = spawn.run([*map(trial.fill, words)], os.environ, f"{trial.scratch}/output")
    if done.status:
        return None
    text = b"".join(
        records.read(f"{trial.scratch}/{name}") or b""
        for name in os.listdir(trial.scratch)
        if name.endswith(".ii")
    )
    first, _, second = text.partition(_SEPARATOR)
    listed = depfiles.parse(os.fsdecode(records.read(trial.fill(job.compile.depfile)) or b""))
    files = sorted({*map(normalized, listed)} - {trial.source})
    count = leading_includes.count(first)
    digest = leading_includes.digest(first, count, Leading(includes=[], files=[], guards=[]))
    is_usable = (
        digest
        and not done.output
        and len(first) >= _LEAST_TEXT
        and all(map(os.path.isabs, files))
        and not macros.without_definitions(preprocessed.without_positions(second + b"\n")).strip()
        and macros.at_end(first) == macros.at_end(text)
        and _is_vetted(trial, first)
    )
    return Header(
        path=f"{directory}/{digest[:16]}.h" if is_usable else "",
        files=dict(zip(files, stamps(files), strict=True)),
        count=count,
        digest=digest,
    )


def _is_vetted(job: Job, text: bytes) -> bool:
    assert job.compile.options.pch
    records.write_if_changed(path := f"{job.scratch}/vetted", text)
    return not spawn.run([*job.compile.options.pch.vet, path], os.environ, f"{job.scratch}/output").status


def _precompile(job: Job, header: Header, lines: bytes) -> spawn.ProcessResult:
    assert job.compile.options.pch
    records.write_if_changed(header.path, lines)
    command = [fill(word, header.path, header.compiled) for word in job.compile.options.pch.make]
    return spawn.run(command, os.environ, f"{job.scratch}/output")


def mark_used(header: Header) -> None:
    with contextlib.suppress(OSError):  # The store may be another user's.
        os.utime(os.path.dirname(header.path))


def discard(header: Header, *, for_good: bool) -> None:
    with contextlib.suppress(OSError):
        pch_store.empty(directory := os.path.dirname(header.path))
        if for_good:
            records.save(f"{directory}/{pch_store.RECORD}", header.replace(path="").to_plain())
