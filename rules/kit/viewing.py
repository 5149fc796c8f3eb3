"""Reruns a compile for `mcpy check`, which wants only its errors, or `mcpy show`, which prints its code."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from mcpy.api import Context, Error

# This matches the start of a function in gcc's or clang's assembly, in PTX, or in cuobjdump's listing.
_FUNCTION = re.compile(
    r"^[ \t]*(?:\.type\s+([^\s,]+), ?[@%]function"
    r"|(?:\.\w+ )*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)|Function : (\S+))",
    re.MULTILINE,
)
_END = re.compile(r"^(?:\s*\.size\s.*|\}|\s*\.{10})$", re.MULTILINE)


def without_outputs(command: Sequence[str]) -> list[str]:
    """Return a compile command without the flags that say what to write."""
    kept, words = [], iter(command)
    for word in words:
        if word in ("-o", "-MF", "-MT"):
            next(words, None)
        elif word not in ("-c", "-MD", "--coverage") and not word.startswith(("-Wa,--MD,", "-flto")):
            kept.append(word)
    return kept


def check(command: Sequence[str], scratch: Path) -> list[list[str]]:
    """Implement `Pack.check` for gcc or clang."""
    return [[*without_outputs(command), "-fsyntax-only", "-MD", "-MF", str(scratch / "check.d")]]


def check_passes(command: Sequence[str], scratch: Path, device: str) -> list[list[str]]:
    """Implement `Pack.check` for a clang with device passes, which the flag `device` selects.

    The host pass's depfile lacks the headers that only a device pass includes, so those are scanned too.
    """
    words = without_outputs(command)
    archs = [word for word in words if word.startswith("--offload-arch=")]
    plain = [word for word in words if word not in archs]
    scans = [
        [*plain, *arch_flags, device, "-w", "-M", "-MF", str(scratch / f"{number}.d")]
        for number, arch_flags in enumerate([[arch] for arch in archs] or [[]])
    ]
    return [*check(command, scratch), *scans]


def need_form(form: str, forms: Collection[str], kernel: str) -> None:
    if form not in forms:
        raise Error("usage", f"this source has no form `{form}`", help="choose from " + ", ".join(forms))
    if kernel and form == "preprocessed":
        raise Error("usage", "preprocessed text cannot be narrowed to a kernel", help="leave --kernel out")


def made_by(ctx: Context, command: Sequence[str], then: Sequence[str] = ()) -> str:
    """Run `command` with `-o`, and return the file's text, or what the command `then` prints for it."""
    with tempfile.TemporaryDirectory() as scratch:
        done = ctx.run([*command, "-o", file := f"{scratch}/out"], check=False, timeout=3600, watch=False)
        if done.returncode:
            raise Error("build-failed", "it does not compile", output=done.stderr.strip(), help="mend that")
        return ctx.run([*then, file], watch=False).stdout if then else Path(file).read_text(errors="replace")


def show(ctx: Context, command: Sequence[str], form: str, kernel: str, device: Sequence[str] = ()) -> str:
    """Implement `Pack.show` for gcc or clang. `device` has the flags that select clang's device pass."""
    need_form(form, ("asm", "preprocessed"), kernel)
    words = without_outputs(command)
    archs = [word for word in words if word.startswith("--offload-arch=")] if device else []
    words = [*(word for word in words if word not in archs), *device]
    if form == "preprocessed":
        return made_by(ctx, [*words, *archs[:1], "-E"])
    # Debug information would bury the code, and does not change it.
    texts = (
        made_by(ctx, [*words, *arch_flags, "-g0", "-S"]) for arch_flags in [[arch] for arch in archs] or [[]]
    )
    return narrowed(texts, kernel)


def narrowed(texts: Iterable[str], kernel: str) -> str:
    """Join the listings in `texts`. If `kernel` is given, keep only the functions of that name."""
    whole = "\n".join(texts)
    if not kernel:
        return whole
    starts = list(_FUNCTION.finditer(whole))
    symbols = [found[found.lastindex or 0] for found in starts]
    output = subprocess.run(["c++filt"], input="\n".join(symbols), capture_output=True, text=True, check=True)
    names = output.stdout.splitlines()
    wanted = re.compile(rf"(^|[ :]){re.escape(kernel)}($|[(<])")
    parts = []
    for start, after, symbol, name in zip(starts, [*starts[1:], None], symbols, names, strict=False):
        # A declaration has no end before the next function starts.
        end = _END.search(whole, start.end(), after.start() if after else len(whole))
        if end and (symbol == kernel or wanted.search(name)):
            parts.append(whole[start.start() : end.end()])
    if not parts:
        known = ", ".join(sorted({name.partition("(")[0] for name in names})[:20]) or "none"
        raise Error("usage", f"there is no function `{kernel}` in this source", has=known, help="name one")
    return "\n\n".join(parts)
