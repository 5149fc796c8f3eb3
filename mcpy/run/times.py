"""How long slow compiles took, so that the slowest can start first. It outlives `mcpy clean`."""

from __future__ import annotations

import contextlib
import os

from mcpy import layout, records


def load() -> dict[str, float]:
    with contextlib.suppress(OSError):
        return dict(records.load(_path()) or {})
    return {}


def keep(seconds: dict[str, float]) -> None:
    # It is only a hint, so a store that cannot be written is no reason to fail a build.
    if seconds:
        with contextlib.suppress(OSError):
            records.save(_path(), {**load(), **seconds})


def _path() -> str:
    return os.path.join(layout.home(), "times", records.name_for(os.getcwd()))
