"""Line coverage, through gcovr. gcc and clang both write gcov's files, but only their own tool reads them."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, Error, Recipe, Tool

# Threads would otherwise lose counts.
FLAGS = ["--coverage", "-fprofile-update=atomic"]
_VERSION = "8"


def report(ctx: Context, compiler: Tool, objects: Sequence[str], directory: Path) -> dict[str, int]:
    site = ctx.install("gcovr", _VERSION, Recipe("wheels", [f"gcovr=={_VERSION}.*"]))
    # Those of sources that are gone may still be there, so only these objects' files are named.
    notes = [
        path for path in (Path(each).absolute().with_suffix(".gcno") for each in objects) if path.exists()
    ]
    counts = [path.with_suffix(".gcda") for path in notes]
    files = [str(count if count.exists() else note) for note, count in zip(notes, counts, strict=True)]
    if not files:
        return {"lines": 0, "covered": 0}
    summary, build = directory / "summary.json", re.escape(str(ctx.build_dir))
    words = [
        "--root",
        os.getcwd(),
        "--gcov-executable",
        shlex.join(_reader(ctx, compiler)),
        "--exclude",
        build,
    ]
    # nvcc's own sources are gone by now, and a template's functions may start on several lines.
    words += ["--gcov-ignore-errors=all", "--gcov-ignore-parse-errors=all", "--merge-mode-functions=separate"]
    words += ["--gcov-object-directory", os.getcwd(), "--json-summary", str(summary)]
    words += ["--html-details", str(directory / "index.html"), "--lcov", str(directory / "lcov.info")]
    start = (
        f"import sys; sys.path.insert(0, {str(site)!r}); from gcovr.__main__ import main; sys.exit(main())"
    )
    ctx.run([sys.executable, "-I", "-c", start, *words, *files], timeout=3600, watch=False)
    totals = json.loads(summary.read_bytes())
    return {"lines": totals["line_total"], "covered": totals["line_covered"]}


def _reader(ctx: Context, compiler: Tool) -> list[str]:
    major, real = compiler.version.partition(".")[0], Path(compiler.path).resolve()
    if compiler.family == "clang":
        tool = ctx.find_tool("GCOV", real.with_name("llvm-cov"), f"llvm-cov-{major}")
        words = tool and [*tool.words, *([] if tool.args else ["gcov"])]
    else:
        beside = real.with_name(re.sub(r"(g\+\+|gcc|c\+\+|cc)(?=(-[\d.]+)?$)", "gcov", real.name))
        tool = ctx.find_tool("GCOV", *([beside] if beside != real else []), f"gcov-{major}", "gcov")
        words = tool and [*tool.words]
    if not words:
        help = "install gcov or llvm-cov of the same version, or set GCOV"
        raise Error("tool-missing", f"nothing here reads the coverage of {compiler.path}", help=help)
    return words
