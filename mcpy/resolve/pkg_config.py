"""Dependencies that are already installed, and that pkg-config describes."""

from __future__ import annotations

import os
import shlex
from collections import ChainMap
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcpy.base.errors import Error
from mcpy.base.layout import STUBS
from mcpy.binaries import archives
from mcpy.machine.tools import Machine, Tool
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.load import bare_manifest
from mcpy.manifest.settings import Settings
from mcpy.platform import libraries
from mcpy.resolve.package import Module, Package
from mcpy.resolve.pkg_config_repeats import without_repeats

NAMES = ("pkg-config", "pkgconf")
# Besides the search path, these change its answers.
_VARIABLES = (
    *("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "PKG_CONFIG_ALLOW_SYSTEM_LIBS", "PKG_CONFIG_DISABLE_UNINSTALLED"),
    *("PKG_CONFIG_SYSTEM_INCLUDE_PATH", "PKG_CONFIG_SYSTEM_LIBRARY_PATH", "PKG_CONFIG_SYSROOT_DIR"),
    *("PKG_CONFIG_DONT_DEFINE_PREFIX", "PKG_CONFIG_DONT_RELOCATE_PATHS", "PKG_CONFIG_FDO_SYSROOT_RULES"),
    *("PKG_CONFIG_IGNORE_CONFLICTS", "PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH", "PKG_CONFIG_PURE_DEPGRAPH"),
    *("PKG_CONFIG_TOP_BUILD_DIR", "DESTDIR"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "LIBRARY_PATH"),
)
# Each may have its value in the next word.
_WITH_VALUE = ("-I", "-D", "-U", "-L", "-l", "-T")


def find(dependency: Dependency, origin: str, machine: Machine, target: str) -> Package:
    """In a build for another `target`, a module need only be there for the machines whose code uses it."""
    modules: dict[bool, Module | Error] = {}
    for for_build in (False, True) if target else (False,):
        try:
            asker = _for_machine(machine, target, for_build=for_build)
            modules[for_build] = asker.module(dependency.location)
        except Error as error:
            modules[for_build] = error.located(dependency.at)
    found = [module for module in modules.values() if isinstance(module, Module)]
    if not found and isinstance(first := modules[False], Error):
        raise first
    manifest = bare_manifest(dependency.name, origin)
    return Package(manifest, ".", origin, found[0].version, installed=found[0].settings, modules=modules)


def in_directories(name: str, directories: Sequence[str], tool: Tool, machine: Machine) -> Module:
    """A module that is among these files with all that it needs, whatever the user's variables say."""
    env = {
        "PKG_CONFIG_LIBDIR": os.pathsep.join(directories),
        "PKG_CONFIG_PATH": "",
        "PKG_CONFIG_SYSROOT_DIR": "",
    }
    return _Asker(machine, tool, env, directories, "").module(name)


def _for_machine(machine: Machine, target: str, *, for_build: bool) -> _Asker:
    # In a build for another machine, the usual variables describe that one.
    suffix, target = ("_FOR_BUILD", "") if for_build else ("", target)
    own = [f"{target}-{name}" for name in NAMES] if target else []
    chosen = machine.find_tool("PKG_CONFIG" + suffix, *own, env=_VARIABLES)
    tool = chosen or machine.find_tool("PKG_CONFIG" + suffix, *NAMES, env=_VARIABLES)
    if tool is None:
        raise Error("tool-missing", "a `pkg_config` dependency needs pkg-config", help="install it")
    sysroot = machine.env("PKG_CONFIG_SYSROOT_DIR" + suffix)
    first, rest = (
        [*map(str, machine.env_paths(name + suffix))] for name in ("PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR")
    )
    # A package manager replaces files, which changes their directory; people edit theirs in place.
    for path in (path for directory in (*first, *rest) for path in machine.glob("*.pc", directory)):
        machine.watch(path)
    env = {"PKG_CONFIG_PATH": os.pathsep.join(first)}
    if machine.env("PKG_CONFIG_SYSROOT_DIR") != sysroot:
        env["PKG_CONFIG_SYSROOT_DIR"] = sysroot
    if not rest and target and not chosen:
        rest = libraries.pkg_config_dirs(target, sysroot)
    usual = rest or machine.run([tool, "--variable=pc_path", "pkg-config"], env=env).stdout.strip().split(
        os.pathsep
    )
    if rest or for_build:
        env["PKG_CONFIG_LIBDIR"] = os.pathsep.join(usual)
    for directory in usual:
        machine.watch(directory)
    return _Asker(machine, tool, env, [*first, *usual], target)


class _Asker:
    """One pkg-config, with its variables and the directories that those make it search."""

    def __init__(
        self, machine: Machine, tool: Tool, env: Mapping[str, str], search: Sequence[str], target: str
    ) -> None:
        self._machine, self._tool, self._env, self._search, self._target = machine, tool, env, search, target

    def module(self, name: str) -> Module:
        try:
            version = self._ask("--modversion", name)
        except Error as error:
            raise Error(
                "dependency-missing",
                f"pkg-config cannot find `{name}`" + (f" for {self._target}" if self._target else ""),
                output=error.details["output"],
                help="install its development package, or add its .pc file's directory to PKG_CONFIG_PATH",
            ) from None
        home = self._ask("--variable=pcfiledir", name)
        self._machine.watch(os.path.join(home, name + ".pc"))
        static = ["--static"] if self._has_archives(name) else []
        linking = self._words(*static, "--libs", name)
        directories = _values(linking, "-L")
        offers = self._offers(directories)
        settings = self._for_compiles([*static, "--cflags", name]) + Settings(
            ldflags=tuple(without_repeats(linking, ChainMap(*offers))),
            run_paths=tuple(path for path in directories if os.path.basename(path) != STUBS),
        )
        rank = self._search.index(home) if home in self._search else len(self._search)
        copies = {word: {offer[word] for offer in offers if word in offer} for word in linking}
        meant = {word: paths.pop() for word, paths in copies.items() if len(paths) == 1}
        return Module(version, settings, rank, ChainMap(*offers), meant)

    def _for_compiles(self, question: Sequence[str]) -> Settings:
        words = self._words(*question)
        undefined = _values(words, "-U")

        def is_setting(before: str, word: str) -> bool:
            """Not if it belongs to the word before it, or if its place after a `-U` matters."""
            is_define = word.startswith("-D") and word[2:].partition("=")[0] not in undefined
            return (is_define or word.startswith("-I")) and not _passes_on(before)

        marked = [(word, is_setting(before, word)) for before, word in zip(["", *words], words, strict=False)]
        own = [word for word, is_own in marked if is_own]
        includes = _values(own, "-I")
        # Naming the C library's directory as a system one would move it ahead of the C++ library's.
        plain = tuple(
            include for include in includes if self._machine.exists(os.path.join(include, "stdlib.h"))
        )
        # pkg-config leaves out the directories that C compilers search unasked. Fortran's do not search them.
        complete = _values(self._words(*question, PKG_CONFIG_ALLOW_SYSTEM_CFLAGS="1"), "-I")
        return Settings(
            include_dirs=plain,
            system_include_dirs=tuple(include for include in includes if include not in plain),
            defines=_values(own, "-D"),
            host_flags=tuple(word for word, is_own in marked if not is_own),
            language_flags=tuple(
                ("Fortran", f"-I{directory}") for directory in complete if directory not in includes
            ),
        )

    def _has_archives(self, name: str) -> bool:
        """Whether it links a library that is only an archive, which cannot bring what it needs itself."""
        words = self._words("--libs", name, PKG_CONFIG_ALLOW_SYSTEM_LIBS="1")
        directories = [*_values(words, "-L"), *filter(None, [self._ask("--variable=libdir", name)])]
        reach = ChainMap(*self._offers(directories))
        files = [reach.get(word, word) for word in words]
        static = (path for path in files if libraries.is_static(path) and os.path.isfile(path))
        # The C library keeps empty archives for the names that it has absorbed, such as `pthread`.
        return not all(map(archives.is_empty, static))

    def _offers(self, directories: Sequence[str]) -> list[dict[str, str]]:
        """For each directory, the file that each `-l` flag takes from it."""
        # A directory of libraries is long, and its stamp is quicker to check than its listing.
        for directory in directories:
            self._machine.watch(directory)
        return [libraries.by_flag(map(str, Path(directory).glob("lib*"))) for directory in directories]

    def _words(self, *question: str, **env: str) -> list[str]:
        """The answer, with each flag joined to its value. One whose variable was empty has none, and goes."""
        answer = self._machine.run([self._tool, *question], env={**self._env, **env}).stdout.rstrip("\n")
        try:
            # pkgconf escapes each byte of a character that is not ASCII.
            given = [os.fsdecode(os.fsencode(word)) for word in shlex.split(answer)]
        except ValueError as error:
            problem = f"pkg-config's flags for `{question[-1]}` cannot be split into words: {error}"
            raise Error(
                "tool-failed", problem, output=answer, help="mend the quoting in its .pc file"
            ) from None
        words: list[str] = []
        pending = ""
        for before, word in zip(["", *given], given, strict=False):
            if before == "-Xlinker" and "," not in word:
                words[-1] = libraries.joined_flag(before, word)
            elif word in _WITH_VALUE and not _passes_on(before):
                pending = word
                continue
            elif word:
                words.append(word if word.startswith("-") else pending + word)
            pending = ""
        return words

    def _ask(self, *question: str) -> str:
        return self._machine.run([self._tool, *question], env=self._env).stdout.strip()


def _passes_on(word: str) -> bool:
    """Whether the word after this one is for a program that the compiler runs."""
    return word.startswith("-X")


def _values(words: Sequence[str], flag: str) -> tuple[str, ...]:
    return tuple(word.removeprefix(flag) for word in words if word.startswith(flag))
