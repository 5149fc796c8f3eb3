"""The one place that prints: progress while a verb works, and then its result, as text or as JSON."""

import os
import sys

from mcpy.base.errors import Diagnostic, Error
from mcpy.base.reporting import Reporter, Result
from mcpy.cli.streams import Stream

_BROKEN_PIPE = 141
_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "good": "1;32", "strong": "1"}


class Terminal(Reporter):
    def __init__(self) -> None:
        super().__init__()
        self.quiet = False
        self._out, self._err = Stream("stdout"), Stream("stderr")
        self._is_interactive = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._is_interactive and not os.environ.get("NO_COLOR")
        self._progress_shown = False

    def show(self, result: Result) -> int:
        """Print `result`, and return the exit status."""
        if not self.structured:
            self._write_stdout("\n".join(result.lines()))
        self.report(result.diagnostics())
        return self._finish(result.exit_status(), result.fields() if self.structured else {})

    def show_failure(self, error: Error) -> int:
        self.report([error.diagnostic()])
        return self._finish(error.status, error.fields)

    def show_diagnostic(self, diagnostic: Diagnostic) -> None:
        severity = diagnostic["severity"]
        if not self.structured and not (self.quiet and severity == "note"):
            label = self._paint(severity, f"{severity}[{diagnostic['code']}]")
            self.say(f"{label}: {diagnostic['message']}")

    def say(self, text: str) -> None:
        self._clear_progress()
        self._err.write(text + "\n")

    def status(self, verb: str, text: str) -> None:
        if not self.quiet:
            self.say(f"{self._paint('good', verb)} {text}")

    def progress(self, text: str, *, piped: bool = True) -> None:
        if self.quiet:
            return
        if self._is_interactive:
            self._err.write(f"\r{text[: _columns() - 1]}\x1b[K")
            self._progress_shown = True
        elif piped:
            self.say(text)

    def tool_output(self, line: str) -> None:
        # mcpy colours the output itself, so that the commands are the same on and off a terminal.
        if self._colour:
            import re

            if found := re.match(r"(.*?)\b((?:fatal )?(error|warning|note)\b[ #\w-]{0,12}:)(.*)", line):
                line = self._paint("strong", found[1]) + self._paint(found[3], found[2]) + found[4]
            elif found := re.fullmatch(r"([ |]*)([~ ]*\^[~ ]*)", line):
                line = found[1] + self._paint("good", found[2])
        self.say(line)

    def test_ended(self, line: str, *, passed: bool) -> None:
        if not self.structured and not (passed and self.quiet):
            self._write_stdout(line)

    def _finish(self, status: int, fields: dict[str, object]) -> int:
        self._clear_progress()
        if self.structured:
            import json

            self._write_stdout(json.dumps({"ok": status == 0, "diagnostics": self.diagnostics, **fields}))
        for stream in (self._out, self._err):
            stream.write("")  # Flushes what others have printed.
        # Lost progress does not change the exit status, but a result that did not reach stdout does.
        if isinstance(self._out.failure, BrokenPipeError):
            return status or _BROKEN_PIPE
        if self._out.failure:
            self.structured = False
            problem = f"the answer could not be written to stdout: {self._out.failure.strerror}"
            self.report(
                [Error("io", problem, help="send it somewhere else, or free some space").diagnostic()]
            )
            return status or 1
        return status

    def _write_stdout(self, text: str) -> None:
        if text:
            self._clear_progress()
            self._out.write(text + "\n")

    def _paint(self, style: str, text: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if self._colour else text

    def _clear_progress(self) -> None:
        if self._progress_shown:
            self._err.write("\r\x1b[K")
            self._progress_shown = False


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except OSError:
        return 80  # The terminal has hung up.
