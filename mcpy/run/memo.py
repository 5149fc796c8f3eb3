"""What a command line meant, and what a request planned to, the last time."""

from __future__ import annotations

import os
import sys

from mcpy import layout, records
from mcpy.reads import stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mcpy.messages import Invocation, Request, Summary


def recall_invocation(words: list[str]) -> Invocation | None:
    # A wrong guess at the root costs only time: a record is used only if it holds these very words.
    root = layout.find_root(words[words.index("-C") + 1] if "-C" in words[:-1] else ".")
    invocation: Invocation | None = _recall(root, "call", [os.getcwd(), words]) if root else None
    return invocation


def keep_invocation(words: list[str], invocation: Invocation) -> None:
    _keep("call", [invocation["request"]["cwd"], words], invocation)


def recall_plan(request: Request) -> Summary | None:
    summary: Summary | None = _recall(".", "plan", request)
    return summary


def keep_plan(request: Request, summary: Summary) -> None:
    _keep("plan", request, summary)


def _recall(root: str, kind: str, key: object) -> Any:
    saved = records.load(f"{root}/{_path(kind, key)}")
    return saved[1] if saved and saved[0] == _signed(key) else None


def _keep(kind: str, key: object, value: object) -> None:
    records.save(_path(kind, key), (_signed(key), value))


def _path(kind: str, key: object) -> str:
    return f"{layout.SHARED_STATE}/{kind}-{records.name_for(key)}"


def _signed(key: object) -> object:
    """Another installation of mcpy may read the same words differently."""
    return [key, sys.executable, stamp(__file__)]
