"""The toolkit store, which has a directory for each part, named by a digest of its components."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.model.toolkits import Component, Part

FORMAT = 1
RECORD = "mcpy-toolkit.json"


class InstalledPart(NamedTuple):
    part: Part
    dir: Path
    size: int


def home() -> Path:
    return Path(layout.home(), "toolkits")


def packages(source: str) -> Path:
    """Return the directory that has the one copy of each package. Parts are made of hard links to those."""
    return Path(layout.home(), "packages", source)


def lock_file(directory: Path) -> Path:
    """Return the lock file of a part. Its modification time is when the part was last asked for."""
    return directory.with_name(f".{directory.name}.lock")


def directory_of(part: Part) -> Path:
    digest = records.digest([component._asdict() for component in part.components])[:12]
    return home() / "-".join([*str(part).split(), digest])


def installed() -> list[InstalledPart]:
    found = []
    for path in home().glob(f"[!.]*/{RECORD}"):
        with contextlib.suppress(ValueError, KeyError, TypeError):  # A damaged part is installed again.
            record = json.loads(path.read_bytes())
            components = tuple(Component(**fields) for fields in record["part"]["components"])
            found.append(
                InstalledPart(
                    Part(**{**record["part"], "components": components}), path.parent, record["size"]
                )
            )
    return sorted(found, key=lambda entry: entry.part)
