"""Read ninja's log of commands and its log of depfiles. Either may end in the middle of a record."""

from __future__ import annotations

import os
import struct
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from mcpy.base import records

_DEPS_HEADER = b"# ninjadeps\n\x04\0\0\0"
_IS_DEPS = 1 << 31
_MOST_TO_SEARCH_FOR = 4


class Deps:
    """ninja's log of the files that each action's depfile listed. It is large, so it is read on demand.

    If `start` is past the beginning of the log, only `paths` is meaningful.
    """

    def __init__(self, path: str, start: int = 0) -> None:
        self._path, self._start = path, start

    @property
    def paths(self) -> list[str]:
        """Every path in the log, including those of records that later records replace."""
        return self._parsed[1]

    @property
    def keys(self) -> set[str]:
        """The keys of the actions that the log has a record of."""
        _, paths, spans = self._parsed
        return {paths[output] for output in spans if output < len(paths)}

    def readers(self, files: Collection[str]) -> Iterator[tuple[str, list[str]]]:
        """Yield the key of each action that read some of `files`, with those files."""
        data, paths, spans = self._parsed
        wanted = {number for number, path in enumerate(paths) if path in files}
        if len(wanted) <= _MOST_TO_SEARCH_FOR:
            # Searching the bytes rules out most records much sooner than decoding them would.
            needles = [struct.pack("I", number) for number in wanted]
            spans = {
                key: span
                for needle in needles
                for key, span in spans.items()
                if data.find(needle, *span) >= 0
            }
        for output, (start, end) in spans.items():
            if output < len(paths) and (found := wanted.intersection(memoryview(data)[start:end].cast("I"))):
                yield paths[output], [paths[number] for number in found]

    @cached_property
    def _parsed(self) -> tuple[bytes, list[str], dict[int, tuple[int, int]]]:
        """The log's bytes, its paths in order, and by each output's number, the byte span of its inputs."""
        data = records.read(self._path, self._start) or b""
        if not self._start and not data.startswith(_DEPS_HEADER):
            data = b""
        words = memoryview(data)[: len(data) // 4 * 4].cast("I")
        names, spans, count = [], {}, len(words)
        position = 0 if self._start else len(_DEPS_HEADER) // 4
        while position < count:
            head = words[position]  # This word has the record's kind, and its size in bytes.
            end = position + 1 + (head & ~_IS_DEPS) // 4
            if end > count or end == position + 1:
                break
            if head & _IS_DEPS:  # It has an output's number, two words of time, then the inputs' numbers.
                spans[words[position + 1]] = (4 * position + 16, 4 * end)
            else:  # It has a padded name, then a checksum.
                names.append(data[4 * position + 4 : 4 * end - 4].rstrip(b"\0"))
            position = end
        return data, os.fsdecode(b"\0".join(names)).split("\0") if names else [], spans


class Interval(NamedTuple):
    """When a command started and ended, in seconds after ninja did."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


def finished_since(path: str, moment: int) -> dict[str, Interval]:
    """Return the outputs of the commands that started after `moment` and succeeded, in order of ending."""
    finished: dict[str, Interval] = {}
    for line in reversed((records.read(path) or b"").split(b"\n")[1:-1]):
        # The fields are start, end, the time by the file system's clock, output and hash.
        fields = line.split(b"\t")
        if len(fields) != 5 or not all(map(bytes.isdigit, fields[:3])) or int(fields[2]) < moment:
            break
        finished.setdefault(os.fsdecode(fields[3]), Interval(int(fields[0]) / 1000, int(fields[1]) / 1000))
    return dict(reversed(finished.items()))


def last_seconds(path: str, outputs: Collection[str]) -> dict[str, float]:
    """Return how long the command for each of a few outputs took when it last ran, if it ever did."""
    log, seconds = records.read(path) or b"", {}
    for output in outputs:
        place = log.rfind(b"\t%b\t" % os.fsencode(output))
        fields = log[log.rfind(b"\n", 0, place) + 1 : place].split(b"\t") if place > 0 else []
        if len(fields) == 3 and all(map(bytes.isdigit, fields)):
            seconds[output] = (int(fields[1]) - int(fields[0])) / 1000
    return seconds
