"""Resolves and installs packages from conda-forge, through rattler."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler.package_streaming import download_to_path

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.model.toolkits import Component, Part, Recipe
from mcpy.toolkits import package_cache, store
from mcpy.toolkits.conda_settings import access

T = TypeVar("T")

_EXTENSIONS = (".conda", ".tar.bz2")


def resolve(recipe: Recipe, fixed: Iterable[Component], progress: Callable[[str], None]) -> list[Component]:
    async def solve() -> list[rattler.RepoDataRecord]:
        return await rattler.solve(
            [channel()],
            recipe.requirements,
            gateway=gateway(),
            virtual_packages=rattler.VirtualPackage.detect(),
            constraints=[f"{component.name}=={component.version}" for component in fixed],
        )

    return [
        Component(record.name.normalized, str(record.version), sha256_of(record)) for record in run(solve())
    ]


def sha256_of(record: rattler.RepoDataRecord) -> str:
    if not record.sha256:
        raise Error(
            "fetch-failed", "", conda=f"the channel gives no SHA-256 to pin {record.name.normalized} by"
        )
    return record.sha256.hex()


def install(
    part: Part, into: Path, final: Path, progress: Callable[[str], None], builds: Mapping[str, str]
) -> None:
    """Install a part in `into`, to run from `final`. `builds` has any locked build strings, by name."""
    records = run(_records_of(part.components, builds, into.parent))
    for record in records:
        package_cache.remove_if_edited(
            store.packages("conda") / f"{record.name.normalized}-{record.version}-{record.build}"
        )
    sizes = {record.name.normalized: record.size or 0 for record in records}
    downloads = _Downloads(sizes, progress)  # type: ignore[abstract]  # Its other callbacks do nothing.
    installing = rattler.install(
        records,
        into,
        cache_dir=store.packages("conda"),
        alternative_target_prefix=final,
        execute_link_scripts=False,
        show_progress=False,
        reporter=downloads,
        client=access().client,
    )
    run(installing, downloads.state)


async def _records_of(
    components: Iterable[Component], builds: Mapping[str, str], scratch: Path
) -> list[rattler.RepoDataRecord]:
    """Return the record of each component, and download any package that the index no longer lists.

    A channel drops a faulty build from its index but keeps its file, so that locks go on working.
    """
    specs = [f"{component.name}=={component.version}" for component in components]
    found = await gateway().query([channel()], platforms(), specs, recursive=False)
    by_hash = {record.sha256.hex(): record for records in found for record in records if record.sha256}
    for component in (wanted for wanted in components if wanted.sha256 not in by_hash):
        stem = f"{component.name}-{component.version}-"
        urls = [gone.url for listed in found.removed for gone in listed if gone.file_name.startswith(stem)]
        if component.name in builds:
            base = rattler.Channel(channel()).base_url.rstrip("/")
            urls += [
                f"{base}/{subdir}/{stem}{builds[component.name]}{extension}"
                for subdir in platforms()
                for extension in _EXTENSIONS
            ]
        for url in dict.fromkeys(urls):
            with contextlib.suppress(Exception):  # Only one of the URLs is likely to exist.
                await download_to_path(access().client, url, path := scratch / url.rpartition("/")[2])
                record = await rattler.RepoDataRecord.from_package_archive(path)
                by_hash[sha256_of(record)] = record
            if component.sha256 in by_hash:
                break
        else:
            raise Error(
                "hash-mismatch",
                "",
                conda=f"the channel has no {component.name} {component.version} with that hash",
            )
    return [by_hash[component.sha256] for component in components]


class _Downloads(rattler.InstallerReporter):
    """Shows each download, and notes how far it has got."""

    def __init__(self, sizes: Mapping[str, int], progress: Callable[[str], None]) -> None:
        self._sizes, self._progress = sizes, progress
        self._received: dict[int, int] = {}

    def state(self) -> object:
        """Return a value that stays the same only while downloads are under way and none gets further."""
        return dict(self._received) or time.monotonic()

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        self._progress(f"{package_name} ({self._sizes.get(package_name, 0) / 1e6:.1f} MB)")
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        self._received[cache_entry] = 0
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress

    def on_download_completed(self, download_idx: int) -> None:
        self._received.pop(download_idx, None)


async def query(through: rattler.Gateway, specs: Iterable[str]) -> list[rattler.RepoDataRecord]:
    found = await through.query([channel()], platforms(), list(specs), recursive=False)
    return [record for records in found for record in records]


async def names(through: rattler.Gateway) -> set[str]:
    return {name.normalized for name in await through.names([channel()], platforms())}


def name_in(spec: str) -> str:
    return re.split(r"[^\w.-]", spec, maxsplit=1)[0]


def platforms() -> list[rattler.Subdir]:
    return [rattler.Subdir.current(), rattler.Subdir("noarch")]


def run(work: Coroutine[Any, Any, T], state: Callable[[], object] | None = None) -> T:
    """Run `work` to its end, or raise an error if it stalls.

    The value of `state` must change as the work advances. By default it is the size of the cached index.
    """
    try:
        return asyncio.run(_unless_stalled(work, state or _size_of_index))
    except Error:
        raise
    except Exception as error:  # rattler's errors share no other base.
        text = re.sub(r"(?<=://)[^/\s]*@|/t/[^/\s]+", "", str(error)).strip()[:2000]
        raise Error(
            "hash-mismatch" if "hash mismatch" in text.lower() else "fetch-failed", "", conda=text
        ) from None


async def _unless_stalled(work: Coroutine[Any, Any, T], state: Callable[[], object]) -> T:
    """Await `work`, and cancel it if it makes no progress for the read timeout.

    rattler can limit only the whole time of a transfer, which would end a large download on a slow line.
    """
    patience, task, before = access().patience, asyncio.ensure_future(work), None
    while True:
        began = time.process_time()
        if (await asyncio.wait([task], timeout=patience))[0]:
            return task.result()
        is_busy = time.process_time() - began > patience / 20
        if (now := state()) == before and not is_busy:
            task.cancel()
            raise Error("fetch-failed", "", conda=f"the channel has sent nothing for {patience:g} s")
        before = now


def _size_of_index() -> int:
    with contextlib.suppress(FileNotFoundError):  # A file that has just been renamed is progress too.
        return sum(path.stat().st_size for path in _index().rglob("*"))
    return time.monotonic_ns()


def _index() -> Path:
    return Path(layout.home(), "conda-index")


def channel() -> str:
    return access().channel


def gateway() -> rattler.Gateway:
    return rattler.Gateway(cache_dir=_index(), client=access().client)
