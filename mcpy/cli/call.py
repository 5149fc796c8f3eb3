"""One command line, on its way from click to a verb."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from typing import Any

import click

from mcpy.cli import flags
from mcpy.errors import Error, suggest
from mcpy.messages import Invocation
from mcpy.run import verbs
from mcpy.terminal import Terminal


@dataclass
class Call:
    words: list[str]
    passed_on: list[str]
    terminal: Terminal
    start: str = "."

    def begin(self, values: dict[str, Any]) -> str:
        """Apply the flags that every verb has, and return the directory to start from."""
        if self.passed_on and click.get_current_context().info_name != "run":
            raise click.UsageError("only `run` takes arguments after `--`")
        self.terminal.json, self.terminal.quiet = values["format"] == "json", values["quiet"]
        return os.path.abspath(os.path.join(self.start, values["directory"] or "."))

    def perform(self, verb: str, names: list[str], values: dict[str, Any]) -> int:
        return verbs.perform(self.invocation(verb, names, values), self.passed_on, self.terminal, self.words)

    def invocation(self, verb: str, names: list[str], values: dict[str, Any]) -> Invocation:
        try:
            runner = shlex.split(values["runner"]) if values.get("runner") else None
        except ValueError as error:
            raise click.UsageError(f"--runner: {error}") from None
        return {
            "verb": verb,
            "start": self.begin(values),
            "request": flags.request(values),
            "names": names,
            "jobs": values["jobs"],
            "keep_going": values["keep_going"],
            "verbose": values["verbose"],
            "quiet": values["quiet"],
            "json": self.terminal.json,
            "no_skip": values.get("no_skip", False),
            "junit": values.get("junit") and os.path.abspath(values["junit"]),
            "runner": runner,
            "launcher": values["launcher"],
            "timings": values.get("timings", False),
        }


class Verbs(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            raise Error("usage", f"there is no verb `{cmd_name}`", help=suggest(cmd_name, self.commands))
        return super().get_command(ctx, cmd_name)
