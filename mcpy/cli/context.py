"""The state that click hands to each verb, and the click groups that hold the verbs."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from typing import Any

import click

from mcpy.base import layout
from mcpy.base.errors import Error, suggest
from mcpy.base.reporting import Result
from mcpy.cli import flags, invocation
from mcpy.cli.invocation import Invocation
from mcpy.cli.terminal import Terminal
from mcpy.model.request import Request

_GROUPS = {
    "Start here": ("new", "build", "run", "test", "doctor"),
    "Moving in and shipping": ("init", "export", "install", "clean"),
    "Dependencies and toolkits": ("add", "remove", "search", "tree", "update", "fetch", "toolkit"),
    "Looking at code": ("check", "lint", "show", "inspect", "diff"),
    "Asking about a build": ("plan", "why", "graph", "explain"),
}


@dataclass
class CommandLine:
    words: list[str]
    # The arguments after `--`.
    passed_on: list[str]
    terminal: Terminal
    # The directory of a -C that comes before the verb.
    directory: str = "."

    def begin(self, values: dict[str, Any]) -> str:
        """Apply the flags that every verb has, and return the directory to start from."""
        if self.passed_on and click.get_current_context().info_name not in ("run", "test", "init"):
            raise click.UsageError("only `run`, `test` and `init` take arguments after `--`")
        self.terminal.structured, self.terminal.quiet = values["format"] == "json", values["quiet"]
        return os.path.abspath(os.path.join(self.directory, values["directory"] or "."))

    def request(self, values: dict[str, Any]) -> Request:
        return flags.request(values, self.begin(values))

    def perform(self, verb: str, names: list[str], values: dict[str, Any]) -> Result:
        """Run `build`, `run` or `test`, and cache the parsed command line so that a repeat skips click."""
        parsed = Invocation(
            verb=verb,
            start=self.begin(values),
            request=self.request(values),
            options=flags.options(values),
            names=names,
            json=self.terminal.structured,
            quiet=self.terminal.quiet,
        )
        if values["watch"]:
            from mcpy.verbs.watch import watch

            words = [word for word in self.words if word != "--watch"]
            words += [f"--target-dir={layout.chosen_target()}"] if layout.chosen_target() else []
            return watch(parsed.request, [*words, "--", *self.passed_on], self.terminal)
        try:
            return parsed.perform(self.passed_on, self.terminal)
        finally:
            with contextlib.suppress(OSError, Error):  # The cache only saves time.
                invocation.keep(self.words, parsed)


class Verbs(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            raise Error("usage", f"there is no verb `{cmd_name}`", help=suggest(cmd_name, self.commands))
        return super().get_command(ctx, cmd_name)


class GroupedVerbs(Verbs):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:<7}", self.commands[name].get_short_help_str(100)) for name in names]
                )
