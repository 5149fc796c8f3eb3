"""Asks a driver about its devices. The query runs in another process, because a driver can crash."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mcpy.api import Error, File, Probe, Tool

_CARD_NODES = ("/dev/dri", "/dev/kfd", "/dev/nvidiactl")
_CARD_VARIABLES = (
    *("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
    *("HSA_OVERRIDE_GFX_VERSION", "ZE_AFFINITY_MASK", "LD_LIBRARY_PATH"),
)


def script(path: Path) -> list[str]:
    """Return the command that runs a pack's Python script, which can import only the standard library."""
    return [sys.executable, "-IS", File(path)]


def ask(ctx: Probe, path: Path, library: str) -> dict[str, Any]:
    """Run the script at `path`, which loads the driver's `library`, and return the JSON that it prints.

    If the script fails, the answer has a `problem` and no devices. The script sets `passing` if its answer
    may be temporary, and the next build then asks again.
    """
    directories = ctx.env_paths("LD_LIBRARY_PATH")
    for watched in (*(str(directory / library) for directory in directories), "/etc/ld.so.cache"):
        ctx.watch(watched)
    env = {"LD_LIBRARY_PATH": os.pathsep.join(map(str, directories))}
    try:
        lines = ctx.run(script(path), env=env, timeout=20).stdout.splitlines()
        # A driver may print lines of its own, before the answer or after it.
        answer = dict(json.loads([line for line in lines if line.startswith("{")][-1]))
    except Error as error:
        answer = {"problem": "the driver crashed or hung: " + error.details["output"], "passing": True}
    except (IndexError, ValueError):
        answer = {"problem": "the driver ended the query with no answer", "passing": True}
    if answer.get("passing"):
        ctx.rerun_always()
    return answer


def listing(
    ctx: Probe, command: Sequence[str | Tool], *, lasting: str = "", env: Mapping[str, str] | None = None
) -> str:
    """Run a program that lists devices or architectures, and return its output.

    If the program fails, the next build asks again, unless its error output matches the pattern `lasting`.
    """
    try:
        done = ctx.run(command, env=env, check=False, timeout=20)
    except Error:
        ctx.rerun_always()
        return ""
    if done.returncode and not (lasting and re.search(lasting, done.stderr)):
        ctx.rerun_always()
    return done.stdout


def watch_cards(ctx: Probe) -> None:
    """Probe again when a card's driver comes or goes, or a variable that hides or renames cards changes."""
    for path in (*_CARD_NODES, "/etc/ld.so.cache"):
        ctx.watch(path)
    for variable in _CARD_VARIABLES:
        ctx.env(variable)
