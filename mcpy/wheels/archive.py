"""Writing a wheel, so that the same files give the same bytes."""

from __future__ import annotations

import os
import stat
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipInfo

from packaging.tags import Tag
from pyproject_metadata import StandardMetadata
from wheel.wheelfile import WheelFile

from mcpy import __version__
from mcpy.base import records
from mcpy.base.errors import Error
from mcpy.base.reporting import Result
from mcpy.wheels import pyproject

Content = Path | bytes
# The earliest time that a zip file can record, which is the start of 1980.
_EARLIEST = 315532800


class WrittenArchive(Result):
    name: str

    def lines(self) -> Iterable[str]:
        return [self.name]


def timestamp() -> int:
    chosen = os.environ.get("SOURCE_DATE_EPOCH") or "0"
    if not chosen.isdecimal():
        raise Error("environment-invalid", "$SOURCE_DATE_EPOCH is no number of seconds", help="correct it")
    return max(int(chosen), _EARLIEST)


def mode_of(path: Path) -> int:
    return 0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644


def write_wheel(
    directory: str, metadata: StandardMetadata, tag: Tag, files: Mapping[str, Content]
) -> WrittenArchive:
    name = f"{pyproject.stem(metadata)}-{tag}.whl"
    is_pure = str(tag.platform == "any").lower()
    about = f"Wheel-Version: 1.0\nGenerator: mcpy {__version__}\nRoot-Is-Purelib: {is_pure}\nTag: {tag}\n"
    described = {**_info(metadata), "WHEEL": about.encode()}
    info = {f"{pyproject.stem(metadata)}.dist-info/{key}": data for key, data in described.items()}
    os.environ["SOURCE_DATE_EPOCH"] = str(seconds := timestamp())  # `WheelFile` dates the RECORD by this.
    os.makedirs(directory, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=directory) as scratch:
        with WheelFile(os.path.join(scratch, name), "w") as wheel:
            for path, content in (*sorted(files.items()), *info.items()):
                entry = ZipInfo(path, time.gmtime(seconds)[:6])
                mode = 0o644 if isinstance(content, bytes) else mode_of(content)
                entry.external_attr = (stat.S_IFREG | mode) << 16
                wheel.writestr(entry, read(content), ZIP_DEFLATED)
        os.replace(os.path.join(scratch, name), os.path.join(directory, name))
    return WrittenArchive(name=name)


def read(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def write_metadata(directory: str, metadata: StandardMetadata) -> WrittenArchive:
    """Write the `.dist-info` directory that a wheel is going to have."""
    name = f"{pyproject.stem(metadata)}.dist-info"
    for path, content in _info(metadata).items():
        records.write_if_changed(os.path.join(directory, name, path), read(content))
    return WrittenArchive(name=name)


def _info(metadata: StandardMetadata) -> dict[str, Content]:
    files: dict[str, Content] = {"METADATA": bytes(metadata.as_rfc822())}
    groups = {
        "console_scripts": metadata.scripts,
        "gui_scripts": metadata.gui_scripts,
        **metadata.entrypoints,
    }
    sections = [
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in groups.items()
        if entries
    ]
    if sections:
        files["entry_points.txt"] = "\n".join(sections).encode()
    return files | {f"licenses/{path}": path for path in sorted(metadata.license_files or ())}
