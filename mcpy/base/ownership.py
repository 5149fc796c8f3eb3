"""The rules for which files mcpy may delete or overwrite. Other tools, and people, use `target/` too.

In a build directory, a few names are always mcpy's. Any other output is mcpy's only while the *inventory*
lists it. Nothing is deleted or written through a link to a directory, as that may lead to sources. A caller
that reads or changes an inventory must hold the build directory's lock.
"""

import os
from collections.abc import Collection, Iterable

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.layout import BuildDir

_DIRECTORIES = ("obj", "gen", "foreign", layout.STATE)
_FILES = (
    "build.ninja",
    layout.COMPILE_COMMANDS,
    ".ninja_log",
    ".ninja_deps",
    ".ninja_lock",
    "timings.html",
    "timings.json",
)
_RESERVED_NAMES = tuple(name for name in (*_DIRECTORIES, *_FILES) if name != layout.STATE)
_IGNORE = ".gitignore"
# Besides letters and digits, the way to the target directory may have these. Tools split flags at others.
_PLAIN_MARKS = "/ ._-+@~="
# This starts each .gitignore that mcpy writes, and so marks a build directory even if its records are gone.
_MARKER = b"# Written by mcpy"
_IGNORE_ALL = _MARKER + b"\n*\n"


def create_target() -> None:
    target = layout.target()
    if os.path.islink(layout.shared_state()):
        raise _link_error(layout.shared_state())
    if layout.chosen_target():
        _claim_chosen_target(target)
    if not os.path.lexists(ignore := f"{target}/{_IGNORE}"):
        os.makedirs(target, exist_ok=True)
        records.write_if_changed(ignore, _gitignore_for([layout.STATE, layout.LATEST]))


def _claim_chosen_target(target: str) -> None:
    """Record which project builds in a directory that the user chose, or refuse if another project does."""

    def refusal(problem: str, help: str) -> Error:
        return Error("usage", f"the target directory {layout.chosen_target()} {problem}", help=help)

    if set(target.split("/")) <= {".", ".."}:
        raise refusal("holds the project itself", "choose a directory for the build alone")
    if odd := next((mark for mark in target if not mark.isalnum() and mark not in _PLAIN_MARKS), ""):
        raise refusal(f"has {odd!r} in its path, which compilers misread", "choose another directory")
    record, root = f"{layout.shared_state()}/project", os.getcwd()
    owner = os.fsdecode(records.read(record) or b"")
    if owner and owner != root and os.path.isfile(f"{owner}/{layout.MANIFEST}"):
        help = "give each project a directory of its own, or run `mcpy clean` in the other one"
        raise refusal(f"holds the builds of {owner}", help)
    records.write_if_changed(record, os.fsencode(root))


def link_latest(build: BuildDir) -> None:
    """Point the link for the latest configuration at `build`, unless something else has that name."""
    directory, name = os.path.split(build.path)
    link = f"{directory}/{layout.LATEST}"
    if os.readlink(link) != name if os.path.islink(link) else not os.path.exists(link):
        records.remove(fresh := f"{build.state}/latest")
        os.symlink(name, fresh)
        os.replace(fresh, link)
        if _is_marked(directory):
            records.write_if_changed(f"{directory}/{_IGNORE}", _gitignore_for([layout.STATE, layout.LATEST]))


def is_build_dir(path: str) -> bool:
    return os.path.isdir(f"{path}/{layout.STATE}") or _is_marked(path)


def open_lock(build: BuildDir, tries: int = 5) -> int:
    """Make a build directory, unless that would take over someone's files, and open its lock."""
    # `is_build_dir` is asked twice, because another mcpy may be making the directory just now.
    if not is_build_dir(build.path) and (taken := _names_in_use(build)) and not is_build_dir(build.path):
        raise _not_ours_error(taken)
    if os.path.islink(build.state):
        raise _link_error(build.state)
    try:
        create_target()
        os.makedirs(build.state, exist_ok=True)
        return os.open(build.lock, os.O_RDWR | os.O_CREAT, 0o666)
    except (FileNotFoundError, FileExistsError):
        if tries == 1:
            raise
        return open_lock(build, tries - 1)  # `mcpy clean` may have removed a directory in between.


def claim(build: BuildDir) -> None:
    """Give a build directory its inventory and its .gitignore. Call this right after taking the lock.

    A new directory gets an empty inventory, so a missing inventory always means that it was lost.
    """
    if not os.path.exists(build.inventory) and not _is_marked(build.path) and not _names_in_use(build):
        records.save(build.inventory, [])
    if not os.path.lexists(ignore := f"{build.path}/{_IGNORE}"):
        alone = os.listdir(build.path) == [layout.STATE]
        names = [*_DIRECTORIES, *_FILES, *sorted(_load_inventory(build) or ())]
        records.write_if_changed(ignore, _IGNORE_ALL if alone else _gitignore_for(names))


def refuse_links(build: BuildDir, paths: Iterable[str] = ()) -> None:
    """Raise an error if one of mcpy's directories, or a directory on the way to one of `paths`, is a link."""
    own = (f"{build.path}/{name}/" for name in _DIRECTORIES)
    if links := _links(build, [*own, *paths]):
        raise _link_error(links[0])


def remove_link_on_path(build: BuildDir, path: str, written: Collection[str]) -> None:
    """Remove a link on the way to a file under gen/, or refuse if this plan has `written` that link."""
    for link in _links(build, [path])[:1]:
        if link in written:
            problem = f"{path} would be written through the link {link}"
            raise Error("already-exists", problem, help="give it a name that is not under that link")
        os.unlink(link)


def reserve(build: BuildDir, outputs: Collection[str]) -> None:
    """Add `outputs` to the inventory before commands run, or refuse if one would overwrite another's file."""
    refuse_links(build, outputs)
    own, listed = _own_directories(build), _load_inventory(build)
    wanted = {path for path in outputs if not path.startswith(own)}
    names = {path.removeprefix(build.path + "/") for path in wanted}
    # If the inventory is lost, any file in an output's place is taken to be that output.
    unlisted = [] if listed is None else [f"{build.path}/{name}" for name in sorted(names - listed)]
    if taken := [path for path in unlisted if os.path.lexists(path)]:
        raise _not_ours_error(taken)
    _save_inventory(build, names.union(listed or ()))


def release(build: BuildDir) -> None:
    """Drop missing files from the inventory, so that a file put there later is not taken for an output."""
    if listed := _load_inventory(build):
        _save_inventory(build, {name for name in listed if os.path.lexists(f"{build.path}/{name}")})


def remove(build: BuildDir, paths: Collection[str], keep: Iterable[str] = ()) -> None:
    """Delete each of a plan's outputs in `paths` that is mcpy's, unless it holds a file to `keep`."""
    if not paths:
        return
    own, listed, inside = _own_directories(build), _load_inventory(build), build.path + "/"
    linked, needed = tuple(link + "/" for link in _links(build, paths)), _parents(build, keep)
    gone = [
        path
        for path in paths
        if path.startswith(inside) and not path.startswith(linked) and path not in needed
        if path.startswith(own) or listed is None or path.removeprefix(inside) in listed
    ]
    for path in gone:
        records.remove(path)
    for directory in sorted(_parents(build, gone), reverse=True):
        # A foreign build expects its directories to stay, and a package expects its directory under gen/.
        if (
            not f"{directory}/".startswith(build.foreign + "/")
            and os.path.dirname(directory) != inside + "gen"
        ):
            _remove_if_empty(directory)
    if listed is not None:
        _save_inventory(build, listed - {path.removeprefix(inside) for path in gone})


def wipe(build: BuildDir, keep: Collection[str]) -> None:
    """Delete every output and record except the files to `keep`. Foreign builds are left alone."""
    remove(build, [f"{build.path}/{name}" for name in _load_inventory(build) or ()])
    for path in (f"{build.path}/obj", build.ninja_log, build.ninja_deps):
        records.remove(path)
    kept = {*keep, build.lock, build.inventory, build.tests}
    for top in (f"{build.path}/gen", build.state):
        for directory, below, names in () if os.path.islink(top) else os.walk(top):
            links = [name for name in below if os.path.islink(f"{directory}/{name}")]
            for path in {f"{directory}/{name}" for name in (*names, *links)} - kept:
                os.unlink(path)


def clean(build: BuildDir) -> bool:
    """Delete mcpy's files in a build directory. Return False if some stay because the inventory is lost."""
    listed = _load_inventory(build)
    remove(build, [f"{build.path}/{name}" for name in listed or ()])
    if os.path.lexists(build.foreign):
        # The tree is moved first, because a foreign build would trust a tree that a kill left half deleted.
        records.remove(aside := f"{build.state}/removing")
        os.replace(build.foreign, aside)
    for name in os.listdir(build.path):
        partial = name.startswith(_FILES) and name.endswith((".part", ".recompact"))
        if name in _RESERVED_NAMES or partial:
            records.remove(f"{build.path}/{name}")
    is_complete = listed is not None or set(os.listdir(build.path)) <= {layout.STATE, _IGNORE}
    # If files were left behind, the marker stays, and the next build takes its outputs back.
    if is_complete and _is_marked(build.path):
        os.unlink(f"{build.path}/{_IGNORE}")
    for path in {f"{build.state}/{name}" for name in os.listdir(build.state)} - {build.lock}:
        records.remove(path)
    # The lock goes last, so that a build that is waiting finds either all of the directory or none.
    os.unlink(build.lock)
    _remove_if_empty(build.state)
    _remove_if_empty(build.path)
    return is_complete


def clean_target() -> None:
    """Delete the build directories' shared state, and `target/` if it is then empty. No lock is needed."""
    target = layout.target()
    try:
        records.remove(layout.shared_state())
        if os.path.islink(latest := f"{target}/{layout.LATEST}"):
            os.unlink(latest)
        if os.listdir(target) == [_IGNORE] and _is_marked(target):
            os.unlink(f"{target}/{_IGNORE}")
    except FileNotFoundError:
        pass  # There is no target/, or another `mcpy clean` is ahead of this one.
    _remove_if_empty(target)


def link_compile_commands(build: BuildDir | None) -> bool:
    """Link the root's compile_commands.json to `build`'s, or remove the link if `build` is None.

    Return False, and change nothing, if the root's file is not mcpy's. A build in a directory that the user
    chose leaves the sources alone.
    """
    if layout.chosen_target():
        return True
    link = layout.COMPILE_COMMANDS
    try:
        leads_to = os.readlink(link)
    except OSError:
        leads_to = ""
    if build and leads_to == build.compile_commands:
        return True
    directory, name = os.path.split(leads_to)
    looks_like_ours = (os.path.dirname(directory), name) == (layout.TARGET, link)
    if os.path.lexists(link) and not (
        looks_like_ours and (is_build_dir(directory) or not os.path.exists(link))
    ):
        return False
    if build:
        os.symlink(build.compile_commands, fresh := f".{link}.{os.getpid()}")
        os.replace(fresh, link)
    else:
        records.remove(link)
    return True


def _load_inventory(build: BuildDir) -> set[str] | None:
    """Return the inventory, as names relative to the build directory, or None if it is lost."""
    # It outlives a change of the records' format, since it may list outputs that the next plan lacks.
    names = records.load_any_format(build.inventory)
    return set(names) if isinstance(names, list) and all(isinstance(name, str) for name in names) else None


def _save_inventory(build: BuildDir, names: set[str]) -> None:
    if names != _load_inventory(build):
        records.save(build.inventory, sorted(names))
    ignore = f"{build.path}/{_IGNORE}"
    if _is_marked(build.path) and records.read(ignore) != _IGNORE_ALL:
        records.write_if_changed(ignore, _gitignore_for([*_DIRECTORIES, *_FILES, *sorted(names)]))


def _gitignore_for(names: Iterable[str]) -> bytes:
    """Return the text of a .gitignore that ignores itself and exactly these names."""
    escapes = {ord(special): "\\" + special for special in "\\*?[ "}
    return _MARKER + os.fsencode(
        "".join(f"\n/{name.translate(escapes)}" for name in (_IGNORE, *names)) + "\n"
    )


def _is_marked(directory: str) -> bool:
    path = f"{directory}/{_IGNORE}"
    return (
        os.path.isfile(path) and not os.path.islink(path) and (records.read(path) or b"").startswith(_MARKER)
    )


def _names_in_use(build: BuildDir) -> list[str]:
    return [path for name in _RESERVED_NAMES if os.path.lexists(path := f"{build.path}/{name}")]


def _own_directories(build: BuildDir) -> tuple[str, ...]:
    return tuple(f"{build.path}/{name}/" for name in _DIRECTORIES)


def _parents(build: BuildDir, paths: Iterable[str]) -> set[str]:
    """Return the directories between the build directory and `paths`. They are few, even for many files."""
    found: set[str] = set()
    for directory in {path.rpartition("/")[0] for path in paths}:
        while directory.startswith(build.path + "/") and directory not in found:
            found.add(directory)
            directory = directory.rpartition("/")[0]
    return found


def _links(build: BuildDir, paths: Iterable[str]) -> list[str]:
    """Return the links among the parent directories of `paths`, each before the links under it."""
    return sorted(filter(os.path.islink, _parents(build, paths)))


def _remove_if_empty(directory: str) -> None:
    try:
        os.rmdir(directory)
    except OSError:
        return  # The directory holds something, is a link, or is gone.


def _not_ours_error(paths: list[str]) -> Error:
    return Error(
        "already-exists",
        f"the build would write over {paths[0]}, which mcpy did not make",
        also=", ".join(paths[1:6]) + (", …" if paths[6:] else ""),
        help="move or delete it, or build elsewhere with another --profile",
    )


def _link_error(link: str) -> Error:
    return Error(
        "already-exists",
        f"{link} is a link, and the build would write through it",
        help="remove the link; to build on another disk, make target/ itself a link",
    )
