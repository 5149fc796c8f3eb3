"""Makes module interface files for clang-tidy, which can read only those from its own version of clang."""

from __future__ import annotations

import fcntl
import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from .tidy_flags import run


class Unreadable(Exception):
    """Raised when clang-tidy cannot read a source. The message is the reason."""


def interface(linter: str, words: Sequence[str], scratch: Path) -> Path:
    """Precompile a module with `words`, and return its interface file. Its depfile goes to `scratch`."""
    # All the sources of one lint run share the interface file.
    made = scratch.parent / f"{hashlib.sha256(ascii(words).encode()).hexdigest()[:16]}.pcm"
    depfile, errors = made.with_suffix(".d"), made.with_suffix(".errors")
    with open(made.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not made.exists() and not errors.exists():
            files = ["--precompile", "-MD", "-MF", str(depfile), "-o", str(made)]
            done = run([_compiler(linter), "--driver-mode=g++", *words, "-Wno-everything", *files])
            if done.returncode:
                errors.write_text(done.stderr, errors="surrogateescape")
    if errors.exists():
        raise Unreadable(errors.read_text(errors="surrogateescape"))
    shutil.copy(depfile, scratch)
    return made


def _compiler(linter: str) -> str:
    real = Path(linter).resolve()
    for path in (real.with_name(real.name.replace("clang-tidy", "clang")), real.with_name("clang")):
        if path != real and path.exists():
            return str(path)
    raise Unreadable(f"it imports modules, and there is no clang beside {real} to compile them")
