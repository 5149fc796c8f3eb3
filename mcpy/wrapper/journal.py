"""The journal of each compile's outcome in one run of ninja. Each wrapper appends a line."""

import os

from mcpy.base import records
from mcpy.base.values import Value

# No code was generated: the existing object was right, or another configuration's was copied.
KEPT, COPIED = "kept", "copied"
# The compiler or its launcher ran, and gave the same object as before, or a new one.
SAME, NEW = "same", "new"


class JournalEntry(Value):
    outcome: str
    # The bytes of memory that the compile's largest process took.
    peak: int = 0
    # Whether the compile was killed, and ran again alone.
    retried: bool = False
    # Whether the compile ran in steps, and left a `StepReport`.
    has_report: bool = False


def add(path: str, object: str, entry: JournalEntry) -> None:
    with open(path, "ab") as file:
        fields = (entry.outcome, str(entry.peak), f"{entry.retried:d}", f"{entry.has_report:d}", object)
        file.write(os.fsencode("\t".join(fields) + "\n"))


def count(path: str) -> int:
    return (records.read(path) or b"").count(b"\n")


def read(path: str) -> dict[str, JournalEntry]:
    """Return the entries by object. Skip any line that a full disk has cut short."""
    rows = (line.split("\t") for line in os.fsdecode(records.read(path) or b"").split("\n"))
    return {
        row[4]: JournalEntry(
            outcome=row[0], peak=int(row[1]), retried=row[2] == "1", has_report=row[3] == "1"
        )
        for row in rows
        if len(row) == 5 and row[1].isdecimal()
    }
