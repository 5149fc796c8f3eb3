"""All that a rule pack, or a build program, may import from mcpy."""

from mcpy.errors import Error
from mcpy.findings import Device
from mcpy.graph.action import ArgFile, File, Launch, Output, Word
from mcpy.lang.accel import Backend
from mcpy.machine import Tool
from mcpy.manifest.profiles import Profile
from mcpy.manifest.settings import Settings
from mcpy.packs.pack import Library, Link, Pack, Unit
from mcpy.packs.probe import Probe
from mcpy.packs.reading import Code, Span
from mcpy.plan.context import Context
from mcpy.toolkits.part import Recipe

__all__ = [
    "ArgFile",
    "Backend",
    "Code",
    "Context",
    "Device",
    "Error",
    "File",
    "Launch",
    "Library",
    "Link",
    "Output",
    "Pack",
    "Probe",
    "Profile",
    "Recipe",
    "Settings",
    "Span",
    "Tool",
    "Unit",
    "Word",
]
