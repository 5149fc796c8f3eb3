"""The two sides of the decision: what the last build recorded, and how the disk differs from that now."""

from mcpy.base.values import Value
from mcpy.cfamily.shadowing import DirListings

# Why an action may have to run: a kind from `decide.reasons`, then its details.
Reason = tuple[str, ...]
# The actions that may have to run, by key. An action with an empty list of reasons is pending too.
Pending = dict[str, list[Reason]]


class Ledger(Value):
    """What is known of one build directory."""

    # A stamp for each file that its commands read, and that none of them writes.
    sources: dict[str, int]
    # A stamp for each file that they write. It is ABSENT until they do.
    outputs: dict[str, int]
    pending: Pending
    # The goals that are up to date, by alias.
    fresh: list[str]
    # By action, the files that it turned out to depend on, and that ninja does not know of.
    discovered: dict[str, list[str]]

    # For `cfamily.shadowing`. Every file that a depfile has listed:
    included: list[str]
    # Those that may look for files which no depfile lists, as with `__has_include`, each with the names:
    asked: dict[str, list[str]]
    # The sources that have changed since they were last searched for such names:
    edited: list[str]
    # The directories that compilers are told to search:
    search: list[str]
    # All the directories where a new header could matter:
    directories: DirListings

    # Where the project was. Compilers record their directory, so what they made holds only there.
    root: str = ""
    # The stamp of the planner's graph, when the ledger last took a snapshot of it, and of that snapshot.
    plan_stamp: int = 0
    snapshot_stamp: int = 0
    # The stamps of ninja's two logs; and the inode and size of its depfile log, as far as that has been read.
    log_stamps: tuple[int, ...] = ()
    deps_read: tuple[int, int] = (0, 0)
    # When ninja started, for as long as what it did is not recorded. Otherwise 0.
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
    # Those of them whose time is no later than the last build. ninja goes by times, and would miss them.
    back_dated: set[str]
    # The outputs that are not as their commands left them.
    damaged: set[str]
    # The watched directories whose stamps differ.
    directories: list[str]


class LastRun(Value):
    """What the last build that had anything to do did, for `mcpy why`."""

    # When it ended, by the file system's clock.
    at: int
    # Each action's label and reasons, by key.
    ran: dict[str, tuple[str, list[Reason]]]
    # By label: why compiles generated no code, and which did but gave the object that was there.
    reused: dict[str, str]
    same: list[str]
    failed: bool


def is_settled(ledger: Ledger, changes: Changes, goals: list[str]) -> bool:
    """The common case, which needs no graph: nothing differs, and the goals were up to date before."""
    return not (changes.sources or changes.damaged or changes.directories) and set(goals) <= set(ledger.fresh)
