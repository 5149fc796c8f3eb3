"""The summaries of earlier plans, by the request that each answers."""

import os
import sys

from mcpy.base import cache, layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import Seen
from mcpy.build.lock import BuildLock
from mcpy.model.request import Request
from mcpy.model.summary import Summary


def recall(request: Request, lock: BuildLock) -> Summary | None:
    """Return the cached summary if its plan still holds. `lock` then holds its build directory."""
    last = entry(request)
    if last is None or not os.path.isdir(last.value["dir"]):
        return None
    # The lock comes first, because another build may be writing a plan into that directory.
    lock.acquire(BuildDir(last.value["dir"]))
    return Summary.from_record(last.value) if last.holds() else None


def entry(request: Request) -> cache.Entry | None:
    return cache.load(_path(request), _key(request))


def save(request: Request, summary: Summary, seen: Seen) -> None:
    cache.save(_path(request), _key(request), summary.to_record(), seen)


def _path(request: Request) -> str:
    return f"{layout.shared_state()}/plan-{records.name_for(_plan_relevant(request))}"


def _key(request: Request) -> object:
    """Return the cache key. It names this installation of mcpy, since another may plan differently."""
    return [_plan_relevant(request), os.getcwd(), layout.target(), sys.executable, __file__]


def _plan_relevant(request: Request) -> object:
    return vars(request.replace(start="", members=[], workspace=False))
