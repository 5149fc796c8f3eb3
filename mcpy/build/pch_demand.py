"""Choose the sources of a build whose leading includes are worth precompiling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from mcpy.decide import reasons
from mcpy.decide.ledger import Pending
from mcpy.model.graph import Action

# Precompiling takes about as long as three readings. It repays once this many sources are left to use it.
_LEAST_USERS = 5
# When more sources than this have changed at once, a checkout has changed them, and they will now rest.
_MOST_EDITED = 2


def wanted(compiles: Sequence[Action], pending: Pending, jobs: int) -> dict[str, int]:
    """Return, by source, how many of its leading includes to precompile."""
    able = [action for action in compiles if action.command.options.pch]
    if not able:
        return {}
    from mcpy.cfamily import leading_includes

    includes = {
        action.key: tuple(leading_includes.of(action.inputs[0], action.command.words).includes)
        for action in able
    }
    counts = {}
    # While a header is being made, each other job goes through about three sources without it.
    least_sharing = _LEAST_USERS + 3 * (jobs - 1)
    for count in range(max(map(len, includes.values())), 0, -1):
        sharing = defaultdict(list)
        for action in able:
            if action.inputs[0] not in counts and len(includes[action.key]) >= count:
                sharing[action.command.options.pch, includes[action.key][:count]].append(action.inputs[0])
        for sources in sharing.values():
            counts.update(dict.fromkeys(sources if len(sources) >= least_sharing else (), count))

    edited = [action for action in able if (reasons.CHANGED, action.inputs[0]) in pending[action.key]]
    if len(edited) <= _MOST_EDITED:
        counts.update({action.inputs[0]: len(includes[action.key]) for action in edited})
    return counts
