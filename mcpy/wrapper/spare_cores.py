"""The cores that one compile may use beyond its own, once fewer compiles remain than could run at once."""

from mcpy.platform import jobserver
from mcpy.wrapper import journal
from mcpy.wrapper.config import Workload


def share(workload: Workload) -> int:
    """Return how many cores each of the remaining compiles may use now."""
    remaining = max(1, workload.count - journal.count(workload.journal))
    return max(1, workload.width // remaining)


class SpareCores:
    """Under a job server, each core beyond the first also takes one of its tokens."""

    def __init__(self, workload: Workload, *, is_alone: bool) -> None:
        """`is_alone` is for a compile that is running again after it ran out of memory."""
        self._is_alone = is_alone
        self._workload, self._server = workload, jobserver.address()
        self._tokens: list[bytes] = []

    def grow_to(self, count: int) -> bool:
        """Ask for one more core, to make `count` in all. Return whether it may be used."""
        if count == 1:
            return True
        if self._is_alone or count > share(self._workload):
            return False
        if not self._server:
            return True
        if token := jobserver.take_token(self._server):
            self._tokens.append(token)
        return bool(token)

    def shrink_to(self, count: int) -> None:
        while len(self._tokens) > max(0, count - 1):
            jobserver.return_token(self._server, self._tokens.pop())
