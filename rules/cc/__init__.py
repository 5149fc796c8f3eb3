"""Host code: C, C++ and assembly through gcc or clang. This pack also makes every archive and link."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from mcpy.api import (
    Adopted,
    ArgFile,
    Context,
    Error,
    File,
    Library,
    Link,
    Modules,
    Pack,
    Probe,
    Profile,
    Recipe,
    Settings,
    Tool,
    Unit,
    Word,
)
from mcpy_rules.kit import flags, gnu, viewing

from . import (
    adopt_flags,
    cmake_users,
    compilers,
    coverage,
    link_flags,
    linkers,
    modules,
    mpi,
    precompiled_header,
    runtimes,
)
from .compilers import Compiler

_CXX = (".cpp", ".cc", ".cxx", ".c++", ".cp", ".C", ".CPP")
_ASSEMBLY = (".s", ".S", ".sx")
_OFFERS = {"threads": "-pthread", "openmp": "-fopenmp"}


@dataclass(frozen=True)
class Options:
    modules: bool = False


class Cc(Pack):
    api = 1
    name = "cc"
    extensions = (*_CXX, *modules.EXTENSIONS, ".c", *_ASSEMBLY)
    headers = (
        ".h",
        ".hh",
        ".hpp",
        ".hxx",
        ".h++",
        ".inl",
        ".inc",
        ".ipp",
        ".tpp",
        ".tcc",
        ".def",
        ".hp",
        ".H",
        ".HPP",
    )
    Options = Options
    capabilities = (cmake_users.HostUsers(),)
    offers = (*_OFFERS, "mpi")
    compilers = ("gcc", "clang")
    toolkit = "gcc"
    wheel_part = "manylinux"
    tool_arguments: ClassVar[Mapping[str, Sequence[str]]] = {"valgrind": ["--error-exitcode=99"]}
    crosses = True
    templates = (Path(__file__).parent / "template",)
    module_templates = (Path(__file__).parent / "module-template",)

    def recipe(self, version: str, part: str) -> Recipe:
        system = "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"
        # The sysroot brings an older glibc: device toolkits that need an older gcc also reject glibc 2.41.
        glibc = "=2.28" if part == self.wheel_part else "<2.41"
        return Recipe("conda", [f"gxx_impl_{system}={version}", f"sysroot_{system}{glibc}"])

    def probe(self, ctx: Probe) -> None:
        binutils_cache: dict[tuple[str, ...], compilers.Binutils] = {}
        cxx, cc = _find_tool(ctx, "CXX", "c++", "g++", "clang++"), _find_tool(ctx, "CC", "cc", "gcc", "clang")
        self.cxx = compilers.find(ctx, cxx, "c++", _variable(ctx, "CXXFLAGS"), binutils_cache)
        self.cc = compilers.find(ctx, cc, "c", _variable(ctx, "CFLAGS"), binutils_cache)
        self.ar = _find_tool(ctx, "AR", "ar", "llvm-ar")
        # Without `--plugin`, ar loads every installed plugin, which takes longer than making the archive.
        plugins = {compiler.plugin for compiler in (self.cxx, self.cc) if compiler}
        has_one_plugin = len(plugins) == 1 and "" not in plugins and not ctx.env(_variable(ctx, "AR"))
        self.ar_flags = ["--plugin", *plugins] if has_one_plugin else []
        self.target = ctx.target
        self.chosen_linkers: dict[tuple[str, ...], linkers.Linker] = {}
        self.searches: dict[tuple[str, tuple[str, ...]], tuple[str, ...]] = {}
        self.module_libraries: dict[object, modules.Library] = {}
        # A pinned compiler's C++ library may be newer than the system's.
        self.run_paths = [str(ctx.toolkit / name) for name in ("lib64", "lib") if ctx.toolkit]
        self.run_paths = [path for path in self.run_paths if ctx.exists(path)]
        if ctx.toolkit:
            ctx.installation(ctx.toolkit, "", chosen=True)
        self.ldflags = ctx.env_words(_variable(ctx, "LDFLAGS"))
        for name, tool in {
            "cxx": self.cxx and self.cxx.tool,
            "cc": self.cc and self.cc.tool,
            "ar": self.ar,
        }.items():
            if tool:
                ctx.provide(name, tool)
            else:
                error = _missing(name)
                ctx.advise(error.code, error.summary, **error.details)
        if main := self.cxx or self.cc:
            self.compiler = main.tool.family
            ctx.fact(f"cc.{main.tool.family}", main.tool.version)
            if main.glibc:
                ctx.fact("cc.glibc", main.glibc)

    def offer(self, ctx: Context, name: str) -> Settings:
        if name == "mpi":
            return mpi.settings(ctx)
        return Settings(host_flags=(_OFFERS[name],), ldflags=(_OFFERS[name],))

    def rank_launcher(self, ctx: Context, ranks: int) -> Sequence[str]:
        return mpi.launcher(ctx, ranks)

    def joins(self, extension: str, options: Any) -> bool:
        return extension not in _ASSEMBLY

    def has_modules(self, extension: str, options: Any) -> bool:
        return extension in modules.EXTENSIONS or (options.modules and extension not in (".c", *_ASSEMBLY))

    def compile(self, ctx: Context, unit: Unit) -> None:
        settings, is_cxx = unit.settings, unit.extension not in (".c", *_ASSEMBLY)
        compiler = self._compiler(cxx=is_cxx)
        words = [] if unit.extension in self.extensions else ["-x", "c++"]
        if unit.extension not in _ASSEMBLY:
            words += [
                f"-std={unit.standard if is_cxx else unit.c_standard}",
                *_profile_flags(unit.profile, compiler.tool),
                *gnu.warnings(unit),
            ]
            words += [f"-frandom-seed={unit.target}/{unit.source}"] if unit.profile.lto else []
        words += ["-fPIC"] if unit.pic else []
        words += [*gnu.defines(unit), *gnu.includes(unit), *gnu.visibility(unit), *gnu.renaming(unit)]
        words += [*settings.host_flags, *(settings.cxxflags if is_cxx else settings.cflags), *compiler.flags]
        compiler = self._with_search(ctx, compiler, "c++" if is_cxx else "c", words)
        is_assembly, is_gcc = unit.extension in _ASSEMBLY, compiler.tool.family == "gcc"
        is_interface = unit.extension in modules.EXTENSIONS  # Nothing may come before a module's declaration.
        pch_flags = [] if is_assembly or is_interface else gnu.forced(replace(unit, joined=()))
        # Editors' parsers are clang's, and would refuse the flags that only serve to track files.
        editor = [*compiler.tool.words, *words, *pch_flags, *(["-x", "c++-module"] if is_interface else [])]
        editor += ["-c", unit.source, "-o", unit.object]
        module_terms = (
            self._modules(ctx, unit, [*words, *pch_flags]) if is_cxx and unit.with_modules else None
        )
        # Otherwise the depfile names a system header by its real path, and a symbolic link to it goes
        # unwatched.
        words += ["-fno-canonical-system-headers"] if is_gcc else []
        # With LTO the assembler runs during the link, which needs the same assembler flags from every object.
        assembles = is_gcc and not any(word.startswith("-flto") for word in flags.expanded(ctx, words))
        also_read = f"{unit.object}.as.d" if assembles else ""
        tracking = [f"-Wa,--MD,{also_read}"] if assembles else []
        if is_assembly:  # Assembly can read files that no launcher looks at.
            gnu.compile(ctx, unit, [compiler.tool, *words, *tracking], editor=editor, also_read=also_read)
            return
        if module_terms:
            words += [*pch_flags, *tracking, *modules.map_flags(unit, compiler.tool)]
            gnu.compile(
                ctx, unit, [compiler.tool, *words], editor=editor, also_read=also_read, modules=module_terms
            )
            return
        command: list[Word] = [compiler.tool, *words, *gnu.forced(unit), *tracking]
        reuse, launchers, inputs = gnu.reuse(ctx, unit, command), gnu.launchers(command), []
        automatic = None
        if is_cxx and reuse and all(settings.automatic_pch[-1:]) and not gnu.forced(unit):
            reuse, automatic = precompiled_header.automatic(ctx, unit, compiler.tool, words, reuse)
        if settings.pch:
            use_pch, pch = precompiled_header.precompile(ctx, unit, compiler.tool, words, is_cxx=is_cxx)
            joined = gnu.forced(replace(unit, settings=replace(settings, pch=())))
            command, inputs = [compiler.tool, *words, *use_pch, *joined, *tracking], [pch]
            # The preprocessing passes read the header itself. A launcher cannot see into a precompiled
            # header.
            reuse, launchers = reuse and reuse._replace(uncounted=[*reuse.uncounted, use_pch[-1], pch]), {}
        gnu.compile(
            ctx,
            unit,
            command,
            inputs=inputs,
            editor=editor,
            launchers=launchers,
            also_read=also_read,
            reuse=reuse,
            precompile=automatic,
        )

    def _with_search(self, ctx: Context, compiler: Compiler, language: str, words: Sequence[str]) -> Compiler:
        """Return `compiler` with the header directories that it searches under the flags in `words`."""
        if not (search_flags := compilers.search_changing_flags(flags.expanded(ctx, words))):
            return compiler
        if (language, search_flags) not in self.searches:
            self.searches[language, search_flags] = compilers.searched_with(
                ctx, compiler.tool, language, search_flags
            )
        return compiler._replace(tool=replace(compiler.tool, search=self.searches[language, search_flags]))

    def _modules(self, ctx: Context, unit: Unit, words: Sequence[str]) -> Modules | None:
        """Return the unit's `Modules`, or None if its C++ standard is too old to import modules.

        Such a source can use only the headers of its dependencies.
        """
        tool, words = self._compiler(cxx=True).tool, flags.expanded(ctx, words)
        if not modules.can_import(words) and not self.has_modules(unit.extension, unit.options):
            return None
        modules.check(unit, tool, words)
        return modules.terms(ctx, unit, tool, words, self.module_libraries)

    def link(self, ctx: Context, link: Link) -> Link:
        objects = [*map(File, dict.fromkeys(link.objects))]
        if link.kind == "lib":
            if self.ar is None:
                raise _missing("ar")
            # `q` keeps members that share a name; `D` leaves out dates and owners.
            ctx.make(link, [self.ar, "qcsD", *self.ar_flags, link.output, ArgFile(objects)])
            return link

        c_objects = {
            path for unit in link.units if unit.extension in (".c", *_ASSEMBLY) for path in unit.objects
        }
        all_objects = [*link.objects, *(path for library in link.libraries for path in library.objects)]
        is_cxx = not c_objects.issuperset(all_objects) or "c++" in link.settings.linked_languages
        compiler = self._compiler(cxx=is_cxx)
        if link.kind == "interface":
            return runtimes.for_users(ctx, link, compiler, self.run_paths, is_cxx=is_cxx)
        words = [*_profile_flags(link.profile, compiler.tool), *compiler.flags]
        words += runtimes.chosen_library(link) if is_cxx else []
        if link.kind in ("shared", "module"):
            words += ["-shared", *link_flags.to_linker("-soname", link.soname)]
        run_paths = link_flags.run_paths(ctx, link, self.run_paths)
        if link.run_path:
            words += runtimes.for_wheel(ctx, link, compiler, is_pinned=bool(self.run_paths))
            # The linker still has to find what a program's libraries load.
            for path in (*link.settings.run_paths, *self.run_paths):
                words += link_flags.to_linker("-rpath-link", path)
            words += link_flags.to_linker("-rpath-link", str(ctx.build_dir / "lib"))
            run_paths = (link.run_path,)
        ldflags = (*link.settings.ldflags, *self.ldflags)
        # The user's flags may name a directory with an installed copy, so what this build makes comes first.
        built = [path for path in run_paths if path.startswith(("$ORIGIN", f"{ctx.build_dir}/"))]
        words = [*self.link_words((), Settings(run_paths=tuple(built))), *words]
        outside = tuple(path for path in run_paths if path not in built)
        rest = self.link_words((), replace(link.settings, ldflags=ldflags, run_paths=outside))
        inputs = ArgFile([*objects, *self.link_words(link.libraries, Settings())])
        read, also_read = self._link_inputs(ctx, link, compiler, flags.expanded(ctx, [*words, *rest]))
        words += link_flags.to_linker("--dependency-file", also_read) if also_read else []
        ctx.make(link, [compiler.tool, *words, "-o", link.output, inputs, *rest], read, also_read=also_read)
        return link

    def _link_inputs(
        self, ctx: Context, link: Link, compiler: Compiler, words: Sequence[str]
    ) -> tuple[list[str], str]:
        """Return the files that a link is known to read, and the depfile in which the linker lists the rest.

        The depfile's path is empty if the linker cannot write one.
        """
        choice = linkers.choice_flags(words)
        if choice and choice not in self.chosen_linkers:
            self.chosen_linkers[choice] = linkers.find(ctx, compiler.tool, choice)
        linker = self.chosen_linkers[choice] if choice else compiler.linker
        read = [
            *linker.files,
            *flags.files_read(ctx, words),
            *linkers.named_files(ctx, words, compiler.library_dirs),
        ]
        return read, os.path.relpath(link.dir / "link.d") if linker.lists_files else ""

    def link_words(self, libraries: Sequence[Library], settings: Settings) -> list[str]:
        return link_flags.for_libraries(libraries, settings)

    def share_runtime(self, ctx: Context, prefix: Path, settings: Settings) -> Settings:
        return runtimes.use_newer_libstdcxx(
            ctx, self._compiler(cxx=self.cxx is not None), prefix / "lib", settings
        )

    def compiles(self, ctx: Context, code: str, language: str, flags: Sequence[str], *, link: bool) -> bool:
        if language not in ("c", "c++"):
            raise ValueError(f'the language is "c" or "c++", not {language!r}')
        from . import try_compile

        return try_compile.compiles(
            ctx, self._compiler(cxx=language != "c"), code, language, flags, link=link
        )

    def cmake_defines(self, ctx: Context, archs: Sequence[str]) -> Mapping[str, str]:
        defines = {}
        for language in ("C", "CXX"):
            compiler = self._compiler(cxx=language != "C")
            flags = [*compiler.flags, *(f"-fsanitize={name}" for name in ctx.profile.sanitize)]
            defines[f"CMAKE_{language}_COMPILER"] = ";".join(compiler.tool.words)
            defines[f"CMAKE_{language}_FLAGS"] = shlex.join(flags)
        if ctx.target:
            defines.update(CMAKE_SYSTEM_NAME="Linux", CMAKE_SYSTEM_PROCESSOR=ctx.target.partition("-")[0])
        return defines

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        # Only the assembler can judge assembly.
        if command[command.index("-o") - 1].endswith(_ASSEMBLY):
            return ()
        (words,) = viewing.check(command, scratch)
        if self.compiler == "gcc" and any(word.startswith("-Werror") for word in words):
            # gcc gives some warnings only while it generates code.
            words = [
                *(word for word in words if word != "-fsyntax-only"),
                "-S",
                "-o",
                str(scratch / "check.s"),
            ]
        return [words]

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        return viewing.show(ctx, command, form, kernel)

    def lint(
        self, ctx: Context, source: str, scratch: Path, others: Sequence[str], *, fix: bool
    ) -> Sequence[str]:
        from . import lint_command

        hosts = [compiler.tool for compiler in (self.cxx, self.cc) if compiler]
        is_assembly = source.endswith(_ASSEMBLY)
        return () if is_assembly else lint_command.command(ctx, hosts, source, scratch, others, fix=fix)

    def report_coverage(
        self, ctx: Context, objects: Sequence[str], directory: Path, others: Sequence[str] = ()
    ) -> Mapping[str, int]:
        hosts = [compiler.tool for compiler in (self.cxx, self.cc) if compiler]
        return coverage.report(ctx, hosts, objects, directory, others)

    def adopt(self, kind: str, words: Sequence[str]) -> Adopted:
        return adopt_flags.adopt(kind, words)

    def _compiler(self, *, cxx: bool) -> Compiler:
        compiler = self.cxx if cxx else self.cc
        if compiler is None:
            raise _missing("cxx" if cxx else "cc", self.target)
        return compiler


def _variable(ctx: Probe, name: str) -> str:
    """Return the name of the environment variable that describes this build's tool or flags.

    In a cross build, the usual variables describe the target, and `NAME_FOR_BUILD` describes this machine.
    """
    return f"{name}_FOR_BUILD" if ctx.for_build else name


def _find_tool(ctx: Probe, variable: str, *names: str) -> Tool | None:
    variables = () if variable == "AR" else compilers.VARIABLES
    if ctx.target:
        return ctx.find_tool(variable, *(f"{ctx.target}-{name}" for name in names), env=variables)
    if ctx.toolkit is None:
        return ctx.find_tool(_variable(ctx, variable), *names, env=variables)
    found = (path for name in names for path in ctx.glob(f"bin/{{{name},*-gnu-{name}}}", ctx.toolkit))
    if path := next(found, None):
        return ctx.which(path, env=variables)
    if variable == "AR":
        return ctx.find_tool(variable, *names)
    raise Error("tool-missing", f"{ctx.toolkit} has no bin/{names[1]}", help="name the root of a gcc")


def _profile_flags(profile: Profile, tool: Tool) -> list[str]:
    words = [f"-O{profile.opt}", *(["-g"] if profile.debug else [])]
    words += ["-flto" if tool.family == "clang" else "-flto=auto"] if profile.lto else []
    words += [f"-fsanitize={name}" for name in profile.sanitize]
    words += coverage.FLAGS if profile.coverage else []
    return [*words, "-fno-omit-frame-pointer"] if profile.sanitize else words


def _missing(name: str, target: str = "") -> Error:
    what, package = {
        "cxx": ("C++ compiler", "g++"),
        "cc": ("C compiler", "gcc"),
        "ar": ("archiver", "binutils"),
    }[name]
    what, package = (f"{what} for {target}", f"{package}-{target}") if target else (what, package)
    return Error(
        "tool-missing", f"there is no {what} on PATH", help=f"install {package}, or set {name.upper()}"
    )
