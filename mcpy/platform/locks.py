"""Locks on open files. The kernel drops one when its holder dies."""

import fcntl


def lock_bytes(descriptor: int, start: int, count: int, *, wait: bool) -> bool:
    """Whether this process now holds those bytes. Its children do not, but a program that it becomes does."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB, count, start)
    except (BlockingIOError, PermissionError):
        return False
    return True


def unlock_bytes(descriptor: int, start: int, count: int) -> None:
    fcntl.lockf(descriptor, fcntl.LOCK_UN, count, start)


def lock_file(descriptor: int, *, wait: bool) -> bool:
    """Whether the file is now locked. It stays so until every copy of the descriptor is closed."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def share_file(descriptor: int) -> None:
    """Wait for a lock that others may share, and that keeps `lock_file` out."""
    fcntl.flock(descriptor, fcntl.LOCK_SH)


def unlock_file(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)
