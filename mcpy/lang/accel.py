"""The parser of accels, such as `BACKEND+{A,B} floor>=N`. Only a backend's pack knows what the names mean."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mcpy.base.errors import Error
from mcpy.lang.scanner import Scanner

# In place of a backend, this asks mcpy to choose one.
AUTO = "auto"
# A part after a colon may end in `+`, unless that `+` starts the next architecture.
_SIGN = r"(?<=\w)\+(?!\s*(?!floor>=|ptx>=)\w)"
_TOKEN = rf"[A-Za-z0-9_][A-Za-z0-9_.-]{{0,63}}(?::[A-Za-z0-9_.-]{{0,63}}(?:{_SIGN})?)*"
# Lists are accepted as other tools write them too: `8.0;9.0`, or `8.0 9.0`. No backend starts with a digit. A
# word in capitals after such a number and `+` is part of that architecture.
_ARCH = rf"[0-9]{{1,9}}\.[0-9][a-z]?\+[A-Z]{{1,9}}(?![\w.:>-])|{_TOKEN}"
_BEFORE_NUMBER = r"(,\s*|(?<=\s))(?=[0-9])"


@dataclass(frozen=True)
class Backend:
    """One entry of an accel: a backend, with any version, architectures and floor."""

    name: str
    version: str = ""
    archs: tuple[str, ...] = ()
    floor: str = ""

    def __str__(self) -> str:
        archs = "+{" + ",".join(sorted(self.archs, key=natural_order)) + "}" if self.archs else ""
        return f"{self.name}{self.version}{archs}" + (f" floor>={self.floor}" if self.floor else "")

    @property
    def bare(self) -> bool:
        return not self.archs and not self.floor


@dataclass(frozen=True)
class Accel:
    """The backends of a build. It is false, and empty as text, when there are none."""

    backends: tuple[Backend, ...] = ()

    def __str__(self) -> str:
        return ",".join(map(str, self.backends))

    def __bool__(self) -> bool:
        return bool(self.backends)

    def __iter__(self) -> Iterator[Backend]:
        return iter(self.backends)

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (Accel, str)) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def get(self, name: str) -> Backend | None:
        return next((backend for backend in self.backends if backend.name == name), None)


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Return a sort key that compares runs of digits as numbers."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))], name


def parse(*texts: str) -> Accel:
    """Parse `texts`, and return the accel that they ask for together."""
    parsed = [list(_entries(text)) for text in texts]
    if any(parsed) and not all(parsed):
        raise Error("accel-invalid", "`none` cannot be combined with a backend", help="drop one of the two")
    named = {entry for entries in parsed for entry in entries}
    if any(entry.name == AUTO for entry in named) and named != {Backend(AUTO)}:
        raise Error("accel-invalid", f"`{AUTO}` must stand alone", help="drop it, or drop the rest")
    merged: dict[str, Backend] = {}
    for entry in (entry for entries in parsed for entry in entries):
        merged[entry.name] = _merge(merged.get(entry.name, entry), entry)
    return Accel(tuple(merged[name] for name in sorted(merged)))


def _entries(text: str) -> Iterable[Backend]:
    if text.strip() in ("", "none"):
        return
    scanner = Scanner(text, "accel-invalid", "accel", "BACKEND, BACKEND+ARCH or 'BACKEND+{A,B} floor>=N'")
    yield _entry(scanner)
    while scanner.accept(","):
        yield _entry(scanner)
    scanner.expect(r"\Z", "`+`, `floor>=`, a comma or the end")


def _entry(scanner: Scanner) -> Backend:
    name = scanner.expect("[A-Za-z]+", "the name of a backend")
    if name == "none":
        raise scanner.error("`none` must stand alone", back=len(name))
    version = scanner.accept(r"(?<=[A-Za-z])[0-9]{1,9}(\.[0-9]{1,9})*") or ""
    archs: list[str] = []
    if scanner.accept(r"\+\s*\{"):
        while not archs or scanner.accept(f"[,;]|{_BEFORE_NUMBER}") is not None:
            archs.append(scanner.expect(_ARCH, "an architecture"))
        scanner.expect(r"\}", "a comma or `}`")
    else:
        while scanner.accept(rf"[+;]|{_BEFORE_NUMBER}" if archs else r"\+") is not None:
            archs.append(scanner.expect(_ARCH, "an architecture"))
    floor = scanner.expect(_TOKEN, "a floor") if scanner.accept(r"floor>=|ptx>=") else ""
    return Backend(name, version, tuple(archs), floor)


def _merge(a: Backend, b: Backend) -> Backend:
    for what, first, second in (("versions", a.version, b.version), ("floors", a.floor, b.floor)):
        if first and second and first != second:
            raise Error(
                "accel-invalid", f"{a.name} has two {what}", first=str(a), second=str(b), help="keep one"
            )
    archs = tuple(sorted({*a.archs, *b.archs}, key=natural_order))
    return Backend(a.name, a.version or b.version, archs, a.floor or b.floor)
