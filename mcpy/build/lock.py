"""The lock that allows one build at a time in each build directory."""

import os

from mcpy.base import ownership
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter
from mcpy.platform import locks

# mcpy holds the file's first byte. ninja holds the second, because it outlives a killed mcpy for as long as
# its jobs take to stop. A new build waits for both.
_MCPY_BYTE, _NINJA_BYTE = 0, 1


class BuildLock:
    """A build directory's lock. It holds nothing until `acquire`, since planning finds the directory."""

    def __init__(self, reporter: Reporter) -> None:
        self.descriptor = -1
        self._held = ""
        self._reporter = reporter

    def __enter__(self) -> "BuildLock":
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def acquire(self, build: BuildDir) -> None:
        while self._held != build.lock:
            self._release()
            self.descriptor = ownership.open_lock(build)
            if not locks.lock_bytes(self.descriptor, _MCPY_BYTE, 2, wait=False):
                self._reporter.say(f"Waiting for another build that holds the lock on {build.path}")
                locks.lock_bytes(self.descriptor, _MCPY_BYTE, 2, wait=True)
            locks.unlock_bytes(self.descriptor, _NINJA_BYTE, 1)
            if os.fstat(self.descriptor).st_nlink:  # Otherwise `mcpy clean` has deleted the lock file.
                self._held = build.lock
                ownership.claim(build)

    def share(self) -> None:
        """Take ninja's byte of the lock. This runs in the process that is about to become ninja."""
        locks.lock_bytes(self.descriptor, _NINJA_BYTE, 1, wait=True)

    def now(self) -> int:
        """Return the time by the file system's clock, which is the clock that dates files."""
        os.utime(self.descriptor)
        return os.fstat(self.descriptor).st_mtime_ns

    def _release(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
        self.descriptor, self._held = -1, ""
