"""Turning CMake's custom commands into actions."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Sequence

from mcpy.configure.registry import Packs
from mcpy.lang.dependency_order import reachable
from mcpy.migrate import ask_packs, ctest_listing
from mcpy.migrate.cmake_files import add_include_dirs
from mcpy.migrate.cmake_project import Call, CMakeProject, keywords, needs_of, words_after
from mcpy.migrate.found_project import FoundProject, FoundTarget, as_name, listed, some
from mcpy.migrate.paths import DIR, GEN, Paths
from mcpy.platform import commands as system

_KEYWORDS = (
    *("OUTPUT", "COMMAND", "ARGS", "MAIN_DEPENDENCY", "DEPENDS", "BYPRODUCTS", "IMPLICIT_DEPENDS", "TARGET"),
    *("WORKING_DIRECTORY", "COMMENT", "DEPFILE", "JOB_POOL", "VERBATIM", "APPEND", "USES_TERMINAL"),
    *("CODEGEN", "COMMAND_EXPAND_LISTS", "DEPENDS_EXPLICIT_ONLY", "PRE_BUILD", "PRE_LINK", "POST_BUILD"),
)
# CMake passes these to the shell even under VERBATIM.
_OPERATORS = ("<", ">", "<<", ">>", "|", "||", "&&", "&>", "1>", "2>", "2>&1", "1>&2")
_EXPANDED_BY_A_SHELL = re.compile(r"[$`*?\[{&|<>()]|^[~#]")
_TARGET_FILE = re.compile(r"\$<TARGET_FILE:[^<>]*>")


def program_words(words: Sequence[str], paths: Paths) -> list[str]:
    """Return a command as a manifest spells it. A program of this machine is named without its directory."""
    program, name = paths.word(words[0]), os.path.basename(words[0])
    if re.fullmatch(r"python[\d.]*", name) or words[0] == sys.executable:
        program = "${python}"
    elif words[0] in paths.names:
        program = f"${{target.{paths.names[words[0]]}}}"
    elif os.path.isabs(program):
        program = name
    return [program, *map(paths.word, words[1:])]


def read_commands(configured: CMakeProject, packs: Packs, paths: Paths, project: FoundProject) -> None:
    """Add an action to `project` for each custom command whose outputs the build uses.

    Commands are read in reverse order, so that an action is known before the commands that make its inputs.
    """
    for call in reversed(_with_appended(configured)):
        parts = keywords(call.arguments, _KEYWORDS)
        if ctest_listing.lists_cases(configured, call) or paths.is_foreign(
            configured.directories.get(call.directory, "/")
        ):
            continue
        if parts[1:] and parts[1][0] == "TARGET":
            project.note_not_carried(f"a command that runs when {parts[1][1][0]} is built", call.at)
            continue
        built = configured.directories.get(call.directory, configured.build)
        outputs = _outputs(configured, call)
        if any(ask_packs.is_scripted(packs, path) for path in outputs):
            continue
        own = paths._replace(written=paths.written.union(outputs))
        spelled = [own.path(path, "/") or path for path in outputs]
        users = _users(configured, paths, project, outputs, spelled)
        if not users and configured.in_all.isdisjoint(outputs):
            continue
        depends = words_after(parts, "MAIN_DEPENDENCY", "DEPENDS")
        inputs = [path for word in depends if "$<" not in word and (path := _input(word, call, built, own))]
        command = _command(parts, call, built, outputs, own)
        if not command or not users or not all(path.startswith(GEN) for path in spelled):
            project.note_not_carried(f"the custom command for {os.path.basename(outputs[0])}", call.at)
            continue
        lost = [key for key, _ in parts if key in ("DEPFILE", "IMPLICIT_DEPENDS")]
        lost += [f"the input {own.word(word)}" for word in depends if "$<" in word]
        directory = os.path.normpath(os.path.join(built, *words_after(parts, "WORKING_DIRECTORY")))
        lost += ["WORKING_DIRECTORY"] if directory not in (built, configured.source) else []
        if waiting := _waiting(configured, paths, project, outputs, spelled, users):
            # An action's targets compile the sources that it makes.
            if any(path in target.sources for path in spelled for target in project.targets.values()):
                lost.append(f"the place before {some(waiting)}")
            else:
                users += waiting
        for what in lost:
            project.note_not_carried(
                f"{what} of the custom command for {os.path.basename(outputs[0])}", call.at
            )
        project.facts.commands[spelled[0]] = command
        project.facts.inputs[spelled[0]] = inputs
        name = as_name(spelled[0].removeprefix(GEN))
        table = {"role": "source", "inputs": inputs, "outputs": spelled}
        tools = set(re.findall(r"\$\{target\.([^}]+)\}", repr([command, inputs])))
        tools |= {
            name
            for tool in tools & project.targets.keys()
            for name in listed(project.targets[tool].settings, "deps")
        }
        project.actions[name] = {
            **table,
            "command": command,
            "targets": [user for user in users if user not in tools],
        }
        moved = {paths.path(path, "/") or "": new for path, new in zip(outputs, spelled, strict=True)}
        for product in project.facts.products.values():
            product.sources[:] = [(moved.get(path, path), source) for path, source in product.sources]
        for user in users:
            _move_sources(project.targets[user], moved)
            if any(path.startswith(configured.source) for path in outputs):
                add_include_dirs(project.targets[user], [os.path.dirname(path) for path in spelled])


def _outputs(configured: CMakeProject, call: Call) -> list[str]:
    built = configured.directories.get(call.directory, configured.build)
    words = words_after(keywords(call.arguments, _KEYWORDS), "OUTPUT", "BYPRODUCTS")
    return list(dict.fromkeys(os.path.normpath(os.path.join(built, word)) for word in words))


def _with_appended(configured: CMakeProject) -> list[Call]:
    """Return the custom commands, each with the arguments that later calls `APPEND` to it."""
    calls: list[Call] = []
    for call in configured.called("add_custom_command"):
        earlier = (
            index
            for index, other in enumerate(calls)
            if _outputs(configured, other)[:1] == _outputs(configured, call)[:1]
        )
        if "APPEND" in call.arguments and (index := next(earlier, None)) is not None:
            calls[index] = calls[index]._replace(arguments=[*calls[index].arguments, *call.arguments])
        else:
            calls.append(call)
    return calls


def _move_sources(target: FoundTarget, moved: dict[str, str]) -> None:
    """Rename the sources of `target` that are in `moved`, since an action writes only under `${gen}`."""
    target.sources = {moved.get(path, path): source for path, source in target.sources.items()}


def _users(
    configured: CMakeProject, paths: Paths, project: FoundProject, outputs: list[str], spelled: list[str]
) -> list[str]:
    """Return the targets that list an output, else whose actions read one, else that may include one."""
    listing = [
        name
        for target in configured.targets
        if (name := paths.names.get(target["name"], "")) in project.targets
        if any(configured.in_source(source["path"]) in outputs for source in target["sources"])
    ]
    reading = [
        str(name)
        for action in project.actions.values()
        if any(repr(path) in repr(action["inputs"]) for path in spelled)
        and isinstance(action["targets"], list)
        for name in action["targets"]
    ]
    searching = _searching(project, spelled)
    return list(
        dict.fromkeys(listing or reading or (searching if not configured.in_all.isdisjoint(outputs) else []))
    )


def _searching(project: FoundProject, spelled: list[str]) -> list[str]:
    """Return the targets that have an output below one of their include directories."""
    return [
        name
        for name, target in project.targets.items()
        if any(
            output.startswith(f"{path}/")
            for source in target.sources.values()
            for path in listed(source.settings, "include_dirs")
            for output in spelled
        )
    ]


def _waiting(
    configured: CMakeProject,
    paths: Paths,
    project: FoundProject,
    outputs: list[str],
    spelled: list[str],
    users: list[str],
) -> list[str]:
    """Return the further targets that may include an output, and that CMake builds only once it is made."""
    by_name = {target["name"]: target for target in configured.targets}
    making = {
        name
        for name, target in by_name.items()
        if any(
            configured.in_source(found["path"]).removesuffix(".rule") in outputs
            for found in target["sources"]
        )
    }

    def links(name: str) -> list[str]:
        return [other for other in project.targets[name].links if other in project.targets]

    searching = _searching(project, spelled)
    return [
        name
        for theirs in by_name
        if (name := paths.names.get(theirs, "")) in searching
        if not making.isdisjoint(reachable([theirs], lambda other: needs_of(other, by_name)))
        if set(users).isdisjoint(reachable([name], links))
    ]


def _input(word: str, call: Call, built: str, paths: Paths) -> str | None:
    if word in paths.names:
        return f"${{target.{paths.names[word]}}}"
    path = os.path.join(call.directory, word)
    is_made = not os.path.exists(path) and "." in os.path.basename(word)
    return paths.path(word, built if is_made else call.directory) if is_made or os.path.isfile(path) else None


def _command(
    parts: Sequence[tuple[str, list[str]]], call: Call, built: str, outputs: list[str], paths: Paths
) -> list[str] | None:
    """Return a custom command as an action's words, or None if it cannot be one.

    An action is a single command, which runs in the root with no shell.
    """
    directory = os.path.join(built, *words_after(parts, "WORKING_DIRECTORY"))
    commands: list[list[str]] = []
    for key, words in parts:
        if key == "COMMAND":
            commands.append(list(words))
        elif key == "ARGS" and commands:
            commands[-1] += words
    commands = [
        command
        for command in commands
        if command[1:3] not in (["-E", "make_directory"], ["-E", "echo"]) or ">" in command
    ]
    if len(commands) != 1:
        return None
    if not (given := commands[0] if ("VERBATIM", []) in parts else _as_a_shell_reads(commands[0])):
        return None
    made = {name: path for path, name in paths.built.items()}
    files = {f"$<TARGET_FILE:{theirs}>": made[ours] for theirs, ours in paths.names.items() if ours in made}

    def placed(word: str) -> str:
        path = os.path.normpath(os.path.join(directory, word))
        return files.get(word) or (path if path in outputs or os.path.isfile(path) else word)

    words = program_words(
        [placed(word) if n or "/" in word or "$<" in word else word for n, word in enumerate(given)],
        paths,
    )
    words = [word.removeprefix(f"{DIR}/") if n else word for n, word in enumerate(words)]
    if words[1:3] in (["-E", "copy"], ["-E", "copy_if_different"]):
        words = system.copy(*words[3:5]) if len(words) == 5 else words
    if words[-2:-1] == [">"]:
        words = system.into_file(words[:-2], words[-1])
    is_understood = not any(word in _OPERATORS or "$<" in word for word in words)
    # A command that names no output writes to its working directory, which an action cannot do.
    return words if is_understood and any(GEN in word for word in words) else None


def _as_a_shell_reads(words: Sequence[str]) -> list[str]:
    """Return the words of a command without VERBATIM, or none if a shell would do more than unquote them."""
    if any(word != ">" and _EXPANDED_BY_A_SHELL.search(_TARGET_FILE.sub("", word)) for word in words):
        return []
    try:
        return shlex.split(" ".join(word.replace(" ", "\\ ") for word in words))
    except ValueError:
        return []
