"""What a finder has learnt of a foreign dependency."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mcpy.manifest.settings import Settings
from mcpy.packs.hook_results import Lookup


class Found(NamedTuple):
    settings: Settings
    version: str
    # The users of an installed library find their own copy by this. With None, they get this build's.
    lookup: Lookup | None = None
    # If it shares its directories with other packages, these are its own files, and its own link words.
    files: Collection[str] = ()
    libs: Sequence[str] = ()
    # If it is a Python distribution, this is its name.
    distribution: str = ""
