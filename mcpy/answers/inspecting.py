"""`mcpy inspect`: the device code in built files, whether it runs on a device, and what its kernels use."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from mcpy import layout, pipeline
from mcpy.answers import containers
from mcpy.errors import Error, suggest
from mcpy.findings import Findings, Statement
from mcpy.lang import accel as accels
from mcpy.messages import Invocation
from mcpy.packs import trusted
from mcpy.packs.configuration import backend_pack
from mcpy.packs.pack import Pack
from mcpy.packs.reading import Code, Span
from mcpy.packs.registry import Packs
from mcpy.run import verbs
from mcpy.run.lock import BuildLock
from mcpy.terminal import Terminal

# A pack's action writes one for `--kernels`: a list of tables, each with `kernel`, `arch` and some numbers.
REPORT = ".kernels.json"
_ORDER = ("no", "jit", "native")

# For each backend, each image with the number of the object that holds it.
Found = dict[str, list[tuple[int, Code]]]


def inspect(invocation: Invocation, device: str | None, terminal: Terminal, *, kernels: bool) -> int:
    request, paths = (
        invocation["request"],
        [os.path.join(invocation["start"], n) for n in invocation["names"]],
    )
    packs = Packs(Findings(), request["cwd"], afresh=True)
    if not paths:
        layout.enter_project(invocation["start"])
        with BuildLock(terminal) as lock:
            plan = pipeline.plan_and_write({**request, "kernels": kernels}, lock, terminal)
            verbs.build(plan.summary, verbs.targets(plan.summary, []), invocation, lock, terminal)
        artifacts: Any = terminal.fields["artifacts"]
        paths, packs = [each["path"] for each in artifacts], plan.draft.packs
        if kernels:
            _show_kernels(
                [p for action in plan.graph.actions for p in action.outputs if p.endswith(REPORT)], terminal
            )
    question = _device(device, packs) if device else None
    files = [_describe(os.path.normpath(path), packs, question, request["facts"]) for path in paths]
    terminal.fields["files"] = files
    for file in [] if kernels and not device else files:
        terminal.result(_text(file, request["cwd"]))
    if question is None:
        return 0
    # Of a project's artifacts, those with no such code do not count.
    judged = [
        f for f in files if invocation["names"] or any(c["backend"] == question[0].backend for c in f["code"])
    ]
    worst = min(
        judged,
        key=lambda file: _ORDER.index(file["runs"]),
        default={"runs": "no", "reason": "there is no code"},
    )
    terminal.fields.update(runs=worst["runs"], reason=worst["reason"])
    return 1 if worst["runs"] == "no" else 0


def read(path: str, packs: Packs) -> Found:
    found: Found = {}
    with open(path, "rb") as file:
        whole = Span(file.fileno(), 0, os.fstat(file.fileno()).st_size)
        try:
            for number, sections in enumerate(containers.objects(whole)):
                for pack in packs.each():
                    with trusted.pack_blamed(pack.name):
                        if images := [(number, code) for code in pack.read(sections)]:
                            found.setdefault(pack.backend or pack.name, []).extend(images)
        except Error as error:
            raise error.located(path) from None
        if not found and not whole.read(0, 8).startswith((b"\x7fELF\x02\x01", b"!<arch>\n")):
            help = "name an object, an archive, a shared library or a program"
            raise Error(
                "file-invalid", "this is not a 64-bit ELF file, or an archive of them", at=path, help=help
            )
    return found


def _describe(
    path: str, packs: Packs, question: tuple[Pack, str] | None, facts: Mapping[str, str]
) -> dict[str, Any]:
    found = read(path, packs)
    sizes: Counter[tuple[str, str, str]] = Counter()
    for backend, images in found.items():
        for _, code in images:
            sizes[backend, code.arch, code.kind] += code.bytes
    keys = sorted(sizes, key=lambda key: (key[0], key[2] == "ir", accels.natural_order(key[1])))
    code_list = [
        {"backend": b, "arch": arch, "kind": kind, "bytes": sizes[b, arch, kind]} for b, arch, kind in keys
    ]
    verdict = _judge(*question, found.get(question[0].backend or "", []), facts) if question else {}
    return {"path": path, "code": code_list, **verdict}


def _device(text: str, packs: Packs) -> tuple[Pack, str]:
    cards = {name: (pack, arch) for pack in packs.each() for name, arch in pack.cards.items()}
    name = "".join(filter(str.isalnum, text.lower()))
    if name in cards:
        return cards[name]
    if "+" not in text:
        help = f"{suggest(name, cards)} Or write BACKEND+ARCH"
        raise Error("accel-invalid", f"`{text}` is not a device that mcpy knows", at="--on", help=help)
    backends = accels.parse(text).backends
    if len(backends) != 1 or len(backends[0].archs) != 1:
        raise Error("accel-invalid", "--on takes one device", help="write BACKEND+ARCH")
    pack = backend_pack(backends[0].name, packs, "--on")
    pack.rank(backends[0].archs[0])
    return pack, backends[0].archs[0]


def _judge(
    pack: Pack, arch: str, images: Sequence[tuple[int, Code]], facts: Mapping[str, str]
) -> dict[str, str]:
    name, add = f"{pack.backend}.driver", f"build it with {arch} in the accel"
    driver = Statement(name, facts[name], "--fact").version if name in facts else None
    units: dict[tuple[int, int], list[Code]] = {}
    for number, code in images:
        if code.unit is not None:
            units.setdefault((number, code.unit), []).append(code)
    if not images:
        return {"runs": "no", "reason": f"it has no {pack.backend} code", "help": add}
    kinds, lacking = [], []
    for codes in units.values():
        fitting = [code for code in codes if pack.suits(code, arch)]
        usable = [c for c in fitting if not (driver and c.driver) or Version(driver) >= Version(c.driver)]
        kinds += ["native" if any(code.kind == "machine" for code in usable) else "jit"] if usable else []
        lacking += [] if usable else [(codes, fitting)]
    if lacking:
        codes, fitting = lacking[0]
        share = f"{len(lacking)} of its {len(units)} units cannot run on {arch}; the first"
        if fitting:
            needed = min((code.driver for code in fitting), key=Version)
            reason = f"{share} needs {name} {needed} for its {fitting[0].arch}, and that is {driver}"
            older = "build with an older toolkit" if fitting[0].kind == "machine" else add
            return {"runs": "no", "reason": reason, "help": f"upgrade the driver, or {older}"}
        has = ", ".join(dict.fromkeys(code.arch for code in codes))
        return {"runs": "no", "reason": f"{share} has only {has}", "help": add}
    if "jit" in kinds:
        reason = f"the driver must compile {kinds.count('jit')} of its {len(units)} units when it starts"
        return {"runs": "jit", "reason": reason, "help": f"to spare that, {add}"}
    return {"runs": "native", "reason": f"every unit has machine code that {arch} runs", "help": ""}


def _text(file: Mapping[str, Any], caller: str) -> str:
    lines = [os.path.relpath(file["path"], caller) + ("" if file["code"] else ": no device code")]
    lines += [
        f"  {c['backend']:<8}{c['arch']:<16}{c['kind']:<9}{c['bytes']:>14,} bytes" for c in file["code"]
    ]
    if "runs" in file:
        lines += [
            f"  runs: {file['runs']}, as {file['reason']}",
            *[f"  help: {file['help']}"] * bool(file["help"]),
        ]
    return "\n".join(lines)


def _show_kernels(reports: Sequence[str], terminal: Terminal) -> None:
    rows = [row for path in reports if os.path.exists(path) for row in json.loads(Path(path).read_bytes())]
    terminal.fields["kernels"] = rows
    columns = list({key: None for row in rows for key in row if isinstance(row[key], int)})
    lines = [f"{'arch':<10}" + "".join(f"{name:>14}" for name in columns) + "  kernel"]
    lines += [
        f"{r['arch']:<10}" + "".join(f"{r.get(c, ''):>14}" for c in columns) + f"  {r['kernel']}"
        for r in rows
    ]
    terminal.result("\n".join(lines) if rows else "no pack in this build reports a kernel")
