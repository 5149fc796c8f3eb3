"""Which accel is asked for: by the flags, or else by the root manifest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.lang import accel as accels
from mcpy.lang.accel import Accel
from mcpy.manifest.load import Manifest
from mcpy.model.request import Request


class AccelRequest(NamedTuple):
    accel: Accel
    # Who asked for it. It is empty if nobody did, which differs from asking for none.
    source: str


def requested_accel(request: Request, root: Manifest) -> AccelRequest:
    default = root.accel
    if request.accel is None:
        return AccelRequest(default or Accel(), root.accel_at)
    try:
        asked = accels.parse(*request.accel)
    except Error as error:
        raise error.located("--accel") from None
    backends = []
    for backend in asked:
        # A bare backend on the command line takes its architectures from the manifest.
        written = default.get(backend.name) if default and backend.bare else None
        backends.append(replace(written, version=backend.version or written.version) if written else backend)
    return AccelRequest(Accel(tuple(backends)), "--accel" if request.accel else "--no-accel")
