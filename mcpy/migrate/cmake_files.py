"""The files that CMake generates. Custom commands become actions; configured files, a build program."""

from __future__ import annotations

import filecmp
import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpy.base import layout
from mcpy.configure.registry import Packs
from mcpy.lang import templates
from mcpy.migrate import ask_packs
from mcpy.migrate.cmake_run import Call, CMakeProject, keywords
from mcpy.migrate.found_project import FoundProject, FoundTarget, as_name, listed
from mcpy.migrate.paths import DIR, GEN, Paths
from mcpy.platform import commands as system

_KEYWORDS = (
    *("OUTPUT", "COMMAND", "ARGS", "MAIN_DEPENDENCY", "DEPENDS", "BYPRODUCTS", "IMPLICIT_DEPENDS", "TARGET"),
    *("WORKING_DIRECTORY", "COMMENT", "DEPFILE", "JOB_POOL", "VERBATIM", "APPEND", "USES_TERMINAL"),
    *("CODEGEN", "COMMAND_EXPAND_LISTS", "DEPENDS_EXPLICIT_ONLY", "PRE_BUILD", "PRE_LINK", "POST_BUILD"),
)
_SHELL = ("<", ">", ">>", "2>", "|", "||", "&&")
_FOR_OTHER_BUILDS = (".cmake", ".pc", ".tcl", ".rc")
_LONGEST_TEXT = 20_000


def written_among_sources(configured: CMakeProject) -> frozenset[str]:
    """Return the files that configuring added to the copy of the sources, or changed there."""
    return frozenset(
        path
        for path in _files(configured.source)
        if not os.path.isfile(real := path.removeprefix(configured.mirror)) or not filecmp.cmp(path, real)
    )


def _files(top: str) -> Iterator[str]:
    for directory, below, names in os.walk(top):
        below[:] = sorted(name for name in below if name not in ("CMakeFiles", "_deps", ".cmake"))
        yield from (path for name in sorted(names) if os.path.isfile(path := f"{directory}/{name}"))


def program_words(words: Sequence[str], paths: Paths) -> list[str]:
    """Return a command as a manifest spells it. A program of this machine is named without its directory."""
    program, name = paths.word(words[0]), os.path.basename(words[0])
    if re.fullmatch(r"python[\d.]*", name) or words[0] == sys.executable:
        program = "${python}"
    elif words[0] in paths.built.values():
        program = f"${{target.{words[0]}}}"
    elif os.path.isabs(program):
        program = name
    return [program, *map(paths.word, words[1:])]


def read_configured(configured: CMakeProject, packs: Packs, paths: Paths, project: FoundProject) -> None:
    """Add a build program statement for each configured file that a compile or a test may read."""
    origins = {}
    for call in (call for call in configured.calls if call.name == "configure_file"):
        built = configured.directories.get(call.directory, configured.build)
        origins[os.path.normpath(os.path.join(built, call.arguments[1]))] = call
    mentioned = repr([project.targets, project.actions])
    sources = [source for target in project.targets.values() for source in target.sources.values()]
    searched = tuple({f"{path}/" for source in sources for path in listed(source.settings, "include_dirs")})
    run_in = tuple({f"{target.keys.get('cwd')}/" for target in project.targets.values()})
    for path in (*_files(configured.build), *sorted(paths.written)):
        name, extension = paths.path(path, "/") or "", os.path.splitext(path)[1]
        is_header = any(extension in pack.headers for pack in packs.for_extension(extension))
        is_for_a_test = path in origins and not is_header and name.startswith(run_in)
        is_for_a_test &= extension not in _FOR_OTHER_BUILDS
        if is_header and path in paths.written:
            for target in project.targets.values():
                _add_include_dirs(target, [GEN, os.path.dirname(name)])
        elif name not in mentioned and not is_for_a_test and not (is_header and name.startswith(searched)):
            continue
        at = origins[path].at if path in origins else ""
        if statement := _statement(path, name.removeprefix(f"{GEN}/"), origins.get(path), paths, project):
            project.statements[name] = statement
        else:
            project.note_not_carried(
                f"{name.removeprefix(GEN + '/')}, which CMake writes and which is long or is no text", at
            )
        if path in paths.written and os.path.exists(path.removeprefix(configured.mirror)):
            project.note_not_carried(
                f"the change that CMake makes to {os.path.relpath(path, configured.source)}", at
            )


def _add_include_dirs(target: FoundTarget, directories: Sequence[str]) -> None:
    added = [("include_dirs", (directory,)) for directory in directories]
    for path, source in target.sources.items():
        target.sources[path] = source._replace(settings=tuple(dict.fromkeys([*source.settings, *added])))


def _statement(path: str, name: str, call: Call | None, paths: Paths, project: FoundProject) -> str | None:
    try:
        text = Path(path).read_text("utf-8")
        template = paths.path(call.arguments[0], call.directory) if call else None
        if call and template and not template.startswith(GEN):
            original = Path(call.directory, call.arguments[0]).read_text("utf-8-sig")
            if original == text:
                return f"ctx.write({name!r}, ctx.read({template!r}))"
            braces = "@ONLY" not in call.arguments and "${" in original
            if (values := templates.values_in(original, text, braces=braces)) is not None:
                rows = "".join(f"    {key!r}: {_literal(value, paths)},\n" for key, value in values.items())
                return (
                    f"ctx.configure({template!r}, {{\n{rows}}}, {name!r}{', braces=True' if braces else ''})"
                )
    except UnicodeDecodeError:
        return None
    for copied in Path(paths.source).rglob(glob.escape(os.path.basename(path))):
        if str(copied) not in paths.written and filecmp.cmp(copied, path, shallow=False):
            return f"ctx.write({name!r}, ctx.read({os.path.relpath(copied, paths.source)!r}))"
    if len(text) > _LONGEST_TEXT:
        return None
    project.note_not_carried(
        f"how {name} is made: {layout.BUILD_PROGRAM} has its text as it is now", call.at if call else ""
    )
    rows = "".join(f"    {_literal(line, paths)}\n" for line in text.splitlines(keepends=True))
    return f"ctx.write({name!r}, (\n{rows or '    str()'}))"


def _literal(value: object, paths: Paths) -> str:
    if not isinstance(value, str) or not any(top in value for top in (paths.source, paths.build)):
        return repr(value)
    text = value.replace("{", "{{").replace("}", "}}")
    return "f" + repr(text.replace(paths.source, "{ctx.dir}").replace(paths.build, "{ctx.gen}"))


def read_commands(configured: CMakeProject, packs: Packs, paths: Paths, project: FoundProject) -> None:
    """Add an action to `project` for each custom command whose outputs the build uses.

    Commands are read in reverse order, so that an action is known before the commands that make its inputs.
    """
    for call in reversed([call for call in configured.calls if call.name == "add_custom_command"]):
        parts = keywords(call.arguments, _KEYWORDS)
        if parts[1:] and parts[1][0] == "TARGET":
            project.note_not_carried(f"a command that runs when {parts[1][1][0]} is built", call.at)
            continue
        built = configured.directories.get(call.directory, configured.build)
        outputs = [os.path.normpath(os.path.join(built, w)) for w in _after(parts, "OUTPUT", "BYPRODUCTS")]
        if any(ask_packs.is_scripted(packs, path) for path in outputs):
            continue
        own = paths._replace(written=paths.written.union(outputs))
        spelled = [own.path(path, "/") or path for path in outputs]
        users = _users(configured, project, outputs, spelled)
        if not users and configured.in_all.isdisjoint(outputs):
            continue
        inputs = [_input(word, call, built, own) for word in _after(parts, "MAIN_DEPENDENCY", "DEPENDS")]
        command = _command(parts, call, built, outputs, own)
        if not command or not users or not all(path.startswith(GEN) for path in spelled):
            project.note_not_carried(f"the custom command for {os.path.basename(outputs[0])}", call.at)
            continue
        name = as_name(spelled[0].removeprefix(GEN))
        table = {"role": "source", "inputs": [path for path in inputs if path], "outputs": spelled}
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
        for user in users:
            _move_sources(
                project.targets[user],
                {paths.path(path, "/") or "": new for path, new in zip(outputs, spelled, strict=True)},
            )
            if any(path.startswith(configured.source) for path in outputs):
                _add_include_dirs(project.targets[user], [os.path.dirname(path) for path in spelled])


def _move_sources(target: FoundTarget, moved: dict[str, str]) -> None:
    """Rename the sources of `target` that are in `moved`, since an action writes only under `${gen}`."""
    target.sources = {moved.get(path, path): source for path, source in target.sources.items()}


def _after(parts: Sequence[tuple[str, list[str]]], *names: str) -> list[str]:
    return [word for key, words in parts if key in names for word in words]


def _users(
    configured: CMakeProject, project: FoundProject, outputs: list[str], spelled: list[str]
) -> list[str]:
    """Return the targets that list an output, else whose actions read one, else that may include one."""
    listing = [
        name
        for target in configured.targets
        if (name := as_name(target["name"])) in project.targets
        if any(
            os.path.normpath(os.path.join(configured.source, source["path"])) in outputs
            for source in target["sources"]
        )
    ]
    reading = [
        str(name)
        for action in project.actions.values()
        if any(repr(path) in repr(action["inputs"]) for path in spelled)
        and isinstance(action["targets"], list)
        for name in action["targets"]
    ]
    searching = [
        name
        for name, target in project.targets.items()
        for source in target.sources.values()
        if any(spelled[0].startswith(f"{path}/") for path in listed(source.settings, "include_dirs"))
    ]
    return list(
        dict.fromkeys(listing or reading or (searching if not configured.in_all.isdisjoint(outputs) else []))
    )


def _input(word: str, call: Call, built: str, paths: Paths) -> str | None:
    if word in paths.built.values():
        return f"${{target.{word}}}"
    path = os.path.join(call.directory, word)
    is_made = not os.path.exists(path) and "." in os.path.basename(word)
    return paths.path(word, built if is_made else call.directory) if is_made or os.path.isfile(path) else None


def _command(
    parts: Sequence[tuple[str, list[str]]], call: Call, built: str, outputs: list[str], paths: Paths
) -> list[str] | None:
    """Return a custom command as an action's words, or None if it cannot be one.

    An action is a single command, which runs in the root with no shell.
    """
    directory = os.path.join(built, *_after(parts, "WORKING_DIRECTORY"))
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
    if len(commands) != 1 or not commands[0]:
        return None
    files = {f"$<TARGET_FILE:{name}>": path for path, name in paths.built.items()}

    def placed(word: str) -> str:
        path = os.path.normpath(os.path.join(directory, word))
        return files.get(word) or (path if path in outputs or os.path.isfile(path) else word)

    words = program_words(
        [placed(word) if n or "/" in word or "$<" in word else word for n, word in enumerate(commands[0])],
        paths,
    )
    words = [word.removeprefix(f"{DIR}/") if n else word for n, word in enumerate(words)]
    if words[1:3] in (["-E", "copy"], ["-E", "copy_if_different"]):
        words = system.copy(*words[3:5]) if len(words) == 5 else words
    if words[-2:-1] == [">"]:
        words = system.into_file(words[:-2], words[-1])
    is_understood = not any(word in _SHELL or "$<" in word for word in words)
    # A command that names no output writes to its working directory, which an action cannot do.
    return words if is_understood and any(GEN in word for word in words) else None
