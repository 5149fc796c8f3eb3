"""The packages that a project builds for their own sake, and those of them that a command is about."""

import os
from collections.abc import Iterable

from mcpy.base.errors import Error, suggest
from mcpy.base.values import Value
from mcpy.model.request import Request


class Membership(Value):
    # Each one's directory, by name. Without a workspace, there is only the root.
    dirs: dict[str, str]
    # The names of the workspace's `default_members`.
    defaults: list[str]
    is_workspace: bool

    def chosen(self, request: Request) -> list[str]:
        """By the flags, or else by where the command was typed. The working directory must be the root."""
        self.check(request.members)
        if request.workspace or request.members:
            return [name for name in self.dirs if request.workspace or name in request.members]
        holder = self._holding(os.path.relpath(os.path.realpath(request.start)))
        if holder and not (self.dirs[holder] == "." and self.defaults):
            return [holder]
        return self.defaults or list(self.dirs)

    def check(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name not in self.dirs):
            raise Error(
                "target-unknown", f"there is no member `{name}`", at="-p", help=suggest(name, self.dirs)
            )

    def _holding(self, path: str) -> str | None:
        """The innermost one whose directory has this path."""
        found = {
            name: 0 if directory == "." else len(directory)
            for name, directory in self.dirs.items()
            if directory == "." or f"{path}/".startswith(f"{directory}/")
        }
        return max(found, key=found.__getitem__, default=None)
