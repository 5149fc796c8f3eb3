"""The pkg-config files of an install. Each finds the prefix from its own location."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from mcpy.install.usage import PREFIX, Usage, release_of
from mcpy.install.write_files import Symlink
from mcpy.packs.hook_results import Lookup
from mcpy.platform import libraries


def files(
    package: str, version: str, usages: Mapping[str, Usage], installed: Collection[str], libdir: str
) -> dict[str, bytes | Symlink]:
    """Return the pkg-config files by their names in the prefix. `installed` names its other files."""
    link_flags = _LinkFlags(libdir, package, installed)
    modules: dict[str, str] = {}
    for name, usage in usages.items():
        settings = usage.settings
        compiling = [
            *(f"-I{directory}" for directory in settings.include_dirs),
            *(f"-D{define}" for define in settings.defines),
        ]
        compiling += settings.host_flags
        linking = [*link_flags.by_name([*usage.libraries, *usage.link_words]), *usage.run_path_words]
        lookups = [needed.lookup for needed in usage.outside]
        linking += dict.fromkeys(
            f"-l{name}" for lookup in lookups if not lookup.module for name in lookup.libs
        )
        # An archive's users must link these too, so none is `Requires.private`.
        required = ", ".join(dict.fromkeys(_requirement(lookup) for lookup in lookups if lookup.module))
        requires = f"Requires: {required}\n" if required else ""
        # A pkg-config module has only one list of flags, which all languages share.
        flags = {name: settings.cxxflags or settings.cflags}
        if settings.cflags != settings.cxxflags:
            exact = {f"{name}-c": settings.cflags, f"{name}-cxx": settings.cxxflags}
            flags |= {module: words for module, words in exact.items() if module not in usages}
        for module, words in flags.items():
            modules[module] = f"{requires}Cflags: {_line([*compiling, *words])}\nLibs: {_line(linking)}\n"
    # Of a library that comes both shared and static, the whole package has the shared one.
    shared = {libraries.name_of(usage.file) for usage in usages.values() if libraries.is_shared(usage.file)}
    twins = [
        name
        for name, usage in usages.items()
        if libraries.is_static(usage.file) and libraries.name_of(usage.file) in shared
    ]
    modules.setdefault(package, f"Requires: {' '.join(name for name in usages if name not in twins)}\n")
    up = os.path.relpath(".", f"{libdir}/pkgconfig")
    texts = {
        f"{libdir}/pkgconfig/{name}.pc": f"prefix=${{pcfiledir}}/{up}\n\nName: {name}\nDescription: {name}\n"
        f"Version: {version}\n{body}"
        for name, body in modules.items()
    }
    return {**link_flags.links, **{name: os.fsencode(text) for name, text in texts.items()}}


def _requirement(lookup: Lookup) -> str:
    """Return a module with the release that was built against. A CMake package's version may be another."""
    return (
        f"{lookup.module} >= {release_of(lookup.version)}"
        if lookup.version and not lookup.package
        else lookup.module
    )


class _LinkFlags:
    """Libraries as `-L` and `-l` flags. pkg-config's users take any other word for a flag, and move it."""

    def __init__(self, libdir: str, package: str, installed: Collection[str]) -> None:
        self.links: dict[str, Symlink] = {}
        self._libdir, self._directory, self._installed = libdir, f"{libdir}/{package}.d", installed

    def by_name(self, words: Sequence[str]) -> list[str]:
        directories: dict[str, None] = {}
        spelled: list[str] = []
        seen: list[str] = []
        for before, word in zip(("", *words), words, strict=False):
            if word[:1] == "/" and libraries.is_library(word) and before != "-Xlinker":
                # pkg-config drops a repeated name, but archives that need each other must be read again.
                file = self._findable(word, seen.count(word) if libraries.is_static(word) else 0)
                seen.append(word)
                directories[f"-L{os.path.dirname(file)}"] = None
                word = f"-l{libraries.name_of(file)}"
            spelled.append(word)
        return [*directories, *spelled]

    def _findable(self, path: str, repeat: int) -> str:
        """Return `path` if `-l` finds that library, and otherwise the path of a uniquely named link to it."""
        directory, name = os.path.dirname(path), libraries.name_of(path)
        plain = directory == f"{PREFIX}/{self._libdir}" or not path.startswith(PREFIX)
        # Users may also search a directory that holds another package's library of the same name.
        plain &= not any(
            fnmatchcase(installed, f"{self._libdir}/*.d/{os.path.basename(path)}")
            for installed in self._installed
        )
        choices = (f"{directory}/{file}" for file in libraries.file_names(name or ""))
        if plain and not repeat and next(filter(self._exists, choices), None) == path:
            return path
        inside = path.removeprefix(f"{PREFIX}/")
        link = Symlink(path if inside == path else os.path.relpath(inside, self._directory))
        stem = re.sub(r"\W", "_", f"{os.path.basename(self._directory)}_{os.path.basename(path)}")
        while True:
            shared, static = libraries.file_names(f"{stem}_{repeat}")
            place = f"{self._directory}/{static if libraries.is_static(path) else shared}"
            if self.links.setdefault(place, link) == link:
                return f"{PREFIX}/{place}"
            stem += "_"

    def _exists(self, path: str) -> bool:
        if path.startswith(PREFIX):
            return path.removeprefix(f"{PREFIX}/") in self._installed
        return os.path.exists(path)


def _line(words: Iterable[str]) -> str:
    escaped = (re.sub(r"([\s\"'\\#]|(?<=\$)[{$])", r"\\\1", word) for word in words)
    return " ".join(escaped).replace(PREFIX, "${prefix}")
