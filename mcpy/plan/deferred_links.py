"""The `Link` of an archive, which gathers what the archive needs only if a pack asks for that."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mcpy.packs.units import Link

# The fields that depend on more than the target itself.
_GATHERED = ("libraries", "units", "offers", "indirect_offers", "indirect_libs", "settings")


class _Deferred(Link):
    _gather: Callable[[], Link]

    def __getattr__(self, name: str) -> Any:
        if name not in _GATHERED:
            raise AttributeError(name)
        return getattr(self._gather(), name)


def deferred(alone: Link, gather: Callable[[], Link]) -> Link:
    """Return a `Link` that calls `gather` for the whole link only when a field in `_GATHERED` is read.

    `alone` is the link as it would be if the target needed nothing.
    """
    link = object.__new__(_Deferred)
    known = {name: value for name, value in vars(alone).items() if name not in _GATHERED}
    vars(link).update(known, _gather=functools.cache(gather))
    return link
