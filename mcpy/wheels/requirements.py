"""What a wheel requires for the libraries that it loads, and the label that says what it was built for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from pyproject_metadata import StandardMetadata

from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.packs import user_code
from mcpy.packs.capabilities import PythonPackages
from mcpy.packs.hook_results import Distribution, Published
from mcpy.packs.pack import capabilities_of
from mcpy.plan.planner import Plan
from mcpy.wheels import pyproject


class Requirements:
    """The wheels that have the libraries which a wheel loads. The working directory is the root."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._needed = plan, set[str]()
        # The wheel works with only this series of each of these distributions.
        self._series: dict[str, str] = {}
        self._abis = {
            os.path.realpath(target.output): built.stable_abis
            for target, built in plan.assembly.built.items()
        }

    def is_published(self, name: str, found: str) -> bool:
        return bool(self._of_a_vendor(name) or self._distribution_with(found))

    def require(self, name: str, found: str, user: str) -> str:
        """Note that the file `user` loads a published library, and return its directory under the site."""
        if published := self._of_a_vendor(name):
            self._needed.add(published.requirement)
            return published.directory
        distribution = self._distribution_with(found)
        assert distribution
        abi = self._abis.get(os.path.realpath(user), {}).get(distribution.name)
        if abi and found in abi.libraries:
            self._needed.add(f"{distribution.name}>={abi.since}")
        else:
            # Nothing says how long a library keeps its ABI, so this takes the series that was linked. An
            # earlier release of that series may lack a symbol.
            version = Version(distribution.version)
            epoch = f"{version.epoch}!" if version.epoch else ""
            series = self._series[distribution.name] = f"{version.major}.{version.minor}"
            self._needed.add(f"{distribution.name}>={version.public},=={epoch}{series}.*")
        return os.path.dirname(os.path.relpath(found, distribution.site))

    def add_to(self, metadata: StandardMetadata) -> Iterator[Diagnostic]:
        """Narrow or extend the project's requirements, and yield a note for each change."""
        for wanted in map(Requirement, sorted(self._needed)):
            namesakes = [*_namesakes(metadata.dependencies, wanted)]
            for stated in (stated for stated in namesakes if not stated.marker or stated.marker.evaluate()):
                if (stated.specifier & wanted.specifier).is_unsatisfiable():
                    raise Error(
                        "dependency-version",
                        f"the wheel was built against a release of {wanted.name} that the project excludes",
                        needs=str(wanted),
                        stated=f"{stated}, in {pyproject.FILE}",
                        help="build against a release that `dependencies` allows, or change that list",
                    )
            plain = (
                each for each in namesakes if not (each.marker or each.url) and each.extras >= wanted.extras
            )
            if (existing := next(plain, None)) is None:
                metadata.dependencies.append(wanted)
            elif existing.specifier != existing.specifier & wanted.specifier:
                existing.specifier &= wanted.specifier
            else:
                continue
            help = (
                "" if namesakes else "list it in `dependencies` too: some installers read only pyproject.toml"
            )
            yield diagnostic("note", "not-bundled", f"the wheel requires {wanted}", help=help)

    def label(self) -> str:
        """Return a local version that names the backends, and each distribution that the wheel is tied to."""
        words = []
        for backend, pack in self._plan.context.config.backends.items():
            with user_code.pack_blamed(pack.name):
                own = (each.label(pack.version) for each in capabilities_of(pack, PythonPackages))
                words.append(next(filter(None, own), backend + ".".join(pack.version.split(".")[:2])))
        tied = [name + series for name, series in sorted(self._series.items())]
        return re.sub(r"[^a-z\d.]", "", "".join([*(words or ["cpu"]), *tied]).lower())

    def _of_a_vendor(self, name: str) -> Published | None:
        for pack in self._plan.context.config.backends.values():
            with user_code.pack_blamed(pack.name):
                if published := pack.published(name):
                    return published
        return None

    def _distribution_with(self, path: str) -> Distribution | None:
        installed = self._plan.builder.distributions if path else ()
        return next((each for each in installed if os.path.relpath(path, each.site) in each.files), None)


def _namesakes(stated: Iterable[Requirement], wanted: Requirement) -> Iterator[Requirement]:
    return (each for each in stated if canonicalize_name(each.name) == canonicalize_name(wanted.name))
