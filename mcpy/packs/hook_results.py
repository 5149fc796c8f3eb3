"""What a pack makes of another build tool's words, for `mcpy init`."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# A manifest's dotted key, and its value. A tuple has words that belong together in that key's list.
Setting = tuple[str, str | bool | tuple[str, ...]]


class Adopted(NamedTuple):
    """The words are of one `kind`: a compile's, by CMake's name for its language; a `link`'s; an `include`
    directory; or the name of a `header` that a source includes.

    Each pack in turn takes what it knows, and the host pack is last. One that takes a whole compile gives its
    name as the `rule`. It may give an `accel`, and a `standard` or `c_standard` besides the flag for that.
    """

    settings: list[Setting]
    rest: list[str]


class Distribution(NamedTuple):
    """One that is installed, and that a `python` dependency names."""

    # In lower case.
    name: str
    version: str
    # The directory that it is installed in, and its files from there.
    site: Path
    files: tuple[str, ...]
    # The program that `${python}` is.
    python: str


class Published(NamedTuple):
    """The wheel in which a vendor publishes one of its shared libraries."""

    requirement: str
    # Where that puts the library, from the directory that it is installed in.
    directory: str


@dataclass(frozen=True)
class Code:
    """One image of device code."""

    arch: str
    # `machine` or `ir`.
    kind: str
    bytes: int
    # Images that are alternatives share a number, and a device needs one of them. None if none is needed.
    unit: int | None
    # The oldest driver that takes it, if that is known.
    driver: str = ""
