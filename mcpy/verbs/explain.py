"""`mcpy explain`: the engine's codes are in codes.toml, and each pack has its own."""

import textwrap
from pathlib import Path

import tomli

from mcpy.base.errors import Error, suggest
from mcpy.base.reads import Reads
from mcpy.base.reporting import Result
from mcpy.configure.registry import Packs


class Codes(Result):
    codes: dict[str, str]

    def fields(self) -> dict[str, object]:
        return {"codes": self.codes}

    def lines(self) -> list[str]:
        return [f"{name:<24}{text.partition('. ')[0]}" for name, text in self.codes.items()]


class Explanation(Result):
    code: str
    explanation: str

    def fields(self) -> dict[str, object]:
        return {"code": self.code, "explanation": self.explanation}

    def lines(self) -> list[str]:
        return [self.code, "", textwrap.fill(self.explanation, 100, break_on_hyphens=False)]


def explain(code: str | None) -> Codes | Explanation:
    codes = known_codes()
    if code is None:
        return Codes(codes=codes)
    if code not in codes:
        raise Error("usage", f"there is no code `{code}`", help=suggest(code, codes))
    return Explanation(code=code, explanation=codes[code])


def known_codes() -> dict[str, str]:
    codes: dict[str, str] = tomli.loads(Path(__file__).with_name("codes.toml").read_text("utf-8"))
    for pack in Packs(Reads(), afresh=True).loadable():
        codes = {**pack.codes, **codes}
    return {code: " ".join(text.split()) for code, text in sorted(codes.items())}
