"""Records are the files that mcpy keeps for itself. Writes are atomic, and a damaged one reads as absent."""

import marshal
import os
import zlib

from mcpy.base.values import Plain

# This seeds the checksum, so that a record in another format reads as damaged. The number goes up whenever a
# record changes its shape, other than by a new field with a default.
_FORMAT = zlib.crc32(b"14")
# Every supported Python reads this version of marshal's format, so that builds under several share objects.
_MARSHAL_VERSION = 4


def load(path: str) -> Plain:
    data = read(path) or b""
    body = memoryview(data)[4:]
    return marshal.loads(body) if body and data[:4] == _checksum(body) else None


def load_any_format(path: str) -> Plain:
    """Load a record without its checksum, for records in the store whose shape never changes.

    The caller must check that the value has that shape.
    """
    try:
        return marshal.loads((read(path) or b"")[4:])
    except (OSError, ValueError, EOFError, TypeError):
        return None


def save(path: str, value: Plain) -> None:
    body = marshal.dumps(value, _MARSHAL_VERSION)
    write_if_changed(path, _checksum(body) + body)


def name_for(key: object) -> str:
    """Return a short file name for a record. Two keys may share a name, so the record should hold its key."""
    return f"{zlib.crc32(ascii(key).encode()):08x}"


def digest(key: object) -> str:
    """Return the SHA-256 of `key`, as a name that no other key has."""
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


def mirror(directory: str, files: dict[str, bytes]) -> None:
    """Make a directory of mcpy's own hold exactly `files`. One that is right already is left alone."""
    for parent, _, names in os.walk(directory):
        for path in (os.path.join(parent, name) for name in names):
            if os.path.relpath(path, directory) not in files:
                remove(path)
    for name, text in files.items():
        write_if_changed(os.path.join(directory, name), text)


def write_users_file(path: str, data: bytes) -> None:
    """Replace a file that is the user's to keep. A link to it stays a link, and its permissions stay."""
    path = os.path.realpath(path)
    before = os.stat(path) if os.path.exists(path) else None
    if before and (before.st_nlink > 1 or before.st_uid != os.geteuid()):
        write_in_place(path, data)  # A new file would lose its other names, or its owner.
        return
    write_if_changed(path, data)
    if before and os.stat(path).st_mode != before.st_mode:
        os.chmod(path, before.st_mode)


def write_in_place(path: str, data: bytes) -> None:
    """Write an output that the user named. If the path is a link, a pipe or a device, it stays one."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path)
    elif os.path.lexists(path):
        try:
            os.unlink(path)
        except FileNotFoundError:
            return  # Another mcpy was quicker.


def protect(directory: str) -> None:
    """Make a directory's files read-only, so that an editor warns before changing what all projects share."""
    for parent, _, names in os.walk(directory):
        for path in (f"{parent}/{name}" for name in names):
            found = os.lstat(path)
            if found.st_mode & 0o222 and found.st_uid == os.geteuid() and not os.path.islink(path):
                os.chmod(path, found.st_mode & ~0o222)


def sha256_of(path: str | os.PathLike[str]) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def read(path: str, start: int = 0) -> bytes | None:
    try:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read()
    except FileNotFoundError:
        return None


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body, _FORMAT).to_bytes(4, "little")
