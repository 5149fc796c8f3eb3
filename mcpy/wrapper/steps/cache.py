"""What is kept of one source's steps between builds. All of a project's configurations share it."""

import contextlib
import os
import zlib

from mcpy.base import records
from mcpy.base.values import Plain, Value

# This is enough for four forms of a source, with two steps for each of three architectures, and the host's.
_MOST_FILES_OF_A_KIND = 28


class StepEntry(Value):
    """The result of one run of a step."""

    command: list[str]
    # What the command printed.
    messages: bytes
    compressed_output: bytes


class UnkeyedEntry(Value):
    """A result whose key was not worked out, with all that the probe needs to do so later."""

    entry: StepEntry
    probe_command: list[str]
    compressed_inputs: dict[str, bytes]


class History(Value):
    """The past runs of a step, by which mcpy judges whether its probe will repay."""

    seconds: float
    # This is 0 until the probe has run.
    probe_seconds: float
    output_digest: str
    # For each of the last few compiles, whether the step was reused. Where no probe ran, whether its output
    # stayed the same.
    repeats: list[bool]


def compressed(path: str) -> bytes:
    return zlib.compress(records.read(path) or b"", 1)


def restore(path: str, data: bytes) -> None:
    records.write_if_changed(path, zlib.decompress(data))


class StepCache:
    """Each record is a file, whose suffix is its kind. The least recently used of each kind are dropped."""

    def __init__(self, directory: str, tools: str) -> None:
        """`tools` is a digest of the compiler's files and variables."""
        self._directory, self._tools = directory, tools

    def entry(self, identity: str, key: str) -> StepEntry | None:
        plain = self._load([identity, key], "entry")
        return StepEntry.from_plain(plain) if plain else None

    def save_entry(self, identity: str, key: str, entry: StepEntry) -> None:
        self._save([identity, key], "entry", entry.to_plain())

    def take_unkeyed(self, identity: str) -> UnkeyedEntry | None:
        """Remove and return the latest result without a key."""
        plain = self._load(identity, "unkeyed")
        records.remove(self._path(identity, "unkeyed"))
        return UnkeyedEntry.from_plain(plain) if plain else None

    def save_unkeyed(self, identity: str, unkeyed: UnkeyedEntry) -> None:
        self._save(identity, "unkeyed", unkeyed.to_plain())

    def history(self, identity: str) -> History | None:
        plain = self._load(identity, "history")
        return History.from_plain(plain) if plain else None

    def save_history(self, identity: str, history: History) -> None:
        self._save(identity, "history", history.to_plain())

    def last_contents(self, path: str) -> bytes | None:
        """Return what a step wrote at `path` in the last compile, to serve as a guess."""
        contents: bytes | None = self._load(path, "guess")
        return contents

    def save_contents(self, path: str, contents: bytes) -> None:
        self._save(path, "guess", contents)

    def last_seconds(self) -> dict[str, float]:
        """Return how long each step took when it last ran, by name."""
        return dict(self._load("", "seconds") or {})

    def save_seconds(self, seconds: dict[str, float]) -> None:
        self._save("", "seconds", seconds)

    def _path(self, name: object, kind: str) -> str:
        return f"{self._directory}/{records.digest([self._tools, name])}.{kind}"

    def _load(self, name: object, kind: str) -> Plain:
        # Another configuration's build may drop a file at any moment.
        with contextlib.suppress(FileNotFoundError):
            os.utime(self._path(name, kind))
        return records.load(self._path(name, kind))

    def _save(self, name: object, kind: str, plain: Plain) -> None:
        records.save(self._path(name, kind), plain)
        paths = [f"{self._directory}/{file}" for file in os.listdir(self._directory) if file.endswith(kind)]
        with contextlib.suppress(FileNotFoundError):  # Another step is dropping the same files.
            for path in sorted(paths, key=os.path.getmtime)[:-_MOST_FILES_OF_A_KIND]:
                os.unlink(path)
