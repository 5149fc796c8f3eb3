"""`mcpy explain`: the engine's codes are in codes.toml, and each pack has its own."""

import os
import textwrap
from pathlib import Path

import tomli

from mcpy.errors import Error, suggest
from mcpy.findings import Findings
from mcpy.packs.registry import Packs
from mcpy.terminal import Terminal


def known_codes() -> dict[str, str]:
    codes: dict[str, str] = tomli.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for pack in Packs(Findings(), os.getcwd(), afresh=True).each():
        codes = {**pack.codes, **codes}
    return {code: " ".join(text.split()) for code, text in sorted(codes.items())}


def explain(code: str | None, terminal: Terminal) -> None:
    codes = known_codes()
    if code is None:
        terminal.fields["codes"] = codes
        terminal.result("\n".join(f"{name:<24}{text.partition('. ')[0]}" for name, text in codes.items()))
    elif code in codes:
        terminal.fields.update(code=code, explanation=codes[code])
        terminal.result(f"{code}\n\n{textwrap.fill(codes[code], 100, break_on_hyphens=False)}")
    else:
        raise Error("usage", f"there is no code `{code}`", help=suggest(code, codes))
