"""Resolves and installs Python wheels through pip, with the user's indexes, proxies and certificates."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from mcpy.base import records
from mcpy.base.errors import Error
from mcpy.model.toolkits import PLATFORM, Component, Part, Recipe
from mcpy.toolkits import package_cache, pip_settings


def resolve(recipe: Recipe, fixed: Iterable[Component], progress: Callable[[str], None]) -> list[Component]:
    tags = _platform_flags(recipe.platform)
    with tempfile.TemporaryDirectory(prefix="mcpy-") as scratch:
        constraints, report = Path(scratch, "constraints.txt"), Path(scratch, "report.json")
        constraints.write_text("".join(f"{component.name}=={component.version}\n" for component in fixed))
        flags = ["--dry-run", "--ignore-installed", "--constraint", str(constraints), "--report", str(report)]
        _pip(["install", *flags, *tags, "--target", scratch, "--", *recipe.requirements], scratch, progress)
        chosen = json.loads(report.read_bytes())["install"]
    components = []
    for download in chosen:
        name, version = canonicalize_name(download["metadata"]["name"]), download["metadata"]["version"]
        stated = _stated_sha256(download["download_info"].get("archive_info", {}))
        components.append(Component(name, version, stated or _measured_sha256(name, version, tags, progress)))
    return components


def _platform_flags(platform: str) -> list[str]:
    """Return pip's flags for taking another machine's wheels, for any glibc up to today's distributions'."""
    machine = platform.partition("-")[2]
    names = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 40))]
    return [] if platform == PLATFORM else [f"--platform={name}_{machine}" for name in names]


def _stated_sha256(archive: Mapping[str, Any]) -> str:
    """Return the SHA-256 in pip's report, or "". pip 23.0 may give only the older key, `hash`."""
    kind, _, digest = archive.get("hash", "").partition("=")
    return str({kind: digest, **archive.get("hashes", {})}.get("sha256", "")).lower()


def _measured_sha256(name: str, version: str, tags: list[str], progress: Callable[[str], None]) -> str:
    """Download a wheel and return its SHA-256, for an index that gives none. pip checks any other hash."""
    with tempfile.TemporaryDirectory(prefix="mcpy-") as scratch:
        _pip(
            ["download", "--no-deps", *tags, "--dest", scratch, "--", f"{name}=={version}"], scratch, progress
        )
        return records.sha256_of(next(Path(scratch).glob("*.whl")))


def install(
    part: Part, into: Path, final: Path, progress: Callable[[str], None], builds: Mapping[str, str]
) -> None:
    for component in part.components:
        package_cache.remove_if_edited(copy := package_cache.of_wheel(component))
        if not copy.is_dir():
            _unpack(component, _platform_flags(part.platform), copy, into.parent, progress)
        shutil.copytree(copy, into, symlinks=True, copy_function=_link, dirs_exist_ok=True)


def _unpack(
    component: Component, tags: list[str], copy: Path, scratch: Path, progress: Callable[[str], None]
) -> None:
    listed, fresh = scratch / "requirements.txt", scratch / copy.name
    listed.write_text(f"{component.name}=={component.version} --hash=sha256:{component.sha256}\n")
    with tempfile.TemporaryDirectory(dir=scratch) as downloads:
        flags = ["--no-deps", *tags, "--require-hashes", "--dest", downloads]
        _pip(["download", *flags, "--requirement", str(listed)], str(scratch), progress)
        (wheel,) = Path(downloads).iterdir()
        flags = ["--no-deps", *tags, "--no-index", "--no-compile", "--no-user", "--target", str(fresh)]
        _pip(["install", *flags, str(wheel)], str(scratch), lambda _: None)
        _add_libraries(wheel, fresh)
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.rename(fresh, copy)
    except OSError:
        if not copy.is_dir():  # Otherwise another part's install was quicker.
            raise


def _add_libraries(wheel: Path, root: Path) -> None:
    """Extract a wheel's files for its prefix's `lib`, such as Intel's libraries, which `--target` drops."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if found := re.fullmatch(r"[^/]+\.data/data/(lib/.+)", member.filename):
                member.filename = found[1]
                archive.extract(member, root)


def _link(source: str, destination: str) -> None:
    """Link or copy a file, unless it is there. Wheels of one family each bring the same `__init__.py`."""
    if not os.path.lexists(destination):
        try:
            os.link(source, destination)
        except OSError:  # The file is another user's, or its file system has no hard links.
            shutil.copy2(source, destination)


def _pip(words: list[str], scratch: str, progress: Callable[[str], None]) -> None:
    flags = ["--only-binary=:all:", "--retries=2", "--no-input", "--disable-pip-version-check", "--no-color"]
    output = []
    with subprocess.Popen(
        [*pip_settings.PIP, words[0], *flags, *words[1:]],
        env={**pip_settings.environment(), "TMPDIR": scratch},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in map(str.strip, process.stdout or ()):
            output += [line] if line and not line.startswith("WARNING: Location") else []
            # A download is mentioned once more when it has been saved.
            if not line.startswith("Saved") and (
                wheel := re.search(r"([^/ ]+?-[^-/]+)-[^/ ]+\.whl(?!\.)( \(\d.*\))?", line)
            ):
                progress(wheel[1] + (wheel[2] or ""))
    if process.returncode:
        start = next((n for n, line in enumerate(output) if line.startswith(("ERROR", "WARNING: Retry"))), 0)
        text = "\n".join(output[start:][-12:])
        raise Error("hash-mismatch" if "DO NOT MATCH THE HASHES" in text else "fetch-failed", "", pip=text)
