"""Locks on open files. The kernel releases a lock when its holder dies."""

import errno
import fcntl
import os


def lock_bytes(descriptor: int, start: int, count: int, *, wait: bool) -> bool:
    """Lock a range of bytes, and return whether that worked. The lock survives exec, but children lack it."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB, count, start)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        raise _cannot_lock(descriptor, error) from None
    return True


def unlock_bytes(descriptor: int, start: int, count: int) -> None:
    fcntl.lockf(descriptor, fcntl.LOCK_UN, count, start)


def lock_file(descriptor: int, *, wait: bool) -> bool:
    """Lock a file, and return whether that worked. The lock lasts until all copies of `descriptor` close."""
    return _flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def share_file(descriptor: int) -> None:
    """Wait for a shared lock on a file. It keeps `lock_file` out, but not other shared locks."""
    _flock(descriptor, fcntl.LOCK_SH)


def unlock_file(descriptor: int) -> None:
    _flock(descriptor, fcntl.LOCK_UN)


def _flock(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation)
    except BlockingIOError:
        return False
    except OSError as error:
        raise _cannot_lock(descriptor, error) from None
    return True


def _cannot_lock(descriptor: int, error: OSError) -> OSError:
    """Return the error for a file system with no locks. Clusters have some, each with its own errno."""
    problem = f"its file system cannot lock it ({error.strerror})"
    return OSError(errno.ENOLCK, problem, os.path.realpath(f"/proc/self/fd/{descriptor}"))
