"""Leaving to mcpy's profiles what CMake's build types give, and undoing what only the profiles would."""

from __future__ import annotations

from mcpy.configure.registry import Packs
from mcpy.migrate.ask_packs import flag_setting
from mcpy.migrate.found_project import FoundProject, FoundSource
from mcpy.packs.hook_results import Setting

_NO_ASSERTS: Setting = ("defines", ("NDEBUG",))


def leave_to_profiles(release: FoundProject, debug: FoundProject, packs: Packs) -> None:
    """Change the sources of a project's two build types. A flag that both have is the project's own."""
    before = [
        {
            (name, path): source
            for name, target in project.targets.items()
            for path, source in target.sources.items()
        }
        for project in (release, debug)
    ]
    for project, others, flags in ((release, before[1], ("-O3",)), (debug, before[0], ("-g", "-O0"))):
        for name, target in project.targets.items():
            for path, source in target.sources.items():
                in_both = others[name, path].settings if (name, path) in others else ()
                of_profile = [
                    setting
                    for setting in source.settings
                    if setting[1] in [(flag,) for flag in flags]
                    or (project is release and setting == _NO_ASSERTS)
                ]
                kept = [
                    setting for setting in source.settings if setting not in of_profile or setting in in_both
                ]
                added = _undoing_release(source, packs) if project is release else []
                target.sources[path] = source._replace(settings=(*kept, *added))


def _undoing_release(source: FoundSource, packs: Packs) -> list[Setting]:
    """Return the flags that take from a source what the release profile gives, and CMake's build does not."""
    is_optimised = any(
        isinstance(value, tuple) and value[0].startswith("-O")
        for key, value in source.settings
        if key.endswith("flags")
    )
    flags = [*([] if is_optimised else ["-O0"]), *([] if _NO_ASSERTS in source.settings else ["-UNDEBUG"])]
    return [setting for flag in flags for setting in flag_setting(packs, source.language, flag)]
