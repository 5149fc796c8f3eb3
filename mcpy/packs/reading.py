"""The device code that a pack finds in a built file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Code:
    """One image of device code."""

    arch: str
    # `machine` or `ir`.
    kind: str
    bytes: int
    # Images that are alternatives share a number, and a device needs one of them. None if none is needed.
    unit: int | None
    # The oldest driver that takes it, if that is known.
    driver: str = ""
