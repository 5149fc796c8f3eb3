"""The Fortran compiler of a CMake project that builds a package."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from mcpy.api import CMakeUsers, Inherited


class FortranUsers(CMakeUsers):
    def inherit(self, variables: Mapping[str, str], flags: Mapping[str, Sequence[str]]) -> Inherited:
        compiler = variables.get("CMAKE_Fortran_COMPILER", "")
        env = (
            {"FC": shlex.quote(compiler), "FFLAGS": shlex.join(flags.get("Fortran", ()))} if compiler else {}
        )
        return Inherited(env, names_compiler=bool(compiler))
