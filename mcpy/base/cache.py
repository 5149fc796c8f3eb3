"""The cache for computed values: each is saved with its key, and with the reads that produced it.

A value is reused while the key is the same and those reads give the same answers.
"""

from collections.abc import Callable

from mcpy.base import records
from mcpy.base.reads import Reads, Seen, still_true
from mcpy.base.values import Plain, Value


class Entry(Value):
    value: Plain
    seen: Seen

    def holds(self) -> bool:
        return still_true(self.seen)


def load(path: str, key: Plain) -> Entry | None:
    """Return the entry saved for `key`, whether or not it still holds, or None."""
    saved_key, value, seen = records.load(path) or (None, None, {})
    return Entry(value=value, seen=seen) if saved_key == key else None


def save(path: str, key: Plain, value: Plain, seen: Seen) -> None:
    records.save(path, (key, value, seen))


def cached(path: str, key: Plain, compute: Callable[[Reads], Plain], reads: Reads) -> Plain:
    """Return the saved value if it still holds, or else compute and save it. Add its reads to `reads`."""
    entry = load(path, key)
    if entry is None or not entry.holds():
        fresh_reads = Reads()
        entry = Entry(value=compute(fresh_reads), seen=fresh_reads.seen)
        save(path, key, entry.value, entry.seen)
    reads.seen.update(entry.seen)
    return entry.value
