"""Line coverage reports.

gcc and clang both write gcov's files, but only each compiler's own tool reads them. gcovr sums the counts.
"""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpy.api import Context, Error, Recipe, Tool

# Without atomic updates, threads would lose counts.
FLAGS = ["--coverage", "-fprofile-update=atomic"]
_VERSION = "8"
_SOURCE = re.compile(r"^ *-: *0:Source:(.*)\n", re.MULTILINE)
# gcov and llvm-cov may print these messages for files that they have understood. The sources that nvcc
# generates, for example, are gone by the time of the report.
_HARMLESS = re.compile(
    r"Cannot open source file|assuming not executed|no functions found|source file is newer than notes file"
    r"|the message is displayed only once"
)


def report(
    ctx: Context, compilers: Sequence[Tool], objects: Sequence[str], directory: Path, others: Sequence[str]
) -> dict[str, int]:
    # The notes files of removed sources may still be there, so only the notes of `objects` are read.
    notes = [
        path for path in (Path(object_file).with_suffix(".gcno") for object_file in objects) if path.exists()
    ]
    if not notes:
        return {"lines": 0, "covered": 0}
    # gcov is tried first: it recognises clang's files by their version, but llvm-cov would accept gcc's.
    found = [
        _reader(ctx, compiler) for compiler in sorted(compilers, key=lambda tool: tool.family == "clang")
    ]
    readers, excluded = list(dict.fromkeys(filter(None, found))), tuple(f"{path}/" for path in others)
    if not readers:
        help = "install gcov or llvm-cov of the same version, or set GCOV"
        raise Error("tool-missing", f"nothing here reads the coverage of {compilers[0].path}", help=help)
    # gcovr may search the project too, and would count a listing there once for each link that leads to it.
    with tempfile.TemporaryDirectory() as scratch:
        listings = (pair for note in notes for pair in _listings(ctx, readers, note))
        for number, (source, listing) in enumerate(listings):
            places = (f"{os.path.relpath(path)}/" for path in (source, os.path.realpath(source)))
            if os.path.isfile(source) and not any(place.startswith(excluded) for place in places):
                text = f"        -:    0:Source:{os.path.abspath(source)}\n{listing}"
                Path(scratch, f"{number}.gcov").write_bytes(os.fsencode(text))
        return _add_up(ctx, scratch, directory)


def _listings(ctx: Context, readers: Sequence[Sequence[str]], note: Path) -> Iterator[tuple[str, str]]:
    """Return each source of one object, with its annotated text.

    The reader prints the text, so that no file lands in the project.
    """
    complaints = []
    for reader in readers:
        done = ctx.run(
            [*reader, "-t", "-b", "-c", "-m", note.absolute()], check=False, timeout=3600, watch=False
        )
        errors = [line for line in done.stderr.splitlines() if line and not _HARMLESS.search(line)]
        if not done.returncode and not errors:
            # gcovr would end a line at any of these characters. A negative count, as after `fork`, still
            # means that the line was reached.
            text = re.sub("[\v\f\x1c-\x1e\x85\u2028\u2029]", " ", done.stdout)
            pieces = _SOURCE.split(re.sub(r"(?m)^( *|\w+ +\d+ (?:taken|returned) )-(?=\d)", r"\1", text))
            return zip(pieces[1::2], pieces[2::2], strict=True)
        complaints += errors or [f"{reader[0]} ended with status {done.returncode}"]
    help = "set GCOV to the gcov or llvm-cov of the compiler's own version, or run the tests again"
    raise Error(
        "tool-failed", f"the counts of {note} cannot be read", output="\n".join(complaints), help=help
    )


def _add_up(ctx: Context, listings: str, directory: Path) -> dict[str, int]:
    # Some wheels that gcovr needs are for one version of Python, and a store may serve several.
    name = f"gcovr-{sys.implementation.cache_tag}{sys.abiflags}"
    site = ctx.install(name, _VERSION, Recipe("wheels", [f"gcovr=={_VERSION}.*"]))
    summary = directory / "summary.json"
    words = ["--root", os.getcwd(), "--gcov-use-existing-files", "--json-summary", str(summary)]
    # A template's functions may start on several lines, and no count is too large to be true.
    words += ["--merge-mode-functions=separate", "--gcov-suspicious-hits-threshold=0"]
    words += ["--html-details", str(directory / "index.html"), "--lcov", str(directory / "lcov.info")]
    # A project's gcovr.cfg can lead gcovr to other listings, which it would count and then delete.
    words += ["--gcov-keep", f"--gcov-filter=/.*/{os.path.basename(listings)}/"]
    start = (
        f"import sys; sys.path.insert(0, {str(site)!r}); from gcovr.__main__ import main; sys.exit(main())"
    )
    ctx.run([sys.executable, "-I", "-c", start, *words, listings], timeout=3600, watch=False)
    totals = json.loads(summary.read_bytes())
    return {"lines": totals["line_total"], "covered": totals["line_covered"]}


def _reader(ctx: Context, compiler: Tool) -> tuple[str, ...]:
    major, real = compiler.version.partition(".")[0], Path(compiler.path).resolve()
    if compiler.family == "clang":
        tool = ctx.find_tool("GCOV", real.with_name("llvm-cov"), f"llvm-cov-{major}")
        return (*tool.words, *([] if tool.args else ["gcov"])) if tool else ()
    beside = real.with_name(re.sub(r"(g\+\+|gcc|c\+\+|cc)(?=(-[\d.]+)?$)", "gcov", real.name))
    tool = ctx.find_tool("GCOV", *([beside] if beside != real else []), f"gcov-{major}", "gcov")
    return tool.words if tool else ()
