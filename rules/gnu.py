"""The flags that gcc spells, and most other compilers with it."""

from mcpy.api import Unit


def defines(unit: Unit) -> list[str]:
    return [f"-D{define}" for define in unit.settings.defines]


def includes(unit: Unit) -> list[str]:
    words = [f"-I{directory}" for directory in unit.settings.include_dirs]
    return words + [
        word for directory in unit.settings.system_include_dirs for word in ("-isystem", directory)
    ]


def host_pass(unit: Unit) -> list[str]:
    """What reaches the host pass of a device compiler. LTO does not: objects would clash over their images."""
    profile = unit.profile
    words = [f"-O{profile.opt}", *["-g"] * profile.debug, *["-fPIC"] * unit.pic]
    return [*words, *(f"-fsanitize={name}" for name in profile.sanitize), *unit.settings.host_flags]


def depfile_and_object(unit: Unit) -> list[str]:
    return ["-MD", "-MF", unit.depfile, "-c", unit.source, "-o", unit.object]
