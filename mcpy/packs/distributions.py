"""What packs and the engine tell each other about Python distributions."""

from pathlib import Path
from typing import NamedTuple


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
