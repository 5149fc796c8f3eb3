"""Fingerprints: digests of what a compiler reads for one source, as the real preprocessor shows it."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence

from mcpy.base import cache, records
from mcpy.base.layout import BuildDir, normalized
from mcpy.base.reads import ABSENT, UNKNOWN, Reads, stamp, stamp_if_older
from mcpy.base.values import Value
from mcpy.cfamily import macros, preprocessed, strip_comments, syntax
from mcpy.wrapper.config import EMBEDDED, Job

_DEFINE = re.compile(rb"-[DU](\w+)(.*)", re.DOTALL)


class Fingerprint(Value):
    # Two compiles with the same command and the same digest give the same object.
    digest: str
    files: list[str]
    # One of `mcpy.api.Reuse`'s precisions, and the part of `digest` that needs no preprocessor.
    precision: str
    layout: str
    # Whether all of the project's macros are in `layout`, and not just those that its code names.
    has_every_macro: bool
    # Whether the fingerprint can change although none of `files` does.
    volatile: bool
    # A digest of the tokens, and of the macros that pragmas use. It is the same in any checkout.
    tokens: str


def collect(job: Job, build: BuildDir, output: bytes = b"") -> Fingerprint | None:
    """Return the fingerprint of the preprocessed text in the job's scratch directory.

    `output` is what the preprocessor printed. Return None if the text hides something that can reach
    the object.
    """
    reuse = job.compile.options.reuse
    assert reuse
    names = sorted(name for name in os.listdir(job.scratch) if name.endswith(".ii"))
    texts = [b"\n" + (records.read(f"{job.scratch}/{name}") or b"") for name in names]
    if any(map(syntax.ASSEMBLER_READS.search, texts)):
        records.write_if_changed(job.object + EMBEDDED, preprocessed.assembler_lines(texts))
        return None
    digest, tokens = hashlib.sha256(output), hashlib.sha256()
    for index, text in enumerate(texts):
        # The lines of a raw string may look like directives.
        tokens.update(ascii(preprocessed.raw_strings(text)).encode())
        texts[index] = macros.without_unreached(text)
    marked = {
        (normalized(name), is_system) for text in texts for name, is_system in preprocessed.marked_files(text)
    }
    files = sorted(filter(os.path.isfile, {path for path, _ in marked}))
    # A pragma may define macros that only the compiler proper knows of, and so reach code that is not here.
    with_unknown_pragmas = {
        name for text in texts for name in preprocessed.files_with_other_pragmas(text, reuse.plain_pragmas)
    }
    if job.source not in files or not all(map(os.path.isabs, with_unknown_pragmas)):
        return None

    precision = reuse.precision
    if precision == "tokens" and any(name.encode() in text for name in reuse.positional for text in texts):
        precision = "positions"
    for text in texts:
        tokens.update(preprocessed.without_positions(text))
        digest.update(b"" if precision == "tokens" else text)
    system = sorted({path for path, is_system in marked if is_system and os.path.isabs(path)})
    local_system = sorted(
        {_portable(path, build) for path, is_system in marked if is_system}.difference(system)
    )
    layout, volatile = layout_of(files, precision, job, build, every_macro=bool(with_unknown_pragmas))
    return Fingerprint(
        digest=records.digest([digest.hexdigest(), tokens.hexdigest(), layout, system, local_system]),
        files=files,
        precision=precision,
        layout=layout,
        has_every_macro=bool(with_unknown_pragmas),
        volatile=volatile or strip_comments.is_volatile(os.fsencode(" ".join(job.compile.words))),
        tokens=tokens.hexdigest(),
    )


def layout_of(
    files: Sequence[str], precision: str, job: Job, build: BuildDir, *, every_macro: bool
) -> tuple[str, bool]:
    """Return a digest of the files' layouts, and whether any file is volatile.

    `cfamily.strip_comments` defines a layout. Files outside the project count by their stamps instead.
    """
    found = {path: _layout(path, job, build) for path in files if not os.path.isabs(path)}
    own = {} if precision == "dates" else {path: layout[0][precision] for path, (layout, _) in found.items()}
    identities = {_portable(path, build): own.get(path) or stamp(path) for path in files}

    used: set[bytes] = set()
    bodies: dict[bytes, list[bytes]] = {}
    given = (_DEFINE.fullmatch(os.fsencode(word)) for word in job.compile.words)
    for name, body in (define.groups() for define in given if define):
        bodies.setdefault(name, []).append(body)
    for (_, words, defined), _ in found.values():
        used |= words
        for name, definitions in defined.items():
            bodies.setdefault(name, []).extend(definitions)
    counted = bodies if every_macro else macros.reached(used, bodies)
    digest = records.digest([sorted(identities.items()), [(name, bodies[name]) for name in sorted(counted)]])
    return digest, any(volatile for _, volatile in found.values())


def are_settled(files: Iterable[str], job: Job) -> bool:
    """Whether no file has changed since the job began, so that all its steps saw the same contents."""
    return all(stamp_if_older(path, job.began) not in (ABSENT, UNKNOWN) for path in files)


def _layout(path: str, job: Job, build: BuildDir) -> tuple[strip_comments.Layout, bool]:
    def work_out(reads: Reads) -> tuple[strip_comments.Layout, bool]:
        text = records.read(path) or b""
        reads.watch_since(path, job.began)
        return strip_comments.layout_of(text), strip_comments.is_volatile(text)

    if path == job.source:  # No other compile is likely to read it.
        layout, volatile = work_out(Reads())
    else:
        layout, volatile = cache.cached(f"{build.layouts}/{records.name_for(path)}", path, work_out, Reads())
    return layout, volatile


def _portable(path: str, build: BuildDir) -> str:
    """Return a name for a generated file that is the same in every configuration. Other paths stay."""
    return path.removeprefix(build.path) if path.startswith(build.path + "/") else path
