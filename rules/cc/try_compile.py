"""Implements `ctx.compiles`. The engine caches the answer until a watched file changes."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context
from mcpy_rules.kit import flags

from . import linkers
from .compilers import Compiler

_ASKED_FOR = re.compile(r'__has_include\w*\s*\(\s*[<"]([^>"\n]+)')


def compiles(
    ctx: Context, compiler: Compiler, code: str, language: str, given: Sequence[str], *, link: bool
) -> bool:
    words = [f"-std={ctx.c_standard if language == 'c' else ctx.standard}", *given, *compiler.flags]
    with tempfile.TemporaryDirectory(prefix="mcpy-") as scratch:
        source, output, depfile = (Path(scratch, name) for name in ("try", "try.out", "try.d"))
        source.write_text(code)

        def run(*more: str) -> tuple[int, str]:
            command = ["-x", language, str(source), "-x", "none", *words, *more]
            done = ctx.run(
                [compiler.tool, *command], check=False, env=dict(compiler.tool.env), timeout=600, watch=False
            )
            return done.returncode, done.stdout

        failed, _ = run(*([] if link else ["-c"]), "-MD", "-MF", str(depfile), "-o", str(output))
        if failed:  # With `-M -MG`, a compiler lists the headers in spite of errors, missing ones too.
            depfile.write_bytes(os.fsencode(run("-M", "-MG", "-MF", "-")[1]))
        headers = [path for path in ctx.read_depfile(depfile) if not path.startswith(scratch)]
    _watch_headers(
        ctx, [*headers, *_ASKED_FOR.findall(code)], [*flags.searched(words), *compiler.tool.search]
    )
    if link:
        directories = [str(ctx.dir / place) for place in flags.values(words, "-L")]
        for path in linkers.named_files(ctx, words, [*directories, *compiler.library_dirs]):
            ctx.watch(path)
    for word in words:
        if ctx.exists(path := word.removeprefix("@")):
            ctx.watch(path)
    return not failed


def _watch_headers(ctx: Context, headers: Sequence[str], search: Sequence[str]) -> None:
    """Watch `headers`, and each place where a missing header may appear or a new one may hide another."""
    for directory in search:
        ctx.watch(directory)
    for header in headers:
        ctx.watch(header)
        if not os.path.isabs(header):
            for directory in search:
                ctx.watch(os.path.join(directory, header))
