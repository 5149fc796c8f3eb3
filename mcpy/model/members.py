"""The members of a project, which it builds for their own sake, and the choice of members for a command."""

import os
from collections.abc import Iterable

from mcpy.base.errors import Error, suggest
from mcpy.base.values import Value
from mcpy.model.request import Request


class Membership(Value):
    # This maps each member's name to its directory. Without a workspace, the root is the only member.
    dirs: dict[str, str]
    # These are the names of the workspace's `default_members`.
    defaults: list[str]
    is_workspace: bool

    def chosen(self, request: Request) -> list[str]:
        """Return the members that the flags choose, or else those for the directory where the command began.

        The working directory must be the root.
        """
        self.check(request.members)
        if request.workspace or request.members:
            return [name for name in self.dirs if request.workspace or name in request.members]
        holder = self._member_at(os.path.relpath(os.path.realpath(request.start)))
        if holder and not (self.dirs[holder] == "." and self.defaults):
            return [holder]
        return self.defaults or list(self.dirs)

    def check(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name not in self.dirs):
            raise Error(
                "target-unknown", f"there is no member `{name}`", at="-p", help=suggest(name, self.dirs)
            )

    def _member_at(self, path: str) -> str | None:
        """Return the innermost member whose directory holds `path`, or None."""
        found = {
            name: 0 if directory == "." else len(directory)
            for name, directory in self.dirs.items()
            if directory == "." or f"{path}/".startswith(f"{directory}/")
        }
        return max(found, key=found.__getitem__, default=None)
