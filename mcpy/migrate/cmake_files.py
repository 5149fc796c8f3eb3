"""The files that CMake writes while it configures, as the statements of a build program."""

from __future__ import annotations

import filecmp
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpy.base import layout
from mcpy.configure.registry import Packs
from mcpy.lang import templates
from mcpy.migrate.cmake_project import Call, CMakeProject
from mcpy.migrate.found_project import FoundProject, FoundTarget, listed, some
from mcpy.migrate.paths import GEN, Paths

_FOR_OTHER_BUILDS = (".cmake", ".pc", ".tcl", ".rc")
_CMAKES_OWN = re.compile(r"CMakeCache\.txt|build\.ninja|\.ninja_\w+|compile_commands\.json|Testing/.*")
_LONGEST_TEXT = 20_000


def written_among_sources(configured: CMakeProject) -> frozenset[str]:
    """Return the files that configuring added to the copy of the sources, or changed there."""
    return frozenset(
        path
        for path in files_under(configured.source)
        if not os.path.isfile(real := path.removeprefix(configured.mirror)) or not filecmp.cmp(path, real)
    )


def removed_from_sources(configured: CMakeProject) -> list[str]:
    """Return the files that configuring deleted or renamed in the copy of the sources, from the root."""
    real = (
        path for path in files_under(configured.root) if os.access(path, os.R_OK) and not os.path.islink(path)
    )
    copies = (Path(configured.mirror + path) for path in real)
    return [
        os.path.relpath(copy, configured.source)
        for copy in copies
        if copy.parent.is_dir() and not copy.exists()
    ]


def _walk(top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Walk a tree in order. CMake's own folders are named, but not entered."""
    for directory, below, names in os.walk(top):
        yield directory, below, names
        below[:] = sorted(name for name in below if name not in ("CMakeFiles", "_deps", ".cmake"))


def files_under(top: str) -> Iterator[str]:
    for directory, _, names in _walk(top):
        yield from (path for name in sorted(names) if os.path.isfile(path := f"{directory}/{name}"))


def read_configured(configured: CMakeProject, packs: Packs, paths: Paths, project: FoundProject) -> None:
    """Add a build program statement for each configured file that a compile or a test may read."""
    for name in removed_from_sources(configured):
        project.note_not_carried(
            f"CMake's removal of {name} from the sources: mcpy's build still sees it", ""
        )
    origins = {}
    for call in configured.called("configure_file"):
        built = configured.directories.get(call.directory, configured.build)
        origins[os.path.normpath(os.path.join(built, call.arguments[1]))] = call
    mentioned = repr([project.targets, project.actions, project.install])
    mentioned += "".join(project.statements.values()).replace("{ctx.gen}", GEN)
    sources = [source for target in project.targets.values() for source in target.sources.values()]
    searched = tuple({f"{path}/" for source in sources for path in listed(source.settings, "include_dirs")})
    run_in = tuple({f"{target.keys.get('cwd')}/" for target in project.targets.values()})
    left = [*_linked_directories(configured.build), *_empty_directories(configured, paths, project)]
    for path in (*files_under(configured.build), *sorted(paths.written)):
        if paths.is_foreign(path) or path.startswith(f"{configured.build}/mcpy/"):
            continue
        name, extension = paths.path(path, "/") or "", os.path.splitext(path)[1]
        is_header = any(extension in pack.headers for pack in packs.for_extension(extension))
        is_for_a_test = path in origins and not is_header and name.startswith(run_in)
        is_for_a_test &= extension not in _FOR_OTHER_BUILDS
        if is_header and path in paths.written:
            for target in project.targets.values():
                add_include_dirs(target, [GEN, os.path.dirname(name)])
        elif (
            not re.search(rf"{re.escape(name)}(?![\w./-])", mentioned)
            and not is_for_a_test
            and not (is_header and name.startswith(searched))
        ):
            left += [] if is_header or extension in _FOR_OTHER_BUILDS else [path]
            continue
        at = origins[path].at if path in origins else ""
        text = _text_of(path, is_header=is_header)
        place = name.removeprefix(f"{GEN}/")
        if text is not None and (
            statement := _statement(path, text, place, origins.get(path), paths, project)
        ):
            project.statements[name] = statement
            project.facts.texts[name] = paths.word(text)
        else:
            project.note_not_carried(f"{place}, which CMake writes and which is long or is no text", at)
        if path in paths.written and os.path.exists(path.removeprefix(configured.mirror)):
            project.note_not_carried(
                f"the change that CMake makes to {os.path.relpath(path, configured.source)}", at
            )
    # A program or a test may read any of these without naming it in a command.
    names = (
        str(paths.path(path, "/")).removeprefix(f"{GEN}/") for path in left if not paths.is_foreign(path)
    )
    if lost := [name for name in names if not _CMAKES_OWN.fullmatch(name)]:
        project.note_not_carried(f"{some(lost)}, which CMake writes while configuring", "")


def _linked_directories(top: str) -> Iterator[str]:
    for directory, below, _ in os.walk(top):
        yield from (path for name in sorted(below) if os.path.islink(path := f"{directory}/{name}"))


def _empty_directories(configured: CMakeProject, paths: Paths, project: FoundProject) -> Iterator[str]:
    """Yield the directories that configuring makes and leaves empty, bar those that mcpy has a use for."""
    generated = (name.replace(GEN, configured.build) for name in project.facts.commands)
    outputs = [*generated, *(path for target in configured.targets for path in configured.files_of(target))]
    # CMake makes a target's directory for each kind of output, even for those that only Windows has.
    outputs += [
        f"{configured.in_build(value)}/"
        for properties in configured.properties.values()
        for key, value in properties.items()
        if key.endswith("_OUTPUT_DIRECTORY")
    ]
    run_in = [test.keys.get("cwd") for test in project.facts.tests.values()]
    in_build, in_source = (
        [directory for directory, below, names in _walk(top) if not (below or names)]
        for top in (configured.build, configured.source)
    )
    added = [path for path in in_source if not os.path.isdir(path.removeprefix(configured.mirror))]
    for directory in (*in_build, *added):
        holds_an_output = any(path.startswith(f"{directory}/") for path in outputs)
        if not holds_an_output and paths.path(directory, "/") not in run_in:
            yield directory


def add_include_dirs(target: FoundTarget, directories: Sequence[str]) -> None:
    added = [("include_dirs", (directory,)) for directory in directories]
    for path, source in target.sources.items():
        target.sources[path] = source._replace(settings=tuple(dict.fromkeys([*source.settings, *added])))


def _text_of(path: str, *, is_header: bool) -> str | None:
    """Return a file's text, or None if it is not UTF-8. To a compiler, all ends of lines are the same."""
    try:
        with open(path, encoding="utf-8", newline=None if is_header else "") as file:
            return file.read()
    except UnicodeDecodeError:
        return None


def _statement(
    path: str, text: str, name: str, call: Call | None, paths: Paths, project: FoundProject
) -> str | None:
    # `ctx.read` drops carriage returns.
    if "\r" not in text and (statement := _from_a_source(path, text, name, call, paths)):
        return statement
    if len(text) > _LONGEST_TEXT:
        return None
    project.note_not_carried(
        f"how {name} is made: {layout.BUILD_PROGRAM} has its text as it is now", call.at if call else ""
    )
    return written_as(name, text, paths)


def _from_a_source(path: str, text: str, name: str, call: Call | None, paths: Paths) -> str | None:
    """Return a statement that copies or fills one of the project's files to give `text`, if there is one."""
    template = paths.path(call.arguments[0], call.directory) if call else None
    if call and template and not template.startswith(GEN):
        try:
            original = Path(call.directory, call.arguments[0]).read_text("utf-8-sig")
        except UnicodeDecodeError:
            return None
        if original == text:
            return f"ctx.write({name!r}, ctx.read({template!r}))"
        braces = "@ONLY" not in call.arguments and "${" in original
        if (values := templates.values_in(original, text, braces=braces)) is not None:
            rows = "".join(f"    {key!r}: {_literal(value, paths)},\n" for key, value in values.items())
            return f"ctx.configure({template!r}, {{\n{rows}}}, {name!r}{', braces=True' if braces else ''})"
    for copied in Path(paths.source).rglob(glob.escape(os.path.basename(path))):
        if str(copied) not in paths.written and filecmp.cmp(copied, path, shallow=False):
            return f"ctx.write({name!r}, ctx.read({os.path.relpath(copied, paths.source)!r}))"
    return None


def written_as(name: str, text: str, paths: Paths) -> str:
    """Return the statement that writes `text` to a generated file."""
    rows = "".join(f"    {_literal(line, paths)}\n" for line in text.splitlines(keepends=True))
    return f"ctx.write({name!r}, (\n{rows or '    str()'}))"


def _literal(value: object, paths: Paths) -> str:
    if not isinstance(value, str) or not any(top in value for top in (paths.source, paths.build)):
        return repr(value)
    text = value.replace("{", "{{").replace("}", "}}")
    return "f" + repr(text.replace(paths.source, "{ctx.dir}").replace(paths.build, "{ctx.gen}"))
