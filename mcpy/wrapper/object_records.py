"""Records of how each object was made, by which a later compile can tell that it would make the same."""

import hashlib
import os

from mcpy.base import depfiles, records
from mcpy.base.layout import BuildDir, normalized
from mcpy.base.reads import stamp, stamp_if_older, stamps
from mcpy.base.values import Value
from mcpy.wrapper.config import Job
from mcpy.wrapper.fingerprints import Fingerprint


class ObjectRecord(Value):
    object: str
    # The object's stamp, its modification time, and a digest of its bytes.
    stamp: int
    modified: int
    content: str
    # See `command_digest`.
    command_digest: str
    # Without a fingerprint, the object cannot be reused.
    fingerprint: Fingerprint | None
    # The project's files that the compiler's warnings named, with their digests.
    warned_of: dict[str, str]
    # The files that the compiler's depfile listed and the preprocessor did not show, with their stamps.
    unseen: dict[str, int]


def command_digest(job: Job) -> str:
    """Return a digest of all that decides the object, except what the preprocessor reads."""
    compile = job.compile
    uncounted = set(compile.options.reuse.uncounted if compile.options.reuse else ())
    words = [job.fill(word) for word in compile.words if word not in uncounted]
    inputs = [path for path in compile.inputs if path not in uncounted]
    return records.digest([words, compile.env, inputs, stamps(inputs), os.getcwd()])


def load(job: Job, build: BuildDir, other: BuildDir) -> ObjectRecord | None:
    """Return the record of the job's object in `other`, or None if the object has changed since.

    `other` is `build` itself, or another configuration's directory.
    """
    object = other.path + job.object.removeprefix(build.path)
    plain = records.load(_path(object, other))
    record = ObjectRecord.from_plain(plain) if plain else None
    return record if record and record.object == object and record.stamp == stamp(object) else None


def save(
    job: Job,
    build: BuildDir,
    fingerprint: Fingerprint | None,
    warned_of: dict[str, str],
    unseen: dict[str, int],
    old: ObjectRecord | None,
) -> bool:
    """Record a new object, and return whether it equals the `old` object.

    If so, it takes the old object's time, so that nothing is linked again.
    """
    content = content_digest(job.object)
    if is_same := bool(old and old.content == content):
        os.utime(job.object, ns=(old.modified, old.modified))  # type: ignore[union-attr]
    record = ObjectRecord(
        object=job.object,
        stamp=stamp(job.object),
        modified=os.stat(job.object).st_mtime_ns,
        content=content,
        command_digest=command_digest(job),
        fingerprint=fingerprint,
        warned_of=warned_of,
        unseen=unseen,
    )
    records.save(_path(job.object, build), record.to_plain())
    return is_same


def warned_of(output: bytes, fingerprint: Fingerprint | None) -> dict[str, str]:
    """Return the project's files that the compiler's output names, with their digests.

    Warnings quote lines and their numbers, so any change to such a file may change the warnings.
    """
    own = [path for path in fingerprint.files if not os.path.isabs(path)] if output and fingerprint else []
    return {path: content_digest(path) for path in own if os.fsencode(os.path.basename(path)) in output}


def unseen(job: Job, fingerprint: Fingerprint | None) -> dict[str, int]:
    """Return `ObjectRecord.unseen` once the compiler has run, less the inputs that `command_digest` has."""
    text = os.fsdecode(records.read(job.fill(job.compile.depfile)) or b"") if fingerprint else ""
    listed = set(map(normalized, depfiles.parse(text))).difference(fingerprint.files if fingerprint else ())
    return {path: stamp_if_older(path, job.began) for path in listed.difference(job.compile.inputs)}


def content_digest(path: str) -> str:
    return hashlib.sha256((records.read(path) if os.path.isfile(path) else None) or b"").hexdigest()


def _path(object: str, build: BuildDir) -> str:
    return f"{build.object_records}/{records.digest(object.removeprefix(build.path))[:24]}"
