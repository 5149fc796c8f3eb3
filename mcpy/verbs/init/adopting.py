"""Asking the packs what another build's words mean."""

from __future__ import annotations

from collections.abc import Sequence

from mcpy.configure.registry import HOST, Packs
from mcpy.packs import user_code
from mcpy.packs.adopted import Adopted, Setting


def adopt(packs: Packs, kind: str, words: Sequence[str]) -> Adopted:
    settings: list[Setting] = []
    for pack in sorted(packs.each(), key=lambda pack: pack.name == HOST):
        if words and not any(key == "rule" for key, _ in settings):
            with user_code.pack_blamed(pack.name):
                taken, words = pack.adopt(kind, words)
            settings += taken
    return Adopted(settings, list(words))
