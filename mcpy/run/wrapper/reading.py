"""What a compiler reads for one source, as the real preprocessor shows it, reduced to a digest."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterable

from mcpy.base import cache, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import ABSENT, UNKNOWN, Reads, stamp, stamp_if_older
from mcpy.base.values import Plain, Value
from mcpy.run.wrapper import layouts, macros, spawning
from mcpy.run.wrapper.orders import Job

# A line marker's file, and whether that is a system header.
_MARKED = re.compile(rb'\n# \d+ "(.*)"(?: [12])?( 3)?')
_MARKER_OR_BLANK = re.compile(rb"\n(?:# \d.*|[ \t]*)(?=\n)")
_RAW_STRING = re.compile(rb'R"([^ ()\\\n"]{0,16})\((.*?)\)\1"', re.DOTALL)
_ASSEMBLER_READS = re.compile(rb"\.inc(?:bin|lude\s*[\\\"])")


class Reading(Value):
    # Two compiles by one recipe that agree in this give one object.
    digest: str
    files: list[str]
    # Which of `mcpy.api.Reuse`'s precisions it has, and the part of `digest` that needs no preprocessor.
    precision: str
    layout: str
    # Whether it can change although none of `files` does.
    volatile: bool
    # A digest of the macros that its pragmas use.
    macros: str


def preprocess(job: Job, terms: Plain, build: BuildDir) -> Reading | None:
    """Run the passes. None if one fails: the compile will then say why."""
    said = b""
    for words in terms["passes"]:
        done = spawning.run([*map(job.fill, words)], os.environ, f"{job.scratch}/said")
        if done.status:
            return None
        said += done.said
    return collect(job, terms, build, said)


def collect(job: Job, terms: Plain, build: BuildDir, said: bytes = b"") -> Reading | None:
    """From the text in the job's scratch directory. None if that does not tell the whole story."""
    names = sorted(name for name in os.listdir(job.scratch) if name.endswith(".ii"))
    texts = [b"\n" + (records.read(f"{job.scratch}/{name}") or b"") for name in names]
    digest, used = hashlib.sha256(said), []
    for place, text in enumerate(texts):
        digest.update(ascii(_RAW_STRING.findall(text)).encode())  # Their lines may look like directives.
        texts[place], definitions = macros.without_idle(text)
        used.append(definitions)
    marked = {pair for text in texts for pair in _MARKED.findall(text)}
    spelled = {name: os.path.normpath(os.fsdecode(codecs.escape_decode(name)[0])) for name, _ in marked}
    files = sorted(filter(os.path.isfile, set(spelled.values())))
    if job.source not in files or any(map(_ASSEMBLER_READS.search, texts)):
        return None

    precision = terms["precision"]
    if precision == "tokens" and any(name.encode() in text for name in terms["positional"] for text in texts):
        precision = "positions"
    for text in texts:
        digest.update(_MARKER_OR_BLANK.sub(b"", text) if precision == "tokens" else text)
    system = sorted({spelled[name] for name, flag in marked if flag and os.path.isabs(spelled[name])})
    hushed = sorted({_portable(spelled[name], build) for name, flag in marked if flag}.difference(system))
    layout, volatile = layout_of(files, precision, job, build)
    return Reading(
        digest=records.digest([digest.hexdigest(), layout, system, hushed]),
        files=files,
        precision=precision,
        layout=layout,
        volatile=volatile or layouts.is_volatile(os.fsencode(" ".join(job.compile.words))),
        macros=records.digest(used),
    )


def layout_of(files: Iterable[str], precision: str, job: Job, build: BuildDir) -> tuple[str, bool]:
    """A digest of their layouts, and whether any is volatile. Those outside the project count by stamp."""
    found = {path: _layout(path, job, build) for path in files if not os.path.isabs(path)}
    own = {} if precision == "dates" else {path: each[precision] for path, (each, _) in found.items()}
    marks = {_portable(path, build): own.get(path) or stamp(path) for path in files}
    return records.digest(sorted(marks.items())), any(volatile for _, volatile in found.values())


def are_settled(files: Iterable[str], job: Job) -> bool:
    """Whether none has changed since the job began, so that every step of it saw the same."""
    return all(stamp_if_older(path, job.began) not in (ABSENT, UNKNOWN) for path in files)


def names_embedded(text: bytes) -> bool:
    """Whether it has the assembler read a file."""
    return bool(_ASSEMBLER_READS.search(text)) or b"INCBIN" in text


def _layout(path: str, job: Job, build: BuildDir) -> Plain:
    def work_out(reads: Reads) -> Plain:
        text = records.read(path) or b""
        reads.watch_since(path, job.began)
        return layouts.digests(text), layouts.is_volatile(text)

    if path == job.source:  # No other compile is likely to read it.
        return work_out(Reads())
    return cache.cached(f"{build.layouts}/{records.name_for(path)}", path, work_out, Reads())


def _portable(path: str, build: BuildDir) -> str:
    """A generated file's name in any configuration."""
    return path.removeprefix(build.path) if path.startswith(build.path + "/") else path
