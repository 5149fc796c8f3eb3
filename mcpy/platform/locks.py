"""Locks on open files. The kernel drops one when its holder dies."""

import errno
import fcntl
import os


def lock_bytes(descriptor: int, start: int, count: int, *, wait: bool) -> bool:
    """Whether this process now holds those bytes. Its children do not, but a program that it becomes does."""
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
    """Whether the file is now locked. It stays so until every copy of the descriptor is closed."""
    return _flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def share_file(descriptor: int) -> None:
    """Wait for a lock that others may share, and that keeps `lock_file` out."""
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
    """Some clusters' file systems have no locks, and each says so by another number."""
    problem = f"its file system cannot lock it ({error.strerror})"
    return OSError(errno.ENOLCK, problem, os.path.realpath(f"/proc/self/fd/{descriptor}"))
