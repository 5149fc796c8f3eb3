"""`mcpy doctor`: probe the machine afresh, and rehearse a project's plan without writing to the project."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from mcpy import pipeline
from mcpy.base import layout
from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter, Result
from mcpy.build import goals
from mcpy.configure.configuration import configure
from mcpy.configure.prober import Prober
from mcpy.configure.registry import Packs
from mcpy.lang import accel
from mcpy.machine.findings import Findings, VersionClaim
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.model.summary import Configured
from mcpy.model.toolkits import SYSTEM
from mcpy.packs import user_code
from mcpy.packs.pack import Pack
from mcpy.resolve.lock import Lock
from mcpy.toolkits import store
from mcpy.toolkits.choices import Toolkits
from mcpy.verbs import doctor_verify
from mcpy.verbs.doctor_launcher import LauncherReport, check_launcher


@dataclass(frozen=True)
class Rehearsal:
    """How far planning the project got."""

    # The prober, or None if planning stopped before the project's toolkits were known.
    prober: Prober | None = None
    configured: Configured | None = None
    refusal: Error | None = None


class Report(Result):
    # These three have the form of the JSON output.
    packs: list[dict[str, Any]]
    facts: dict[str, str]
    floors: list[dict[str, Any]]
    unusable_packs: set[str]
    # The project's root, if there is one.
    root: str | None
    rehearsal: Rehearsal
    launcher: LauncherReport
    remarks: list[Diagnostic]

    def fields(self) -> dict[str, object]:
        own = {"packs": self.packs, "facts": self.facts, "floors": self.floors}
        return {**(self.rehearsal.configured or Result()).fields(), **own, **self.launcher.fields()}

    def lines(self) -> Iterator[str]:
        for pack in self.packs:
            yield f"pack {pack['name']}" + (": not usable" if pack["name"] in self.unusable_packs else "")
            for tool in pack["tools"]:
                yield f"  {tool['name']:<13}{tool['path']}" + (
                    f" ({tool['version']})" if tool["version"] else ""
                )
            for toolkit in pack["toolkits"]:
                yield f"  {'using' if toolkit['chosen'] else 'also':<13}{toolkit['path']} ({toolkit['why']})"
            for device in pack["devices"]:
                software = ", software" if device["software"] else ""
                yield f"  {'device':<13}{device['name']} ({device['arch']}{software})"
        for name, version in self.facts.items():
            yield f"fact {name} = {version}"
        for floor in self.floors:
            verdict = {None: "unchecked", True: "met", False: "NOT met"}[floor["met"]]
            yield f"floor {floor['name']} >= {floor['needs']}: {verdict} (stated by {floor['by']})"
        if self.root and self.rehearsal.refusal:
            yield f"project {self.root}: the build would be refused"
        elif self.root:
            accel = self.rehearsal.configured.accel if self.rehearsal.configured else ""
            yield f"project {self.root}: builds for {accel or 'no accelerator'}"
        yield from self.launcher.lines()

    def diagnostics(self) -> list[Diagnostic]:
        return [*self.remarks, *self.launcher.diagnostics()]

    def exit_status(self) -> int:
        refusal = self.rehearsal.refusal
        return self.launcher.exit_status() or (refusal.status if refusal else 0)


def doctor(start: str, request: Request, options: Options, reporter: Reporter, *, verify: bool) -> Result:
    findings, root = Findings.given(request.facts), roots.find_root(start)
    packs = Packs(findings.reads, afresh=True)
    with layout.WorkingDirectory(root or start), user_code.prints_to_stderr():
        rehearsal = _rehearse(request, packs, findings, reporter) if root else Rehearsal()
        prober = rehearsal.prober or _plain_prober(request, packs, findings, reporter, in_project=bool(root))
        # Floors are judged before the other packs are probed, as a build knows only the active packs' facts.
        floors = [_floor(floor, findings.facts().get(floor.name)) for floor in findings.floors]
        described = [_describe(pack, prober) for pack in packs.loadable()]
        if verify:
            return doctor_verify.verify(prober, _named_backends(request, packs), reporter)
        launcher = check_launcher(options.launcher, offline=request.offline)

    unusable = {**packs.broken, **prober.failed}
    remarks = [note for probed in prober.probed.values() for note in probed.advice]
    remarks += [
        {**error.diagnostic(), "severity": "note" if error.code == "tool-missing" else "warning"}
        for error in unusable.values()
        if error is not rehearsal.refusal and not (root and error.code == "offline")
    ]
    remarks += [
        *packs.warnings,
        *findings.diagnostics,
        *([rehearsal.refusal.diagnostic()] if rehearsal.refusal else []),
    ]
    return Report(
        packs=described,
        facts={name: fact.version for name, fact in sorted(findings.facts().items())},
        floors=floors,
        unusable_packs=set(unusable),
        root=root,
        rehearsal=rehearsal,
        launcher=launcher,
        remarks=remarks,
    )


def _named_backends(request: Request, packs: Packs) -> list[str]:
    names = [backend.name for spec in request.accel or () for backend in accel.parse(spec)]
    return [name for name in names if name != accel.AUTO and packs.backend(name, "--accel")]


def _rehearse(request: Request, packs: Packs, findings: Findings, reporter: Reporter) -> Rehearsal:
    """Run the stages of `pipeline.plan_and_write`, with no network and in a scratch directory."""
    offline, prober, configured = request.replace(offline=True), None, None
    try:
        project = pipeline.resolve_project(offline, findings, reporter)
        prober = pipeline.open_packs(project, offline, packs, findings, reporter)
        config = configure(project.accel, project.profile, offline, prober, findings)
        configured = config.result()
        with tempfile.TemporaryDirectory(prefix="mcpy-doctor-") as scratch:
            elsewhere = config._replace(dir=BuildDir(layout.shorten(scratch)))
            plan = pipeline.plan_project(project, offline, elsewhere, prober, findings, reporter)
            goals.of_members(plan.summary, request)
    except Error as error:
        if error.code != "offline" or request.offline:
            return Rehearsal(prober, configured, error)
        text = "the project is not fully checked: doctor fetches nothing"
        details = {"needs": error.summary.partition(",")[0], "help": "run `mcpy plan` once"}
        findings.diagnostics.append(diagnostic("warning", error.code, text, **details))
    return Rehearsal(prober, configured)


def _plain_prober(
    request: Request, packs: Packs, findings: Findings, reporter: Reporter, *, in_project: bool
) -> Prober:
    """Return a prober that ignores the manifest's toolkits.

    In a project it also ignores `--toolkit` and the lock, since either may be what was refused.
    """
    request = request.replace(offline=True, toolkits={} if in_project else request.toolkits)
    lock = Lock(findings.reads, read=not in_project)
    return Prober(packs, Toolkits(request, {}, lock, findings.reads, reporter), request, findings)


def _describe(pack: Pack, prober: Prober) -> dict[str, Any]:
    with contextlib.suppress(Error):  # What a probe found before it failed is still of interest.
        prober.probe(pack)
    probed = prober.probed[pack.name]
    return {
        "name": pack.name,
        "backend": pack.backend,
        "tools": [
            {"name": name, "path": tool.path, "version": f"{tool.family} {tool.version}".strip()}
            for name, tool in probed.tools.items()
        ],
        "devices": [asdict(device) for device in probed.devices],
        "toolkits": _toolkits(pack, probed, prober.toolkits),
    }


def _toolkits(pack: Pack, probed: Findings, toolkits: Toolkits) -> list[dict[str, Any]]:
    seen = [installation._asdict() for installation in probed.installations]
    choice = toolkits.choice(pack.toolkit)
    for installation in seen:
        if installation["chosen"] and choice.value != SYSTEM:
            installation["why"] = f"{pack.toolkit}={choice.value}, from {choice.at}"
    return seen + [
        {"path": str(installed.dir), "why": f"{installed.part}, in the store", "chosen": False}
        for installed in store.installed()
        if (installed.part.toolkit, installed.part.name) == (pack.toolkit, "")
        if not any(other["path"].startswith(str(installed.dir)) for other in seen)
    ]


def _floor(floor: VersionClaim, fact: VersionClaim | None) -> dict[str, Any]:
    found, met = (fact.version, fact.meets(floor)) if fact else (None, None)
    return {"name": floor.name, "needs": floor.version, "found": found, "met": met, "by": floor.who}
