"""Asks conda-forge for one set of packages that satisfies all of a build's requirements."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import rattler
from rattler.exceptions import SolverError

from mcpy.base.errors import Error, suggest
from mcpy.model.solutions import CondaPackage, Requirement, Variant
from mcpy.resolve import versions
from mcpy.toolkits import conda, recent_versions


class SolveRequest(NamedTuple):
    # This maps each requirement to the places that ask for it.
    requirements: Mapping[Requirement, Sequence[str]]
    # `wanted` has the variant, the name and the toolkit's version of each of the build's backends. `unwanted`
    # has the variants of all other backends.
    wanted: Sequence[tuple[Variant, str, str]]
    unwanted: Sequence[Variant]
    # The solver keeps these packages if it can.
    preferred: Collection[CondaPackage]


def solve(question: SolveRequest) -> tuple[CondaPackage, ...]:
    records = conda.run(_solve(question))
    names = {record.name.normalized for record in records}
    return tuple(
        sorted(
            CondaPackage(
                name=record.name.normalized,
                version=str(record.version),
                build=str(record.build),
                sha256=conda.sha256_of(record),
                needs=tuple(sorted(names.intersection(map(conda.name_in, record.depends)))),
            )
            for record in records
        )
    )


async def _solve(question: SolveRequest) -> list[rattler.RepoDataRecord]:
    gateway = conda.gateway()
    names = {requirement.name for requirement in question.requirements} | {
        pinned.name for pinned in question.preferred
    }
    known = await conda.query(gateway, names)
    specs = []
    for requirement, askers in question.requirements.items():
        builds = {str(record.build) for record in known if record.name.normalized == requirement.name}
        if not builds:
            help = suggest_package(requirement.name, await conda.names(gateway))
            raise Error(
                "dependency-missing", f"conda-forge has no `{requirement.name}`", at=askers[0], help=help
            )
        try:
            specs.append(_spec(requirement, builds, question))
        except Error as error:
            raise error.located(askers[0]) from None
    hashes = {pinned.sha256 for pinned in question.preferred}
    locked = [record for record in known if (record.sha256 or b"").hex() in hashes]

    async def solve_with(floors: Sequence[str]) -> list[rattler.RepoDataRecord]:
        return await rattler.solve(
            [conda.channel()],
            specs,
            gateway=gateway,
            virtual_packages=list(_virtual_packages(question)),
            constraints=[*(text for text, _ in _constraints(question)), *floors],
            locked_packages=locked,
        )

    try:
        return await recent_versions.most_recent(
            solve_with, [record for record in known if any(spec.matches(record) for spec in specs)], locked
        )
    except SolverError as error:
        raise _conflict(str(error), question) from None


def suggest_package(name: str, known: Collection[str]) -> str:
    containing = sorted(
        (known_name for known_name in known if name.lower() in known_name),
        key=lambda match: (len(match), match),
    )
    if containing:
        return f"did you mean one of {', '.join(containing[:5])}?"
    help = suggest(name.lower(), known)
    return help if help.startswith("did you") else "`mcpy search` finds names"


def _spec(requirement: Requirement, builds: set[str], question: SolveRequest) -> rattler.MatchSpec:
    """Return the solver's spec for a requirement. It admits only this variant's builds, if there are any."""

    allowed = {build for build in builds if fnmatchcase(build, requirement.build or "*")}

    def builds_of(variants: Sequence[Variant]) -> set[str]:
        return {build for build in allowed if any(fnmatchcase(build, variant.builds) for variant in variants)}

    taken = (
        builds_of([variant for variant, _, _ in question.wanted])
        or allowed - builds_of(question.unwanted)
        or allowed
    )
    any_of_taken = f"^({'|'.join(map(re.escape, sorted(taken)))})$"
    build = (requirement.build or "*") if taken == allowed or requirement.build == "*" else any_of_taken
    version = versions.in_conda_syntax(requirement.version)
    return rattler.MatchSpec(f'{requirement.name}[version="{version}", build="{build}"]')


def _constraints(question: SolveRequest) -> Iterator[tuple[str, str]]:
    for variant, name, version in question.wanted:
        for text in variant.constraints:
            yield text.format(version=version), f"the build's {name} toolkit"


def _virtual_packages(question: SolveRequest) -> Iterator[rattler.GenericVirtualPackage]:
    """Yield the system's virtual packages, but with a baseline processor and only the variants' drivers.

    The solution must suit other machines too, so this machine's cards do not count.
    """
    for found in (package.into_generic() for package in rattler.VirtualPackage.detect()):
        if found.name.normalized in ("__unix", "__linux", "__glibc"):
            yield found
    baseline = rattler.BuildString(os.uname().machine)
    yield rattler.GenericVirtualPackage(rattler.PackageName("__archspec"), rattler.Version("1"), baseline)
    for variant, _, version in question.wanted:
        for name in variant.provides:
            yield rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )


def _conflict(output: str, question: SolveRequest) -> Error:
    # The lists of builds that `_spec` makes would drown the rest.
    output = re.sub(r"\^\([^()\s]*\)\$", "(this accel's builds)", output)
    output = re.sub(r"(\S+)( \| \S+){3,}", r"\1 | …", output)
    words = set(re.findall(r"[\w.-]+", output))
    asked = [(str(requirement), ", ".join(askers)) for requirement, askers in question.requirements.items()]
    asked += _constraints(question)
    sides = [f"{what}, by {who}" for what, who in asked if conda.name_in(what) in words]
    help = "widen a `version`"
    if question.wanted:
        help += ', pin another toolkit, or take any build of a package with build_string = "*"'
    return Error(
        "dependency-conflict",
        "no one set of conda-forge's packages answers all that is asked for",
        asked="\n".join(sides or (f"{what}, by {who}" for what, who in asked)),
        why="\n".join(output.strip().splitlines()[:40]),
        help=help,
    )
