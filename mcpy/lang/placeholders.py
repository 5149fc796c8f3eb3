"""The expansion of `${name}` in the text of a manifest."""

import re
from collections.abc import Callable

from mcpy.base.errors import Error

_PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")


def expand(text: str, lookup: Callable[[str], str | list[str]]) -> list[str]:
    """Expand `text` into one word or, if it is only a placeholder for a list, into that list's words."""
    if "${" not in text:
        return [text]

    def substitute(found: re.Match[str]) -> str:
        if found[1] is None:
            return "${"
        if not found[2]:
            raise Error(
                "manifest-invalid", f"`{found[0][:40]}` is never closed", help="`$${` is a literal `${`"
            )
        value = lookup(found[1])
        if isinstance(value, str):
            return value
        if len(value) == 1:
            return value[0]
        raise Error(
            "manifest-invalid",
            f"`{found[0]}` is a list of {len(value)}, and cannot be part of `{text[:80]}`",
            help="give it an element of its own",
        )

    if (whole := _PLACEHOLDER.fullmatch(text)) and whole[2]:
        value = lookup(whole[1])
        return [value] if isinstance(value, str) else value
    return [_PLACEHOLDER.sub(substitute, text)]


def escape(text: str) -> str:
    return text.replace("${", "$${")
