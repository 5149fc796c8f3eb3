"""Notice that a build's compiles are quicker than the checks that could skip them, and stop checking."""

import os
import time

from mcpy.base import records
from mcpy.base.layout import BuildDir

# The checks stop once this many compiles in a row have been quick.
_SAMPLE = 20
_QUICK, _SLOW = b"q", b"s"


def note(build: BuildDir, compiler_seconds: float) -> None:
    """Record a compile's processor time. All else that this process and its children took is the check's."""
    times = os.times()
    check_seconds = time.process_time() + times.children_user + times.children_system - compiler_seconds
    with open(build.compile_speeds, "ab") as file:
        file.write(_QUICK if compiler_seconds < 2 * check_seconds else _SLOW)
    if (records.read(build.compile_speeds) or b"").endswith(_QUICK * _SAMPLE):
        records.write_if_changed(build.unchecked, b"")
