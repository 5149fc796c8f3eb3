"""A key for what a launcher's own key misses: the compiler's programs and variables, and shadowed headers.

Keys depend on files' contents, so that machines can share a cache. Computing a key takes the preprocessor, so
each source's last few keys are kept as memos in the user's store. They serve any checkout with the same
files.
"""

import contextlib
import os
import time

from mcpy.base import cache, depfiles, records
from mcpy.base.layout import normalized
from mcpy.base.reads import Reads, stamp
from mcpy.base.values import Value
from mcpy.cfamily import header_lookups
from mcpy.cfamily.shadowing import EMBEDS
from mcpy.wrapper import fingerprints, object_records, preprocessing, spawn
from mcpy.wrapper.config import EMBEDDED, Job, LauncherConfig, WrapperConfig
from mcpy.wrapper.fingerprints import Fingerprint
from mcpy.wrapper.object_records import content_digest

_MOST_MEMOS = 8


class KeyMemo(Value):
    key: str
    # The fingerprint, or None if there is none that depends on the files alone.
    fingerprint: Fingerprint | None
    # The files that were read, each with its `_stamp_or_digest`, and the header lookups that led to them.
    marks: dict[str, object]
    sought: header_lookups.LookupRecord
    created: int


def key_and_fingerprint(
    job: Job, config: WrapperConfig, launcher: LauncherConfig
) -> tuple[str | None, Fingerprint | None]:
    """Return the compile's launcher key and its fingerprint. Either is None if it cannot be worked out."""
    compile = job.compile
    # No launcher looks at what an assembler reads.
    if _may_embed(records.read(job.source) or b""):
        return None, None
    tools = [[value for _, value in compile.env], [_tool_digest(path, launcher) for path in compile.inputs]]
    if not compile.headers:
        return records.digest([tools, content_digest(job.source)]), None

    # Debug information names the directory, and so does the text from which it is made.
    names_directory = not compile.options.reuse or compile.options.reuse.precision != "tokens"
    identity = [compile.words, job.source, tools, compile.search, names_directory and os.getcwd()]
    memo_file = f"{launcher.cache}/{records.digest(identity)[:24]}"
    memos = [memo for memo in _load(memo_file) if memo.created > launcher.cleaned]
    memo = next((memo for memo in memos if _holds(memo, job)), None)
    fingerprint = memo.fingerprint if memo else None
    if compile.options.reuse and not fingerprint:
        fingerprint = preprocessing.fingerprint(job, config)
    if memo is None:
        memo = _new_memo(job, tools, fingerprint)
        if memo and fingerprints.are_settled(memo.marks, job):
            with contextlib.suppress(OSError):  # The memo only saves time.
                records.save(memo_file, [kept.to_plain() for kept in (memo, *memos)][:_MOST_MEMOS])
    if memo and names_directory and not launcher.shares_debug:
        is_dated = compile.options.reuse and compile.options.reuse.precision == "dates"
        dates = [*map(os.path.getmtime, memo.marks)] if is_dated else []
        return records.digest([memo.key, os.getcwd(), dates]), fingerprint
    return (memo.key if memo else None), fingerprint


def _load(memo_file: str) -> list[KeyMemo]:
    with contextlib.suppress(OSError):
        return [*map(KeyMemo.from_plain, records.load(memo_file) or ())]
    return []


def _holds(memo: KeyMemo, job: Job) -> bool:
    is_unchanged = all(_stamp_or_digest(path) == mark for path, mark in memo.marks.items())
    return is_unchanged and memo.sought.holds(job.compile.words)


def _new_memo(job: Job, tools: object, fingerprint: Fingerprint | None) -> KeyMemo | None:
    listed, words, search = _files_read(job, fingerprint), job.compile.words, job.compile.search
    if not listed:
        return None
    own = [path for path in listed if not os.path.isabs(path)]
    files = sorted({*listed, *header_lookups.UnlistedCopies().among(listed, own, search)})
    lookups = header_lookups.LookupRecord.of(files, search, words, job.began)
    if not fingerprint and any(EMBEDS in names for names in lookups.asked.values()):
        return None
    # A launcher goes by the files that it has seen read, and would miss a header that is only tested for. It
    # also leaves the defines out of its key, and would miss those that only a pragma uses.
    unlisted = fingerprint.tokens if fingerprint else [lookups.answers(words), words[1:]]
    return KeyMemo(
        key=records.digest([tools, files, [*map(content_digest, files)], unlisted]),
        fingerprint=fingerprint if fingerprint and not fingerprint.volatile else None,
        # The project's files come first, so that a stale memo is rejected quickly.
        marks={path: _stamp_or_digest(path) for path in sorted(files, key=os.path.isabs)},
        sought=lookups,
        created=time.time_ns(),
    )


def _files_read(job: Job, fingerprint: Fingerprint | None) -> set[str]:
    """Return the files that the compile reads, from the fingerprint or the pack's `headers` command."""
    if fingerprint:
        return {*fingerprint.files, *object_records.unseen(job, fingerprint)}
    if os.path.exists(job.object + EMBEDDED):
        return set()
    rules = f"{job.scratch}/headers"
    done = spawn.run([*map(job.fill, job.compile.headers), job.source], os.environ, rules, errors=os.devnull)
    files = set(map(normalized, depfiles.parse(os.fsdecode(done.output))))
    return files if not done.status and all(map(os.path.isfile, files)) else set()


def _may_embed(source: bytes) -> bool:
    return header_lookups.has_assembler_read(source) or b"INCBIN" in source


def _stamp_or_digest(path: str) -> object:
    return stamp(path) if os.path.isabs(path) else content_digest(path)


def _tool_digest(path: str, launcher: LauncherConfig) -> str:
    path = os.path.abspath(path)

    def digest(reads: Reads) -> str:
        reads.watch(path)
        return content_digest(path)

    with contextlib.suppress(OSError):
        return str(cache.cached(f"{launcher.cache}/file-{records.name_for(path)}", path, digest, Reads()))
    return content_digest(path)
