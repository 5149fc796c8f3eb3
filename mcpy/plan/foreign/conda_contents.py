"""What an installed conda package offers: CMake packages, pkg-config modules, headers and libraries."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path

from mcpy.binaries import elf
from mcpy.configure.conda_dependencies import CondaPrefix
from mcpy.platform import libraries

_CONFIG = re.compile(r"(?:lib|share)/.*?([^/]+?)(?:Config|-config)\.cmake")
_MODULE = re.compile(r"(?:lib|share)/pkgconfig/([^/]+)\.pc")
_IMPORTED = re.compile(rb"(?i)add_library\s*\(\s*([\w:.+-]+)\s+(\w+)\s+IMPORTED")
# A library whose name ends like this holds only a `main`, which a program's own `main` replaces.
_WITH_MAIN = re.compile(r"(?i)_?(with_?)?main$")


def stem(name: str) -> str:
    """Return a name without the prefixes, suffixes, versions and punctuation that packagers add."""
    return re.sub(
        r"^lib|([-_](devel|dev|cpp|shared))+$|[-_.\d]+$|[-_.]", "", name.lower().rpartition("::")[2]
    )


class Contents:
    def __init__(self, prefix: CondaPrefix, name: str, alias: str) -> None:
        self._dir, self._stems = prefix.dir, {stem(name), stem(alias)}
        own = prefix.solution.package(name)
        # A package may leave its headers or its libraries to packages that it needs, of the same version.
        parts = [
            pinned for pinned in map(prefix.solution.package, own.needs) if pinned.version == own.version
        ]
        self.files = self._files_of(own.name, own.version, own.build)
        if not any(path.startswith("include/") for path in self.files) or not any(
            map(libraries.name_of, self.files)
        ):
            self.files += [path for pinned in parts for path in self._files_of(*pinned[:3])]

    @cached_property
    def configs(self) -> dict[str, Path]:
        """The directory of each CMake package."""
        found = (_CONFIG.fullmatch(path) for path in self.files if path.endswith(".cmake"))
        return {match[1]: (self._dir / match[0]).parent for match in found if match}

    def main_config(self) -> str | None:
        return self._main(self.configs)

    def main_module(self) -> str | None:
        return self._main([match[1] for match in map(_MODULE.fullmatch, self.files) if match])

    def main_targets(self, config: str) -> list[str]:
        """Return the CMake target named like the package, after any target that supplies a `main` for it."""
        texts = (path.read_bytes() for path in sorted(self.configs[config].glob("*.cmake")))
        kinds = {name.decode(): kind.upper() for text in texts for name, kind in _IMPORTED.findall(text)}
        stems = {*self._stems, stem(config)}
        # In a package that has libraries, an INTERFACE target may stand for only the headers.
        usable = [name for name, kind in kinds.items() if kind != b"INTERFACE" or not self.libraries]
        named = sorted(
            (target for target in usable if stem(target) in stems),
            key=lambda target: (kinds[target] == b"STATIC", len(target), target),
        )
        mains = [
            target
            for target in kinds
            if _WITH_MAIN.search(target) and stem(_WITH_MAIN.sub("", target)) in stems
        ]
        return [*mains[:1], named[0]] if named else []

    @property
    def include_dirs(self) -> list[str]:
        """The prefix's `include`, and the directories in it that the package's own includes start from."""
        inner = {
            path[: path.rindex("/include/") + 8]
            for path in self.files
            if re.match("include/.*/include/", path)
        }
        versioned = {found[0] for path in self.files if (found := re.match(r"include/[^/]*\d(?=/)", path))}
        names = [
            *sorted(inner),
            *sorted(directory for directory in versioned if stem(directory[8:]) in self._stems),
        ]
        return [str(self._dir / name) for name in ("include", *names) if (self._dir / name).is_dir()]

    @cached_property
    def libraries(self) -> dict[str, str]:
        """The files that can be linked, by the names that link them. A shared one wins over an archive."""
        paths = [str(self._dir / path) for path in self.files if os.path.dirname(path) == "lib"]
        found = {flag[2:]: path for flag, path in libraries.by_flag(paths).items() if ":" not in flag}
        return dict(sorted(found.items(), key=lambda pair: (len(pair[0]), pair[0])))

    @property
    def shared_files(self) -> list[str]:
        """The real paths of the package's shared libraries, each once, whatever links lead to it."""
        paths = (self._dir / path for path in self.files if libraries.is_shared(path))
        return sorted({str(path.resolve()) for path in paths if path.is_file() and elf.dynamic(path)})

    def is_main(self, name: str) -> bool:
        return stem(name) in self._stems

    def _main(self, names: Collection[str]) -> str | None:
        """Return the name that matches the package's, or else the only name, or else None."""
        named = sorted(filter(self.is_main, names), key=len)
        return next(iter(named or (names if len(names) == 1 else ())), None)

    def _files_of(self, name: str, version: str, build: str) -> list[str]:
        files: list[str] = json.loads((self._dir / f"conda-meta/{name}-{version}-{build}.json").read_bytes())[
            "files"
        ]
        return files


def rivals(paths: Iterable[str]) -> Sequence[str]:
    """Return the shared libraries that are alternatives, as most of their functions are another's too."""
    real = {os.path.realpath(path): path for path in reversed([*paths])}
    symbols = {path: elf.strong_symbols(file) for file, path in real.items() if elf.dynamic(file)}
    return sorted(
        {
            path
            for one, other in combinations(symbols, 2)
            if 2 * len(symbols[one] & symbols[other]) > max(len(symbols[one]), len(symbols[other]))
            for path in (one, other)
        }
    )
