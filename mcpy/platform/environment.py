"""The environment that a build's tools inherit from the make, ninja or terminal that mcpy runs under."""

from __future__ import annotations

import os
import re
import stat

# These would reach a nested make or ninja, or put colour codes in text that is parsed or written to a file.
_WITHHELD = (
    "MAKEFLAGS",
    "MFLAGS",
    "MAKEOVERRIDES",
    "MAKELEVEL",
    "NINJA_STATUS",
    "CLICOLOR_FORCE",
    "FORCE_COLOR",
    # If the user entered the project through a link, compilers would write the link's path into objects.
    "PWD",
)


def tool_env() -> dict[str, str]:
    """Return the environment for tools: mcpy's own, without the withheld variables."""
    return {name: value for name, value in os.environ.items() if name not in _WITHHELD}


def jobserver_env() -> tuple[dict[str, str], list[int]]:
    """Return `tool_env()` with make's job limit put back, and the descriptors that its jobserver needs."""
    # Variables from make's command line follow ` -- `. A backslash keeps a space in a word.
    words = re.findall(r"(?:\\.|\S)+", os.environ.get("MAKEFLAGS", "").partition(" -- ")[0])
    kept = [word for word in words if re.fullmatch(r"-j\d*|--jobs(=\d+)?|--jobserver-(auth|fds)=.*", word)]
    pipe = re.search(r"--jobserver-\w+=(-?\d{1,9}),(-?\d{1,9})", " ".join(kept))
    descriptors = [int(number) for number in pipe.groups()] if pipe else []
    # make names its pipe even to a recipe for which it has closed it. The numbers may be mcpy's own by now.
    if not kept or not all(map(_is_inherited_pipe, descriptors)):
        return tool_env(), []
    return {**tool_env(), "MAKEFLAGS": " " + " ".join(kept)}, descriptors


def _is_inherited_pipe(descriptor: int) -> bool:
    try:
        return os.get_inheritable(descriptor) and stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False
