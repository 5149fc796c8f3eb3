"""Looking for a library among conda-forge's packages."""

from __future__ import annotations

from typing import NamedTuple

import rattler

from mcpy.base.errors import Error
from mcpy.toolkits import conda
from mcpy.toolkits.conda_solver import suggest_package

_MOST_FOUND = 40


class Found(NamedTuple):
    name: str
    version: str
    license: str
    # Whether it is for Python, and so is unlikely to be what a C or C++ project wants.
    is_for_python: bool
    released: float


def search(text: str) -> list[Found]:
    """The newest release of each package that has the text in its name, the likeliest first."""

    async def ask() -> list[Found]:
        gateway = conda.gateway()
        names = sorted(
            (name for name in await conda.names(gateway) if text.lower() in name), key=lambda n: (len(n), n)
        )
        return await _newest(gateway, names[:_MOST_FOUND])

    return sorted(conda.run(ask()), key=lambda each: (each.is_for_python, len(each.name), each.name))


def package_for(name: str) -> Found:
    """The package that has the headers of the library that people call this, by conda-forge's customs."""

    async def ask() -> Found:
        gateway, plain = conda.gateway(), name.lower()
        headers, others = (
            [f"lib{plain}-devel", f"{plain}-devel"],
            [f"{plain}-cpp", f"{plain}-c", f"lib{plain}"],
        )
        found = {found.name: found for found in await _newest(gateway, [*headers, plain, *others])}
        own = [plain] if plain in found and not found[plain].is_for_python else []
        renamed = sorted(filter(found.__contains__, others), key=lambda each: -found[each].released)
        for header in filter(found.__contains__, (*headers, *own, *renamed, plain)):
            return found[header]
        help = suggest_package(name, await conda.names(gateway))
        raise Error("dependency-missing", f"conda-forge has no `{name}`", help=help)

    return conda.run(ask())


async def _newest(gateway: rattler.Gateway, names: list[str]) -> list[Found]:
    records = sorted(await conda.query(gateway, names) if names else (), key=lambda record: record.version)
    return [
        Found(
            name=name,
            version=str(record.version),
            license=record.license or "",
            is_for_python=any(
                conda.name_in(depend).startswith(("python", "py-")) for depend in record.depends
            ),
            released=record.timestamp.timestamp() if record.timestamp else 0,
        )
        for name, record in {record.name.normalized: record for record in records}.items()
    ]
