"""The choice of accel: by the flags, or else by MCPY_ACCEL, or else by the root manifest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from mcpy.base.errors import Error, diagnostic
from mcpy.lang import accel as accels
from mcpy.lang.accel import Accel
from mcpy.machine.findings import Findings
from mcpy.manifest.load import Manifest
from mcpy.model.request import Request

_VARIABLE = "MCPY_ACCEL"


class AccelRequest(NamedTuple):
    accel: Accel
    # This says who asked for the accel. It is empty if nobody did, which differs from asking for none.
    source: str


def requested_accel(request: Request, root: Manifest, findings: Findings) -> AccelRequest:
    # The requests are listed with the strongest first.
    asks = []
    if request.accel is not None:
        asks.append(_parsed(request.accel, "--accel" if request.accel else "--no-accel"))
    if text := (findings.reads.env(_VARIABLE) or "").strip():
        asks.append(_parsed([text], f"${_VARIABLE}"))
    asks.append(AccelRequest(root.accel or Accel(), root.accel_at))

    backends = []
    for backend in asks[0].accel:
        # A bare backend takes its architectures from a weaker source.
        for weaker in filter(None, (ask.accel.get(backend.name) for ask in asks[1:])):
            if backend.bare:
                backend = replace(weaker, version=backend.version or weaker.version)
        backends.append(backend)
    chosen = AccelRequest(Accel(tuple(backends)), asks[0].source)
    if text and request.accel is None and root.accel and root.accel != chosen.accel:
        note = (
            f"building for {chosen.accel or 'no accelerator'}, as ${_VARIABLE} asks, and not for {root.accel}"
        )
        findings.diagnostics.append(diagnostic("note", "accel-chosen", note))
    return chosen


def _parsed(texts: list[str], source: str) -> AccelRequest:
    try:
        return AccelRequest(accels.parse(*texts), source)
    except Error as error:
        raise error.located(source) from None
