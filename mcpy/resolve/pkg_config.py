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
from mcpy.resolve.package import Package, PkgConfigModule
from mcpy.resolve.pkg_config_repeats import without_repeats

NAMES = ("pkg-config", "pkgconf")
# Besides the search path, these variables change pkg-config's answers.
_VARIABLES = (
    *("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "PKG_CONFIG_ALLOW_SYSTEM_LIBS", "PKG_CONFIG_DISABLE_UNINSTALLED"),
    *("PKG_CONFIG_SYSTEM_INCLUDE_PATH", "PKG_CONFIG_SYSTEM_LIBRARY_PATH", "PKG_CONFIG_SYSROOT_DIR"),
    *("PKG_CONFIG_DONT_DEFINE_PREFIX", "PKG_CONFIG_DONT_RELOCATE_PATHS", "PKG_CONFIG_FDO_SYSROOT_RULES"),
    *("PKG_CONFIG_IGNORE_CONFLICTS", "PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH", "PKG_CONFIG_PURE_DEPGRAPH"),
    *("PKG_CONFIG_TOP_BUILD_DIR", "DESTDIR"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "LIBRARY_PATH"),
)
# Each of these flags may have its value in the next word.
_WITH_VALUE = ("-I", "-D", "-U", "-L", "-l", "-T")


def find(dependency: Dependency, origin: str, machine: Machine, target: str) -> Package:
    """Return the package that pkg-config describes for `dependency`.

    In a build for another `target`, a module need only be installed for the machines whose code uses it.
    """
    modules: dict[bool, PkgConfigModule | Error] = {}
    for for_build in (False, True) if target else (False,):
        try:
            pkg_config = _for_machine(machine, target, for_build=for_build)
            modules[for_build] = pkg_config.module(dependency.location)
        except Error as error:
            modules[for_build] = error.located(dependency.at)
    found = [module for module in modules.values() if isinstance(module, PkgConfigModule)]
    if not found and isinstance(first := modules[False], Error):
        raise first
    manifest = bare_manifest(dependency.name, origin)
    return Package(manifest, ".", origin, found[0].version, installed=found[0].settings, modules=modules)


def first_of(names: Sequence[str], machine: Machine, target: str) -> tuple[str, PkgConfigModule] | None:
    """Return the first of these modules that the machine has, with its name, or None."""
    for name in names:
        try:
            return name, _for_machine(machine, target, for_build=False).module(name)
        except Error as error:
            if error.code not in ("dependency-missing", "tool-missing"):
                raise
    return None


def in_directories(name: str, directories: Sequence[str], tool: Tool, machine: Machine) -> PkgConfigModule:
    """Return a module that `directories` hold with all that it needs, whatever the user's variables say."""
    env = {
        "PKG_CONFIG_LIBDIR": os.pathsep.join(directories),
        "PKG_CONFIG_PATH": "",
        "PKG_CONFIG_SYSROOT_DIR": "",
    }
    return _PkgConfig(machine, tool, env, directories, "").module(name)


def _for_machine(machine: Machine, target: str, *, for_build: bool) -> _PkgConfig:
    # In a build for another machine, the usual variables describe that machine.
    suffix, target = ("_FOR_BUILD", "") if for_build else ("", target)
    prefixed = [f"{target}-{name}" for name in NAMES] if target else []
    chosen = machine.find_tool("PKG_CONFIG" + suffix, *prefixed, env=_VARIABLES)
    tool = chosen or machine.find_tool("PKG_CONFIG" + suffix, *NAMES, env=_VARIABLES)
    if tool is None:
        raise Error("tool-missing", "a `pkg_config` dependency needs pkg-config", help="install it")
    sysroot = machine.env("PKG_CONFIG_SYSROOT_DIR" + suffix)
    extra_dirs, base_dirs = (
        [*map(str, machine.env_paths(name + suffix))] for name in ("PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR")
    )
    # A package manager replaces files, which changes their directory. People edit their own files in place.
    for path in (path for directory in (*extra_dirs, *base_dirs) for path in machine.glob("*.pc", directory)):
        machine.watch(path)
    env = {"PKG_CONFIG_PATH": os.pathsep.join(extra_dirs)}
    if machine.env("PKG_CONFIG_SYSROOT_DIR") != sysroot:
        env["PKG_CONFIG_SYSROOT_DIR"] = sysroot
    if not base_dirs and target and not chosen:
        base_dirs = libraries.pkg_config_dirs(target, sysroot)
    default_dirs = base_dirs or machine.run(
        [tool, "--variable=pc_path", "pkg-config"], env=env
    ).stdout.strip().split(os.pathsep)
    if base_dirs or for_build:
        env["PKG_CONFIG_LIBDIR"] = os.pathsep.join(default_dirs)
    for directory in default_dirs:
        machine.watch(directory)
    return _PkgConfig(machine, tool, env, [*extra_dirs, *default_dirs], target)


class _PkgConfig:
    """One pkg-config program, with its environment and the directories that it searches."""

    def __init__(
        self, machine: Machine, tool: Tool, env: Mapping[str, str], search: Sequence[str], target: str
    ) -> None:
        self._machine, self._tool, self._env, self._search, self._target = machine, tool, env, search, target

    def module(self, name: str) -> PkgConfigModule:
        try:
            version = self._ask("--modversion", name)
        except Error as error:
            raise Error(
                "dependency-missing",
                f"pkg-config cannot find `{name}`" + (f" for {self._target}" if self._target else ""),
                output=error.details["output"],
                help="install its development package, or add its .pc file's directory to PKG_CONFIG_PATH",
            ) from None
        pc_dir = self._ask("--variable=pcfiledir", name)
        self._machine.watch(os.path.join(pc_dir, name + ".pc"))
        static = ["--static"] if self._has_archives(name) else []
        linking = self._words(*static, "--libs", name)
        directories = _values(linking, "-L")
        listings = self._libraries_in(directories)
        settings = self._compile_settings([*static, "--cflags", name]) + Settings(
            ldflags=tuple(without_repeats(linking, ChainMap(*listings))),
            run_paths=tuple(path for path in directories if os.path.basename(path) != STUBS),
        )
        rank = self._search.index(pc_dir) if pc_dir in self._search else len(self._search)
        copies = {word: {listing[word] for listing in listings if word in listing} for word in linking}
        meant = {word: paths.pop() for word, paths in copies.items() if len(paths) == 1}
        return PkgConfigModule(version, settings, rank, ChainMap(*listings), meant)

    def _compile_settings(self, question: Sequence[str]) -> Settings:
        words = self._words(*question)
        undefined = _values(words, "-U")

        def is_setting(before: str, word: str) -> bool:
            """Whether `word` is a -D or -I that may be taken out of the flags as a setting.

            It may not if it belongs to the word before it, or if its place after a `-U` matters.
            """
            is_define = word.startswith("-D") and word[2:].partition("=")[0] not in undefined
            return (is_define or word.startswith("-I")) and not _passes_on(before)

        marked = [(word, is_setting(before, word)) for before, word in zip(["", *words], words, strict=False)]
        setting_words = [word for word, is_copied in marked if is_copied]
        includes = _values(setting_words, "-I")
        # Naming the C library's directory as a system one would move it ahead of the C++ library's.
        libc_dirs = tuple(
            include for include in includes if self._machine.exists(os.path.join(include, "stdlib.h"))
        )
        # pkg-config omits the directories that C compilers search by default. Fortran compilers need them.
        complete = _values(self._words(*question, PKG_CONFIG_ALLOW_SYSTEM_CFLAGS="1"), "-I")
        return Settings(
            include_dirs=libc_dirs,
            system_include_dirs=tuple(include for include in includes if include not in libc_dirs),
            defines=_values(setting_words, "-D"),
            host_flags=tuple(word for word, is_copied in marked if not is_copied),
            language_flags=tuple(
                ("Fortran", f"-I{directory}") for directory in complete if directory not in includes
            ),
        )

    def _has_archives(self, name: str) -> bool:
        """Whether a module links a library that is only an archive, and so cannot bring its own needs."""
        words = self._words("--libs", name, PKG_CONFIG_ALLOW_SYSTEM_LIBS="1")
        directories = [*_values(words, "-L"), *filter(None, [self._ask("--variable=libdir", name)])]
        reach = ChainMap(*self._libraries_in(directories))
        files = [reach.get(word, word) for word in words]
        static = (path for path in files if libraries.is_static(path) and os.path.isfile(path))
        # The C library keeps empty archives for the names that it has absorbed, such as `pthread`.
        return not all(map(archives.is_empty, static))

    def _libraries_in(self, directories: Sequence[str]) -> list[dict[str, str]]:
        """Return, for each directory, a map from each `-l` flag to the file that it selects there."""
        # A directory of libraries is long, and its stamp is quicker to check than its listing.
        for directory in directories:
            self._machine.watch(directory)
        return [libraries.by_flag(map(str, Path(directory).glob("lib*"))) for directory in directories]

    def _words(self, *question: str, **env: str) -> list[str]:
        """Run pkg-config, and return its words with each flag joined to its value.

        A flag whose variable was empty has no value, and is dropped.
        """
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
