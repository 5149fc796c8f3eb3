"""Everything that mcpy prints, as text or as JSON."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from mcpy.messages import Diagnostic

_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "good": "1;32", "strong": "1"}


class Terminal:
    def __init__(self) -> None:
        self.json = False
        self.quiet = False
        self.fields: dict[str, object] = {}
        self._diagnostics: list[Diagnostic] = []
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._live and not os.environ.get("NO_COLOR")
        self._progress_shown = False

    def paint(self, style: str, text: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if self._colour else text

    def result(self, text: str) -> None:
        """A line of the answer. JSON has the answer in `fields` instead."""
        if text and not self.json:
            self._clear_progress()
            print(text, flush=True)

    def say(self, text: str) -> None:
        self._clear_progress()
        print(text, file=sys.stderr, flush=True)

    def status(self, verb: str, text: str) -> None:
        if not self.quiet:
            self.say(f"{self.paint('good', verb)} {text}")

    def progress(self, text: str, *, piped: bool = True) -> None:
        """A line that the next one replaces. With `piped`, it is printed off a terminal too."""
        if self.quiet:
            return
        if self._live:
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            print(f"\r{text[:width]}\x1b[K", end="", file=sys.stderr, flush=True)
            self._progress_shown = True
        elif piped:
            self.say(text)

    def tool_output(self, line: str) -> None:
        """A line from a compiler. Colouring it here keeps the commands the same on and off a terminal."""
        if self._colour:
            import re

            if found := re.match(r"(.*?)\b((?:fatal )?(error|warning|note)\b[ #\w-]{0,12}:)(.*)", line):
                line = self.paint("strong", found[1]) + self.paint(found[3], found[2]) + found[4]
            elif found := re.fullmatch(r"([ |]*)([~ ]*\^[~ ]*)", line):
                line = found[1] + self.paint("good", found[2])
        self.say(line)

    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        for each in diagnostics:
            if each in self._diagnostics:
                continue
            self._diagnostics.append(each)
            if not self.json and not (self.quiet and each["severity"] == "note"):
                label = self.paint(each["severity"], f"{each['severity']}[{each['code']}]")
                self.say(f"{label}: {each['message']}")

    def finish(self, status: int) -> None:
        self._clear_progress()
        if self.json:
            import json

            print(json.dumps({"ok": status == 0, "diagnostics": self._diagnostics, **self.fields}))

    def _clear_progress(self) -> None:
        if self._progress_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._progress_shown = False
