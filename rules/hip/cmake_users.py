"""The HIP of a CMake project that builds a package, or that uses an installed one."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from mcpy.api import CMakeUsers, Inherited, Lookup, Settings


class HipUsers(CMakeUsers):
    def inherit(self, variables: Mapping[str, str], flags: Mapping[str, Sequence[str]]) -> Inherited:
        if variables.get("CMAKE_HIP_PLATFORM", "amd") != "amd":
            return Inherited()
        compiler = variables.get("CMAKE_HIP_COMPILER", "")
        env = (
            {"HIPCXX": shlex.quote(compiler), "HIPFLAGS": shlex.join(flags.get("HIP", ()))}
            if compiler
            else {}
        )
        archs = [
            word for word in variables.get("CMAKE_HIP_ARCHITECTURES", "").split(";") if word[:3] == "gfx"
        ]
        return Inherited(env, tuple(archs), names_compiler=bool(compiler))

    def lookup(self, offer: str, version: str, settings: Settings) -> Lookup | None:
        paths = [word for word in settings.libs if word.startswith("/")]
        names = [found[1] for path in paths if (found := re.search(r"/lib([^/]+?)\.so[.\d]*$", path))]
        # What is in the system's directories needs no lookup, and CMake's `hip` package serves only AMD.
        is_for_amd = offer != "runtime" or "amdhip64" in names
        if not is_for_amd or all(path.startswith("/usr/lib") for path in paths):
            return None
        targets = ("hip::host", *(name for name in names if name != "amdhip64"))
        return Lookup("hip", targets=targets, libs=tuple(names))
