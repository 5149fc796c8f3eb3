"""`mcpy doctor`: measure afresh, and in a project rehearse the plan. It writes nothing there."""

from __future__ import annotations

import os
import tempfile
from dataclasses import asdict
from typing import Any

from mcpy import layout, pipeline
from mcpy.errors import Error, diagnostic
from mcpy.findings import Findings, Statement
from mcpy.layout import BuildDir
from mcpy.messages import Request
from mcpy.packs import trusted
from mcpy.packs.pack import Pack
from mcpy.packs.registry import Packs
from mcpy.resolve.lock import Lock
from mcpy.terminal import Terminal
from mcpy.toolkits import store
from mcpy.toolkits.chosen import Toolkits
from mcpy.toolkits.part import SYSTEM


def report(request: Request, start: str, terminal: Terminal) -> int:
    findings = Findings(overrides={k: Statement(k, text, "--fact") for k, text in request["facts"].items()})
    packs = Packs(findings, request["cwd"], afresh=True)
    root = layout.find_root(start)
    if root is None:
        os.chdir(start)
        packs.use(Toolkits({**request, "offline": True}, {}, Lock(findings.reads), findings.reads, terminal))
    with trusted.prints_to_stderr():
        refusal = _rehearse(root, request, findings, packs, terminal) if root else None
        # A build knows only the facts of the packs that are active in it.
        floors = [_floor(floor, findings.facts().get(floor.name)) for floor in findings.floors]
        described = [_describe(pack, packs) for pack in packs.each()]
    facts = {name: fact.version for name, fact in sorted(findings.facts().items())}
    terminal.fields.update(packs=described, facts=facts, floors=floors)

    for pack in described:
        terminal.result(f"pack {pack['name']}" + (": not usable" if pack["name"] in packs.broken else ""))
        for tool in pack["tools"]:
            terminal.result(
                f"  {tool['name']:<13}{tool['path']}" + (tool["version"] and f" ({tool['version']})")
            )
        for each in pack["toolkits"]:
            terminal.result(f"  {'using' if each['chosen'] else 'also':<13}{each['path']} ({each['why']})")
        for device in pack["devices"]:
            terminal.result(
                f"  {'device':<13}{device['name']} ({device['arch']}{', software' * device['software']})"
            )
    for name, version in facts.items():
        terminal.result(f"fact {name} = {version}")
    for floor in floors:
        verdict = "unchecked" if floor["met"] is None else "met" if floor["met"] else "NOT met"
        terminal.result(f"floor {floor['name']} >= {floor['needs']}: {verdict} (stated by {floor['by']})")
    if root:
        accel = terminal.fields.get("accel") or "no accelerator"
        terminal.result(
            f"project {root}: " + ("the build would be refused" if refusal else f"builds for {accel}")
        )

    terminal.report(note for probed in packs.probed.values() for note in probed.advice)
    terminal.report(
        {**e.diagnostic(), "severity": "note" if e.code == "tool-missing" else "warning"}
        for e in packs.broken.values()
        if e is not refusal and not (root and e.code == "offline")
    )
    terminal.report([*findings.diagnostics, *([refusal.diagnostic()] if refusal else [])])
    return refusal.status if refusal else 0


def _rehearse(
    root: str, request: Request, findings: Findings, packs: Packs, terminal: Terminal
) -> Error | None:
    os.chdir(root)
    with tempfile.TemporaryDirectory(prefix="mcpy-doctor-") as scratch:
        try:
            elsewhere = BuildDir(layout.shorten(scratch))
            pipeline.plan({**request, "offline": True}, findings, packs, terminal, lambda _: elsewhere)
        except Error as error:
            if error.code != "offline" or request["offline"]:
                return error
            text = "the project is not fully checked: doctor fetches nothing"
            details = {"needs": error.summary.partition(",")[0], "help": "run `mcpy plan` once"}
            findings.diagnostics.append(diagnostic("warning", error.code, text, **details))
    return None


def _describe(pack: Pack, packs: Packs) -> dict[str, Any]:
    try:
        probed = packs.probe(pack)
    except Error:
        probed = packs.probed.get(pack.name, Findings())
    return {
        "name": pack.name,
        "backend": pack.backend,
        "tools": [
            {"name": name, "path": tool.path, "version": f"{tool.family} {tool.version}".strip()}
            for name, tool in probed.tools.items()
        ],
        "devices": [asdict(device) for device in probed.devices],
        "toolkits": _toolkits(pack, probed, packs),
    }


def _toolkits(pack: Pack, probed: Findings, packs: Packs) -> list[dict[str, Any]]:
    seen = [asdict(each) for each in probed.installations]
    choice = packs.toolkits.choice(pack.toolkit) if packs.toolkits else None
    for each in seen:
        if each["chosen"] and choice and choice.value != SYSTEM:
            each["why"] = f"{pack.toolkit}={choice.value}, from {choice.at}"
    return seen + [
        {"path": str(each.dir), "why": f"{each.part}, in the store", "chosen": False}
        for each in store.installed()
        if (each.part.toolkit, each.part.name) == (pack.toolkit, "")
        if not any(other["path"].startswith(str(each.dir)) for other in seen)
    ]


def _floor(floor: Statement, fact: Statement | None) -> dict[str, Any]:
    found, met = (fact.version, fact.meets(floor)) if fact else (None, None)
    return {"name": floor.name, "needs": floor.version, "found": found, "met": met, "by": floor.who}
