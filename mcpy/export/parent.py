"""The CMake project that builds this one, as `hand_over.cmake` describes it, turned into a request."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.configure.registry import Packs
from mcpy.lang import accel as accels
from mcpy.lang.accel import Accel, Backend
from mcpy.machine.tools import Machine
from mcpy.model.request import Request
from mcpy.model.toolkits import SYSTEM
from mcpy.packs import user_code
from mcpy.packs.capabilities import CMakeUsers
from mcpy.packs.hook_results import Inherited
from mcpy.packs.pack import Pack, capabilities_of
from mcpy.plan.foreign import cmake_file_api

_FLAGS = re.compile(r"CMAKE_(?!\w*(?:LINKER|_MATCH))([A-Z][A-Za-z]*)_(?:FLAGS|COMPILER)")
_CACHED_CHOICE = re.compile(r"(?m)^(CMAKE_[A-Za-z]+_(?:COMPILER|ARCHITECTURES)):\w+=(.+)$")
# A profile gives these. It comes before a manifest's flags, which then have the last word, as in CMake.
_OF_A_PROFILE = re.compile(r"-O[0-3szg]?|-g|-DNDEBUG")
# Each pattern's flags undo one another, so only the last of them counts.
_RIVALS = (r"-O(\d*|[szg]|fast)", r"-g0?", r"-[DU]NDEBUG")
_ONLY_FOR_PROGRAMS = ("-static", "-static-pie", "-pie", "-no-pie")


def is_true(value: str) -> bool:
    return value.upper() not in ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE") and not value.endswith(
        "NOTFOUND"
    )


def _locates_a_package(name: str, value: str) -> bool:
    """Whether a variable is a `PACKAGE_ROOT` or a `PACKAGE_DIR`, which CMake obeys in the environment too."""
    if name.startswith("CMAKE_") or not os.path.isabs(value):
        return False
    package = name.removesuffix("_DIR")
    configs = (Path(value, f"{package}Config.cmake"), Path(value, f"{package.lower()}-config.cmake"))
    return name.endswith("_ROOT") or (package != name and any(map(os.path.isfile, configs)))


def _without_undone(flags: list[str]) -> list[str]:
    for pattern in _RIVALS:
        undone = [index for index, flag in enumerate(flags) if re.fullmatch(pattern, flag)][:-1]
        flags = [flag for index, flag in enumerate(flags) if index not in undone]
    return flags


class Parent:
    def __init__(self, directory: str) -> None:
        self.directory = Path(directory)
        given = cmake_file_api.saved_values(self.directory / "variables")
        # The project may turn a language on only after it has added this directory.
        cache = Path(given["CMAKE_BINARY_DIR"], "CMakeCache.txt")
        later = _CACHED_CHOICE.findall(os.fsdecode(cache.read_bytes())) if cache.exists() else []
        self.variables: Mapping[str, str] = {**{name: text for name, text in later if is_true(text)}, **given}
        self.name = given["PROJECT_NAME"]
        # The variables that choose for this package start with this.
        self.stem = re.sub(r"\W", "_", self.name.upper())
        self.is_top = given["CMAKE_SOURCE_DIR"] == given["CMAKE_CURRENT_SOURCE_DIR"]
        self.has_tests = self.is_top and is_true(self.get("BUILD_TESTING"))

    def get(self, name: str) -> str:
        return self.variables.get(name, "")

    def listed(self, name: str) -> list[str]:
        return re.findall(r"[^;,\s]+", self.get(name))

    def inherited(self, packs: Packs) -> dict[Pack, Inherited]:
        """Return what each pack takes over."""
        languages = {found[1] for found in map(_FLAGS.fullmatch, self.variables) if found}
        flags = {name: self._flags(name) for name in languages}
        flags["link"] = self._link_flags()
        found: dict[Pack, Inherited] = {}
        for pack in packs.loadable():
            for users in capabilities_of(pack, CMakeUsers):
                with user_code.pack_blamed(pack.name):
                    found[pack] = users.inherit(self.variables, flags)
        return found

    def environment(self, inherited: Mapping[Pack, Inherited]) -> dict[str, str]:
        prefixes = [
            *filter(
                None,
                [*self.get("CMAKE_PREFIX_PATH").split(";"), *self.get("ENV{CMAKE_PREFIX_PATH}").split(":")],
            )
        ]
        # These are FindPkgConfig's folders, in its order.
        architecture = self.get("CMAKE_LIBRARY_ARCHITECTURE")
        folders = (f"lib/{architecture}" if architecture else "lib64", "lib", "share")
        modules = [f"{prefix}/{folder}/pkgconfig" for prefix in prefixes for folder in folders]
        env = {
            "CMAKE_PREFIX_PATH": ":".join(prefixes),
            "PKG_CONFIG_PATH": ":".join(filter(None, [self.get("ENV{PKG_CONFIG_PATH}"), *modules])),
            "CMAKE": self.get("CMAKE_COMMAND"),
            "MCPY_ACCEL": "",
        }
        env |= {name: value for name, value in self.variables.items() if _locates_a_package(name, value)}
        return env | {name: value for taken in inherited.values() for name, value in taken.env.items()}

    def request(self, inherited: Mapping[Pack, Inherited]) -> Request:
        """Return the request, with no accel yet. The working directory is the root."""
        level, has_symbols, has_asserts = self._profile("CXX")
        is_offline = is_true(self.get("FETCHCONTENT_FULLY_DISCONNECTED"))
        return Request.plain(os.getcwd()).replace(
            start=self.get("CMAKE_CURRENT_SOURCE_DIR"),
            profile="dev" if has_asserts else "release",
            cmake_profile=(level, has_symbols),
            features=sorted(self.listed(f"{self.stem}_FEATURES")),
            toolkits={
                pack.toolkit: SYSTEM
                for pack, taken in inherited.items()
                if taken.names_compiler and pack.toolkit
            },
            system=sorted({*self.listed(f"{self.stem}_SYSTEM"), *(["all"] if is_offline else [])}),
            offline=is_offline,
            target=self._triple(),
            installing=True,
            for_cmake=True,
        )

    def accels(self, written: Accel | None, inherited: Mapping[Pack, Inherited]) -> list[Accel | None]:
        """Return the accels to try, given the manifest's. The first that the sources have use for counts."""
        archs = {
            pack.backend: taken.archs for pack, taken in inherited.items() if pack.backend and taken.archs
        }

        def suited(backend: Backend) -> Backend:
            return replace(backend, archs=archs[backend.name], floor="") if backend.name in archs else backend

        if asked := self.get(f"{self.stem}_ACCEL") or self.get("ENV{MCPY_ACCEL}"):
            try:
                return [
                    Accel(
                        tuple(suited(backend) if backend.bare else backend for backend in accels.parse(asked))
                    )
                ]
            except Error as error:
                raise error.located(f"{self.stem}_ACCEL") from None
        if written is not None:
            return [Accel(tuple(map(suited, written)))]
        return [*(Accel((suited(Backend(name)),)) for name in archs), None]

    def _in_variables(self, name: str) -> list[str]:
        """Return the words of a variable of flags, and then those of its twin for the build type."""
        for_type = f"{name}_{self.get('CMAKE_BUILD_TYPE').upper()}"
        try:
            return [*shlex.split(self.get(name)), *shlex.split(self.get(for_type))]
        except ValueError as error:
            raise Error(
                "usage", f"{name} cannot be split into words: {error}", help="mend its quotes"
            ) from None

    def _profile(self, language: str) -> tuple[str, bool, bool]:
        """Return a language's level of optimisation, and whether it has debug information and asserts."""
        flags = [
            flag for flag in self._in_variables(f"CMAKE_{language}_FLAGS") if _OF_A_PROFILE.fullmatch(flag)
        ]
        levels = [flag[2:] or "1" for flag in flags if flag.startswith("-O")]
        return levels[-1] if levels else "0", "-g" in flags, "-DNDEBUG" not in flags

    def _beyond_the_profile(self, language: str) -> Iterator[str]:
        """Yield the flags by which a language departs from the profile, which is made from those of C++."""
        level, has_symbols, has_asserts = self._profile(language)
        usual_level, usually_has_symbols, usually_has_asserts = self._profile("CXX")
        if level != usual_level and language == "C":
            yield f"-O{level}"
        if has_symbols and not usually_has_symbols:
            yield "-g"
        if has_asserts != usually_has_asserts:
            yield "-UNDEBUG" if has_asserts else "-DNDEBUG"

    def _flags(self, language: str) -> list[str]:
        is_enabled = self.get(f"CMAKE_{language}_COMPILER_LOADED")
        flags = list(self._beyond_the_profile(language)) if is_enabled else []
        given = _without_undone(self._in_variables(f"CMAKE_{language}_FLAGS"))
        flags += [flag for flag in given if not _OF_A_PROFILE.fullmatch(flag)]
        if is_true(self.get("CMAKE_POSITION_INDEPENDENT_CODE")):
            flags += filter(None, self.get(f"CMAKE_{language}_COMPILE_OPTIONS_PIC").split(";"))
        flags += [
            f"-D{text.removeprefix('-D')}" for text in self._passed_down("COMPILE_DEFINITIONS", language)
        ]
        flags += [f"-I{path}" for path in self._passed_down("INCLUDE_DIRECTORIES", language)]
        return [*flags, *self._passed_down("COMPILE_OPTIONS", language)]

    def _link_flags(self) -> list[str]:
        """Return the flags for links. One list serves programs and libraries, so each flag must suit both."""
        programs, shared = (self._in_variables(f"CMAKE_{what}_LINKER_FLAGS") for what in ("EXE", "SHARED"))
        return [
            *(flag for flag in programs if flag not in _ONLY_FOR_PROGRAMS or flag in shared),
            *(shared if shared != programs else []),
            *self._passed_down("LINK_OPTIONS", "CXX"),
        ]

    def _passed_down(self, what: str, language: str) -> Iterator[str]:
        """Yield the items of a directory's property. CMake has not evaluated it before its first build."""
        path = self.directory / f"{what}.{language}"
        for item in filter(None, os.fsdecode(path.read_bytes()).split(";")) if path.exists() else ():
            yield from shlex.split(item.removeprefix("SHELL:")) if item.startswith("SHELL:") else [item]

    def _triple(self) -> str:
        if not is_true(self.get("CMAKE_CROSSCOMPILING")):
            return ""
        machine = Machine(Reads(), os.getcwd())
        return (
            self.get("CMAKE_CXX_COMPILER_TARGET")
            or machine.run([self.get("CMAKE_CXX_COMPILER"), "-dumpmachine"]).stdout.strip()
        )
