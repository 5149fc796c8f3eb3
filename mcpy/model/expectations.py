"""What a test must do to pass, as its `expect` says."""

from collections.abc import Sequence

from mcpy.base.values import Value

SKIP_STATUS = 77
# In place of a number, these stand for every exit status, and for every one but 0.
ANY, FAILURE = "any", "failure"


class Expectation(Value):
    status: int | str = 0
    # The output must match the first of these patterns, and must not match the second.
    output: str = ""
    no_output: str = ""
    # Each is an exit status that skips the test, or a pattern of output that does.
    skip: Sequence[int | str] = (SKIP_STATUS,)

    @property
    def skip_statuses(self) -> list[int]:
        return [sign for sign in self.skip if isinstance(sign, int) and sign != self.status]

    @property
    def skip_patterns(self) -> list[str]:
        return [sign for sign in self.skip if isinstance(sign, str)]

    @property
    def patterns(self) -> list[str]:
        return [pattern for pattern in (self.output, self.no_output, *self.skip_patterns) if pattern]

    def allows(self, status: int) -> bool:
        return self.status in (ANY, status) or (self.status == FAILURE and status != 0)
