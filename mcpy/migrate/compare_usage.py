"""Comparing what an installed library gives its users. No target in the project need be one of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from mcpy.base import layout
from mcpy.migrate.found_project import FoundTarget, listed
from mcpy.migrate.paths import DIR, GEN, Paths
from mcpy.packs.hook_results import Setting
from mcpy.plan.settings import SettingsFragment, join

_LISTS = ("defines", "cflags", "cxxflags", "ldflags", "libs")


def differences(theirs: FoundTarget, ours: Sequence[SettingsFragment], paths: Paths) -> Iterator[str]:
    """Yield the defines, flags and `libs` that only one of the two builds gives."""

    def only(who: str, given: Sequence[Setting], by_the_other: Sequence[Setting]) -> list[str]:
        held = _words(by_the_other, paths)
        return [f"only {who} has {text}" for key, text in _words(given, paths).items() if key not in held]

    public = [fragment for fragment in ours if fragment.public]
    yield from only("CMake", theirs.public, _settings_of(public, paths))
    if theirs.kind == "lib":  # Those who link an archive also get the private settings of its link.
        of_link = [setting for setting in theirs.settings if setting[0] in ("ldflags", "libs")]
        yield from only("CMake", of_link, _settings_of(ours, paths))
    own = _settings_of((found for found in public if not (found.external or found.offer)), paths)
    yield from only(
        "mcpy", [setting for setting in own if setting[0] != "libs"], theirs.usage + theirs.passed
    )


def _settings_of(fragments: Iterable[SettingsFragment], paths: Paths) -> list[Setting]:
    joined = join(fragments)
    lists = [(key, getattr(joined, key)) for key in _LISTS]
    lists += [(f"{pack}.{key}", value) for pack, key, value in joined.options if key.endswith("flags")]
    return [(key, tuple(map(paths.word, words))) for key, words in lists]


def _words(settings: Sequence[Setting], paths: Paths) -> dict[tuple[str, str], str]:
    """Map each word that counts, with its key and with one spelling for paths, to its text in a remark."""
    keys = dict.fromkeys(key for key, _ in settings if key in _LISTS or key.endswith("flags"))
    return {
        (key, word.replace(DIR, ".").replace(GEN, layout.shorten(paths.build))): f"{key} {word}"
        for key in keys
        for word in listed(settings, key)
        if key != "libs" or "/" not in word
    }
