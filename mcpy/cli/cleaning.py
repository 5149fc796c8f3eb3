"""`mcpy clean`. Other tools use a `target/` too, so only what is mcpy's goes."""

import os
from pathlib import Path

from mcpy import layout, records
from mcpy.layout import BuildDir
from mcpy.run.lock import BuildLock
from mcpy.terminal import Terminal


def clean(terminal: Terminal) -> None:
    target = Path(layout.TARGET)
    builds = sorted(state.parent for state in target.glob(f"*/{layout.STATE}"))
    for build in builds:
        with BuildLock(terminal) as lock:
            lock.acquire(BuildDir(str(build)))
            # Moved first, so that a build that was waiting finds either all of it or none.
            records.remove(aside := f"{layout.SHARED_STATE}/removing")
            os.renames(build, aside)
            records.remove(aside)
    records.remove(layout.SHARED_STATE)
    link = layout.COMPILE_COMMANDS
    if os.path.islink(link) and os.readlink(link).startswith(layout.TARGET + "/"):
        os.unlink(link)
    if not target.is_symlink() and [path.name for path in target.glob("*")] == [".gitignore"]:
        records.remove(layout.TARGET)
    terminal.status("Removed", f"{len(builds)} build director{'y' if len(builds) == 1 else 'ies'}")
