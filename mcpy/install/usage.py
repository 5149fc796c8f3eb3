"""Turning the settings that a library's dependents get in a build into those for its users in a prefix."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from mcpy.install.binaries import PrefixBinaries
from mcpy.install.headers import Headers
from mcpy.install.origins import Origins
from mcpy.manifest.settings import Settings
from mcpy.packs.units import Library
from mcpy.plan.library_interfaces import Interface, Outside
from mcpy.platform import libraries

# This placeholder stands for the prefix in a word, until the word has been escaped.
PREFIX = "/\0"
# The parts of a word that may be a path: after a short flag, and between separators and quotes.
_PART = re.compile(r"""(^-[ILT]|^-i(?:system|quote|dirafter)(?=[/.])|^|[,="'@])([^-,="'@][^,="']*)""")

LinkWords = Callable[[Sequence[Library], Settings], list[str]]


@dataclass(frozen=True)
class Usage:
    # The settings for compiling. Their `include_dirs` are all the directories that users search.
    settings: Settings
    # The link arguments for the package's libraries, and the arguments that follow them.
    libraries: list[str]
    link_words: list[str]
    run_path_words: list[str]
    # The directory of the libraries.
    libdir: str
    outside: Sequence[Outside] = ()
    # The name of the library's own file.
    file: str = ""


class Relocator:
    """A relocator installs each file that an interface names, and rewrites its path for the prefix."""

    def __init__(
        self,
        package: str,
        origins: Origins,
        headers: Headers,
        binaries: PrefixBinaries,
        link_words: LinkWords,
    ) -> None:
        # The files that flags name and that are neither headers nor libraries, such as linker scripts.
        self.files: dict[str, Path] = {}
        # The paths of this machine that are left in the settings.
        self.outside: set[str] = set()
        self._package, self._link_words = package, link_words
        self._origins, self._headers, self._binaries = origins, headers, binaries
        self._lib = f"{PREFIX}/{origins.places.libdir}"

    def usage(self, interface: Interface) -> Usage:
        settings, is_in_project = interface.settings, self._origins.is_in_project
        merged = [*settings.include_dirs, *filter(is_in_project, settings.system_include_dirs)]
        directories = [f"{PREFIX}/{place}" for place in self._headers.add(merged)]
        directories += [
            self.include_dir(path) for path in settings.system_include_dirs if not is_in_project(path)
        ]
        compiling = self.compiling(settings, directories)

        own = [
            replace(library, path=f"{PREFIX}/{self._binaries.built_name(library.path)}")
            for library in with_repeats(interface.libraries)
        ]
        words = self._resolve_libraries(self._link_words((), replace(settings, run_paths=())))
        words = [self._link_word(word) for word in words]
        loaded = [part[2] for word in words for part in _PART.finditer(word)] + [
            library.path for library in own
        ]
        inside = [
            os.path.dirname(path) for path in loaded if path.startswith(PREFIX) and libraries.is_shared(path)
        ]
        run_paths = [*inside, *map(self._library_dir, settings.run_paths)]
        if self._origins.places.is_searched:
            run_paths = [path for path in run_paths if path != self._lib]
        return Usage(
            settings=compiling,
            libraries=self._link_words(own, Settings()),
            link_words=words,
            run_path_words=self._link_words((), Settings(run_paths=tuple(run_paths))),
            libdir=self._lib,
            outside=interface.outside,
            file=interface.file,
        )

    def compiling(self, settings: Settings, directories: Sequence[str]) -> Settings:
        """Return `settings` with the flags relocated, and with `directories` as the include directories."""
        return replace(
            settings,
            include_dirs=tuple(dict.fromkeys(directories)),
            defines=tuple(move_paths(define, self._define) for define in settings.defines),
            host_flags=self._compile_flags(settings.host_flags),
            cflags=self._compile_flags(settings.cflags),
            cxxflags=self._compile_flags(settings.cxxflags),
        )

    def _compile_flags(self, flags: Sequence[str]) -> tuple[str, ...]:
        def searched(path: str) -> str:
            return self.include_dir(path) if os.path.isdir(path) else self._file(path)

        # A directory is searched for headers if it follows a flag such as `-I`, in that word or the next.
        return tuple(
            move_paths(
                flag, searched if re.match("-[Ii]", flag if flag[:1] == "-" else before) else self._file
            )
            for before, flag in zip(("", *flags), flags, strict=False)
        )

    def _resolve_libraries(self, words: Sequence[str]) -> list[str]:
        """Return `words` with a path in place of each `-l` whose library is copied into the prefix."""
        pairs = zip(words, [*words[1:], ""], strict=False)
        directories = [word[2:] or after for word, after in pairs if word.startswith("-L")]

        def file(name: str) -> str | None:
            names = libraries.file_names(name)
            places = (
                os.path.abspath(os.path.join(directory, file)) for directory in directories for file in names
            )
            found = next(filter(os.path.isfile, places), None)
            return found if found and self._origins.is_copied(found) else None

        return [(word.startswith("-l") and file(word[2:])) or word for word in words]

    def _link_word(self, word: str) -> str:
        if word[:1] != "-" and "/" in word and self._origins.is_driver(word):
            return f"-l:{os.path.basename(word)}"
        return move_paths(
            word, lambda path: self._library_dir(path) if os.path.isdir(path) else self._file(path)
        )

    def _define(self, path: str) -> str:
        """Relocate a path in a macro's value. Only an absolute path inside the project counts as one."""
        return self._file(path) if os.path.isabs(path) and self._origins.is_in_project(path) else path

    def include_dir(self, path: str) -> str:
        if self._origins.is_installed(path):
            return f"{PREFIX}/include"
        return (
            f"{PREFIX}/{self._headers.add_apart(path)}"
            if self._origins.is_copied(path)
            else self._leave_outside(path)
        )

    def _library_dir(self, path: str) -> str:
        inside = self._origins.is_copied(path) or self._origins.is_installed(path)
        return self._lib if inside else self._leave_outside(path)

    def _file(self, path: str) -> str:
        if not os.path.isfile(path) or not self._origins.is_copied(path):
            return self._leave_outside(path)
        if libraries.is_library(path):
            return f"{PREFIX}/{self._binaries.add_library(path)}"
        name = self._headers.place_of(path) or self._binaries.place_of(path)
        if name is None:
            name, source = f"share/{self._package}/{os.path.basename(path)}", Path(os.path.abspath(path))
            while self.files.setdefault(name, source) != source:
                name = f"{os.path.dirname(name)}/other/{source.name}"
        return f"{PREFIX}/{name}"

    def _leave_outside(self, path: str) -> str:
        if os.path.isabs(path) and (self._origins.is_in_project(path) or self._origins.is_left_outside(path)):
            self.outside.add(path)
        return path


def release_of(version: str) -> str:
    """Return the first two numbers of a version. A library's users may have any patch release."""
    return ".".join(re.findall(r"\d+", version)[:2])


def move_paths(word: str, move: Callable[[str], str]) -> str:
    """Return `word` with what `move` gives for each path in it that exists."""

    def moved(path: str) -> str:
        return move(path) if ("/" in path or "." in path) and os.path.exists(path) else path

    if word[:1] != "-" and os.path.exists(word):
        return moved(word)
    return _PART.sub(lambda part: part[1] + moved(part[2]), word)


def with_repeats(linked: Sequence[Library]) -> Iterator[Library]:
    """Yield the libraries, with each cycle of archives also listed twice as plain archives.

    The repeats are for tools that move flags ahead of objects.
    """
    for circular, run in groupby(linked, lambda library: library.circular):
        together = list(run)
        if circular:
            yield from [replace(library, circular=False) for library in together if not library.whole] * 2
        yield from together
