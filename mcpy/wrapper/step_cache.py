"""The outputs of one source's costly compile steps. All of a project's configurations share them."""

import contextlib
import glob
import os
import zlib

from mcpy.base import records
from mcpy.base.values import Value

# This is enough for four forms of a source, at two steps for each of three architectures.
_MOST_ENTRIES = 24


class StepEntry(Value):
    command: list[str]
    # What the command printed.
    messages: bytes
    compressed: bytes

    def content(self) -> bytes:
        return zlib.decompress(self.compressed)


class StepCache:
    """Each entry is a file, named for the step's identity and for the contents of its key file."""

    def __init__(self, directory: str, tools: str) -> None:
        """`tools` is a digest of the compiler's files and variables."""
        self._directory, self._tools = directory, tools

    def seconds(self, identity: str) -> float:
        """Return how long such a step took when it last ran, or 0 if it never has."""
        return float(records.load(f"{self._stem(identity)}.seconds") or 0)

    def load(self, identity: str, key_file: str) -> StepEntry | None:
        if not os.path.isfile(key_file) or not (
            plain := records.load(path := self._path(identity, key_file))
        ):
            return None
        for used in (path, f"{self._stem(identity)}.seconds"):
            with contextlib.suppress(FileNotFoundError):  # Another configuration's build may have dropped it.
                os.utime(used)
        return StepEntry.from_plain(plain)

    def save_seconds(self, identity: str, seconds: float) -> None:
        records.save(f"{self._stem(identity)}.seconds", seconds)
        self._drop_oldest("seconds")

    def save(self, identity: str, key_file: str, output: str, command: list[str], messages: bytes) -> None:
        if not os.path.isfile(key_file) or (content := records.read(output)) is None:
            return
        entry = StepEntry(command=command, messages=messages, compressed=zlib.compress(content, 1))
        records.save(self._path(identity, key_file), entry.to_plain())
        self._drop_oldest("entry")

    def _stem(self, identity: str) -> str:
        return f"{self._directory}/{records.digest([self._tools, identity])[:32]}"

    def _path(self, identity: str, key_file: str) -> str:
        return f"{self._stem(identity)}-{records.sha256_of(key_file)}.entry"

    def _drop_oldest(self, suffix: str) -> None:
        paths = glob.glob(f"{glob.escape(self._directory)}/*.{suffix}")
        with contextlib.suppress(FileNotFoundError):  # Another step is doing the same.
            for path in sorted(paths, key=os.path.getmtime)[:-_MOST_ENTRIES]:
                os.unlink(path)
