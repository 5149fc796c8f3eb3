"""The values that a pack's hooks take and return, for CMake, Python packages and `mcpy inspect`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcpy.manifest.settings import Settings

# A setting is a manifest's dotted key and its value. A tuple has words that belong together in a list.
Setting = tuple[str, str | bool | tuple[str, ...]]


class Adopted(NamedTuple):
    """The result of `Pack.adopt`: the settings that a pack made of another build's words, and the rest.

    The words are of one `kind`: a compile's, by CMake's name for its language; a `link`'s; an `include`
    directory; or the name of a `header` that a source includes.

    Each pack in turn takes what it knows, and the host pack is last. A pack that takes a whole compile gives
    its name as the `rule`. It may give an `accel`, and a `standard` or `c_standard` besides the flag for
    that.
    """

    settings: list[Setting]
    rest: list[str]


class Distribution(NamedTuple):
    """An installed Python distribution that a `python` dependency names."""

    # The name is in lower case.
    name: str
    version: str
    # It is installed in `site`, and `files` are relative to that directory.
    site: Path
    files: tuple[str, ...]
    # This is the program that `${python}` stands for.
    python: str


class Published(NamedTuple):
    """The wheel in which a vendor publishes one of its shared libraries."""

    requirement: str
    # The wheel puts the library in this directory, relative to where the wheel is installed.
    directory: str


class BuiltFor(NamedTuple):
    """The devices that a Python distribution was built for, which the accel `auto` follows."""

    # The backend is empty for a build that runs only on the CPU. `version` is that of its toolkit, if known.
    backend: str = ""
    version: str = ""
    # The user has asked for these architectures in the distribution's own way, such as by a variable.
    asked_archs: tuple[str, ...] = ()
    # These serve if none were asked for, and the machine has no device.
    usual_archs: tuple[str, ...] = ()


class StableAbi(NamedTuple):
    """The part of a Python distribution's libraries that all its releases have, from one release on."""

    since: str
    # These settings make the distribution's headers keep to the ABI.
    settings: Settings
    # A file may take only `symbols` from the shared `libraries`, which are given by their paths.
    libraries: tuple[str, ...]
    symbols: frozenset[str]


class StubGenerator(NamedTuple):
    """A program that imports a module, and writes its type stubs."""

    # This is what to install to have the program. It is empty if the binding library brings it.
    requirement: str
    # These follow `python`. `{module}` is the module's name, `{root}` the directory for the top of the stubs'
    # tree, and `{package}` the directory in that tree for the module's package.
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Code:
    """One image of device code."""

    arch: str
    # This is `machine` or `ir`.
    kind: str
    bytes: int
    # Images that are alternatives share a number, and a device needs one of them. An optional image has None.
    unit: int | None
    # This is the oldest driver that takes the image, if that is known.
    driver: str = ""


class Lookup(NamedTuple):
    """How a project that uses an installed library finds its own copy of something that the library needs."""

    # These are the arguments of CMake's `find_package`. With no package, CMake asks pkg-config for `module`.
    package: str = ""
    version: str = ""
    components: tuple[str, ...] = ()
    # CMake's users link these. One that is no target there is looked for as a library, by its last name.
    targets: tuple[str, ...] = ()
    # pkg-config's users require this module or, with none, link the libraries of these names.
    module: str = ""
    libs: tuple[str, ...] = ()
    # With no package and no module, CMake looks for the directory that has this header.
    header: str = ""
    # If this is true, a process cannot mix two major versions. The user's copy then wins over a bundle's.
    is_exclusive: bool = False


class Inherited(NamedTuple):
    """What a pack takes over from a CMake project that builds an mcpy package as a part of itself."""

    # These variables of the environment name the project's compilers and give its flags.
    env: Mapping[str, str] = {}
    # If the project has chosen architectures for the pack's backend, these are they.
    archs: tuple[str, ...] = ()
    # This is true if `env` names a compiler, which then takes the place of a pinned toolkit.
    names_compiler: bool = False


class Image(NamedTuple):
    """One image of device code, as `MachineCode.images` finds it."""

    arch: str
    # It takes so many bytes of its file, where it may be compressed.
    stored: int
    # This returns the image, uncompressed. It may be called only until the next image is asked for.
    read: Callable[[], bytes]
    # If its kernels cannot be read, this says why. With no `stored` bytes either, the code is elsewhere.
    problem: str = ""
    # This is true for relocatable code that its file holds beside the result of linking it.
    is_input: bool = False
    # This is true for the host's data that only may hold device code. Its size does not count as such.
    is_data: bool = False


class Kernel(NamedTuple):
    """One kernel of an image."""

    symbol: str
    # `name` is for people. `key` is the same without what says which file the kernel is in.
    name: str
    key: str
    bytes: int
    # These are the figures of `mcpy inspect --kernels`. One that only a `Listing` can tell is None.
    resources: Mapping[str, int | None] = {}
    # Two kernels are the same if both of these are equal, and differ if only `surroundings` is. Otherwise
    # their listings decide.
    digest: str = ""
    surroundings: str = ""
    # This is false for a function or a variable that only other objects may use.
    is_entry: bool = True


class Listing(NamedTuple):
    """A kernel's instructions and constants, with those of the functions that it calls."""

    lines: Sequence[str]
    # This is equal for two kernels that differ only in their names and addresses.
    digest: str
    # The kernel may read these constants too, although it does not seem to. Each comes with its digest.
    may_read: Mapping[str, str] = {}
    resources: Mapping[str, int | None] = {}
    # If some of its numbers may be addresses, these are a digest without them, and one of where things lie.
    outline: str = ""
    layout: str = ""
