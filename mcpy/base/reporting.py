"""How a verb speaks: to a `Reporter` while it works, and with a `Result` when it is done."""

from collections.abc import Iterable

from mcpy.base.errors import Diagnostic, as_error
from mcpy.base.values import Value


class Result(Value):
    """What a verb returns. The terminal shows either its `fields`, as JSON, or its `lines`."""

    def fields(self) -> dict[str, object]:
        return {}

    def lines(self) -> Iterable[str]:
        return ()

    def diagnostics(self) -> Iterable[Diagnostic]:
        """Those that belong after the lines."""
        return ()

    def exit_status(self) -> int:
        return 0


class KeptOnFailure:
    """In `with KeptOnFailure(result)`, an error takes that result's fields along, for the JSON answer."""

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
    """Hears of work in progress. This one only keeps the diagnostics; the terminal shows everything."""

    # Whether a program reads the answer. Stdout is then kept for it, and an error must be complete in itself.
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
        """Called once for each."""

    def say(self, text: str) -> None:
        """A line that even a quiet run shows."""

    def status(self, verb: str, text: str) -> None:
        """A step that has begun or ended."""

    def progress(self, text: str, *, piped: bool = True) -> None:
        """A line that the next one replaces. With `piped`, it is printed off a terminal too."""

    def tool_output(self, line: str) -> None:
        """A line from a compiler."""

    def test_ended(self, line: str, *, passed: bool) -> None:
        """A test's verdict, which should not wait for the other tests."""
