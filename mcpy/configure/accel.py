"""The choice of accel: by the flags, or else by MCPY_ACCEL, or else by the root manifest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from mcpy.base.errors import Error, diagnostic
from mcpy.lang import accel as accels
from mcpy.lang.accel import AUTO, Accel, Backend
from mcpy.machine.findings import Findings
from mcpy.manifest.load import Manifest
from mcpy.model.request import Request

_VARIABLE = "MCPY_ACCEL"


class Automatic(NamedTuple):
    """What the accel `auto` has chosen."""

    # This is None for the CPU. If the backend has a version, that toolkit is installed if need be.
    backend: Backend | None
    # This completes the sentence "…, since".
    reason: str
    # These complete a bare backend on a machine with no device.
    usual_archs: tuple[str, ...] = ()


class AccelRequest(NamedTuple):
    accel: Accel
    # This says who asked for the accel. It is empty if nobody did, which differs from asking for none.
    source: str
    # This is set if `auto` had a part in the accel.
    automatic: Automatic | None = None

    def automatic_for(self, backend: Backend) -> Automatic | None:
        chosen = self.automatic and self.automatic.backend
        return self.automatic if chosen and chosen.name == backend.name else None


def requested_accel(
    request: Request, root: Manifest, findings: Findings, choose: Callable[[], Automatic]
) -> AccelRequest:
    """Return the accel to build for. `choose` is called only if `auto` has a say."""
    # The requests are listed with the strongest first.
    asks = []
    if request.accel is not None:
        asks.append(_parsed(request.accel, "--accel" if request.accel else "--no-accel"))
    if text := (findings.reads.env(_VARIABLE) or "").strip():
        asks.append(_parsed([text], f"${_VARIABLE}"))
    asks.append(AccelRequest(root.accel or Accel(), root.accel_at))

    strongest = asks[0]
    if AUTO in strongest.accel:
        automatic = choose()
        chosen = AccelRequest(Accel(tuple(filter(None, [automatic.backend]))), strongest.source, automatic)
        if not automatic.backend:
            note = f"building for the CPU, since {automatic.reason}"
            findings.diagnostics.append(diagnostic("note", "accel-chosen", note))
        return chosen

    chosen, backends = strongest, []
    for backend in strongest.accel:
        # A bare backend takes its architectures from a weaker source.
        for ask in asks[1:]:
            weaker = ask.accel.get(backend.name) if backend.bare else None
            if backend.bare and not backend.version and AUTO in ask.accel:
                automatic = choose()
                if automatic.backend and automatic.backend.name == backend.name:
                    weaker, chosen = automatic.backend, chosen._replace(automatic=automatic)
            if weaker:
                backend = replace(weaker, version=backend.version or weaker.version)
        backends.append(backend)
    chosen = chosen._replace(accel=Accel(tuple(backends)))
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
