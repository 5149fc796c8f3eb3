"""What a compiler reads for one source, as the real preprocessor shows it, reduced to a digest."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterable, Sequence

from mcpy.base import cache, records
from mcpy.base.layout import BuildDir, normalized
from mcpy.base.reads import ABSENT, UNKNOWN, Reads, stamp, stamp_if_older
from mcpy.base.values import Value
from mcpy.cfamily import layouts, macros
from mcpy.model.compile_options import ReuseOptions
from mcpy.wrapper import spawning
from mcpy.wrapper.orders import EMBEDDED, Job

# A line marker's file, and whether that is a system header.
_MARKED = re.compile(rb'\n# \d+ "(.*)"(?: [12])?( 3)?')
_MARKER_OR_BLANK = re.compile(rb"\n(?:# \d.*|[ \t]*)(?=\n)")
# One that is left open runs to the end of the text, so that nothing is scanned twice.
_RAW_STRING = re.compile(
    rb'R"(?:(?<!\wR")|(?<=\b[uUL]R")|(?<=\bu8R"))([^ ()\\\n"]{0,16})\((.*?)(?:\)\1"|\Z)', re.DOTALL
)
_ASSEMBLER_READS = re.compile(rb"\.inc(?:bin|lude\s*[\\\"])")
# What lies between two strings that the compiler joins.
_SEAM = re.compile(rb'(?<!\\)"(?:\s|(?<=\n)#.*)*"')
_PRAGMA = re.compile(rb"\n[ \t]*#[ \t]*pragma[ \t]+(.*)")
_DEFINE = re.compile(rb"-[DU](\w+)(.*)", re.DOTALL)


class Reading(Value):
    # Two compiles by one recipe that agree in this give one object.
    digest: str
    files: list[str]
    # Which of `mcpy.api.Reuse`'s precisions it has, and the part of `digest` that needs no preprocessor.
    precision: str
    layout: str
    # Whether all of the project's macros are in `layout`, and not just those that its code names.
    has_every_macro: bool
    # Whether it can change although none of `files` does.
    volatile: bool
    # A digest of its tokens, and of the macros that its pragmas use. It is the same in any checkout.
    tokens: str


def preprocess(job: Job, terms: ReuseOptions, build: BuildDir) -> Reading | None:
    """Run the passes. None if one fails: the compile will then say why."""
    said = b""
    for words in terms.passes:
        done = spawning.run([*map(job.fill, words)], os.environ, f"{job.scratch}/said")
        if done.status:
            return None
        said += done.said
    return collect(job, terms, build, said)


def collect(job: Job, terms: ReuseOptions, build: BuildDir, said: bytes = b"") -> Reading | None:
    """From the text in the job's scratch directory. None if that does not tell the whole story."""
    names = sorted(name for name in os.listdir(job.scratch) if name.endswith(".ii"))
    texts = [b"\n" + (records.read(f"{job.scratch}/{name}") or b"") for name in names]
    if any(map(_ASSEMBLER_READS.search, texts)):
        _note_embedded(job, texts)
        return None
    digest, tokens = hashlib.sha256(said), hashlib.sha256()
    for place, text in enumerate(texts):
        tokens.update(ascii(_RAW_STRING.findall(text)).encode())  # Their lines may look like directives.
        texts[place] = macros.without_idle(text)
    marked = {pair for text in texts for pair in _MARKED.findall(text)}
    spelled = {name: normalized(os.fsdecode(codecs.escape_decode(name)[0])) for name, _ in marked}
    files = sorted(filter(os.path.isfile, set(spelled.values())))
    # A pragma may define macros that only the compiler proper knows of, and so reach code that is not here.
    unknown = {spelled.get(name, "") for text in texts for name in _with_unknown_pragmas(text, terms)}
    if job.source not in files or not all(map(os.path.isabs, unknown)):
        return None

    precision = terms.precision
    if precision == "tokens" and any(name.encode() in text for name in terms.positional for text in texts):
        precision = "positions"
    for text in texts:
        tokens.update(_MARKER_OR_BLANK.sub(b"", text))
        digest.update(b"" if precision == "tokens" else text)
    system = sorted({spelled[name] for name, flag in marked if flag and os.path.isabs(spelled[name])})
    hushed = sorted({_portable(spelled[name], build) for name, flag in marked if flag}.difference(system))
    layout, volatile = layout_of(files, precision, job, build, every_macro=bool(unknown))
    return Reading(
        digest=records.digest([digest.hexdigest(), tokens.hexdigest(), layout, system, hushed]),
        files=files,
        precision=precision,
        layout=layout,
        has_every_macro=bool(unknown),
        volatile=volatile or layouts.is_volatile(os.fsencode(" ".join(job.compile.words))),
        tokens=tokens.hexdigest(),
    )


def layout_of(
    files: Sequence[str], precision: str, job: Job, build: BuildDir, *, every_macro: bool
) -> tuple[str, bool]:
    """A digest of their layouts, and whether any is volatile. Those outside the project count by stamp."""
    found = {path: _layout(path, job, build) for path in files if not os.path.isabs(path)}
    own = {} if precision == "dates" else {path: each[0][precision] for path, (each, _) in found.items()}
    marks = {_portable(path, build): own.get(path) or stamp(path) for path in files}

    used: set[bytes] = set()
    bodies: dict[bytes, list[bytes]] = {}
    given = (_DEFINE.fullmatch(os.fsencode(word)) for word in job.compile.words)
    for name, body in (define.groups() for define in given if define):
        bodies.setdefault(name, []).append(body)
    for (_, words, defined), _ in found.values():
        used |= words
        for name, each in defined.items():
            bodies.setdefault(name, []).extend(each)
    counted = bodies if every_macro else macros.reached(used, bodies)
    digest = records.digest([sorted(marks.items()), [(name, bodies[name]) for name in sorted(counted)]])
    return digest, any(volatile for _, volatile in found.values())


def are_settled(files: Iterable[str], job: Job) -> bool:
    """Whether none has changed since the job began, so that every step of it saw the same."""
    return all(stamp_if_older(path, job.began) not in (ABSENT, UNKNOWN) for path in files)


def _with_unknown_pragmas(text: bytes, terms: ReuseOptions) -> set[bytes]:
    """The files that have a pragma which the pack does not call plain."""
    is_plain, files = re.compile(os.fsencode(terms.plain_pragmas or "(?!)")).match, set()
    for pragma in _PRAGMA.finditer(text):
        if not is_plain(pragma[1]):
            marker = _MARKED.match(text, max(0, text.rfind(b"\n# ", 0, pragma.start() + 1)))
            files.add(marker[1] if marker else b"")
    return files


def _note_embedded(job: Job, texts: Iterable[bytes]) -> None:
    """Leave the lines that have the assembler read a file, with their strings joined, for `build.discovery`."""
    lines = (line for text in texts for line in _SEAM.sub(b"", text).split(b"\n"))
    records.write_if_changed(job.object + EMBEDDED, b"\n".join(filter(_ASSEMBLER_READS.search, lines)))


def _layout(path: str, job: Job, build: BuildDir) -> tuple[layouts.Layout, bool]:
    def work_out(reads: Reads) -> tuple[layouts.Layout, bool]:
        text = records.read(path) or b""
        reads.watch_since(path, job.began)
        return layouts.of(text), layouts.is_volatile(text)

    if path == job.source:  # No other compile is likely to read it.
        layout, volatile = work_out(Reads())
    else:
        layout, volatile = cache.cached(f"{build.layouts}/{records.name_for(path)}", path, work_out, Reads())
    return layout, volatile


def _portable(path: str, build: BuildDir) -> str:
    """A generated file's name in any configuration."""
    return path.removeprefix(build.path) if path.startswith(build.path + "/") else path
