"""The objects that a pack may list in `Pack.capabilities`.

`Pack` gains no further members, since any new name might be one that a released subclass already uses. A new
service is a class here instead.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mcpy.manifest.settings import Settings
from mcpy.packs.hook_results import Inherited, Lookup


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


class CMakeUsers:
    """Serves the CMake projects that use a package, whether they build it or find it installed."""

    def inherit(self, variables: Mapping[str, str], flags: Mapping[str, Sequence[str]]) -> Inherited:
        """Take over a project's choices, from its `CMAKE_` variables and from its flags for each language.

        The flags leave out those that a profile gives. Those for links are under `link`.
        """
        return Inherited()

    def lookup(self, offer: str, version: str, settings: Settings) -> Lookup | None:
        """Return how users find an offer on their machine. It stands for `settings` in this build.

        `version` is the pack's. An empty `offer` stands for what the pack adds to a link. With None,
        users get those settings as they are.
        """
        return None
