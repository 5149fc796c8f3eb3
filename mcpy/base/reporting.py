"""The output of a verb: it tells a `Reporter` of its progress, and returns a `Result` when it is done."""

from collections.abc import Iterable

from mcpy.base.errors import Diagnostic, as_error
from mcpy.base.values import Value


class Result(Value):
    """The return value of a verb. The terminal shows either its `fields`, as JSON, or its `lines`."""

    def fields(self) -> dict[str, object]:
        return {}

    def lines(self) -> Iterable[str]:
        return ()

    def diagnostics(self) -> Iterable[Diagnostic]:
        """Return the diagnostics to show after the lines."""
        return ()

    def exit_status(self) -> int:
        return 0


class FieldsOnError:
    """A context manager that adds a result's fields to any error raised in it, for the JSON output."""

    def __init__(self, result: Result) -> None:
        self._result = result

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if isinstance(raised, (Exception, KeyboardInterrupt)):
            error = as_error(raised)
            error.fields = {**self._result.fields(), **error.fields}
            raise error from None


class Reporter:
    """A receiver of progress reports. This base class only keeps diagnostics; the terminal shows all."""

    # This is true if a program reads the output. Stdout is then reserved, and errors must stand alone.
    structured = False

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._reported: set[tuple[str, ...]] = set()

    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            if (fields := tuple(diagnostic.values())) not in self._reported:
                self._reported.add(fields)
                self.diagnostics.append(diagnostic)
                self.show_diagnostic(diagnostic)

    def show_diagnostic(self, diagnostic: Diagnostic) -> None:
        """Show a diagnostic. `report` calls this once for each distinct diagnostic."""

    def say(self, text: str) -> None:
        """Show a line, even in a quiet run."""

    def status(self, verb: str, text: str) -> None:
        """Show that a step has begun or ended."""

    def progress(self, text: str, *, piped: bool = True) -> None:
        """Show a line that the next one replaces. With `piped`, print it even if there is no terminal."""

    def tool_output(self, line: str) -> None:
        """Show a line of a compiler's output."""

    def test_ended(self, line: str, *, passed: bool) -> None:
        """Show a test's verdict at once, without waiting for the other tests."""
