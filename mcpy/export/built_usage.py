"""The usage of libraries where they were built, for a CMake project that links them there."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.base import layout
from mcpy.cfamily import syntax
from mcpy.configure.registry import HOST
from mcpy.install.modules import ModuleSet
from mcpy.install.usage import Usage, move_paths, with_repeats
from mcpy.lang.dependency_order import reachable
from mcpy.manifest.settings import Settings
from mcpy.plan.library_interfaces import Interface
from mcpy.plan.modules.views import libraries_of
from mcpy.plan.planner import Plan
from mcpy.plan.targets import Target


def usage(plan: Plan, interface: Interface) -> Usage:
    link_words, settings = plan.context.packs.get(HOST).link_words, interface.settings
    own = [
        replace(library, path=os.path.abspath(library.path)) for library in with_repeats(interface.libraries)
    ]
    # These may not have been built yet, and so cannot be told from other words by their being there.
    inputs = {path for path in plan.builder.declared_outputs if not os.path.isabs(path)}
    words = link_words((), replace(settings, run_paths=()))
    run_paths = [*(os.path.dirname(library.path) for library in own if library.shared), *settings.run_paths]
    return Usage(
        settings=absolute(settings),
        libraries=link_words(own, Settings()),
        link_words=[
            os.path.abspath(word) if word in inputs else move_paths(word, os.path.abspath) for word in words
        ],
        run_path_words=link_words((), Settings(run_paths=tuple(run_paths))),
        libdir=os.path.abspath(f"{plan.summary.dir}/lib"),
    )


def absolute(settings: Settings) -> Settings:
    """Return settings for compiling in another directory than the root."""

    def flags(words: Iterable[str]) -> tuple[str, ...]:
        return tuple(move_paths(word, os.path.abspath) for word in words)

    searched = map(os.path.abspath, (*settings.include_dirs, *settings.system_include_dirs))
    directories = (
        path for path in searched if os.path.isdir(path) or path.startswith(layout.chosen_target())
    )
    return replace(
        settings,
        include_dirs=tuple(dict.fromkeys(directories)),
        host_flags=flags(settings.host_flags),
        cflags=flags(settings.cflags),
        cxxflags=flags(settings.cxxflags),
    )


def module_sets(plan: Plan, libraries: Sequence[Target]) -> dict[str, ModuleSet]:
    """Return the modules of these libraries and of those below them, by their targets' keys.

    CMake needs the sources before anything has been scanned, so they are told by their text.
    """
    built, found = plan.assembly.built, dict[Target, ModuleSet]()
    below = reachable(libraries, lambda target: libraries_of(built[target]))
    for scanned in (
        scanned for scanned in plan.builder.scanned if scanned.target in below and scanned.unit.rule == HOST
    ):
        unit = scanned.unit
        texts = {
            os.path.abspath(path): Path(path).read_bytes() for path in unit.sources if os.path.isfile(path)
        }
        if sources := [path for path, text in texts.items() if syntax.can_be_imported(text)]:
            earlier = found.get(
                scanned.target, ModuleSet("/", [], absolute(unit.settings), unit.standard, [], False)
            )
            imports_standard = any(syntax.imports_standard(texts[path]) for path in sources)
            found[scanned.target] = earlier._replace(
                sources=[*earlier.sources, *sources],
                imports_standard=earlier.imports_standard or imports_standard,
            )
    return {
        target.key: modules._replace(
            directory=os.path.commonpath([*map(os.path.dirname, modules.sources)]),
            needs=[
                other.key
                for other in reachable([target], lambda needing: libraries_of(built[needing]))[1:]
                if other in found
            ],
        )
        for target, modules in found.items()
    }
