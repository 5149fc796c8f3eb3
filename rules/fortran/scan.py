"""Lists the modules that a Fortran source provides and uses: `scan.py SOURCE OUTPUT DEPFILE COMPILER…`.

gfortran cannot list a source's modules before they are built, so this script reads the source. The compiler
interprets the user's flags, and does the preprocessing. This script imports nothing from mcpy.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# gfortran has no files for these modules.
_BUILT_IN = ("iso_c_binding", "iso_fortran_env")
_BLANKS = " \t\f"
_BYTE_ORDER_MARK = re.compile("\xef\xbb\xbf|\xff\xfe|\xfe\xff")
_CONDITIONAL = re.compile(r"(?m)^(?:[ \t\f]*!\$|[cC*]\$|[dD][ \t\d])")
_INCLUDE = re.compile(r"[ \t]*".join(["(?i)", *"include", """('[^']*'|"[^"]*")""", "(?:!.*)?"]))
# The patterns below match statements in lower case, with their blanks removed.
_NAME = r"([a-z_][\w$]*)"
_MODULE = re.compile(rf"module{_NAME}")
_SUBMODULE = re.compile(rf"submodule\({_NAME}(?::{_NAME})?\){_NAME}")
_USE = re.compile(rf"use(?:(?:,(\w+))?::)?{_NAME}(?:,(?:only:|[\w$]+=>|operator\().*)?")
_UNIT_END = re.compile(r"end(?:(?:program|module|submodule|subroutine|function|procedure|blockdata)[\w$]*)?")
_INTERFACE = re.compile(r"(?:abstract)?interface[\w$]*(?:\([^()]*\))?")


class Form(NamedTuple):
    """How the compiler reads lines."""

    is_fixed: bool
    # Columns beyond `width` are ignored. If `pads` is set, shorter lines in fixed form are padded to it.
    width: int | None
    pads: bool
    # Whether lines that start with `!$` are code, and those that start with `D`.
    has_openmp_lines: bool
    has_debug_lines: bool


class Frontend:
    """The command that gfortran would give its compiler proper, f951, where each option has one spelling."""

    def __init__(self, path: str, compiler: Sequence[str]) -> None:
        output = os.fsdecode(_run([*_expanded(compiler), "-c", path, "-o", os.devnull], "-###").stderr)
        word = r'"(?:\\.|[^"\\])*"|[^\s"]+'
        command = re.search(rf"(?ms)^(?= [^\n]*f951)(?: (?:{word}))+", output)
        if command is None:
            sys.exit(f"{path}: error: with these flags, gfortran does not compile it as Fortran")
        self.words = [
            re.sub(r'(?s)\\(.)|"', r"\1", raw_word) for raw_word in re.findall(word, command[0], re.DOTALL)
        ]
        self.preprocesses = bool(self.values("-cpp="))
        self.search = [os.path.dirname(path), *self.values("-I", "-fintrinsic-modules-path")]
        by_name = path.lower().endswith((".f", ".for", ".ftn"))
        is_fixed = self._is_on("-ffixed-form", "-ffree-form", default=by_name)
        # In free form, a line that is too long is an error unless a flag says otherwise.
        widths = self.values("-ffixed-line-length-" if is_fixed else "-ffree-line-length-")
        width = ["72" if is_fixed else "none", *widths][-1]
        self.form = Form(
            is_fixed=is_fixed,
            width=int(width) or None if width.isdigit() else None,
            pads=self._is_on("-fpad-source", "-fno-pad-source", default=True),
            has_openmp_lines=any(self._is_on(f"-f{n}", f"-fno-{n}") for n in ("openmp", "openmp-simd")),
            has_debug_lines=self._is_on("-fd-lines-as-code", "-fd-lines-as-comments"),
        )

    def values(self, *flags: str) -> list[str]:
        pairs = zip(self.words, [*self.words[1:], ""], strict=True)
        return [
            word.removeprefix(flag).removeprefix("=") or following
            for word, following in pairs
            for flag in flags
            if word.startswith(flag)
        ]

    def _is_on(self, on: str, off: str, *, default: bool = False) -> bool:
        return [default, *(word == on for word in self.words if word in (on, off))][-1]


class SourceScan:
    """What a source provides, uses and includes, if it is read in one form."""

    def __init__(self, text: str, form: Form, search: Sequence[str]) -> None:
        self._form, self._search = form, search
        self.provided: list[str] = []
        # `used` maps each module and submodule that the source needs to its file's name. `module_files` also
        # has the files of intrinsic modules.
        self.used: dict[str, str] = {}
        self.module_files: set[str] = set()
        self.included: dict[str, None] = {}
        self.missing: list[str] = []
        self.has_conditional_lines = False
        self._nesting = _Nesting()
        # This maps each file that is being read to its remaining lines. The innermost file is last.
        self._open: dict[str, Iterator[str]] = {}
        self._push("", text)
        self._read_statements(0)

    def _read_statements(self, depth: int) -> None:
        """Read statements until only `depth` files are open."""
        join = _fixed_form if self._form.is_fixed else _free_form
        for statement in join(self._lines(depth), self._form):
            # Some flags let an INCLUDE line be continued, like a statement.
            if found := _INCLUDE.fullmatch(statement):
                outer = len(self._open)
                self._include(found[1][1:-1])
                self._read_statements(outer)
            elif text := "".join(statement.lower().split()).lstrip("0123456789"):
                self._record(text)
                self._nesting.follow(text)

    def _record(self, text: str) -> None:
        if (found := _MODULE.fullmatch(text)) and self._nesting.may_start_module(found[1]):
            self.provided.append(found[1])
        elif found := _SUBMODULE.fullmatch(text):
            self.provided.append(f"{found[1]}@{found[3]}")
            parent = "@".join(filter(None, found.group(1, 2)))
            self.used[parent] = f"{parent}.smod"
            self.module_files.add(f"{parent}.smod")
        elif found := _USE.fullmatch(text):
            self.module_files.add(f"{found[2]}.mod")
            if found[1] != "intrinsic":
                self.used.setdefault(found[2], f"{found[2]}.mod")

    def _lines(self, depth: int) -> Iterator[str]:
        """Yield the source's lines, with the lines of each included file in place of its INCLUDE line."""
        form = self._form
        marks = ("!$ ", "c$ ", "C$ ", "*$ ") if form.is_fixed else ("!$ ", "!$\t")
        while len(self._open) > depth:
            if (line := next(next(reversed(self._open.values())), None)) is None:
                self._open.popitem()
                continue
            line = _in_columns(line, form)
            code = line if form.is_fixed else line.lstrip(_BLANKS)
            if found := _INCLUDE.fullmatch(code[3:] if form.has_openmp_lines and code[:3] in marks else code):
                self._include(found[1][1:-1])
            elif not line.startswith("#"):
                yield line

    def _include(self, name: str) -> None:
        name = os.fsdecode(name.encode("latin-1"))
        if (path := _find(name, self._search)) is None:
            self.missing.append(name)
        elif path not in self._open:  # The compiler itself refuses a recursive include.
            self.included[path] = None
            self._push(path, _read(path))

    def _push(self, path: str, text: str) -> None:
        self.has_conditional_lines |= bool(_CONDITIONAL.search(text))
        self._open[path] = iter(text.replace("\r", "").replace("\0", "").split("\n"))


class _Nesting:
    """Tracks the scopes that are open at each statement.

    Blanks may be insignificant, so only the scope tells `module procedure s` from `module procedures`.
    """

    def __init__(self) -> None:
        # Each open scope is a `body`, or a list of procedures after `contains` or `interface`.
        self._scopes: list[str] = []

    def may_start_module(self, name: str) -> bool:
        return not self._scopes or not re.search("procedure|subroutine", name)

    def follow(self, statement: str) -> None:
        scopes = self._scopes
        scope = scopes[-1] if scopes else ""
        if _UNIT_END.fullmatch(statement) or (scope == "interface" and statement.startswith("endinterface")):
            del scopes[-1:]
        elif scope == "interface":
            scopes += [] if statement.startswith(("moduleprocedure", "procedure")) else ["body"]
        elif scope == "contains":
            # The list after a type's `contains` has bindings, which open no scope.
            if statement.startswith("endtype"):
                scopes[-1] = "body"
            elif not statement.startswith(("procedure", "generic", "final", "private")):
                scopes.append("body")
        else:
            scopes += [] if scopes else ["body"]
            if statement == "contains":
                scopes[-1] = "contains"
            elif _INTERFACE.fullmatch(statement):
                scopes.append("interface")


class _Statements:
    """Gathers the code of lines into statements, leaving out comments."""

    def __init__(self) -> None:
        # This is the quotation mark that will close the open string, if any.
        self.quote = ""
        self._pieces: list[str] = []

    def add(self, code: str) -> Iterator[str]:
        """Add the code of one line, and yield each statement that a semicolon in it ends."""
        start, end = 0, len(code)
        for mark in re.finditer("['\"!;]", code):
            if self.quote:
                self.quote = "" if mark[0] == self.quote else self.quote
            elif mark[0] == "!":
                end = mark.start()
                break
            elif mark[0] == ";":
                self._pieces.append(code[start : mark.start()])
                start = mark.end()
                yield self.end()
            else:
                self.quote = mark[0]
        self._pieces.append(code[start:end])

    def take_ampersand(self) -> bool:
        """Remove the `&` that ends the last line's code, and return whether there was one."""
        code = self._pieces[-1].rstrip(_BLANKS)
        self._pieces[-1] = code.removesuffix("&")
        return code.endswith("&")

    def end(self) -> str:
        statement, self._pieces, self.quote = "".join(self._pieces), [], ""
        return statement


def _in_columns(line: str, form: Form) -> str:
    if form.is_fixed and (tab := line.find("\t", 0, 6)) >= 0:
        # A tab leads to column 7, or to column 6 if a digit other than 0 follows it.
        is_continuation = "1" <= line[tab + 1 : tab + 2] <= "9"
        line = line[:tab].ljust(5 if is_continuation else 6) + line[tab + 1 :]
    line = line[: form.width]
    return line[mark.end() :] if (mark := _BYTE_ORDER_MARK.match(line)) else line


def _free_form(lines: Iterable[str], form: Form) -> Iterator[str]:
    statements, is_continued = _Statements(), False
    for line in lines:
        code = line.lstrip(_BLANKS)
        if form.has_openmp_lines and re.match(r"(?i)!\$(?!omp|acc)" if is_continued else r"!\$[ \t]", code):
            code = code[2:].lstrip(_BLANKS)
        if code and code[0] != "!":
            yield from statements.add(code.removeprefix("&"))
            if not (is_continued := statements.take_ampersand()):
                yield statements.end()
    yield statements.end()


def _fixed_form(lines: Iterable[str], form: Form) -> Iterator[str]:
    statements = _Statements()
    for line in lines:
        if form.has_openmp_lines and re.match(r"[!cC*]\$(?:   |[ \d]{3}[ 0])", line):
            line = "  " + line[2:]
        elif form.has_debug_lines and line.startswith(("d", "D")):
            line = " " + line[1:]
        code = line.lstrip(_BLANKS)
        if not code or line[0] in "cC*dD" or (code[0] == "!" and len(line) - len(code) != 5):
            continue
        if line[:5] != "     " or line[5] in " 0":
            yield statements.end()
        yield from statements.add(line[6:])
        if statements.quote and form.pads and form.width:
            yield from statements.add(" " * (form.width - len(line)))
    yield statements.end()


def _find(name: str, search: Sequence[str]) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(directory, name) for directory in search)), None)


def _expanded(words: Iterable[str], within: Sequence[str] = ()) -> Iterator[str]:
    """Yield `words`, with each `@FILE` replaced by the words in that response file.

    Given a response file, gfortran would pass the search directories to f951 in a temporary file.
    """
    for word in words:
        if word.startswith("@") and word not in within and os.path.isfile(word[1:]):
            text = os.fsdecode(Path(word[1:]).read_bytes())
            try:
                inside = shlex.split(text)
            except ValueError:  # A compiler lets an open quote run to the end of the file.
                inside = text.split()
            yield from _expanded(inside, [*within, word])
        else:
            yield word


def _run(command: Sequence[str], *query_flags: str) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run([*command, *query_flags], capture_output=True)
    if done.returncode:
        # The compiler's errors are easier to read without the output of `query_flags`.
        output = subprocess.run(command, capture_output=True).stderr if query_flags else done.stderr
        sys.exit(os.fsdecode(output).rstrip() or 1)
    return done


def _preprocessed(path: str, depfile: str, compiler: Sequence[str]) -> tuple[str, list[str]]:
    """Return the text that the compiler parses, and the files that went into it."""
    done = _run([*compiler, "-E", "-w", "-MD", "-MF", depfile, path])
    listed = os.fsdecode(Path(depfile).read_bytes()).replace("\\\n", " ").partition(": ")[2]
    words = re.findall(r"(?:\\ |[^ \n])+", listed)
    return done.stdout.decode("latin-1"), [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _read(path: str) -> str:
    """Return a file's text with one character for each byte, since gfortran counts columns in bytes."""
    return Path(path).read_bytes().decode("latin-1")


def scan(path: str, depfile: str, compiler: Sequence[str]) -> dict[str, Any]:
    """Write the depfile, and return the source's rule in P1689's format."""
    frontend = Frontend(path, compiler)
    text, headers = _preprocessed(path, depfile, compiler) if frontend.preprocesses else (_read(path), [])
    pre_included = [
        found for name in frontend.values("-fpre-include=")[-1:] if (found := _find(name, frontend.search))
    ]
    text = "\n".join([*map(_read, pre_included), text])
    readings = [reading := SourceScan(text, frontend.form, frontend.search)]
    for name in reading.missing:
        advice = 'add "fortran:mpi" to `deps`' if name == "mpif.h" else "add its directory to `include_dirs`"
        sys.exit(f"{path}: error: it includes '{name}', which is nowhere that gfortran looks: {advice}")
    # An unknown flag may turn conditional lines on, so the files that they name are inputs anyway.
    with_all_lines = frontend.form._replace(has_openmp_lines=True, has_debug_lines=True)
    if reading.has_conditional_lines and with_all_lines != frontend.form:
        readings.append(SourceScan(text, with_all_lines, frontend.search))

    places = ["", *frontend.search]
    files = [path, *pre_included, *headers]
    for variant in readings:
        # Every file of a module's name is listed, since an intrinsic module is sought in fewer places.
        modules = (os.path.join(place, name) for name in sorted(variant.module_files) for place in places)
        files += [*variant.included, *filter(os.path.isfile, modules)]
    escaped = (re.sub("[ #]", r"\\\g<0>", file).replace("$", "$$") for file in dict.fromkeys(files))
    Path(depfile).write_bytes(os.fsencode(f"{depfile.removesuffix('.d')}: {' '.join(escaped)}\n"))

    provided = set(reading.provided)
    return {
        "provides": [{"logical-name": name} for name in reading.provided],
        "requires": [
            {"logical-name": name, **({"compiled-module-path": ""} if name in _BUILT_IN else {"_file": file})}
            for name, file in reading.used.items()
            if name not in provided
        ],
        "_search": places,
    }


def main() -> None:
    path, output, depfile, *compiler = sys.argv[1:]
    Path(output).write_text(json.dumps({"version": 1, "rules": [scan(path, depfile, compiler)]}))


if __name__ == "__main__":
    main()
