"""Runs for ninja: `driver.py scan|compile SOURCE OUTPUT DEPFILE MAP COMPILER…`. It imports nothing of mcpy.

A source may define any number of modules, and gfortran names their files itself. So a source's interface file
is a zip archive of those, and each compile gets a directory with just the modules that it may use. A module
that was renamed or removed thus leaves nothing behind to be found.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_FIXED_FORM = (".f", ".for", ".ftn", ".fpp")
_BUILT_IN = ("iso_c_binding", "iso_fortran_env")
_STRING = r"""'[^']*'|"[^"]*\""""
_INCLUDE = re.compile(rf"\s*include\s*({_STRING})\s*(!.*)?", re.IGNORECASE)
_LINE_MARKER = re.compile(r'(?m)^# \d+ "([^<].*)"')
_MODULE = re.compile(r"module\s+(\w+)")
_SUBMODULE = re.compile(r"submodule\s*\(\s*(\w+)\s*(?::\s*(\w+)\s*)?\)\s*(\w+)")
_USE = re.compile(r"use(?:\s+|\s*(?:,\s*non_intrinsic\s*)?::\s*)(\w+)\s*(,.*)?")


class Source:
    """What one source provides, uses and includes, as the compiler will read it with these flags."""

    def __init__(self, path: str, compiler: Sequence[str]) -> None:
        self.path, self.files, self._compiler = path, [path], compiler
        self.search = [os.path.dirname(path), *_search_dirs(compiler)]
        extension = os.path.splitext(path)[1]
        is_fixed = self._chosen("-ffixed-form", "-ffree-form", extension.lower() in _FIXED_FORM)
        is_preprocessed = self._chosen("-cpp", "-nocpp", extension.isupper() or extension == ".fpp")
        lines = self._with_includes(self._preprocessed() if is_preprocessed else _read(path))
        self.provided: list[str] = []
        used = []
        for statement in _statements(_as_free_form(lines, self._width()) if is_fixed else lines):
            if found := _MODULE.fullmatch(statement):
                self.provided.append(found[1])
            elif found := _SUBMODULE.fullmatch(statement):
                self.provided.append(f"{found[1]}@{found[3]}")
                used.append("@".join(filter(None, found.group(1, 2))))
            elif found := _USE.fullmatch(statement):
                used.append(found[1])
        self.used = [name for name in dict.fromkeys(used) if name not in (*self.provided, *_BUILT_IN)]

    def find(self, name: str) -> str | None:
        return next(filter(os.path.isfile, (os.path.join(each, name) for each in self.search)), None)

    def _chosen(self, on: str, off: str, default: bool) -> bool:
        return [default, *(word == on for word in self._compiler if word in (on, off))][-1]

    def _width(self) -> int | None:
        said = re.findall(r"-ffixed-line-length-(\w+)", " ".join(self._compiler))
        return int([72, *said][-1]) or None if said[-1:] != ["none"] else None

    def _preprocessed(self) -> str:
        done = subprocess.run([*self._compiler, "-cpp", "-E", "-w", self.path], stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(1)
        text = os.fsdecode(done.stdout)
        named = (re.sub(r"\\(.)", r"\1", name) for name in _LINE_MARKER.findall(text))
        self.files += filter(os.path.isfile, named)
        return text

    def _with_includes(self, text: str, within: Sequence[str] = ()) -> Iterator[str]:
        has_openmp = "-fopenmp" in self._compiler
        for line in text.removeprefix("\ufeff").splitlines():
            line = re.sub(r"^(\s*)[!cC*]\$(?=[\s&])", r"\1  ", line) if has_openmp else line
            if not (found := _INCLUDE.fullmatch(line)):
                yield line
            elif (path := self.find(found[1][1:-1])) is None:
                sys.exit(f"{self.path}: error: it includes {found[1]}, which is not in `include_dirs`")
            elif path not in within:  # Otherwise the compiler refuses it.
                self.files.append(path)
                yield from self._with_includes(_read(path), [*within, path])


def _read(path: str) -> str:
    return os.fsdecode(Path(path).read_bytes())


def _search_dirs(compiler: Sequence[str]) -> Iterator[str]:
    for word, following in zip(compiler, [*compiler[1:], ""], strict=True):
        if word.startswith("-I") or word == "-fintrinsic-modules-path":
            yield word[2:] if word.startswith("-I") and word != "-I" else following


def _as_free_form(lines: Iterable[str], width: int | None) -> list[str]:
    made: list[str] = []
    for line in lines:
        # A tab leads to column 7, or to 6 if a digit follows it.
        line = re.sub(r"^[ \d]{0,5}\t([1-9]?)", lambda tab: f"{tab[1]:>6}", line)[:width]
        code = _without_comment(line[6:])
        if not code.strip() or line[0] in "cC*dD#" or "!" in line[:5]:
            continue
        if line[5] in " 0" or not made:
            made.append(code)
        else:
            made[-1] += code
    return made


def _without_comment(line: str) -> str:
    """Strings go too. One that is continued on the next line leaves only its `&`."""
    return re.sub(rf"""{_STRING}|!.*|['"].*(?=&\s*$)""", "", line)


def _statements(lines: Iterable[str]) -> list[str]:
    text = "\n".join(code for line in lines if (code := _without_comment(line).strip()) and code[0] != "#")
    joined = text.replace("&\n&", "").replace("&\n", " ")
    return [re.sub(r"^\s*\d*", "", each).strip() for each in re.split("[;\n]", joined.lower())]


def _write_depfile(depfile: str, output: str, files: Iterable[str]) -> None:
    escaped = (re.sub("[ #]", r"\\\g<0>", path).replace("$", "$$") for path in dict.fromkeys(files))
    Path(depfile).write_bytes(os.fsencode(f"{output}: {' '.join(escaped)}\n"))


def scan(source: Source, output: str, depfile: str) -> None:
    compiled = {name: path for name in source.used if (path := source.find(f"{name}.mod"))}
    rule = {
        "provides": [{"logical-name": name} for name in source.provided],
        "requires": [
            {"logical-name": name, **({"compiled-module-path": compiled[name]} if name in compiled else {})}
            for name in source.used
        ],
    }
    Path(output).write_text(json.dumps({"version": 1, "rules": [rule]}))
    _write_depfile(depfile, output, [*source.files, *compiled.values()])


def compile(source: Source, output: str, depfile: str, module_map: str, compiler: Sequence[str]) -> int:
    rows = [line.split(" ", 2) for line in _read(module_map).splitlines()]
    imported = {name: file for role, name, file in rows if role == "uses"}
    for name in (*source.provided, *imported):
        # gfortran looks in these two places before any that it is told of.
        for stray in filter(os.path.exists, {f"{name}.mod", os.path.join(source.search[0], f"{name}.mod")}):
            sys.exit(f"{source.path}: error: {stray} would hide this build's module `{name}`: delete it")
    modules = Path(f"{output}.mods")
    shutil.rmtree(modules, ignore_errors=True)
    modules.mkdir()
    try:
        for file in set(imported.values()):
            with zipfile.ZipFile(file) as archive:
                archive.extractall(modules)
        given = set(modules.iterdir())
        # `-J` is searched after every `-I`, where a library may have a module of the same name.
        first = next(place for place, word in enumerate(compiler) if word.startswith("-O"))
        words = [*compiler[:first], f"-I{modules}", f"-J{modules}", *compiler[first:]]
        status = subprocess.run([*words, "-c", source.path, "-o", output]).returncode
        for file in {file for role, _, file in rows if role == "defines" and not status}:
            with zipfile.ZipFile(file, "w") as archive:
                for path in sorted(set(modules.iterdir()) - given):
                    archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
    finally:
        shutil.rmtree(modules)
    outside = (source.find(f"{name}.mod") for name in source.used if name not in imported)
    _write_depfile(depfile, output, [*source.files, *filter(None, outside)])
    return status


def main() -> None:
    verb, path, output, depfile, module_map, *compiler = sys.argv[1:]
    source = Source(path, compiler)
    if verb == "scan":
        scan(source, output, depfile)
    else:
        sys.exit(compile(source, output, depfile, module_map, compiler))


if __name__ == "__main__":
    main()
