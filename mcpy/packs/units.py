"""The work that the engine hands a pack: units to compile, and links."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from mcpy.manifest.profiles import Profile
from mcpy.manifest.settings import Settings
from mcpy.model.compile_options import MODULE_MAP, OBJECT, SOURCE


@dataclass(frozen=True)
class Unit:
    """Some sources of one target that are all compiled alike."""

    rule: str
    target: str
    extension: str
    sources: tuple[str, ...]
    objects: tuple[str, ...]
    # Where the objects are, and where anything else made for this target belongs.
    dir: Path
    # Where the target's own file goes.
    output_dir: Path
    archs: tuple[str, ...]
    settings: Settings
    options: Any
    profile: Profile
    standard: str
    c_standard: str
    pic: bool
    # In a unity build: the other sources, which are to be included before its one.
    joined: tuple[str, ...] = ()
    # Whether its target has modules of this pack, or depends on a target that has.
    with_modules: bool = False
    # For a wheel: directories that the object must not name, each with what to call it. The last counts.
    renamed: tuple[tuple[str, str], ...] = ()

    # In a command given to `ctx.compile`, these stand for each file in turn. They may be part of a word.
    source: ClassVar[str] = SOURCE
    object: ClassVar[str] = OBJECT
    depfile: ClassVar[str] = OBJECT + ".d"
    # An empty directory, which is there for as long as the compile runs.
    scratch: ClassVar[str] = OBJECT + ".tmp"
    # With `Modules`: the file that says where the interface files are.
    module_map: ClassVar[str] = OBJECT + MODULE_MAP


@dataclass(frozen=True)
class Library:
    path: str
    shared: bool
    whole: bool
    # What a static one holds.
    objects: tuple[str, ...]
    # It and its neighbours need each other, so the linker must search them until it finds nothing new.
    circular: bool = False


@dataclass(frozen=True)
class Link:
    """One archive, library or program that is about to be made."""

    target: str
    # A target's kind; or `interface`, which asks only for the settings that a library's users need.
    kind: str
    output: str
    soname: str
    # The archive is for a linker that does no device link.
    sealed: bool
    dir: Path
    objects: tuple[str, ...]
    # Each before those that it needs. An archive has these too, although it does not hold them.
    libraries: tuple[Library, ...]
    # Every unit, of every pack, in the target and in the static libraries that it takes in.
    units: tuple[Unit, ...]
    # The offers, such as `cc:threads`, that those use; and those used only by shared libraries.
    offers: frozenset[str]
    indirect_offers: frozenset[str]
    settings: Settings
    options: Any
    profile: Profile
    # If this is set, the file is for a wheel, and must have this run path and no other.
    run_path: str = ""
    # What its shared libraries have linked already: the paths of archives, and words of `libs` and `ldflags`.
    indirect_libs: frozenset[str] = field(default_factory=frozenset)
    # The units of `objects`. For an archive, these cost nothing, and `units` must be gathered.
    own_units: tuple[Unit, ...] = ()

    def replace(self, **fields: object) -> Link:
        """As `dataclasses.replace`, but it does not read the other fields, and so gathers nothing."""
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed
