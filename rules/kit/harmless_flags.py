"""Decides how much of a source can affect its object or its warnings, given flags in gcc's spelling."""

import re
from collections.abc import Sequence
from typing import Literal

Precision = Literal["tokens", "positions", "text"]

# Flags are trusted only if they are listed here. With any other flag, the object may hold its own path or the
# command, or the compiler may read or write more files than it reports.
_FEATURES = """
    PIC pic PIE pie visibility.* exceptions rtti openmp(-simd)? openmp=.* openacc lto(=.*)? fat-lto-objects
    permissive sanitize=.* sanitize-(recover|trap|address|undefined|memory).*
    stack-(protector.*|clash-protection) cf-protection.*
    (omit-frame-pointer|common|wrapv|trapv|builtin|plt|asm|ident|pack-struct.*|short-.*|(un)?signed-.*|char8_t)
    (function|data)-sections (asynchronous-)?unwind-tables non-call-exceptions threadsafe-statics tls-model=.*
    (fast|finite|associative|reciprocal|rounding|trapping|unsafe)-math.* math-errno fp-(contract|model).*
    cx-.* excess-precision=.* single-precision-constant denormal-fp-math.* signaling-nans strict-.*
    semantic-interposition
    (inline|unroll|peel|unswitch|align|tree|ipa|loop|split|schedule|reorder|devirtualize|merge|gcse)(-.*|=.*)?
    (slp-)?vectorize vect-.* graphite.* prefetch-loop-arrays predictive-commoning expensive-optimizations
    (file|macro|debug)-prefix-map=.* random-seed=.* diagnostics-(color|show).* color-diagnostics
    message-length=.*
    (max-errors|error-limit|template-.*|constexpr-.*|bracket-depth|abi-version|(input|exec)-charset)=.*
    coroutines concepts.* (ms|gnu)-extensions declspec gnu89-inline
    (sized|aligned)-(deallocation|allocation|new).* freestanding hosted trivial-auto-var-init=.* use-ld=.*
    p-model=.* sycl.* intelfpga gpu-.* cuda-.* hip-.* offload-.* no-.*
"""
_HARMLESS = re.compile(
    rf"-f({'|'.join(_FEATURES.split())})"
    r"|-[ODUIlL].*|-W(?![ap],|implicit-fallthrough=1).*|-Wa,(--MD,.*|--noexecstack)|-Wp,-[DU][^,]*|-m(?!llvm).*"
    r"|-(w|pipe|pthread|ansi|pedantic(-errors)?|nostdinc(\+\+)?|g0|Qunused-arguments|Xarch_(host|device))"
    r"|-(std|stdlib|cuid)=.*|-(x|include|imacros|isystem|iquote|idirafter|isysroot|target|B).*|[^-@].*"
    r"|--(sysroot|target|param|offload-arch|cuda-path|cuda-include-ptx|no-cuda-include-ptx|rocm-path|hip-path|hip-version"
    r"|gcc-toolchain|gcc-install-dir|rocm-device-lib-path)(=.*)?|-no-intel-lib.*|--no-offload-new-driver",
    re.DOTALL,
)
_DEBUG = re.compile(r"-g(gdb)?[12]?|-g(no-)?(dwarf.*|z.*|column-info|line-tables-only|strict-dwarf|pubnames)")
_POSITIONS = ("-fsanitize", "-flto", "-fopenmp", "-fopenacc")
_COMMENTS = ("-Wdocumentation", "-Weverything")
# clang's bitcode records the offset of each `asm` within all the text that it has read, defines included.
_BITCODE = ("-flto", "-fgpu-rdc")

# Each of these built-ins gives the position where it is used, and survives preprocessing.
POSITIONAL = ("__builtin_FILE", "__builtin_LINE", "__builtin_COLUMN", "__builtin_source_location")
# clang spells a lambda's type with its line and column, and leaves a pragma's macros unexpanded.
POSITIONAL_IN_CLANG = (
    *POSITIONAL,
    "__LINE__",
    "__PRETTY_FUNCTION__",
    "__builtin_FUNCSIG",
    "__builtin_dump_struct",
)

# gcc's `target` and `optimize` pragmas are not listed: they define macros in a compile, but not under `-E`.
PLAIN_PRAGMAS = (
    r"(once|pack|weak|message|omp|acc|STDC|(no)?unroll|ivdep|(end)?region|mark|warning|(push|pop)_macro"
    r"|redefine_extname|nv_\w+|diag_\w+|hd_warning_disable|OPENCL"
    r"|(GCC|clang) +(visibility|system_header|poison|warning|unroll|ivdep|novector|loop|fp|attribute"
    r"|deprecated|force_cuda_host_device"
    r"|diagnostic +(push|pop|ignored|\w+ +\"-W(?!documentation|everything|implicit-fall))))"
)


def precision_for(words: Sequence[str], *, is_clang: bool) -> Precision | None:
    """Return the precision that these flags need, or None if it is unknown, as for unlisted flags."""
    debug = [word for word in words if _DEBUG.fullmatch(word)]
    if not all(_HARMLESS.fullmatch(word) or word in debug for word in words):
        return None
    if is_clang and any(word.startswith(_BITCODE) for word in words):
        return None
    # From DWARF 5 on, clang records a checksum of each file.
    versions = [word for word in debug if word.startswith("-gdwarf-")]
    has_checksums = debug and versions[-1:] not in (["-gdwarf-2"], ["-gdwarf-3"], ["-gdwarf-4"])
    if is_clang and (has_checksums or any(word.startswith(_COMMENTS) for word in words)):
        return "text"
    return "positions" if debug or any(word.startswith(_POSITIONS) for word in words) else "tokens"
