"""The two sides of the decision: what the last build recorded, and how the disk differs from that now."""

from mcpy.base.values import Value
from mcpy.cfamily.shadowing import DirListings

# Why an action may have to run: a kind from `decide.reasons`, then its details.
Reason = tuple[str, ...]
# The actions that may have to run, by key. An action with an empty list of reasons is pending too.
Pending = dict[str, list[Reason]]


class Ledger(Value):
    """The state of one build directory, as the last build recorded it."""

    # A stamp for each file that the build's commands read, and that none of them writes.
    sources: dict[str, int]
    # A stamp for each file that the commands write. It is ABSENT until the file is written.
    outputs: dict[str, int]
    pending: Pending
    # The goals that are up to date, by alias.
    fresh: list[str]
    # By action key, the files that the action turned out to depend on, and that ninja does not know of.
    discovered: dict[str, list[str]]

    # The next five fields are for `cfamily.shadowing`. This one has every file that a depfile has listed.
    included: list[str]
    # The included files that may look for files which no depfile lists, as with `__has_include`, each with
    # the names that it looks for.
    asked: dict[str, list[str]]
    # The sources that have changed since they were last searched for such names.
    edited: list[str]
    # The directories that compilers are told to search.
    search: list[str]
    # All the directories where a new header could matter.
    directories: DirListings

    # The project's directory. Compilers record their directory, so their outputs are valid only there.
    root: str = ""
    # The stamp of the planner's graph, when the ledger last took a snapshot of it, and of that snapshot.
    plan_stamp: int = 0
    snapshot_stamp: int = 0
    # The stamps of ninja's two logs. Then the inode of its depfile log, and how many bytes have been read.
    log_stamps: tuple[int, ...] = ()
    deps_read: tuple[int, int] = (0, 0)
    # When ninja started, if that run is not recorded yet. Otherwise it is 0.
    running_since: int = 0
    recorded_at: int = 0


def empty_ledger() -> Ledger:
    return Ledger(
        sources={},
        outputs={},
        pending={},
        fresh=[],
        discovered={},
        included=[],
        asked={},
        search=[],
        directories={},
        edited=[],
    )


class Changes(Value):
    # The sources that differ from the ledger, with their stamps now.
    sources: dict[str, int]
    # The changed sources that are dated no later than the last build. ninja goes by times, and would miss
    # them.
    back_dated: set[str]
    # The outputs that are not as their commands left them.
    damaged: set[str]
    # The watched directories whose stamps differ.
    directories: list[str]


class LastRun(Value):
    """The record of the last build that had work to do, for `mcpy why`."""

    # When the build ended, by the file system's clock.
    at: int
    # Each action's label and reasons, by key.
    ran: dict[str, tuple[str, list[Reason]]]
    # The labels of the compiles that generated no code, each with the reason. Then the labels of those that
    # generated code, but gave the same object as before.
    reused: dict[str, str]
    same: list[str]
    # The labels of the compiles that reused some of their steps, each with the names of those.
    reused_steps: dict[str, str]
    failed: bool


def is_settled(ledger: Ledger, changes: Changes, goals: list[str]) -> bool:
    """Whether nothing has changed and the goals were up to date. This common case needs no graph."""
    return not (changes.sources or changes.damaged or changes.directories) and set(goals) <= set(ledger.fresh)
