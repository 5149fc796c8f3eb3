"""The licences of what a bundle carries: the packages that went into it, and the owners of copied files."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from mcpy.resolve.package import Package

_LICENCE = re.compile(r"(?i)(un)?(licen[cs]es?|copying|copyright|notices?|eula)([-_.].*)?")
_NOT_TEXT = (".c", ".h", ".py", ".cmake")
# A toolkit's licence lies at most so many directories above its libraries.
_HIGHEST = 4


class _Owner(NamedTuple):
    name: str
    # Its licence files, by the names that they get in its folder.
    licences: dict[str, Path]


class Licences:
    def __init__(self) -> None:
        # The files by their names in the prefix, and the things that have no licence to be found.
        self.files: dict[str, Path] = {}
        self.lacking: set[str] = set()
        # For each conda prefix and each directory of Python distributions, the owner of each file there.
        self._owners: dict[Path, dict[Path, _Owner]] = {}

    def add_package(self, package: Package, *, is_own: bool) -> None:
        """Add the licences of a package that was built from source. One in a repository may be above it."""
        directory = Path(package.dir).absolute()
        above = [] if package.origin.startswith("the root") else directory.parents[:_HIGHEST]
        is_fetched = package.origin.startswith(("git ", "url "))
        owner = _Owner(package.name, _nearest([directory, *(above if is_fetched or is_own else ())]))
        if owner.licences or is_fetched:
            self._add(owner)

    def add_files(self, paths: Iterable[str]) -> None:
        """Add the licences of the packages that these files from outside the project belong to."""
        for path in map(Path, paths):
            owners = (self._owners_under(parent).get(path) for parent in path.parents)
            if owner := next(filter(None, owners), None):
                self._add(owner)
            elif path.parent.name.startswith("lib"):
                self._add(_Owner(path.name.partition(".")[0], _nearest(path.resolve().parents[:_HIGHEST])))

    def _add(self, owner: _Owner) -> None:
        self.files |= {f"share/licenses/{owner.name}/{name}": path for name, path in owner.licences.items()}
        self.lacking.update([] if owner.licences else [owner.name])

    def _owners_under(self, directory: Path) -> dict[Path, _Owner]:
        if directory not in self._owners:
            self._owners[directory] = dict([*_conda_owners(directory), *_python_owners(directory)])
        return self._owners[directory]


def _conda_owners(prefix: Path) -> Iterator[tuple[Path, _Owner]]:
    for record in (json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))):
        licences = _under(Path(record.get("extracted_package_dir", prefix), "info/licenses"))
        installed = {
            Path(name).name: prefix / name for name in record["files"] if name.startswith("share/licenses/")
        }
        owner = _Owner(record["name"], licences or installed)
        yield from ((prefix / name, owner) for name in record["files"])


def _python_owners(site: Path) -> Iterator[tuple[Path, _Owner]]:
    for directory in sorted(site.glob("*.dist-info")):
        distribution = metadata.PathDistribution(directory)
        owner = _Owner(distribution.name, _nearest([directory]))
        yield from ((site / file, owner) for file in distribution.files or ())


def _nearest(directories: Iterable[Path]) -> dict[str, Path]:
    """Return the licence files of the first of these directories that has any."""
    for directory in filter(Path.is_dir, directories):
        found: dict[str, Path] = {}
        for path in sorted(directory.iterdir()):
            if _LICENCE.fullmatch(path.name) and path.suffix not in _NOT_TEXT:
                found |= _under(path) if path.is_dir() else {path.name: path}
        if found:
            return found
    return {}


def _under(directory: Path) -> dict[str, Path]:
    return {str(path.relative_to(directory)): path for path in sorted(directory.rglob("*")) if path.is_file()}
