"""Applies clang-tidy's fixes. They are made on copies first, and only to files that may be changed."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .tidy_flags import run

# This matches a key and its value in the YAML that LLVM writes. A quoted value may span several lines.
_PAIR = re.compile(r"""^( *(?:- )?)(\w+): *('(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|.*)$""", re.MULTILINE)


class Edit(NamedTuple):
    path: str
    offset: int
    length: int
    # The text keeps its YAML quoting.
    text: str


# A fix is all the edits for one finding. Applying only some of them would break the code.
Fix = list[Edit]


def parse(text: str) -> list[Fix]:
    """Return the fixes in a file from `--export-fixes`, except those that are only suggested in notes."""
    fixes: list[Fix] = []
    values: dict[str, str] = {}
    section = ""
    for indent, key, value in _PAIR.findall(text):
        values[key] = value
        section = key if len(indent) <= 4 else section
        if key == "DiagnosticName":
            fixes.append([])
        elif key == "ReplacementText" and section == "DiagnosticMessage":
            path = os.path.realpath(_unquoted(values["FilePath"]))
            fixes[-1].append(Edit(path, int(values["Offset"]), int(values["Length"]), value))
    return [fix for fix in fixes if fix]


def stage(
    find: Callable[[], list[Fix]], may_change: Callable[[str], bool], applier: Sequence[str], scratch: Path
) -> None:
    """Save one source's fixes for `main`. `find` runs the linter; `applier` is clang-apply-replacements."""
    # The first run only tells which files to snapshot, so that the second is known to have read that text.
    paths = {edit.path for fix in find() for edit in fix}
    before = {path: Path(path).read_bytes() for path in paths if may_change(path) and _is_writable(path)}
    fixes = [fix for fix in find() if all(edit.path in before for edit in fix)] if before else []
    (scratch / "staged").write_bytes(pickle.dumps((fixes, before, applier)))


def main() -> None:
    """Apply the fixes of all sources together, since a name that a header declares may be used in each."""
    scratch = Path(sys.argv[1])
    fixes: list[Fix] = []
    before: dict[str, bytes] = {}
    applier: Sequence[str] = ()
    for staged in sorted(scratch.parent.glob("*/staged")):
        more, texts, applier = pickle.loads(staged.read_bytes())
        known = {edit for fix in fixes for edit in fix}
        fixes += filter(None, ([edit for edit in fix if edit not in known] for fix in more))
        before = texts | before
    after = _fixed(fixes, before, applier, scratch)
    replacements = {}
    try:
        for path, data in after.items():
            replacements[path] = _written_beside(path, data)
        if changed := [path for path in after if Path(path).read_bytes() != before[path]]:
            sys.exit(f"{os.path.relpath(changed[0])} was changed meanwhile, so these fixes are left out")
        for path, replacement in replacements.items():
            os.replace(replacement, path)
    finally:
        for replacement in replacements.values():
            Path(replacement).unlink(missing_ok=True)


def _fixed(
    fixes: Sequence[Fix], before: Mapping[str, bytes], applier: Sequence[str], scratch: Path
) -> dict[str, bytes]:
    """Return the text of each file after its fixes. The applier also removes left-over commas."""
    copies = {edit.path: scratch / f"copies{edit.path}" for fix in fixes for edit in fix}
    for path, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(before[path])
    lines = ["MainSourceFile: ''", "Diagnostics:"]
    for fix in fixes:
        lines += ["- DiagnosticName: fix", "  DiagnosticMessage:", "    Message: ''", "    Replacements:"]
        for edit in fix:
            pairs: dict[str, Any] = {
                "Offset": edit.offset,
                "Length": edit.length,
                "ReplacementText": edit.text,
            }
            lines.append(f"    - FilePath: {json.dumps(str(copies[edit.path]), ensure_ascii=False)}")
            lines += [f"      {key}: {value}" for key, value in pairs.items()]
    (scratch / "fixes").mkdir()
    (scratch / "fixes/all.yaml").write_bytes(os.fsencode("\n".join([*lines, ""])))
    if fixes and (done := run([*applier, str(scratch / "fixes")])).returncode:
        sys.exit(done.stderr)
    return {path: copy.read_bytes() for path, copy in copies.items()}


def _is_writable(path: str) -> bool:
    return os.access(path, os.W_OK) and bool(os.stat(path).st_mode & stat.S_IWUSR)


def _written_beside(path: str, data: bytes) -> str:
    """Write `data` to a new file that is to replace `path`, and return the new file's name.

    Replacing the file lets any hard link to it keep the old text.
    """
    descriptor, name = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".mcpy-")
    with open(descriptor, "wb") as file:
        file.write(data)
    status = os.stat(path)
    with contextlib.suppress(PermissionError):
        os.chown(name, status.st_uid, status.st_gid)
    shutil.copymode(path, name)
    return name


def _unquoted(value: str) -> str:
    if value.startswith("'"):
        return value[1:-1].replace("''", "'")
    # A path with an escape that JSON lacks names no file here, so its fix is left out.
    with contextlib.suppress(ValueError):
        return str(json.loads(value)) if value.startswith('"') else value
    return os.devnull
