"""conda-forge, through rattler. It reads the settings that pixi reads: mirrors, proxies and certificates."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any, TypeVar

import rattler

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.model.toolkits import Component, Part, Recipe
from mcpy.toolkits import store

T = TypeVar("T")


def resolve(recipe: Recipe, fixed: Iterable[Component], progress: Callable[[str], None]) -> list[Component]:
    async def solve() -> list[rattler.RepoDataRecord]:
        return await rattler.solve(
            [channel()],
            recipe.requirements,
            gateway=gateway(),
            virtual_packages=rattler.VirtualPackage.detect(),
            constraints=[f"{each.name}=={each.version}" for each in fixed],
        )

    found = [Component(r.name.normalized, str(r.version), (r.sha256 or b"").hex()) for r in run(solve())]
    if unpinned := [each.name for each in found if not each.sha256]:
        raise Error("fetch-failed", "", conda=f"the channel gives no SHA-256 to pin {', '.join(unpinned)} by")
    return found


def install(part: Part, into: Path, final: Path, progress: Callable[[str], None]) -> None:
    components = part.components

    async def fetch() -> None:
        specs = [f"{each.name}=={each.version}" for each in components]
        by_hash = {(record.sha256 or b"").hex(): record for record in await query(gateway(), specs)}
        if missing := [f"{c.name} {c.version}" for c in components if c.sha256 not in by_hash]:
            raise Error("hash-mismatch", "", conda=f"the channel has no {', '.join(missing)} with that hash")
        records = [by_hash[each.sha256] for each in components]
        sizes = {record.name.normalized: record.size or 0 for record in records}

        class Reporter(rattler.InstallerReporter):
            def on_populate_cache_start(self, operation: int, package_name: str) -> int:
                progress(f"{package_name} ({sizes.get(package_name, 0) / 1e6:.1f} MB)")
                return operation

        await rattler.install(
            records,
            into,
            cache_dir=store.packages("conda"),
            alternative_target_prefix=final,
            execute_link_scripts=False,
            show_progress=False,
            reporter=Reporter(),  # type: ignore[abstract]  # Its other callbacks do nothing.
            client=_client(),
        )

    run(fetch())


async def query(through: rattler.Gateway, specs: Iterable[str]) -> list[rattler.RepoDataRecord]:
    found = await through.query([channel()], platforms(), list(specs), recursive=False)
    return [record for records in found for record in records]


async def names(through: rattler.Gateway) -> set[str]:
    return {name.normalized for name in await through.names([channel()], platforms())}


def name_in(spec: str) -> str:
    return re.split(r"[^\w.-]", spec, maxsplit=1)[0]


def platforms() -> list[rattler.Subdir]:
    return [rattler.Subdir.current(), rattler.Subdir("noarch")]


def run(work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except Error:
        raise
    except Exception as error:  # rattler's errors share no other base.
        text = str(error).strip()[:2000]
        raise Error(
            "hash-mismatch" if "hash mismatch" in text.lower() else "fetch-failed", "", conda=text
        ) from None


def channel() -> str:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    return f"{alias.rstrip('/')}/conda-forge" if alias else "conda-forge"


def _client() -> rattler.Client:
    return rattler.Client.from_config(rattler.Config.load_from_default_locations("pixi"))


def gateway() -> rattler.Gateway:
    return rattler.Gateway(cache_dir=Path(layout.home(), "conda-index"), client=_client())
