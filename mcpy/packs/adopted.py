"""What a pack makes of another build tool's words, for `mcpy init`."""

from typing import NamedTuple

# A manifest's dotted key, and its value. A tuple has words that belong together in that key's list.
Setting = tuple[str, str | bool | tuple[str, ...]]


class Adopted(NamedTuple):
    """The words are of one `kind`: a compile's, by CMake's name for its language; a `link`'s; an `include`
    directory; or the name of a `header` that a source includes.

    Each pack in turn takes what it knows, and the host pack is last. One that takes a whole compile gives its
    name as the `rule`. It may give an `accel`, and a `standard` or `c_standard` besides the flag for that.
    """

    settings: list[Setting]
    rest: list[str]
