"""Run commands that only look at sources, in parallel, for `mcpy check` and `mcpy lint`.

A check that has passed is not run again while all that it read is unchanged.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from mcpy.base import cache, depfiles, layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter
from mcpy.cfamily import header_lookups
from mcpy.model.graph import Action
from mcpy.platform import environment, processes, reaper


class SourceCheck(NamedTuple):
    # The compile whose source is checked.
    action: Action
    source: str
    # A function that returns the check's commands, given a directory for their depfiles.
    commands: Callable[[Path], Sequence[Sequence[str]]]


class CheckResult(NamedTuple):
    source: str
    has_passed: bool
    output: str


def run_checks(
    verb: str,
    checks: Iterable[SourceCheck],
    build: BuildDir,
    reads: Reads,
    jobs: int | None,
    reporter: Reporter,
) -> list[CheckResult]:
    """Run the checks that have no cached pass, and return their results.

    `reads` collects what each check looks at while it works out its commands.
    """
    reaper.attach()
    results = []
    with (
        tempfile.TemporaryDirectory(dir=build.state) as scratch_root,
        ThreadPoolExecutor(jobs or processes.processor_count()) as pool,
    ):
        started = []
        for number, check in enumerate(checks):
            reads.seen.clear()
            # The key uses a fixed directory, since the real one differs from run to run.
            key = [[*map(list, check.commands(Path("/")))], check.action.words, check.action.command.env]
            cache_file = f"{build.state}/{verb}/{records.digest([check.action.key, check.source])[:16]}"
            entry = cache.load(cache_file, key)
            if not (
                entry
                and entry.holds()
                and header_lookups.LookupRecord.from_plain(entry.value).holds(check.action.words)
            ):
                (scratch := Path(scratch_root, str(number))).mkdir()
                check_reads = Reads()
                check_reads.seen.update(reads.seen)
                started.append(
                    pool.submit(_run, check, check.commands(scratch), scratch, check_reads, (cache_file, key))
                )
        try:
            for count, future in enumerate(as_completed(started), 1):
                results.append(result := future.result())
                reporter.progress(f"[{count}/{len(started)}] {verb} {result.source}")
                for line in result.output.splitlines():
                    reporter.tool_output(line)
        finally:
            pool.shutdown(cancel_futures=True)
    return sorted(results)


def _run(
    check: SourceCheck,
    commands: Sequence[Sequence[str]],
    scratch: Path,
    reads: Reads,
    cache_file_and_key: tuple[str, object],
) -> CheckResult:
    action, began, output = check.action, time.time_ns(), ""
    env = {**environment.tool_env(), **dict(action.command.env)}
    for words in commands:
        done = subprocess.run(
            words,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        output += done.stdout
        if done.returncode:
            return CheckResult(check.source, False, output)
    listed = [depfiles.parse(os.fsdecode(path.read_bytes()), os.path.isfile) for path in scratch.glob("*.d")]
    files, search = {layout.normalized(path) for paths in listed for path in paths}, action.command.search
    # A linter is given absolute paths, and the search directories may be spelled either way.
    files.update([layout.shorten(path) for path in files if ".." not in path])
    files.update(
        header_lookups.UnlistedCopies().among(
            files, [path for path in files if not os.path.isabs(path)], search
        )
    )
    for path in (*files, *action.inputs):
        reads.watch_since(path, began)
    if listed:
        cache.save(
            *cache_file_and_key,
            header_lookups.LookupRecord.of(files, search, action.words, began).to_plain(),
            reads.seen,
        )
    return CheckResult(check.source, True, output)
