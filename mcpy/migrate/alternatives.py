"""How a manifest tells apart the configurations that it was imported from.

Each set of CMake's arguments is an alternative. It has a release configuration, and then a debug one.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mcpy.lang import accel as accels
from mcpy.lang.accel import Accel
from mcpy.migrate.found_project import FoundProject

PROFILES = ("release", "dev")
_IN_MANIFEST = ('profile = "release"', 'not(profile = "release")')
_IN_PYTHON = ('ctx.profile.name == "release"', 'ctx.profile.name != "release"')


class Alternative(NamedTuple):
    """The accel and features that select one alternative, and the `when` condition that tests for it."""

    accel: Accel
    features: list[str]
    condition: str


def choose(projects: Sequence[FoundProject], arguments: Sequence[Sequence[str]]) -> list[Alternative]:
    """Return how to select each alternative, given its release build.

    Their backends select them, if no two share a backend. Otherwise each but the first gets a feature.
    """
    found = [accels.parse(*dict.fromkeys(project.accels)) for project in projects]
    backends = [tuple(backend.name for backend in accel) or ("none",) for accel in found]
    if len({name for names in backends for name in names}) == sum(map(len, backends)):
        return [
            Alternative(accel, [], f'accelerator = "{names[0]}"')
            for accel, names in zip(found, backends, strict=True)
        ]
    features: list[str] = []
    for number, words in enumerate(arguments[1:], 2):
        added = [word for word in words if word not in arguments[0]]
        name = (
            re.sub(r"\W+", "-", re.sub(r"(?i)^-D|(:\w+)?=(on|true|1)$", "", "".join(added[:1])))
            .strip("-")
            .lower()
        )
        features.append(name[:60] if name and name not in features else f"configuration-{number}")
    tests = [f'feature = "{name}"' for name in features]
    others = [
        Alternative(accel, [name], test) for accel, name, test in zip(found[1:], features, tests, strict=True)
    ]
    return [Alternative(found[0], [], f"not({_any(tests)})"), *others]


def _any(conditions: Sequence[str]) -> str:
    return conditions[0] if len(conditions) == 1 else f"any({', '.join(conditions)})"


def _terms(configs: Collection[int], within: Collection[int]) -> list[tuple[int | None, int | None]]:
    """Return pairs of an alternative and a profile that together pick `configs` out. None stands for any."""
    for profile in range(len(PROFILES)):
        if set(configs) == {config for config in within if config % len(PROFILES) == profile}:
            return [(None, profile)]
    pairs = [divmod(config, len(PROFILES)) for config in sorted(configs)]
    partial = {config // len(PROFILES) for config in within if config not in configs}
    return list(dict.fromkeys((index, profile if index in partial else None) for index, profile in pairs))


def condition(chosen: Sequence[Alternative], configs: Collection[int], within: Collection[int]) -> str:
    """Return the `when` that holds for `configs`, and for no other of the configurations `within`."""
    terms = [
        [
            *([] if index is None else [chosen[index].condition]),
            *([] if profile is None else [_IN_MANIFEST[profile]]),
        ]
        for index, profile in _terms(configs, within)
    ]
    return _any([term[0] if len(term) == 1 else f"all({', '.join(term)})" for term in terms])


def in_python(chosen: Sequence[Alternative], configs: Collection[int], within: Collection[int]) -> str:
    """Return `condition` as a build program tests for it."""

    def test(choice: Alternative) -> str:
        if any(alternative.features for alternative in chosen):
            return f"{choice.features[0]!r} in ctx.features" if choice.features else "not ctx.features"
        return f"{choice.accel.backends[0].name!r} in ctx.accel" if choice.accel else "not ctx.accel"

    return " or ".join(
        " and ".join(
            [
                *([] if index is None else [test(chosen[index])]),
                *([] if profile is None else [_IN_PYTHON[profile]]),
            ]
        )
        for index, profile in _terms(configs, within)
    )
