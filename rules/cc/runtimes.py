"""The libraries that a compiler links without being asked, for users who link with another one."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from mcpy.api import Context, Link, Settings

from .compilers import Compiler


def for_users(ctx: Context, link: Link, compiler: Compiler, pinned: Sequence[str], *, is_cxx: bool) -> Link:
    """`pinned` is where a pinned compiler keeps its libraries, which may be newer than the system's."""
    flags = [f"-fsanitize={name}" for name in link.profile.sanitize]
    # gcc recognises its own intermediate code in an archive, but clang must be told.
    if link.profile.lto and compiler.tool.family == "clang" and any(each.objects for each in link.libraries):
        flags.append("-flto")
    added = Settings(ldflags=tuple(flags))
    if is_cxx:
        command = [*compiler.flags, *chosen_library(link), "-###", os.devnull]
        said = ctx.run([compiler.tool, *command], check=False).stderr
        for name in dict.fromkeys(re.findall(r'[ "]-l(stdc\+\+|c\+\+\w*|m)(?=[ "])', said)):
            own = [path for each in pinned if ctx.exists(path := os.path.join(each, f"lib{name}.so"))][:1]
            added += Settings(libs=tuple(own) or (name,), run_paths=tuple(map(os.path.dirname, own)))
    return replace(link, settings=link.settings + added)


def chosen_library(link: Link) -> list[str]:
    """The flag, if any, with which its sources chose a C++ library."""
    return [flag for unit in link.units for flag in unit.settings.cxxflags if flag.startswith("-stdlib=")][:1]


def names_shared(settings: Settings) -> bool:
    """Whether these settings may link a shared library from a place of their own."""
    words = (*settings.ldflags, *settings.libs)
    static = "-static" in words or "-static-pie" in words
    return not static and any(re.search(r"^-L|/.*\.so\b", word) for word in words)
