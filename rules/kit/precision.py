"""How much of its sources can reach an object, or its warnings, given flags in gcc's spelling."""

import re
from collections.abc import Sequence
from typing import Literal

Precision = Literal["tokens", "positions", "text"]

# With these, the object holds its own path or the command, or the compiler reads or writes more than it says.
_OPAQUE = re.compile(
    r"-g(3|gdb3|split|record-command|embed|modules)|-f(debug-macro|record-|profile|auto-profile|test-coverage"
    r"|coverage|plugin|pass-plugin|dump|stack-usage|callgraph|opt-info|save-opt|time-|analyzer|module|pch"
    r"|embed-|directives-only|preprocessed|compare-debug|openmp-targets)|-Wimplicit-fallthrough=1|-Wp,"
)
_HARMLESS = re.compile(
    r"-[OWfmDUIlL].*|-(w|pipe|pthread|ansi|pedantic(-errors)?|nostdinc(\+\+)?|g0|Qunused-arguments|Xarch_(host|device))"
    r"|-(std|stdlib|march|cuid)=.*|-(x|include|imacros|isystem|iquote|idirafter|isysroot|target|B).*|[^-@].*"
    r"|--(sysroot|target|param|offload-arch|cuda-path|cuda-include-ptx|no-cuda-include-ptx|rocm-path|hip-path|hip-version"
    r"|gcc-toolchain|gcc-install-dir|rocm-device-lib-path)(=.*)?|-no-intel-lib.*",
    re.DOTALL,
)
_DEBUG = re.compile(r"-g(gdb)?[12]?|-g(no-)?(dwarf.*|z.*|column-info|line-tables-only|strict-dwarf|pubnames)")
_POSITIONS = ("-fsanitize", "-flto", "-fopenmp", "-fopenacc")
_COMMENTS = ("-Wdocumentation", "-Weverything")
# clang's bitcode has the offset of each `asm` among all that it has read, the defines included.
_BITCODE = ("-flto", "-fgpu-rdc")

# Each gives the place where it is used, and is still there after preprocessing.
POSITIONAL = ("__builtin_FILE", "__builtin_LINE", "__builtin_COLUMN", "__builtin_source_location")
# clang spells a lambda's type with its line and column, and leaves a pragma's macros unexpanded.
POSITIONAL_IN_CLANG = (
    *POSITIONAL,
    "__LINE__",
    "__PRETTY_FUNCTION__",
    "__builtin_FUNCSIG",
    "__builtin_dump_struct",
)


def of(words: Sequence[str], *, is_clang: bool) -> Precision | None:
    """None if it cannot be told, as with a flag that is unknown here."""
    debug = [word for word in words if _DEBUG.fullmatch(word)]
    if any(_OPAQUE.match(word) or not (_HARMLESS.fullmatch(word) or word in debug) for word in words):
        return None
    if is_clang and any(word.startswith(_BITCODE) for word in words):
        return None
    # From DWARF 5 on, clang records a checksum of each file.
    versions = [word for word in debug if word.startswith("-gdwarf-")]
    has_checksums = debug and versions[-1:] not in (["-gdwarf-2"], ["-gdwarf-3"], ["-gdwarf-4"])
    if is_clang and (has_checksums or any(word.startswith(_COMMENTS) for word in words)):
        return "text"
    return "positions" if debug or any(word.startswith(_POSITIONS) for word in words) else "tokens"
