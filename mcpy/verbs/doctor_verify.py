"""`mcpy doctor --verify`: build each backend's template in a scratch directory, and run it on its devices."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcpy.base import layout
from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.prober import Prober
from mcpy.machine.findings import Device
from mcpy.packs.pack import Pack

_SECONDS_TO_RUN = 120
# This matches a template's choice of toolkits and of architectures.
_CHOICES = re.compile(r"(?m)^\[toolkits\]\n(\w.*\n)*|^accel = .*\n")
_HELP = {
    "device": "if this machine has such a device, install its driver; after an update of that, restart",
    "build": "mend what the message names; `mcpy new NAME --accel {backend}` writes the same project",
    "run": "see that the driver is as new as the toolkit, and that no other program holds the device",
    "numbers": "the device or its driver computes wrongly: run the vendor's diagnostics",
}


class DeviceVerdict(NamedTuple):
    backend: str
    device: str
    # `passed`, `failed` or `skipped`.
    status: str
    # Unless it passed: the step (`toolkit` or a key of `_HELP`), what went wrong there, and what to do.
    step: str = ""
    reason: str = ""
    help: str = ""

    def line(self) -> str:
        where = f"{self.backend} on {self.device}" if self.device else self.backend
        why = f" at the step `{self.step}`" if self.status == "failed" else self.reason and f", {self.reason}"
        return f"verify {where}: {self.status}{why.splitlines()[0] if why else ''}"


class Verified(Result):
    verdicts: list[DeviceVerdict]

    def fields(self) -> dict[str, object]:
        return {"verified": [verdict._asdict() for verdict in self.verdicts]}

    def lines(self) -> Iterator[str]:
        return (verdict.line() for verdict in self.verdicts)

    def diagnostics(self) -> list[Diagnostic]:
        return [*self._failures()]

    def exit_status(self) -> int:
        return 1 if self.diagnostics() else 0

    def _failures(self) -> Iterator[Diagnostic]:
        for verdict in (verdict for verdict in self.verdicts if verdict.status == "failed"):
            problem = f"{verdict.backend} does not work" + (verdict.device and f" on {verdict.device}")
            yield diagnostic(
                "error", "verify-failed", problem, step=verdict.step, cause=verdict.reason, help=verdict.help
            )
        if all(verdict.status == "skipped" for verdict in self.verdicts):
            problem = "nothing was verified: no backend has both a device and a toolkit here"
            yield diagnostic(
                "error", "verify-failed", problem, help="name one with --accel, to see what it lacks"
            )


def verify(prober: Prober, required: Collection[str], reporter: Reporter) -> Verified:
    """Verify each backend. If `required` names any, only those are tried, and none may be skipped."""
    verdicts: list[DeviceVerdict] = []
    for pack in prober.packs.loadable():
        if pack.backend and pack.templates and (not required or pack.backend in required):
            verdicts += _verify_pack(pack, prober, reporter, "failed" if required else "skipped")
    return Verified(verdicts=verdicts)


def _verify_pack(pack: Pack, prober: Prober, reporter: Reporter, when_absent: str) -> list[DeviceVerdict]:
    backend, probed = pack.backend or "", prober.probed[pack.name]
    if error := prober.failed.get(pack.name):
        return [
            DeviceVerdict(backend, "", when_absent, "toolkit", error.summary, error.details.get("help", ""))
        ]
    if not probed.devices:
        messages = (note["message"] for note in probed.advice if note["code"] == "no-device")
        causes = (cause for text in messages for cause in re.findall(r"cause: +(.*)", text))
        return [
            DeviceVerdict(
                backend, "", when_absent, "device", ": ".join(["no device", *causes]), _HELP["device"]
            )
        ]

    def failed(device: str, step: str, reason: str) -> DeviceVerdict:
        return DeviceVerdict(backend, device, "failed", step, reason, _HELP[step].format(backend=backend))

    reporter.status("Verifying", backend)
    verdicts = []
    with tempfile.TemporaryDirectory(prefix="mcpy-verify-") as scratch:
        try:
            program = _build(backend, prober, Path(scratch, "verify"))
        except Error as error:
            return [failed("", "build", error.summary)]
        for name, env in _device_environments(probed.devices):
            fault = _run(program, env, pack.template_prints)
            verdicts.append(failed(name, *fault) if fault else DeviceVerdict(backend, name, "passed"))
    return verdicts


def _build(backend: str, prober: Prober, root: Path) -> str:
    """Build the backend's template for this machine's devices, and return the program's path.

    The toolkits that `doctor` reports take the place of the template's pins.
    """

    def mcpy(*words: str) -> list[dict[str, str]]:
        command = [sys.executable, "-m", "mcpy", *words, "--accel", backend, "--format", "json"]
        done = subprocess.run(command, cwd=root.parent, capture_output=True, errors="replace")
        answer = json.loads(done.stdout or "{}")
        if not answer.get("ok"):
            errors = [
                found["message"] for found in answer.get("diagnostics", ()) if found["severity"] == "error"
            ]
            raise Error("build-failed", "\n".join(errors) or done.stderr)
        return list(answer.get("artifacts", ()))

    mcpy("new", root.name)
    manifest = root / layout.MANIFEST
    manifest.write_text(_CHOICES.sub("", manifest.read_text("utf-8")), "utf-8")
    toolkits = [f"--toolkit={name}={choice.value}" for name, choice in prober.toolkits.choices.items()]
    built = mcpy("build", "-C", root.name, "--offline", "--launcher=none", *toolkits)
    return next(artifact["path"] for artifact in built if artifact["kind"] == "bin")


def _device_environments(devices: Sequence[Device]) -> list[tuple[str, dict[str, str]]]:
    """Return each device's name with the variables that select it. If none can, the runtime chooses."""
    if len(devices) == 1:
        return [(devices[0].name, {})]
    chosen = [
        (f"{device.name} ({'='.join(device.selector)})", dict([device.selector]))
        for device in devices
        if device.selector
    ]
    return chosen or [("its default device", {})]


def _run(program: str, env: dict[str, str], expected: str) -> tuple[str, str] | None:
    """Run `program`, and return the step that failed and why, or None if it printed `expected`."""
    try:
        done = subprocess.run(
            [program],
            env={**os.environ, **env},
            capture_output=True,
            errors="replace",
            timeout=_SECONDS_TO_RUN,
        )
    except subprocess.TimeoutExpired:
        return "run", f"the program did not end in {_SECONDS_TO_RUN} seconds"
    if done.returncode:
        return "run", done.stderr.strip()[-2000:] or f"the program ended with the status {done.returncode}"
    # A driver may print lines of its own.
    if expected not in map(str.strip, done.stdout.splitlines()):
        return "numbers", f"the kernel gave `{done.stdout.strip()[-200:]}`, and not `{expected}`"
    return None
