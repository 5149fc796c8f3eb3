"""The cache of unpacked packages. Each is there once, and parts have hard links to its files."""

from __future__ import annotations

import base64
import csv
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from mcpy.base import records
from mcpy.model.toolkits import Component
from mcpy.toolkits import store


def of_wheel(component: Component) -> Path:
    return store.packages("wheels") / f"{component.name}-{component.version}-{component.sha256[:16]}"


def used_by(part: store.InstalledPart) -> list[Path]:
    # rattler names a package's directory as it names the package's record in a prefix.
    from_conda = [store.packages("conda") / record.stem for record in part.dir.glob("conda-meta/*.json")]
    return [*from_conda, *map(of_wheel, part.part.components)]


def unpacked() -> Iterator[Path]:
    """Yield the packages that mcpy has unpacked, known by their names and by pip's or rattler's own files."""
    for path in store.packages("conda").glob("[!.]*/info/index.json"):
        if _lock_of(path.parents[1]).exists():
            yield path.parents[1]
    for path in store.packages("wheels").glob("[!.]*-" + "[0-9a-f]" * 16):
        if any(path.glob("*.dist-info/RECORD")):
            yield path


def remove(package: Path) -> None:
    """Delete a package. It is moved first, so that a kill leaves no half of it for an install to trust."""
    store.home().mkdir(exist_ok=True)
    aside = store.home() / f".package-{records.digest(str(package))[:12]}.part-removed"
    records.remove(str(aside))
    os.replace(package, aside)
    records.remove(str(aside))
    records.remove(str(_lock_of(package)))


def remove_if_edited(package: Path) -> None:
    """Delete a package whose files have been edited through a part's links, so that no new part gets them."""
    files = ((package / name, digest) for name, digest in _listed_hashes(package))
    if any(
        path.is_file() and not path.is_symlink() and records.sha256_of(path) != digest
        for path, digest in files
    ):
        remove(package)


def _listed_hashes(package: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and the SHA-256 of each file, as the package's own list gives them."""
    for listed in package.glob("info/paths.json"):
        for entry in json.loads(listed.read_bytes())["paths"]:
            if "sha256" in entry:
                yield entry["_path"], entry["sha256"]
    for listed in package.glob("*.dist-info/RECORD"):
        for name, digest, *_ in filter(None, csv.reader(listed.read_text("utf-8").splitlines())):
            if digest.startswith("sha256="):
                # pip lists a wheel's programs and data as they would lie above a site directory.
                yield re.sub(r"^(\.\./)+", "", name), base64.urlsafe_b64decode(digest[7:] + "==").hex()


def _lock_of(package: Path) -> Path:
    return package.with_name(f"{package.name}.lock")
