"""Files that mcpy keeps for itself. Each appears whole or not at all, and a damaged one reads as absent."""

import marshal
import os
import sys
import zlib

from mcpy.base.values import Plain

# Seeds the checksum, so that a record in another format, or from another Python, reads as damaged.
# The first number goes up whenever any record changes its shape.
_FORMAT = zlib.crc32(b"9 %d.%d" % sys.version_info[:2])


def load(path: str) -> Plain:
    data = read(path) or b""
    body = memoryview(data)[4:]
    return marshal.loads(body) if body and data[:4] == _checksum(body) else None


def save(path: str, value: Plain) -> None:
    body = marshal.dumps(value)
    write_if_changed(path, _checksum(body) + body)


def name_for(key: object) -> str:
    """A file name for a record. Two keys may share one, so the record should hold its key."""
    return f"{zlib.crc32(ascii(key).encode()):08x}"


def digest(key: object) -> str:
    """A name that no other key has."""
    import hashlib

    return hashlib.sha256(ascii(key).encode()).hexdigest()


def write_if_changed(path: str, data: bytes) -> None:
    if os.path.isfile(path) and os.path.getsize(path) == len(data) and read(path) == data:
        return
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    partial = f"{path}.{os.getpid()}.part"
    try:
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, path)
    except OSError as error:
        remove(partial)
        raise OSError(error.errno, error.strerror, path) from None


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path)
    elif os.path.lexists(path):
        try:
            os.unlink(path)
        except FileNotFoundError:
            return  # Another mcpy was quicker.


def read(path: str, start: int = 0) -> bytes | None:
    try:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read()
    except FileNotFoundError:
        return None


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body, _FORMAT).to_bytes(4, "little")
