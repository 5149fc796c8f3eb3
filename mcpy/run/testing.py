"""`mcpy test`: run the tests side by side, and tell passed from skipped."""

from __future__ import annotations

import fnmatch
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from xml.etree import ElementTree

from mcpy import records
from mcpy.errors import Error, diagnostic, interrupted, suggest
from mcpy.messages import Goal, Invocation, Summary
from mcpy.run import signals
from mcpy.terminal import Terminal

_SKIP_STATUS = 77
_KEPT_BYTES = 1 << 18
_STYLES = {"passed": "good", "failed": "error", "skipped": "warning"}


@dataclass(frozen=True)
class Result:
    name: str
    status: str
    reason: str = ""
    seconds: float = 0
    output: str = ""


def choose(summary: Summary, patterns: list[str]) -> list[str]:
    tests = {key: goal["name"] for key, goal in summary["goals"].items() if goal["kind"] == "test"}
    if not tests:
        help = 'put a source in tests/, or declare a target with kind = "test"'
        raise Error("no-tests", f"{summary['package']} has no tests in this configuration", help=help)
    chosen = set() if patterns else set(tests)
    for pattern in patterns:
        found = [key for key, name in tests.items() if pattern in name or fnmatch.fnmatchcase(name, pattern)]
        if not found:
            raise Error("no-tests", f"no test matches `{pattern}`", help=suggest(pattern, tests.values()))
        chosen.update(found)
    return sorted(chosen)


def run(goals: list[Goal], invocation: Invocation, terminal: Terminal) -> int:
    results = _run_all(goals, invocation, terminal)
    terminal.fields["tests"] = [
        {"name": each.name, "status": each.status, "reason": each.reason, "seconds": round(each.seconds, 3)}
        for each in results
    ]
    counts = Counter(each.status for each in results)
    terminal.result(", ".join(f"{counts[status]} {status}" for status in _STYLES))
    if invocation["junit"]:
        records.write_if_changed(invocation["junit"], _junit(goals[0]["package"], results))
    return 1 if counts["failed"] else 0


def _run_all(goals: list[Goal], invocation: Invocation, terminal: Terminal) -> list[Result]:
    running: set[int] = set()
    results = []

    def stop(_: int) -> None:
        for leader in list(running):
            signals.kill_family(leader)

    with (
        signals.forwarded(stop) as received,
        ThreadPoolExecutor(invocation["jobs"] or os.cpu_count()) as pool,
    ):
        for future in as_completed([pool.submit(_run_one, goal, running, received) for goal in goals]):
            result = future.result()
            if result.status == "skipped" and invocation["no_skip"]:
                result = replace(result, status="failed", reason=f"--no-skip forbids a skip: {result.reason}")
            if not received:
                _show(result, terminal)
                results.append(result)
    if received:
        raise interrupted(received[0])
    return sorted(results, key=lambda result: result.name)


def _run_one(goal: Goal, running: set[int], received: list[int]) -> Result:
    if goal["skip"] or received:
        return Result(goal["name"], "skipped", goal["skip"] or "")
    began = time.monotonic()
    # Unlike a pipe, a file needs no wait for the processes that a test leaves behind.
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                [*(goal["runner"] or ()), os.path.abspath(str(goal["path"])), *goal["args"]],
                cwd=goal["cwd"],
                env={**os.environ, **goal["env"]},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            return Result(goal["name"], "failed", f"it could not start: {error}")
        running.add(process.pid)
        try:
            status: int | None = process.wait(0 if received else goal["timeout"])
        except subprocess.TimeoutExpired:
            status = None
        signals.kill_family(process.pid)
        running.discard(process.pid)
        process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_BYTES))
        output = log.read().decode(errors="replace").rstrip()
    if status is None:
        verdict = "failed", f"timed out after {goal['timeout']:g} s"
    elif status == _SKIP_STATUS:
        verdict = "skipped", output.rpartition("\n")[2][:200] or f"it exited with {status}"
    elif status < 0:
        verdict = "failed", f"ended by a signal: {signal.strsignal(-status)}"
    else:
        verdict = ("failed", f"it exited with {status}") if status else ("passed", "")
    return Result(goal["name"], *verdict, time.monotonic() - began, output)


def _show(result: Result, terminal: Terminal) -> None:
    if result.status != "passed" or not terminal.quiet:
        terminal.result(f"{result.status:<8}{result.name} ({result.reason or f'{result.seconds:.2f} s'})")
    if result.status == "failed":
        text = f"{result.name} failed: {result.reason}"
        terminal.report([diagnostic("error", "test-failed", text, output=result.output)])


def _junit(package: str, results: list[Result]) -> bytes:
    def clean(text: str) -> str:
        return re.sub("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)

    counts = Counter(result.status for result in results)
    totals = {"tests": len(results), "failures": counts["failed"], "errors": 0, "skipped": counts["skipped"]}
    attributes = {"name": package, **{key: str(count) for key, count in totals.items()}}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(
        root, "testsuite", attributes, time=f"{sum(r.seconds for r in results):.3f}"
    )
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", name=result.name, classname=package)
        case.set("time", f"{result.seconds:.3f}")
        if result.status != "passed":
            tag = "failure" if result.status == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=clean(result.reason)).text = clean(result.output)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"
