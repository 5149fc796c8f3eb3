"""An installer's config settings, which are the flags of `mcpy build`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import click

from mcpy.base.errors import Error, suggest
from mcpy.cli import commands, flags
from mcpy.model.request import Options, Request

_LOCAL_VERSION = "local-version"
# The installer has already fixed the project's directory and the output format, and builds only once.
_NOT_SETTINGS = ("directory", "format", "target_dir", "watch")
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


class ConfigSettings(NamedTuple):
    flags: list[str]
    local_version: str

    @property
    def is_labelled_by_the_build(self) -> bool:
        return self.local_version == "auto"


def read_settings(written: Mapping[str, str | list[str]]) -> ConfigSettings:
    options = {
        name.lstrip("-"): option
        for option in commands.build.params
        if isinstance(option, click.Option) and option.name not in _NOT_SETTINGS
        for name in option.opts
    }
    words, local = [], ""
    for key, values in written.items():
        name = key.lstrip("-").replace("_", "-")
        for value in map(str, values if isinstance(values, list) else [values]):
            if name == _LOCAL_VERSION:
                local = value.removeprefix("+")
            elif name not in options:
                help = suggest(name, [*options, _LOCAL_VERSION])
                raise Error("usage", f"there is no config setting `{key}`", help=help)
            elif not options[name].is_flag:
                words += [options[name].opts[-1], value]
            elif value.lower() not in _BOOLEANS:
                raise Error("usage", f"the config setting `{key}` is `{value}`", help="write true or false")
            elif _BOOLEANS[value.lower()]:
                words.append(options[name].opts[-1])
    return ConfigSettings(words, local)


def parse(words: Sequence[str], purpose: str) -> tuple[Request, Options]:
    """Parse `words` as the flags of `mcpy build`, but with the release profile as the default."""
    try:
        values = commands.build.make_context("build", list(words)).params
        values["profile"] = values["profile"] or "release"
        values["jobs"] = values["jobs"] or _most_jobs()
        return flags.request(values, os.getcwd()).replace(purpose=purpose), flags.options(values)
    except click.UsageError as error:
        raise Error("usage", error.format_message(), help="see `mcpy build --help`") from None


def _most_jobs() -> int | None:
    """Return the limit in MAX_JOBS, which is how the users of Python's extension builders set one."""
    text = os.environ.get("MAX_JOBS", "").strip() or "0"
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise Error("environment-invalid", f"$MAX_JOBS is `{text}`", help="set it to a number, or unset it")
    return int(text) or None
