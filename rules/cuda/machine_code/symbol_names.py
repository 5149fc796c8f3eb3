"""The names of CUDA's kernels and variables, without the parts that change from build to build."""

from __future__ import annotations

import re
from collections.abc import Collection

from mcpy_rules.kit import identity

from ..resources import without_module

# The compiler numbers its own constants, such as strings, and the variables that it moves out of a function.
_NUMBERED = re.compile(r"\$str|__unnamed_|__T\d|\$_|.*\.const_opt\.|_param$|__const_|__constant_")


def of(symbols: Collection[str]) -> dict[str, identity.Name]:
    names = dict(zip(symbols, identity.names(map(without_module, symbols)), strict=True))
    return {
        symbol: identity.Name(name.readable, "") if _NUMBERED.match(without_module(symbol)) else name
        for symbol, name in names.items()
    }
