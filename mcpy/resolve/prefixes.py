"""Combines pkg-config modules from several prefixes, where one's directories may hide another's files.

Compilers, linkers and the loader all take the first directory that has a name. So the directories of the
modules that one target uses are put in an order that does not depend on the order of its dependencies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mcpy.lang.dependency_order import reachable
from mcpy.manifest.settings import Settings
from mcpy.resolve.package import PkgConfigModule
from mcpy.resolve.pkg_config_repeats import without_repeats


def combined_settings(modules: Sequence[PkgConfigModule]) -> Settings:
    """Return the settings for using all `modules`. Libraries keep their order, which matters to archives."""
    hidden = {module: [other for other in modules if _hides(module, other)] for module in modules}
    # A module goes after those whose libraries it would hide. Ties follow pkg-config's search path.
    order = sorted(modules, key=lambda module: (len(reachable([module], hidden.__getitem__)), module.rank))
    first = {flag: path for module in reversed(order) for flag, path in module.reach.items()}

    def pinned(module: PkgConfigModule, word: str) -> str:
        """Return `word`, or its library's path if another prefix would hide that library.

        Two prefixes may each hide a library of the other's, and then no order of directories helps.
        """
        return module.meant[word] if word in module.meant and module.meant[word] != first[word] else word

    ordered = Settings.join(module.settings for module in order)
    directories = dict.fromkeys(word for word in ordered.ldflags if word.startswith("-L"))
    rest = (
        pinned(module, word)
        for module in modules
        for word in module.settings.ldflags
        if word not in directories
    )
    return replace(
        Settings.join(module.settings for module in modules),
        system_include_dirs=ordered.system_include_dirs,
        ldflags=(*directories, *without_repeats([*rest], first)),
        run_paths=ordered.run_paths,
    )


def _hides(module: PkgConfigModule, other: PkgConfigModule) -> bool:
    return any(module.reach.get(flag, path) != path for flag, path in other.meant.items())
