"""Decompresses nvcc's images with the system's libzstd or liblz4.

Python has neither format, and nearly every Linux has both libraries.
"""

import ctypes

_ZSTANDARD = b"\x28\xb5\x2f\xfd"


def expanded(data: bytes, size: int) -> bytes:
    """Decompress `data` to `size` bytes. Return no bytes if it is damaged, or the library is missing."""
    result = ctypes.create_string_buffer(size)
    try:
        if data.startswith(_ZSTANDARD):
            room, length = ctypes.c_size_t(size), ctypes.c_size_t(len(data))
            written = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(result, room, data, length)
        else:
            written = ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe(data, result, len(data), size)
    except OSError:
        return b""
    return result.raw if written == size else b""
