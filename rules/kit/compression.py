"""Reads and decompresses images of device code, with the system's libzstd or liblz4.

Python has neither format, and nearly every Linux has both libraries.
"""

import ctypes
import os

from mcpy.api import Error, Span

_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_MOST_BYTES = (1 << 31) - 1


def whole(span: Span) -> bytes:
    """Return all the bytes of a span, without the limit that `Span.read` has."""
    return os.pread(span.descriptor, span.size, span.start)


def expanded(data: bytes, size: int) -> bytes:
    """Decompress `data` to `size` bytes, or raise `Error`."""
    if not 0 < size <= _MOST_BYTES:
        raise Span.damaged(f"an image claims to hold {size} bytes")
    is_zstandard = data.startswith(_ZSTANDARD)
    try:
        library = ctypes.CDLL(name := "libzstd.so.1" if is_zstandard else "liblz4.so.1")
    except OSError:
        raise Error(
            "tool-missing", f"there is no {name} to open compressed code", help="install it"
        ) from None
    result = ctypes.create_string_buffer(size)
    if is_zstandard:
        written = library.ZSTD_decompress(result, ctypes.c_size_t(size), data, ctypes.c_size_t(len(data)))
    else:
        written = library.LZ4_decompress_safe(data, result, len(data), size)
    if written != size:
        raise Span.damaged("an image cannot be decompressed")
    return result.raw
