"""What a launcher's own key misses: the programs behind a compiler, its variables, and hidden headers.

Keys rest on contents, so that machines share a cache. What is slow to learn is remembered by stamp.
"""

from __future__ import annotations

import hashlib
import os
import re
import subprocess

from mcpy import records
from mcpy.reads import stamp, stamp_if_older, stamps
from mcpy.run import hiding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mcpy.messages import Launchable


def key(compile: Launchable, listing: list[str], source: str, memos: str, began: int) -> str | None:
    """None if there can be no key. `began` is a moment before now, by the file system's clock."""
    setting = [
        [os.environ.get(name) for name in compile["variables"]],
        [_remembered_digest(path, memos) for path in compile["inputs"]],
    ]
    if not listing:
        return records.digest([setting, _digest(source)])
    identity = records.digest([os.getcwd(), listing, source, setting, compile["search"]])
    memo = f"{memos}/{records.name_for([os.getcwd(), listing, source])}"
    known, found, marks, tested, survey = records.load(memo) or ("", "", {}, {}, {})
    if known == identity and stamps(marks) == list(marks.values()):
        lookups = hiding.Lookups(compile["search"], marks, tested)
        now = lookups.survey({path: seen for path, seen in survey.items() if stamp(path) == seen[0]})
        if not lookups.affected(hiding.difference(now, survey), hiding.difference(survey, now)):
            return str(found)

    files = _listed([*listing, source])
    if not files or not all(map(os.path.isfile, files)):
        return None
    tested = {path: names for path in files if (names := hiding.tested_names(path))}
    present = [
        place
        for path, names in tested.items()
        for name in names
        for directory in (os.path.dirname(path), *compile["search"])
        if os.path.exists(place := os.path.join(directory, name))
    ]
    found = records.digest([setting, files, [*map(_digest, files)], present])
    marks = {path: stamp_if_older(path, began) for path in files}
    survey = hiding.Lookups(compile["search"], marks, tested).survey({}, began)
    records.save(memo, (identity, found, marks, tested, survey))
    return found


def _listed(command: list[str]) -> list[str]:
    done = subprocess.run(command, capture_output=True)
    rules = re.sub(r"\\\n|^\S.*?:(?=\s)", " ", os.fsdecode(done.stdout), flags=re.MULTILINE)
    names = [] if done.returncode else re.findall(r"(?:\\ |\S)+", rules)
    return [os.path.normpath(name.replace("\\ ", " ")) for name in names]


def _remembered_digest(path: str, memos: str) -> str:
    identity = (os.path.abspath(path), stamp(path))
    memo = f"{memos}/file-{records.name_for(identity[0])}"
    known, digest = records.load(memo) or (None, "")
    if known != identity:
        records.save(memo, (identity, digest := _digest(path)))
    return digest


def _digest(path: str) -> str:
    return hashlib.sha256((records.read(path) if os.path.isfile(path) else None) or b"").hexdigest()
