"""Writing TOML as a person would: dotted keys, inline tables, and long lists wrapped."""

from __future__ import annotations

import json
import re
from typing import Any

_WIDTH = 110

Table = dict[str, Any]


def table_text(name: str, table: Table) -> str:
    return "".join([f"[{name}]\n", *(f"{_line(key, value)}\n" for key, value in table.items())])


def _line(key: str, value: object) -> str:
    text = f"{key} = {_value(value)}"
    if len(text) <= _WIDTH or not isinstance(value, list):
        return text
    rows = [""]
    for element in value:
        word = f"{_value(element)},"
        if rows[-1] and (
            len(rows[-1]) + len(word) + 5 > _WIDTH or isinstance(element, dict) or rows[-1][0] == "{"
        ):
            rows.append("")
        rows[-1] = f"{rows[-1]} {word}".lstrip()
    return "\n".join([f"{key} = [", *(f"    {row}" for row in rows), "]"])


def _value(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(
                f"{key if '.' in key else key_text(key)} = {_value(item)}" for key, item in value.items()
            )
            + " }"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, str) and re.search(r'["\\]', value) and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)


def key_text(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)
