"""Finding the device code in one built file, and judging whether a device can run it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from packaging.version import Version

from mcpy.base.errors import Error, nearest, suggest
from mcpy.configure.registry import Packs
from mcpy.lang import accel as accels
from mcpy.machine.findings import VersionClaim
from mcpy.packs.hook_results import Code
from mcpy.packs.pack import Pack
from mcpy.packs.read_device_code import device_code
from mcpy.verbs.inspect.built_files import BuiltFile


def describe(
    file: BuiltFile, packs: Packs, question: tuple[Pack, str] | None, facts: Mapping[str, str]
) -> dict[str, Any]:
    path, found = file.shown, device_code(file.path, [*packs.loadable()], may_be_data=file.may_be_data)
    sizes: Counter[tuple[str, str, str]] = Counter()
    for backend, images in found.items():
        for _, code in images:
            sizes[backend, code.arch, code.kind] += code.bytes
    keys = sorted(sizes, key=lambda key: (key[0], key[2] == "ir", accels.natural_order(key[1])))
    code_list = [
        {"backend": backend, "arch": arch, "kind": kind, "bytes": sizes[backend, arch, kind]}
        for backend, arch, kind in keys
    ]
    if question is None:
        return {"path": path, "code": code_list}
    backend = backend_for(code_list, *question)
    pack = packs.backend(backend, "--on") if backend else question[0]
    return {"path": path, "code": code_list, **_judge(pack, question[1], found.get(backend, []), facts)}


def backend_for(code: Sequence[Mapping[str, Any]], pack: Pack, arch: str) -> str:
    """Return the backend whose code in a file is meant for a device, or an empty string.

    Several backends can build for one card. The device's own backend comes first, and then any with an
    architecture whose name starts with the same word.
    """
    own = [image for image in code if image["backend"] == pack.backend]
    akin = [image for image in code if _first_word(image["arch"]) == _first_word(arch) != ""]
    return next((image["backend"] for image in (*own, *akin)), "")


def _first_word(arch: str) -> str:
    return re.split("[^A-Za-z]", arch)[0]


def find_device(text: str, packs: Packs) -> tuple[Pack, str]:
    cards = {name: (pack, arch) for pack in packs.loadable() for name, arch in pack.cards.items()}
    name = "".join(filter(str.isalnum, text.lower()))
    if name in cards:
        return cards[name]
    if "+" not in text:
        help = f"{suggest(name, cards)} Or write BACKEND+ARCH"
        raise Error("accel-invalid", f"`{text}` is not a device that mcpy knows", at="--on", help=help)
    backends = accels.parse(text).backends
    if len(backends) != 1 or len(backends[0].archs) != 1:
        raise Error("accel-invalid", "--on takes one device", help="write BACKEND+ARCH")
    pack = packs.backend(backends[0].name, "--on")
    pack.rank(backends[0].archs[0])
    return pack, backends[0].archs[0]


def _judge(
    pack: Pack, arch: str, images: Sequence[tuple[int, Code]], facts: Mapping[str, str]
) -> dict[str, str]:
    name, add_arch = f"{pack.backend}.driver", f"build it with {arch} in the accel"
    for given in (fact for fact in facts if fact.startswith(f"{pack.backend}.") and name not in facts):
        if nearest(given.partition(".")[2], ["driver"]):
            raise Error("usage", f"--on does not use the fact `{given}`", help=f"did you mean `{name}`?")
    driver = VersionClaim(name, facts[name], "--fact").version if name in facts else None
    units: dict[tuple[int, int], list[Code]] = {}
    for number, code in images:
        if code.unit is not None:
            units.setdefault((number, code.unit), []).append(code)
    if not images:
        if doubt := pack.cannot_tell([], arch):
            return {"runs": "unknown", "reason": doubt, "help": ""}
        return {"runs": "no", "reason": f"it has no {pack.backend} code", "help": add_arch}
    kinds, lacking, doubts = [], [], []
    for codes in units.values():
        fitting = [code for code in codes if pack.suits(code, arch)]
        usable = [
            code
            for code in fitting
            if not (driver and code.driver) or Version(driver) >= Version(code.driver)
        ]
        if usable:
            kinds.append("native" if any(code.kind == "machine" for code in usable) else "jit")
        elif not fitting and (doubt := pack.cannot_tell(codes, arch)):
            doubts.append(doubt)
        else:
            lacking.append((codes, fitting))
    if lacking:
        codes, fitting = lacking[0]
        share = f"{len(lacking)} of its {len(units)} units cannot run on {arch}; the first"
        if fitting:
            best = min(fitting, key=lambda code: (Version(code.driver), code.kind != "machine"))
            reason = f"{share} needs {name} {best.driver} for its {best.arch}, and that is {driver}"
            older = "build with an older toolkit" if best.kind == "machine" else add_arch
            return {"runs": "no", "reason": reason, "help": f"upgrade the driver, or {older}"}
        has = ", ".join(dict.fromkeys(code.arch for code in codes))
        return {"runs": "no", "reason": f"{share} has only {has}", "help": add_arch}
    if doubts:
        reason = f"{len(doubts)} of its {len(units)} units cannot be judged: {doubts[0]}"
        return {"runs": "unknown", "reason": reason, "help": ""}
    if "jit" in kinds:
        reason = f"the driver must compile {kinds.count('jit')} of its {len(units)} units when it starts"
        return {"runs": "jit", "reason": reason, "help": f"to spare that, {add_arch}"}
    return {"runs": "native", "reason": f"every unit has machine code that {arch} runs", "help": ""}
