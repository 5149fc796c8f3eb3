"""A client of make's job server, which hands out one byte for each job that may run beyond the first."""

import os
import stat


def address() -> str:
    """Return the address of the job server that this process runs under, or the empty string."""
    flags = ("--jobserver-auth=", "--jobserver-fds=")
    named = [
        word.partition("=")[2] for word in os.environ.get("MAKEFLAGS", "").split() if word.startswith(flags)
    ]
    return named[-1] if named else ""


def take_token(address: str) -> bytes:
    """Return a token, or nothing if none is free or the server cannot be reached."""
    try:
        descriptor = _open(address)
    except OSError:
        return b""
    try:
        return os.read(descriptor, 1) if stat.S_ISFIFO(os.fstat(descriptor).st_mode) else b""
    except BlockingIOError:
        return b""
    finally:
        os.close(descriptor)


def return_token(address: str, token: bytes) -> None:
    descriptor = _open(address)
    os.write(descriptor, token)
    os.close(descriptor)


def _open(address: str) -> int:
    """Open the server's pipe anew, since an inherited descriptor shares its blocking mode with make."""
    is_named = address.startswith("fifo:")
    path = address.removeprefix("fifo:") if is_named else f"/proc/self/fd/{address.partition(',')[0]}"
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)
