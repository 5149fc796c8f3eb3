"""`mcpy.lock`: the commit that each git dependency is pinned to."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass

from mcpy import layout, records
from mcpy.errors import Error
from mcpy.manifest.node import Node, read_toml
from mcpy.reads import Reads
from mcpy.resolve.git import COMMIT

FORMAT = 1


@dataclass(frozen=True, order=True)
class Pin:
    name: str
    url: str
    reference: str
    commit: str


class Lock:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        reads.watch(layout.LOCK_FILE)
        self.saved: frozenset[Pin] = frozenset()
        if reads.is_file(layout.LOCK_FILE):
            try:
                self.saved = _read(read_toml(layout.LOCK_FILE, reads))
            except Error as error:
                if error.code == "lock-invalid":
                    raise
                help = "restore it from version control, or delete it to pin everything afresh"
                raise Error("lock-invalid", error.summary, **{**error.details, "help": help}) from None
        self.pins = set(self.saved)

    def commit(self, url: str, reference: str) -> str | None:
        """Packages from one repository and reference share a commit."""
        return next((p.commit for p in sorted(self.pins) if (p.url, p.reference) == (url, reference)), None)

    def release(self, names: Collection[str]) -> None:
        moving = {(pin.url, pin.reference) for pin in self.pins if pin.name in names}
        self.pins = {pin for pin in self.pins if (pin.url, pin.reference) not in moving}

    def save(self) -> None:
        if self.pins == self.saved:
            return
        lines = ["# Written by mcpy. Commit it; `mcpy update` moves its pins.", f"version = {FORMAT}"]
        for pin in sorted(self.pins):
            fields = (
                f"{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in asdict(pin).items() if text
            )
            lines += ["", "[[git]]", *fields]
        records.write_if_changed(layout.LOCK_FILE, "\n".join([*lines, ""]).encode())
        self._reads.wrote(layout.LOCK_FILE)
        self._reads.seen.pop(("type", layout.LOCK_FILE), None)


def _read(root: Node) -> frozenset[Pin]:
    version = root.require("version", "it")
    if version.of(int) != FORMAT:
        problem = f"this lock has format {version.value}, and this mcpy reads format {FORMAT}"
        raise version.error(problem, "upgrade mcpy", "lock-invalid")
    pins = []
    for node in root.only(("version", "git")).child("git", []).elements():
        name, url, commit = (node.require(key, "it").of(str) for key in ("name", "url", "commit"))
        if not COMMIT.fullmatch(commit):
            raise node.error(f"`{commit[:80]}` is not a full commit name", "")
        pins.append(Pin(name, url, node.get("reference", str, ""), commit))
    return frozenset(pins)
