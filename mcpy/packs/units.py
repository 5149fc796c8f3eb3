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
    # The objects are in this directory, and anything else that is made for this target belongs there too.
    dir: Path
    # The target's own file goes in this directory.
    output_dir: Path
    archs: tuple[str, ...]
    settings: Settings
    options: Any
    profile: Profile
    standard: str
    c_standard: str
    pic: bool
    # In a unity build, these other sources are to be included before the unit's one source.
    joined: tuple[str, ...] = ()
    # This is true if the target has modules of this pack, or depends on a target that has.
    with_modules: bool = False
    # For a wheel, the object must not name these directories. Each comes with the name to use in its place,
    # and the last match counts.
    renamed: tuple[tuple[str, str], ...] = ()

    # In a command given to `ctx.compile`, these stand for each file in turn. They may be part of a word.
    source: ClassVar[str] = SOURCE
    object: ClassVar[str] = OBJECT
    depfile: ClassVar[str] = OBJECT + ".d"
    # This is an empty directory, which exists for as long as the compile runs.
    scratch: ClassVar[str] = OBJECT + ".tmp"
    # With `Modules`, this file says where the interface files are.
    module_map: ClassVar[str] = OBJECT + MODULE_MAP


@dataclass(frozen=True)
class Library:
    path: str
    shared: bool
    whole: bool
    # A static library holds these objects.
    objects: tuple[str, ...]
    # If this is true, the library and its neighbours need each other, so the linker must search them until it
    # finds nothing new.
    circular: bool = False


@dataclass(frozen=True)
class Link:
    """One archive, library or program that is about to be made."""

    target: str
    # This is a target's kind, or `interface`, which asks only for the settings that a library's users need.
    kind: str
    output: str
    soname: str
    # This is true if the archive is for a linker that does no device link.
    sealed: bool
    dir: Path
    objects: tuple[str, ...]
    # Each library comes before those that it needs. An archive has these too, although it does not hold them.
    libraries: tuple[Library, ...]
    # This has every unit, of every pack, in the target and in the static libraries that it takes in.
    units: tuple[Unit, ...]
    # Those units use `offers`, such as `cc:threads`. Only shared libraries use `indirect_offers`.
    offers: frozenset[str]
    indirect_offers: frozenset[str]
    settings: Settings
    options: Any
    profile: Profile
    # If this is set, the file is for a wheel, and must have this run path and no other.
    run_path: str = ""
    # The shared libraries have linked these already: paths of archives, and words of `libs` and `ldflags`.
    indirect_libs: frozenset[str] = field(default_factory=frozenset)
    # These are the units of `objects`. For an archive they are cheap, whereas `units` must be gathered.
    own_units: tuple[Unit, ...] = ()

    def replace(self, **fields: object) -> Link:
        """Return a copy with `fields` changed. Unlike `dataclasses.replace`, it reads no lazy field."""
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed
