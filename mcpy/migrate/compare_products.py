"""Comparing how two builds make one file: its name, its sources and their settings, and its link."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mcpy.configure.registry import HOST, Packs
from mcpy.lang import accel as accels
from mcpy.migrate.found_project import FoundSource, Product, listed, shown
from mcpy.migrate.ordering import Namesakes, group_of
from mcpy.migrate.plan_facts import PlanFacts
from mcpy.packs import user_code
from mcpy.packs.hook_results import Setting
from mcpy.platform import libraries

# The flags show the standard too. `deps` are compared in the link, and `pic` only where it is promised.
_NOT_COMPARED = ("standard", "c_standard", "deps", "pic")
# Debug information changes no behaviour, and `-O0` is what a compiler does unasked.
_NO_EFFECT = ("-g", "-O0")
# A link that also names a part of the C library gives the same program.
_OF_THE_C_LIBRARY = (
    *(("libs", (name,)) for name in libraries.C_LIBRARY_PARTS),
    ("deps", (f"{HOST}:threads",)),
)
_SONAME = re.compile(r".*-soname[,=](.+)")

# A difference, and where in the product it is.
Difference = tuple[str, str]


class Products:
    def __init__(
        self, theirs: Mapping[str, Product], ours: Mapping[str, Product], packs: Packs, plan: PlanFacts
    ) -> None:
        self._sides, self._packs, self._real, self._of_offers = (
            (theirs, ours),
            packs,
            plan.real,
            plan.of_offers(),
        )
        self._namesakes = Namesakes([suffix for pack in packs.loadable() for suffix in pack.headers])

    def differences(
        self, name: str, dependencies: Iterable[str], *, is_installed: bool
    ) -> Iterator[Difference]:
        theirs, ours = (side[name] for side in self._sides)
        kinds = ["program" if product.kind in ("bin", "test") else product.kind for product in (theirs, ours)]
        named = {"kind": kinds, "file": [theirs.file, ours.file], "soname": [_soname(theirs), _soname(ours)]}
        for what, values in named.items():
            if values[0] != values[1]:
                yield f"the {what} is {values[0]} in CMake and {values[1]} in mcpy", "the file"
        wanted, held = (_sources(side, name) for side in self._sides)
        for path in {**wanted, **held}:
            for first, second in itertools.zip_longest(wanted[path], held[path]):
                if first and second:
                    yield from (
                        (text, path)
                        for text in self._of_source(
                            first, second, needs_pic=is_installed and theirs.kind == "lib"
                        )
                    )
                elif second or not any(key.endswith(".emit") for key, _ in first.settings):
                    yield f"only {'CMake' if first else 'mcpy'} compiles it", path
        if "lib" not in kinds:
            needed, linked = (_link(side, name, dependencies) for side in self._sides)
            linked = [setting for setting in linked if setting in needed or setting not in _OF_THE_C_LIBRARY]
            yield from ((text, "the link") for text in _unequal(needed, linked))

    def _of_source(self, theirs: FoundSource, ours: FoundSource, *, needs_pic: bool) -> Iterator[str]:
        if theirs.rule != ours.rule:
            yield f"its language is {theirs.language} in CMake, and its pack is {ours.rule} in mcpy"
            return
        if theirs.accels and (archs := self._archs(theirs)) not in ([], self._archs(ours)):
            yield f"CMake builds for {', '.join(archs)}, and mcpy for {', '.join(self._archs(ours))}"
        if not ours.language:  # Its pack makes something else than an object of it.
            return
        if needs_pic and ("pic", True) in theirs.settings and ("pic", True) not in ours.settings:
            yield "only CMake has position-independent code"
        wanted, held = (
            [setting for setting in source.settings if _counts(setting, source)] for source in (theirs, ours)
        )
        directories = [listed(settings, "include_dirs") for settings in (wanted, held)]
        harmless: list[Setting] = [
            ("include_dirs", (path,)) for path in directories[1] if self._hides_nothing(path, *directories)
        ]
        harmless += [setting for setting in self._of_offers if setting not in wanted]
        yield from _unequal(wanted, [setting for setting in held if setting not in harmless])
        for first, second in itertools.combinations(
            [path for path in directories[0] if path in directories[1]], 2
        ):
            is_swapped = directories[1].index(first) > directories[1].index(second)
            if is_swapped and self._namesakes.share_a_name(self._real(first), self._real(second)):
                yield f"only CMake searches {first} before {second}"

    def _archs(self, source: FoundSource) -> list[str]:
        pack = self._packs.get(source.rule)
        with user_code.pack_blamed(pack.name):
            return sorted(
                arch for backend in accels.parse(*source.accels) for arch in pack.architectures(backend)
            )

    def _hides_nothing(self, path: str, theirs: Sequence[str], ours: Sequence[str]) -> bool:
        """Whether a directory that only mcpy searches has no header that CMake's build finds elsewhere."""
        later = [
            *map(self._real, filter(theirs.__contains__, ours[ours.index(path) :])),
            libraries.SYSTEM_HEADERS,
        ]
        return path not in theirs and not any(
            self._namesakes.share_a_name(self._real(path), other) for other in later
        )


def _counts(setting: Setting, source: FoundSource) -> bool:
    key, value = setting
    text = " ".join(value) if isinstance(value, tuple) else ""
    is_for_a_compiler = source.language == "ASM" and text.startswith("-O")
    return key not in _NOT_COMPARED and not (
        key.endswith("flags") and (text in _NO_EFFECT or is_for_a_compiler)
    )


def _soname(product: Product) -> str:
    given = [found[1] for found in map(_SONAME.fullmatch, listed(product.link, "ldflags")) if found]
    return given[-1] if given and product.kind == "shared" else product.soname


def _sources(products: Mapping[str, Product], name: str) -> dict[str, list[FoundSource]]:
    """Return the sources of a product, and of the archives that it takes whole. One may be compiled twice."""
    found = defaultdict(list)
    for path, source in (pair for part in (name, *products[name].whole) for pair in products[part].sources):
        found[path].append(source)
    return found


def _link(products: Mapping[str, Product], name: str, dependencies: Iterable[str]) -> list[Setting]:
    """Return the settings of a link. A dependency's files differ from build to build, and do not count."""
    product = products[name]
    offers = [
        setting
        for sources in _sources(products, name).values()
        for source in sources
        for setting in source.settings
        if setting[0] == "deps"
    ]
    uncounted = [("deps", (other,)) for other in (*dependencies, *product.whole)]
    return [
        setting
        for setting in dict.fromkeys([*product.link, *offers])
        if setting not in uncounted and not _SONAME.fullmatch("".join(listed([setting], "ldflags")))
    ]


def _unequal(theirs: Sequence[Setting], ours: Sequence[Setting]) -> Iterator[str]:
    yield from (f"only CMake has {shown(setting)}" for setting in theirs if setting not in ours)
    yield from (f"only mcpy has {shown(setting)}" for setting in ours if setting not in theirs)
    for first, second in itertools.combinations(
        [setting for setting in theirs if setting in ours and group_of(setting)], 2
    ):
        if group_of(first) == group_of(second) and ours.index(first) > ours.index(second):
            yield f"only CMake has {shown(first)} before {shown(second).partition(' ')[2]}"
