"""Configure the compile wrapper for one run of ninja, and sum up what came of each compile."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.base.errors import Diagnostic, diagnostic
from mcpy.base.layout import BuildDir
from mcpy.model.graph import Action, one_for_each_command
from mcpy.platform import commands
from mcpy.wrapper import journal, step_report
from mcpy.wrapper.config import CompileCommand, LauncherConfig, Workload, WrapperConfig

_MOST_OTHER_CONFIGURATIONS = 4

# Why a compile generated no code, in words.
TOUCHED = "what they read was saved with no change"
_CACHED = "the launcher's cache had them"
_WHY_REUSED = {
    journal.KEPT: "their preprocessed text is the same",
    journal.COPIED: "another configuration had the same object",
}


class Outcomes(NamedTuple):
    # The keys of the compiles that generated code; and the keys of the others, each with the reason.
    compiled: list[str]
    reused: dict[str, str]
    # The keys in `compiled` that gave the same object as before.
    same: list[str]
    # The keys in `compiled` that reused some of their steps, each with the names of those.
    reused_steps: dict[str, str]


def compile_commands(actions: Sequence[Action]) -> dict[str, CompileCommand]:
    """Return the distinct commands of these compiles, by launch name."""
    return {
        action.launch_name: CompileCommand(
            words=action.command.words,
            inputs=action.inputs[1:],
            env=action.command.env,
            search=action.command.search,
            depfile=action.depfile,
            costly=bool(action.cost),
            # A further output could not be reused along with the object.
            options=action.command.options.replace(reuse=None)
            if action.outputs[1:]
            else action.command.options,
            launchable=bool(action.command.launchers),
        )
        for action in one_for_each_command(actions)
    }


def write_config(
    build: BuildDir,
    compiles: Mapping[str, CompileCommand],
    launcher: LauncherConfig | None,
    workload: Workload,
    pch_wanted: dict[str, int],
    *,
    is_timed: bool,
) -> str:
    """Write the wrapper's configuration, and return the path of the script that starts the wrapper."""
    wrapper_config = WrapperConfig(
        build=build.path,
        others=_other_configurations(build),
        compiles={name: compile.to_plain() for name, compile in compiles.items()},
        launcher=launcher,
        workload=workload,
        pch_wanted=pch_wanted,
        is_timed=is_timed,
    )
    records.save(build.wrapper_config, wrapper_config.to_plain())
    start = shlex.join([*commands.run_main("mcpy.wrapper.main"), build.wrapper_config])
    lines = [f'exec {start} "$@"\n']
    if names := "|".join(name for name, compile in compiles.items() if compile.may_go_unchecked):
        # The empty line in the journal counts the compile as ended.
        plain = f'echo >> {shlex.quote(build.journal)}; shift 3; exec "$@"'
        lines.insert(
            0, f"case $1 in {names}) if [ -e {shlex.quote(build.unchecked)} ]; then {plain}; fi; esac\n"
        )
    records.write_if_changed(script := f"{build.wrapper_config}.sh", os.fsencode("".join(lines)))
    return script


def outcomes(
    build: BuildDir,
    ran: Mapping[str, Action],
    entries: Mapping[str, journal.JournalEntry],
    hits: Collection[str],
) -> Outcomes:
    """Sort the compiles that `ran` by outcome. `hits` are the sources that a launcher's cache served."""
    found, reports = Outcomes([], {}, [], {}), step_report.of_run(build, entries)
    for key, action in ran.items():
        outcome = entries[key].outcome if key in entries else journal.NEW
        if not action.generates_code:
            continue
        if outcome in _WHY_REUSED:
            found.reused[key] = _WHY_REUSED[outcome]
        elif action.inputs[0] in hits:
            found.reused[key] = _CACHED
        else:
            found.compiled.append(key)
            found.same.extend([key] if outcome == journal.SAME else [])
            steps = reports[key].steps if key in reports else []
            if names := sorted(step.name for step in steps if step.was_reused):
                found.reused_steps[key] = ", ".join(names)
    return found


def retries(actions: Mapping[str, Action], entries: Mapping[str, journal.JournalEntry]) -> list[Diagnostic]:
    help = "later builds allow for what it took; if it happens again, lower -j or close other programs"
    return [
        diagnostic(
            "warning",
            "compile-retried",
            f"{actions[key].label} was killed, most likely for want of memory, and ran again alone",
            help=help,
        )
        for key, entry in entries.items()
        if entry.retried and key in actions
    ]


def _other_configurations(build: BuildDir) -> list[str]:
    """Return the directories of the few other configurations that were built most recently."""
    built = {
        other.path: os.path.getmtime(other.object_records)
        for other in layout.configurations()
        if os.path.isdir(other.object_records)
    }
    built.pop(build.path, None)
    return sorted(built, key=built.__getitem__, reverse=True)[:_MOST_OTHER_CONFIGURATIONS]
