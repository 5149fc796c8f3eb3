"""The reasons for which an action runs, and their wording for users."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence

from mcpy.decide.ledger import Reason
from mcpy.model.graph import Action, Command

# These are the kinds of reason. A comment gives the kind's meaning, or the details that follow it.
FIRST = "first"  # The directory had no graph before.
NEW = "new"  # The last graph lacked the action.
COMMAND = "command"  # The words that the action's command has lost, and those that it has gained.
INPUTS = "inputs"  # The action's list of inputs differs.
CHANGED = "changed"  # The path of a changed file that the action reads.
DAMAGED = "damaged"  # The path of an output that was deleted or altered.
UPSTREAM = "upstream"  # The key of a pending action whose output this action reads.


def difference(before: Action, now: Action) -> list[Reason]:
    """Return the reasons to run an action that differs from its form in the last graph."""
    old, new = _comparable_words(before.command), _comparable_words(now.command)
    if old != new:
        return [(COMMAND, _missing_from(new, old), _missing_from(old, new))]
    return [(INPUTS,)] if before.inputs != now.inputs else []


def root_causes(
    ran: Mapping[str, tuple[str, Sequence[Reason]]], is_tool: Callable[[str], bool]
) -> dict[str, list[str]]:
    """Map each cause, in words, to the labels of the actions that it made run. The widest comes first.

    `ran` has each action's label and reasons by key, with every action after those that it needs.
    """
    causes_of: dict[str, list[str]] = {}
    labels_of: dict[str, list[str]] = {}
    for key, (label, reasons) in ran.items():
        upstream = [reason[1] for reason in reasons if reason[0] == UPSTREAM]
        inherited = [cause for upstream_key in upstream for cause in causes_of.get(upstream_key, ())]
        if any(reason[0] in (FIRST, NEW) for reason in reasons):
            reasons = reasons[:1]
        # A new object changes the link's inputs, but the object is the cause.
        implied = (UPSTREAM, INPUTS) if inherited else (UPSTREAM,)
        own = [_in_words(reason, label, is_tool) for reason in reasons if reason[0] not in implied]
        causes_of[key] = list(dict.fromkeys([*own, *inherited])) or ["an earlier change was not yet built"]
        for cause in causes_of[key]:
            labels_of.setdefault(cause, []).append(label)
    return dict(sorted(labels_of.items(), key=lambda pair: -len(pair[1])))


def _in_words(reason: Reason, label: str, is_tool: Callable[[str], bool]) -> str:
    kind, *details = reason
    if kind == COMMAND:
        lost, gained = details
        if lost and gained:
            return f"a command changed from {lost} to {gained}"
        if lost or gained:
            return f"a command lost {lost}" if lost else f"a command gained {gained}"
        return "flags changed order"
    if kind == CHANGED:
        return f"the tool {details[0]} changed" if is_tool(details[0]) else f"{details[0]} changed"
    if kind == DAMAGED:
        return f"{details[0]} was deleted or altered"
    if kind == INPUTS:
        return f"the inputs of {label} changed"
    return f"{label} is new" if kind == NEW else "nothing had been built here"


def _comparable_words(command: Command) -> list[str]:
    """Return a command's variables and words, less its long list of files, which are among the inputs."""
    start, end, _ = command.response_file or (0, 0, ())
    return [*map("=".join, command.env), *command.words[:start], *command.words[end:]]


def _missing_from(words: Sequence[str], others: Sequence[str]) -> str:
    known = set(words)
    return shlex.join(word for word in others if word not in known).replace("\0", "")
