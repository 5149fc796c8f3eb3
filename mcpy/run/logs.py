"""Reading ninja's two logs. Either may end in the middle of a record."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator

from mcpy import records

_DEPS_HEADER = b"# ninjadeps\n\x04\0\0\0"
_IS_DEPS = 1 << 31


class Deps:
    """What each command's depfile said that it read. From a later `start`, only `paths` means anything."""

    def __init__(self, path: str, start: int = 0) -> None:
        data = records.read(path, start) or b""
        self._words = memoryview(data)[: len(data) // 4 * 4].cast("I")
        self._spans: dict[int, tuple[int, int]] = {}
        names = []
        words = self._words
        position = 0 if start else len(_DEPS_HEADER) // 4 if data.startswith(_DEPS_HEADER) else len(words)
        while position < len(words):
            head = words[position]
            end = position + 1 + (head & ~_IS_DEPS) // 4
            if end > len(words) or end == position + 1:
                break
            if head & _IS_DEPS:  # An output's number, two words of time, then the inputs' numbers.
                self._spans[words[position + 1]] = (position + 4, end)
            else:  # A padded name, then a checksum.
                names.append(data[4 * position + 4 : 4 * end - 4].rstrip(b"\0"))
            position = end
        # Every file that is mentioned, some of them by records that later ones replace.
        self.paths = os.fsdecode(b"\0".join(names)).split("\0") if names else []

    def readers(self, files: Collection[str]) -> Iterator[tuple[str, list[str]]]:
        """Each output whose command read some of `files`, and which."""
        wanted = {number for number, path in enumerate(self.paths) if path in files}
        for output, (start, end) in self._spans.items() if wanted else ():
            if output < len(self.paths) and (found := wanted.intersection(self._words[start:end])):
                yield self.paths[output], [self.paths[number] for number in found]


def finished_since(path: str, moment: int) -> dict[str, tuple[float, float]]:
    """The outputs of commands that started after `moment` and succeeded, in order, with their times."""
    finished: dict[str, tuple[float, float]] = {}
    for line in reversed((records.read(path) or b"").split(b"\n")[1:-1]):
        fields = line.split(b"\t")
        if len(fields) != 5 or not all(map(bytes.isdigit, fields[:3])) or int(fields[2]) < moment:
            break
        finished.setdefault(os.fsdecode(fields[3]), (int(fields[0]) / 1000, int(fields[1]) / 1000))
    return dict(reversed(finished.items()))
