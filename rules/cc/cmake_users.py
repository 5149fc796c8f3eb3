"""The host compilers of a CMake project that builds a package, and the MPI of one that uses it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from mcpy.api import CMakeUsers, Inherited, Lookup, Settings


class HostUsers(CMakeUsers):
    def inherit(self, variables: Mapping[str, str], flags: Mapping[str, Sequence[str]]) -> Inherited:
        # CMake reads no CPPFLAGS, and has taken the other variables into its own flags already.
        for_links = [re.sub("^LINKER:", "-Wl,", flag) for flag in flags["link"]]
        env = {"CPPFLAGS": "", "LDFLAGS": shlex.join(for_links)}
        # A cross build's archiver may have any name.
        env |= (
            {"AR": shlex.quote(variables["CMAKE_AR"])}
            if variables.get("CMAKE_CROSSCOMPILING") == "TRUE"
            else {}
        )
        for language, compiler, its_flags in (("C", "CC", "CFLAGS"), ("CXX", "CXX", "CXXFLAGS")):
            env[compiler] = shlex.join(_compiler_words(variables, language))
            env[its_flags] = shlex.join(flags.get(language, ()))
        return Inherited(env, names_compiler=True)

    def lookup(self, offer: str, version: str, settings: Settings) -> Lookup | None:
        if offer != "mpi":
            return None
        # CMake has a target only for each language that its project has turned on.
        target = "$<IF:$<TARGET_EXISTS:MPI::MPI_C>,MPI::MPI_C,MPI::MPI_CXX>"
        return Lookup("MPI", targets=(target,), libs=("mpi",))


def _compiler_words(variables: Mapping[str, str], language: str) -> list[str]:
    name = f"CMAKE_{language}_COMPILER"
    words = [variables[name], *shlex.split(variables.get(f"{name}_ARG1", ""))]
    # CMake names the flag for each of these, if the compiler has one.
    for option, value in [
        ("SYSROOT", variables.get("CMAKE_SYSROOT")),
        ("TARGET", variables.get(f"{name}_TARGET")),
        ("EXTERNAL_TOOLCHAIN", variables.get(f"{name}_EXTERNAL_TOOLCHAIN")),
    ]:
        if value and (flag := variables.get(f"CMAKE_{language}_COMPILE_OPTIONS_{option}")):
            words += shlex.split(flag + shlex.quote(value))
    return words
