"""The public API: everything that a rule pack or a build program may import from mcpy."""

from mcpy.base.errors import Error
from mcpy.binaries.archives import objects_in
from mcpy.binaries.span import Span
from mcpy.lang.accel import Backend
from mcpy.machine.findings import Device
from mcpy.machine.tools import Tool
from mcpy.manifest.profiles import Profile
from mcpy.manifest.settings import Settings
from mcpy.model.solutions import Variant
from mcpy.model.toolkits import Recipe
from mcpy.packs.capabilities import (
    CMakeScripts,
    CMakeUsers,
    Install,
    MachineCode,
    PythonPackages,
    Substitutes,
)
from mcpy.packs.command_words import ArgFile, File, Launch, Modules, Output, Precompile, Reuse, Word
from mcpy.packs.hook_results import (
    Adopted,
    BuiltFor,
    Code,
    Distribution,
    Image,
    Inherited,
    Kernel,
    Listing,
    Lookup,
    Published,
    Setting,
    StableAbi,
    StubGenerator,
)
from mcpy.packs.pack import Context, Pack
from mcpy.packs.probe import Probe
from mcpy.packs.units import Library, Link, Unit

__all__ = [
    "Adopted",
    "ArgFile",
    "Backend",
    "BuiltFor",
    "CMakeScripts",
    "CMakeUsers",
    "Code",
    "Context",
    "Device",
    "Distribution",
    "Error",
    "File",
    "Image",
    "Inherited",
    "Install",
    "Kernel",
    "Launch",
    "Library",
    "Link",
    "Listing",
    "Lookup",
    "MachineCode",
    "Modules",
    "Output",
    "Pack",
    "Precompile",
    "Probe",
    "Profile",
    "Published",
    "PythonPackages",
    "Recipe",
    "Reuse",
    "Setting",
    "Settings",
    "Span",
    "StableAbi",
    "StubGenerator",
    "Substitutes",
    "Tool",
    "Unit",
    "Variant",
    "Word",
    "objects_in",
]
