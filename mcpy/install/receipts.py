"""The receipts in a prefix, which record what installs have written there.

A receipt is a JSON object that maps each file's name in the prefix to the digests that the file may have.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcpy.base import records

_DIRECTORY = "share/mcpy"

Receipt = Mapping[str, Sequence[str]]


def of_all(prefix: Path) -> Receipt:
    """Return the receipts of all packages, merged, since several packages may bundle the same library."""
    found: dict[str, list[str]] = defaultdict(list)
    for path in prefix.glob(f"{_DIRECTORY}/*.json"):
        for name, digests in load(prefix, path.stem).items():
            found[name] += digests
    return found


def is_prefix(directory: str | Path) -> bool:
    return os.path.isdir(f"{directory}/{_DIRECTORY}")


def load(prefix: Path, package: str) -> Receipt:
    with contextlib.suppress(OSError, ValueError, AttributeError, TypeError):
        return {name: [*digests] for name, digests in json.loads(_file(prefix, package).read_bytes()).items()}
    return {}


def save(prefix: Path, package: str, receipt: Receipt) -> None:
    text = json.dumps(receipt, indent=1, sort_keys=True) + "\n"
    records.write_if_changed(str(_file(prefix, package)), text.encode())


def digest_of(path: Path) -> str:
    """Return a file's SHA-256, `-> TARGET` for a symlink, or an empty string for anything else."""
    if path.is_symlink():
        return f"-> {os.readlink(path)}"
    return records.sha256_of(path) if path.is_file() else ""


def _file(prefix: Path, package: str) -> Path:
    return prefix / _DIRECTORY / f"{package}.json"
