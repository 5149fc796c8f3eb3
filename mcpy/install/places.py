"""Where things go in a prefix. It has the build directory's layout, but for the names of two folders."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from mcpy.platform import libraries

DEVELOPMENT = "development"
# The system looks for these under `lib`, wherever the libraries are.
_FOR_ANY_PROCESSOR = re.compile(
    r"lib/(systemd|udev|firmware|(modprobe|modules-load|sysctl|sysusers|tmpfiles)\.d|python3[.\d]*)/"
)


class Places(NamedTuple):
    # The files are written under `root`, and will be used under `prefix`. DESTDIR makes the two differ.
    root: Path
    prefix: str
    libdir: str = "lib"
    # The programs go here, if their data may not lie in `bin`. That folder then has links to them.
    bindir: str = "bin"

    def name_of(self, built: str) -> str:
        """Return the name in the prefix of what has the name `built` in a build directory."""
        top, slash, rest = built.partition("/")
        if _FOR_ANY_PROCESSOR.match(built):
            return built
        return {"lib": self.libdir, "bin": self.bindir}.get(top, top) + slash + rest

    @property
    def is_searched(self) -> bool:
        """Whether the loader finds the prefix's libraries with no run path."""
        return libraries.is_system(os.path.join(self.prefix, self.libdir))

    def is_for_development(self, name: str, *, is_link: bool) -> bool:
        """Whether only those who build against the prefix need this file, to judge by its name."""
        folders = [f"{top}/{folder}/" for top in (self.libdir, "share") for folder in ("cmake", "pkgconfig")]
        # Programs ask for a library by a name with a version, if it has one.
        is_linkers_name = is_link and libraries.is_shared(name) and libraries.unversioned(name) == name
        return name.startswith(("include/", *folders)) or libraries.is_static(name) or is_linkers_name


# This is for questions about a build's files that no prefix bears on.
NOWHERE = Places(Path(os.devnull), os.devnull)
