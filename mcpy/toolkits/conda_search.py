"""Looking for a library among conda-forge's packages."""

from __future__ import annotations

from typing import NamedTuple

import rattler

from mcpy.base.errors import Error
from mcpy.toolkits import conda
from mcpy.toolkits.conda_solver import suggest_package

_MAX_RESULTS = 40


class Found(NamedTuple):
    name: str
    version: str
    license: str
    # A package for Python is unlikely to be what a C or C++ project wants.
    is_for_python: bool
    released: float


def search(text: str) -> list[Found]:
    """Return the newest release of each package that has `text` in its name, the likeliest first."""

    async def ask() -> list[Found]:
        gateway = conda.gateway()
        names = sorted(
            (name for name in await conda.names(gateway) if text.lower() in name),
            key=lambda name: (len(name), name),
        )
        return await _newest(gateway, names[:_MAX_RESULTS])

    return sorted(conda.run(ask()), key=lambda found: (found.is_for_python, len(found.name), found.name))


def package_for(name: str) -> Found:
    """Return the package that, by conda-forge's naming customs, has the headers of the library `name`."""

    async def ask() -> Found:
        gateway, plain = conda.gateway(), name.lower()
        headers, others = (
            [f"lib{plain}-devel", f"{plain}-devel"],
            [f"{plain}-cpp", f"{plain}-c", f"lib{plain}"],
        )
        found = {found.name: found for found in await _newest(gateway, [*headers, plain, *others])}
        own = [plain] if plain in found and not found[plain].is_for_python else []
        renamed = sorted(filter(found.__contains__, others), key=lambda candidate: -found[candidate].released)
        for candidate in filter(found.__contains__, (*headers, *own, *renamed, plain)):
            return found[candidate]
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
            is_for_python=any(conda.name_in(spec).startswith(("python", "py-")) for spec in record.depends),
            released=record.timestamp.timestamp() if record.timestamp else 0,
        )
        for name, record in {record.name.normalized: record for record in records}.items()
    ]
