"""The `cuda` table of a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from mcpy.api import Unit


@dataclass(frozen=True)
class Options:
    compiler: Literal["nvcc", "clang"] = "nvcc"
    flags: tuple[str, ...] = ()
    host_flags: tuple[str, ...] = ()
    # These flags go to the device link.
    link_flags: tuple[str, ...] = ()
    standard: str | None = None
    rdc: bool = False
    # If this is unset, the profile's `lto` decides, but only for code that has `rdc`.
    lto: bool | None = None
    # The relocatable code in the foreign archives of these names joins the device link.
    rdc_libs: tuple[str, ...] = ()
    runtime: Literal["static", "shared"] | None = None
    sealed: bool = False
    compress: Literal["none", "speed", "balance", "size", "default"] | None = None
    emit: Literal["object", "ptx", "cubin", "fatbin", "optixir"] = "object"
    embed: bool = False
    budget: Mapping[Literal["registers", "spill_bytes", "stack_bytes", "shared_bytes"], int] = field(
        default_factory=dict
    )


def is_relocatable(unit: Unit) -> bool:
    return bool(unit.options.rdc or unit.options.lto)


def uses_lto(unit: Unit) -> bool:
    return bool(unit.options.rdc and unit.profile.lto if unit.options.lto is None else unit.options.lto)
