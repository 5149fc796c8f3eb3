"""Times `mcpy diff` beside a build of the sources that differ, on the project of edits.py."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from edits import MCPY, Session, replacing, write_project
from run import BIN, Bench

RUNS = 3
GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
CASES = {"One small source": [2], "Four sources with CUB": [1, 4, 7, 10]}


def timed(session, verb):
    began = time.perf_counter()
    done = session.call(MCPY, BIN / "mcpy", verb, "--profile", "release", "-j", "2", "--format", "json")
    return time.perf_counter() - began, json.loads(done.stdout)


def one_run(session, numbers):
    """Return the seconds to build an edit of some kernels, to plan, and to compare it with its parent."""
    root = session.roots[MCPY]
    session.call(MCPY, *GIT, "add", "src", "include", "mcpy.toml")
    session.call(MCPY, *GIT, "commit", "-m", "Edit kernels")
    replacing("kScale", "(kScale + 1)", *(f"src/device/d{number}.cu" for number in numbers))(root)
    build, _ = timed(session, "build")
    diff, answer = timed(session, "diff")
    assert len(answer["kernels"]) == answer["compiled"] == len(numbers) and not answer["unknown"], answer
    return build, timed(session, "plan")[0], diff


def main():
    with tempfile.TemporaryDirectory(prefix="mcpy-bench-") as scratch:
        bench = Bench(Path(scratch), ["mcpy"], 1, None)
        bench.use_cuda()
        session = Session(Path(scratch, "session"), bench.env)
        write_project(session.roots[MCPY])
        session.call(MCPY, *GIT, "init")
        timed(session, "build")
        print("| What differs | `build`, s | `plan`, s | `diff`, s | `diff` / (`build` + `plan`) |")
        print("|---|--:|--:|--:|--:|")
        for label, numbers in CASES.items():
            runs = [one_run(session, numbers) for _ in range(RUNS)]
            build, plan, diff = map(statistics.median, zip(*runs, strict=True))
            print(f"| {label} | {build:.2f} | {plan:.2f} | {diff:.2f} | {diff / (build + plan):.2f} |")


if __name__ == "__main__":
    main()
