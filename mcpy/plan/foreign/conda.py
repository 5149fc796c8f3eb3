"""Work out how to use a conda-forge library: from its CMake package, its pkg-config file, or its files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from mcpy.base import cache
from mcpy.base.errors import Error, suggest
from mcpy.base.reads import Reads
from mcpy.configure.registry import HOST
from mcpy.lang.accel import Backend, natural_order
from mcpy.machine.tools import AnyPath, Tool
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.hook_results import Lookup
from mcpy.packs.pack import Pack
from mcpy.packs.read_device_code import device_code
from mcpy.plan.context import PlanContext
from mcpy.plan.foreign import cmake, prebuilt
from mcpy.plan.foreign.conda_contents import Contents, rivals
from mcpy.plan.foreign.found import Found
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.platform import libraries
from mcpy.resolve import pkg_config
from mcpy.resolve.package import Package


def find(context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency) -> Found:
    finder = _Finder(context, builder, package, dependency)
    settings, lookup = finder.settings()
    own_libs = settings.libs
    if settings.libs:
        for pack in (context.packs.get(HOST), *context.config.backends.values()):
            with user_code.pack_blamed(pack.name):
                settings = pack.share_runtime(
                    PackContext(context, builder, package, pack), finder.dir, settings
                )
    for pack in context.config.backends.values():
        if pack.variant and fnmatchcase(finder.pinned.build, pack.variant.builds):
            builder.use_backend(pack.backend)
        finder.judge_device_code(pack)
    return Found(settings, finder.pinned.version, lookup, finder.files, own_libs)


class _Finder:
    def __init__(
        self, context: PlanContext, builder: GraphBuilder, package: Package, dependency: Dependency
    ) -> None:
        self._context, self._builder, self._package, self._dependency = context, builder, package, dependency
        self._ctx, prefix = (
            PackContext(context, builder, package, dependency.at),
            context.prefixes[package.name],
        )
        self.dir, self.pinned = prefix.dir, prefix.solution.package(dependency.location)
        self._contents = Contents(prefix, dependency.location, dependency.name)
        self.files = {f"{self.dir}/{name}" for name in self._contents.files}

    def settings(self) -> tuple[Settings, Lookup]:
        dependency, contents = self._dependency, self._contents
        if dependency.libs is not None:
            return self._from_files(self._named_libraries(dependency.libs))
        config = contents.main_config()
        if dependency.targets:
            return self._from_cmake(config, dependency.targets)
        if config and (targets := contents.main_targets(config)) and not self._cmake_has_failed():
            try:
                return self._from_cmake(config, targets)
            except Error as error:
                # Some scripts look for a whole SDK, or for packages that the recipe left out.
                if error.code != "dependency-missing":
                    raise
                cache.save(self._cache_file("failed"), str(self.dir), True, {})
        if module := contents.main_module():
            try:
                return self._from_pkg_config(module), Lookup(module=module)
            except Error as error:
                if error.code not in ("dependency-missing", "tool-failed"):
                    raise
        return self._from_files(self._all_libraries())

    def judge_device_code(self, pack: Pack) -> None:
        def read(_: Reads) -> dict[str, list[str]]:
            found = {}
            for path in self._contents.shared_files:
                codes = [code for images in device_code(path, [pack]).values() for _, code in images]
                with user_code.pack_blamed(pack.name):
                    if codes and not pack.cannot_tell(codes, codes[0].arch):
                        found[path] = sorted({code.arch for code in codes}, key=natural_order)
            return found

        backend = self._context.config.accel.get(pack.backend or "")
        for path, archs in cache.cached(self._cache_file(pack.name), str(self.dir), read, Reads()).items():
            with user_code.pack_blamed(pack.name):
                has = Backend(pack.backend or "", archs=tuple(archs))
                lacking = [
                    arch
                    for arch in (backend.archs if backend else ())
                    if not prebuilt.covers(pack, has, arch)
                ]
            if lacking:
                self._builder.findings.warn(
                    "accel-mismatch",
                    f"the prebuilt {os.path.basename(path)} has no code for {', '.join(lacking)}",
                    at=self._dependency.at,
                    has=", ".join(archs),
                    help="build for what it has, or take another version of it",
                )

    def _from_cmake(self, config: str | None, targets: Sequence[str]) -> tuple[Settings, Lookup]:
        configs = self._contents.configs
        config = next((name for name in configs if targets[0].startswith(f"{name}::")), config)
        if config is None:
            problem = f"`{self._dependency.name}` has no CMake package for `targets` to choose from"
            raise Error("dependency-missing", problem, help="name its libraries in `libs`")
        # A library that has a CMake package of its own is a component, and must be asked for.
        parts = [name.rpartition("::")[2] for name in targets]
        cmake_dependency = self._dependency._replace(
            location=config,
            targets=tuple(targets),
            components=tuple(part for part in parts if f"{config.lower()}_{part}" in configs),
            defines=(f"CMAKE_PREFIX_PATH={self.dir}", f"{config}_DIR={configs[config]}"),
        )
        tool = self._tool("CMAKE", cmake.NAMES, "cmake", "4")
        found = cmake.ask(self._context, self._builder, self._package, cmake_dependency, tool)
        # A recipe may have moved the headers from where the package's own scripts expect them.
        includes = tuple(self._contents.include_dirs[:1])
        settings = found.settings + Settings(
            system_include_dirs=includes, run_paths=(str(self.dir / "lib"),) if found.settings.libs else ()
        )
        module = "" if self._dependency.targets else self._contents.main_module() or ""
        return settings, (found.lookup or Lookup())._replace(module=module)

    def _from_pkg_config(self, name: str) -> Settings:
        directories = [str(self.dir / folder / "pkgconfig") for folder in ("lib", "share")]
        tool = self._tool("PKG_CONFIG", pkg_config.NAMES, "pkg-config", "0")
        module = pkg_config.in_directories(name, directories, tool, self._ctx)
        # With `-L`, the prefix would also supply libraries that the user means to take from the system.
        files = {**self._linkable(), **module.reach}
        words = [files.get(word, word) for word in module.settings.ldflags if not word.startswith("-L")]
        includes = (*module.settings.system_include_dirs, *self._contents.include_dirs[:1])
        return replace(module.settings, system_include_dirs=includes, ldflags=(), libs=tuple(words))

    def _from_files(self, libs: Sequence[str]) -> tuple[Settings, Lookup]:
        run_paths, directories = (str(self.dir / "lib"),) if libs else (), self._contents.include_dirs
        settings = Settings(system_include_dirs=tuple(directories), libs=tuple(libs), run_paths=run_paths)
        # The innermost include directory is the one that a compiler would not search by itself.
        top = "".join(directories[-1:]) + "/"
        headers = [path.removeprefix(top) for path in self.files if directories and path.startswith(top)]
        header = min(headers, key=lambda name: (name.count("/"), name), default="")
        names = libraries.names_among(libs)
        return settings, Lookup(targets=names, libs=names, header=header)

    def _linkable(self) -> dict[str, str]:
        """Return the prefix's library file for each `-l` flag. Some packages have only a versioned file."""
        paths = sorted(map(str, self.dir.glob("lib/lib*")), key=len, reverse=True)
        versioned = {f"-l{name}": path for path in paths if (name := libraries.name_of(path))}
        return {**versioned, **libraries.by_flag(paths)}

    def _named_libraries(self, names: Sequence[str]) -> list[str]:
        """Return the files of the named libraries, which may belong to a package that this one needs."""
        found = self._linkable()
        for name in (name for name in names if f"-l{name}" not in found):
            help = suggest(name, self._contents.libraries)
            raise Error("dependency-missing", f"`{self._dependency.name}` has no lib{name}", help=help)
        return [found[f"-l{name}"] for name in names]

    def _all_libraries(self) -> list[str]:
        """Return link words for all the package's libraries. The linker drops those that are unused.

        If the libraries are only alternatives to each other, the user must choose.
        """
        found = self._contents.libraries
        shared = [path for path in found.values() if libraries.is_shared(path)]
        alternatives = cache.cached(
            self._cache_file("rivals"), str(self.dir), lambda _: rivals(shared), Reads()
        )
        main = [path for name, path in found.items() if self._contents.is_main(name) and path in shared][:1]
        kept = [path for path in found.values() if path not in (*alternatives, *main)]
        if alternatives and not main and not kept:
            names = ", ".join(name for name, path in found.items() if path in alternatives)
            problem = f"the libraries of `{self._dependency.name}` are alternatives"
            raise Error("dependency-missing", problem, has=names, help='choose with libs = ["NAME"]')
        # The main library may do nothing but load the others, which then register themselves.
        return [*libraries.if_needed(main, always=True), *libraries.if_needed(kept)]

    def _tool(self, variable: str, names: Sequence[AnyPath], package: str, version: str) -> Tool:
        """Return the machine's tool, or else install conda-forge's and return that."""
        if found := self._ctx.find_tool(variable, *names):
            return found
        program: Path = self._context.prober.toolkits.program(package, version) / "bin" / package
        return self._ctx.need_tool(variable, program, help=f"install {package}")

    def _cmake_has_failed(self) -> bool:
        return cache.load(self._cache_file("failed"), str(self.dir)) is not None

    def _cache_file(self, name: str) -> str:
        return f"{self._context.config.dir.foreign}/~{self._package.name}-{name}"
