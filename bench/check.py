"""Times `mcpy check` beside `mcpy build`, both from nothing, on the project of edits.py."""

import shutil
import tempfile
import time
from pathlib import Path

from edits import MCPY, Session, write_project
from run import BIN, Bench


def seconds(session, verb, profile):
    shutil.rmtree(session.roots[MCPY] / "target", ignore_errors=True)
    began = time.perf_counter()
    session.call(MCPY, BIN / "mcpy", verb, "--profile", profile, "-j", "2")
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory(prefix="mcpy-bench-") as scratch:
        bench = Bench(Path(scratch), ["mcpy"], 1, None)
        bench.use_cuda()
        session = Session(Path(scratch, "session"), bench.env)
        write_project(session.roots[MCPY])
        print("| Profile | `check`, s | `build`, s | Ratio |\n|---|--:|--:|--:|")
        for profile in ("dev", "release"):
            check, build = (seconds(session, verb, profile) for verb in ("check", "build"))
            print(f"| `{profile}` | {check:.1f} | {build:.1f} | {check / build:.2f} |")


if __name__ == "__main__":
    main()
