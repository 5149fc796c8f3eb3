"""Find on the machine a dependency that `--system` names: by pkg-config, by CMake, or by the compiler."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mcpy.base.errors import Error
from mcpy.configure.registry import HOST
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.hook_results import Lookup
from mcpy.plan.context import PlanContext
from mcpy.plan.foreign import cmake
from mcpy.plan.foreign.found import Found
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.resolve import pkg_config, versions
from mcpy.resolve.loader import check_version
from mcpy.resolve.package import Package

# A test framework has a module of such a name that also supplies `main`, as its conda package does.
_WITH_MAIN = ("{}_main", "{}-with-main")


def find(context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency) -> Found:
    finder = _Finder(context, builder, package, dependency)
    found = next(finder.candidates(), None)
    if found is None:
        raise Error(
            "dependency-missing",
            f"this machine has no `{dependency.name}`",
            tried=", ".join(finder.tried),
            help="install its development package, add its prefix to PKG_CONFIG_PATH or CMAKE_PREFIX_PATH, "
            "or leave it out of --system",
        )
    if dependency.version and not found.version:
        text = f"the version of this machine's `{dependency.name}` is not known"
        builder.findings.warn("dependency-version", text, at=dependency.at, needs=dependency.version)
    elif dependency.written_source == "conda":
        _check_conda_version(dependency, found.version)
    else:
        check_version(dependency, replace(package, version=found.version))
    return found


class _Finder:
    def __init__(
        self, context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency
    ) -> None:
        self._context, self._builder, self._package, self._dependency = context, builder, package, dependency
        self._ctx = PackContext(context, builder, package, dependency.at)
        written = [dependency.location, dependency.name]
        # Packagers add to a library's own name, or leave its `lib` out.
        self._names = [*dict.fromkeys(name.removesuffix("-devel").removesuffix("-cpp") for name in written)]
        self._names = [
            *dict.fromkeys([*written, *self._names, *(name.removeprefix("lib") for name in self._names)])
        ]
        self.tried: list[str] = []

    def candidates(self) -> Iterator[Found]:
        """Yield each way in which the machine has the dependency, the most exact first."""
        dependency = self._dependency
        if dependency.libs is not None:
            yield from self._by_modules([(name, f"lib{name}") for name in dependency.libs])
            yield from self._by_compiler(dependency.libs)
        elif any("::" in name for name in dependency.targets):
            yield from self._by_cmake(dependency.targets[0].partition("::")[0], dependency.targets)
        elif dependency.targets:
            yield from self._by_modules([(name, f"lib{name}") for name in dependency.targets])
            yield from self._by_compiler(dependency.targets)
        else:
            modules = [form.format(name) for form in (*_WITH_MAIN, "{}", "lib{}") for name in self._names]
            yield from self._by_modules([modules])
            spellings = (spell(name) for name in self._names for spell in (str, str.upper, str.title))
            for package in dict.fromkeys(spellings):
                yield from self._by_cmake(package, ())
            for name in self._names:
                yield from self._by_compiler([name])

    def _by_modules(self, choices: Sequence[Sequence[str]]) -> Iterator[Found]:
        """Yield the first pkg-config module of each choice, all together, if each choice has one."""
        modules = {}
        for names in choices:
            self.tried += [f"{name}.pc" for name in names]
            if not (first := pkg_config.first_of(names, self._ctx, self._context.config.target)):
                return
            modules[first[0]] = first[1]
        if modules:
            settings = Settings.join(module.settings for module in modules.values())
            yield Found(settings, next(iter(modules.values())).version, Lookup(module=" ".join(modules)))

    def _by_cmake(self, name: str, targets: Sequence[str]) -> Iterator[Found]:
        if tool := self._ctx.find_tool("CMAKE", *cmake.NAMES):
            self.tried.append(f"find_package({name})")
            asked = self._dependency._replace(location=name, targets=tuple(targets))
            try:
                yield cmake.ask(self._context, self._builder, self._package, asked, tool)
            except Error as error:
                if error.code != "dependency-missing":
                    raise

    def _by_compiler(self, names: Sequence[str]) -> Iterator[Found]:
        self.tried += [f"-l{name}" for name in names]
        host, flags = self._context.packs.get(HOST), [f"-l{name}" for name in names]
        with user_code.pack_blamed(host.name):
            links = host.compiles(self._ctx, "int main() {}", "c++", flags, link=True)
        if links:
            yield Found(Settings(libs=tuple(names)), "", Lookup(targets=tuple(names), libs=tuple(names)))


def _check_conda_version(dependency: Dependency, version: str) -> None:
    from rattler import Version, VersionSpec
    from rattler.exceptions import InvalidVersionError, InvalidVersionSpecError

    wanted = dependency.requirement.version
    try:
        is_met = not wanted or VersionSpec(versions.in_conda_syntax(wanted)).matches(Version(version))
    except (InvalidVersionError, InvalidVersionSpecError):
        is_met = False
    if not is_met:
        raise Error(
            "dependency-version",
            f"this machine's `{dependency.name}` is not a version that was asked for",
            needs=wanted,
            found=version,
            help="widen `version`, install another, or leave it out of --system",
        )
