"""What someone who uses a library without mcpy needs: its headers, its flags, and all that it links."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpy.manifest.layers import Item, Layer
from mcpy.manifest.settings import Settings
from mcpy.manifest.work import TargetSpec
from mcpy.packs.pack import Library
from mcpy.plan import linking
from mcpy.plan.draft import Draft
from mcpy.plan.linking import Built
from mcpy.plan.settings import Piece, join
from mcpy.plan.targets import Target


class Interface(NamedTuple):
    # For compiling, with `include_dirs` only the project's own; and for linking, after the libraries.
    settings: Settings
    libraries: Sequence[Library]


def declare_device_archive(draft: Draft) -> None:
    """One sealed archive over the root's static libraries, because their user's linker does no device link.

    With one for each library, two that share a dependency would clash.
    """
    root, name = draft.root, f"{draft.root.package.name}-device-code"
    deps = tuple(Item(target.name, "") for target in root.libraries() if target.kind == "lib")
    spec = TargetSpec(name, "lib", Layer("mcpy install", lists={"deps": deps}, sources=()))
    output = f"{draft.config.dir.path}/lib/lib{name}.a"
    draft.device_archive = Target(name, spec, root.scope, output, [spec.layer])


def interface(
    target: Target, built: Mapping[Target, Built], exported: Sequence[Piece], archive: Target
) -> Interface:
    link, settings = linking.interface(target, built), join(exported)
    outside = {path for piece in exported if piece.external for path in piece.settings.include_dirs}
    settings = replace(
        settings,
        include_dirs=tuple({path: None for path in settings.include_dirs if path not in outside}),
        system_include_dirs=tuple(
            dict.fromkeys([*map(os.path.abspath, sorted(outside)), *settings.system_include_dirs])
        ),
        ldflags=link.settings.ldflags,
        libs=link.settings.libs,
        run_paths=link.settings.run_paths,
    )
    sealed = (
        [Library(archive.output, False, False, ())] if built[archive].members and target.kind == "lib" else []
    )
    return Interface(settings, [*sealed, *link.libraries])
