"""Turns another build's host compiles and links into the settings of a manifest."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from mcpy.api import Adopted, Setting
from mcpy_rules.kit import adopting

_LANGUAGES = {"C": ("cflags", "gnu17"), "CXX": ("cxxflags", "gnu++17"), "ASM": ("cflags", "")}
_OFFERS = {
    r"-pthread|pthreads?": "cc:threads",
    r"-fopenmp(=libomp)?|gomp|omp": "cc:openmp",
    r"mpi(_cxx|ch|cxx|chcxx)?": "cc:mpi",
}
_HEADERS: dict[str, Setting] = {
    **dict.fromkeys(["pthread.h", "thread", "future"], ("deps", ("cc:threads",))),
    **dict.fromkeys(["math.h", "tgmath.h", "complex.h"], ("libs", ("m",))),
    "omp.h": ("deps", ("cc:openmp",)),
    "mpi.h": ("deps", ("cc:mpi",)),
    "dlfcn.h": ("libs", ("dl",)),
    "zlib.h": ("libs", ("z",)),
}
_MPI_PATH = re.compile(r".*/(openmpi|mpich)[^/]*(/.*)?")
# CMake repeats a language's compile flags in its links. These are known to mean nothing there.
_NOT_FOR_LINKS = re.compile(
    r"-([DUI].*|[Og].*|w|W(?!l,).*|std=.*|ansi|pedantic.*|pipe|shared|-?i(nclude|system|quote|macros).*|X(compiler|clang).*"
    r"|m(?!32$|x32$|daz-ftz$|pc\d+$).*|fmax-errors=.*|ftemplate-.*|fconstexpr-.*|f(file|debug|macro)-prefix-map=.*"
    r"|f(no-)?(PI[CE]|pi[ce]|exceptions|rtti|visibility.*|strict-.*|omit-frame-pointer|common|builtin.*|permissive"
    r"|(un)?signed-char|wrapv|unroll.*|inline.*|tree-.*|(function|data)-sections|(color-)?diagnostics.*|math-errno"
    r"|stack-.*|cf-protection.*|fp-contract=.*|message-length=.*|semantic-interposition|plt))"
)
# mcpy works out these linker flags itself.
_NOT_SETTINGS = re.compile(
    r"-Wl,(-rpath|--dependency-file|--(no-)?whole-archive|--(start|end)-group"
    r"|--(push|pop)-state).*"
)


def adopt(kind: str, words: Sequence[str]) -> Adopted:
    if kind == "header":
        return Adopted([_HEADERS[word] for word in words if word in _HEADERS], [])
    if kind == "include" and _MPI_PATH.fullmatch(words[0]):
        return Adopted([("deps", ("cc:mpi",))], [])
    if kind == "link":
        return Adopted([setting for option in _link_options(words) if (setting := _link_setting(option))], [])
    if kind not in _LANGUAGES:
        return Adopted([], list(words))
    key, default_standard = _LANGUAGES[kind]
    offers = {word: offer for word in words if word[:1] == "-" and (offer := _offer(word))}
    # Without `-std`, a compiler uses its own default standard, which is not mcpy's.
    flags = [
        *([f"-std={default_standard}"] if default_standard else []),
        *(word for word in words if word not in offers),
    ]
    settings = adopting.compile("cc", key, flags).settings
    return Adopted([*settings, *(("deps", (offer,)) for offer in offers.values())], [])


def _offer(name: str) -> str | None:
    return next((offer for pattern, offer in _OFFERS.items() if re.fullmatch(pattern, name)), None)


def _link_options(words: Sequence[str]) -> list[tuple[str, ...]]:
    """Return a link's options. A value that is passed to the linker by itself stays with its flag."""
    options: list[tuple[str, ...]] = []
    for option in adopting.options(words):
        follows_a_flag = options and options[-1][0].startswith(("-Xlinker", "-Wl,-"))
        if follows_a_flag and re.match(r"(-Xlinker |-Wl,)[^-]", " ".join(option)):
            options[-1] += option
        else:
            options.append(option)
    return options


def _link_setting(option: tuple[str, ...]) -> Setting | None:
    flag = option[0]
    file = re.fullmatch(r"lib(.+?)\.(a|so[.\d]*)", os.path.basename(flag)) if flag[:1] != "-" else None
    if offer := _offer(file[1] if file else flag.removeprefix("-l")):
        return ("deps", (offer,))
    if flag.startswith("-l") or flag[:1] != "-":
        return ("libs", (flag.removeprefix("-l"),))
    is_decided = _NOT_SETTINGS.fullmatch(flag) or _MPI_PATH.fullmatch(flag)
    return None if is_decided or _NOT_FOR_LINKS.fullmatch(flag) else ("ldflags", option)
