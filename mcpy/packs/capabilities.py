"""The objects that a pack may list in `Pack.capabilities`.

`Pack` gains no further members, since any new name might be one that a released subclass already uses. A new
service is a class here instead.
"""

from __future__ import annotations

from collections.abc import Sequence


class CMakeScripts:
    """Lets `mcpy init` read a CMake module that compiles sources itself, through a script for each object."""

    def makes(self, path: str) -> bool:
        """Whether the module makes this file of CMake's build directory. If so, its command is dropped."""
        return False

    def compile_of(self, path: str, build_type: str) -> tuple[str, str, Sequence[str]] | None:
        """Return such an object's source, CMake's name for its language, and its flags.

        Return None for an object that has no source, such as the result of a device link.
        """
        return None
