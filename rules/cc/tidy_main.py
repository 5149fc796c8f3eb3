"""Runs clang-tidy on one source, in a process of its own. `lint_command.command` gives the arguments."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from . import tidy_fixes, tidy_flags
from .tidy_flags import joined, run
from .tidy_modules import Unreadable, interface

_FINDING_START = re.compile(r"^(?=(?:\S.*:\d+:\d+: )?(?:error|warning): )", re.MULTILINE)
_PLACE = re.compile(r"^(\S.*?):\d+:\d+: (?:error|warning|note): ", re.MULTILINE)
# This matches an error of clang itself. It captures the warning that the error can be lowered to, or `error`.
_COMPILE_ERROR = re.compile(r"^(?:\S.*: )?error: .* \[clang-diagnostic-([^\],]+)\]$", re.MULTILINE)
# Nothing is linked, so a device library that is too old for this clang does not matter.
_QUIET = ["-nogpulib", "-Wno-unknown-warning-option", "-Qunused-arguments", "-Wno-error", "-ferror-limit=0"]


class LintConfig(NamedTuple):
    linter: Sequence[str]
    source: str
    # `scratch` and `others` are as for `Pack.lint`.
    scratch: str
    others: Sequence[str]
    # This is the path of clang-apply-replacements, or empty if the findings are not to be fixed.
    applier: str


class Compile(NamedTuple):
    source: str
    # The compiles that import this one's module know it by this name.
    output: str
    program: Sequence[str]
    flags: Sequence[str]
    # Whether `program` is the build's C or C++ compiler.
    is_host: bool
    # Each pair is a module that is needed, directly or indirectly, and the `output` of its compile.
    imports: Sequence[tuple[str, str]]


class _Linter:
    def __init__(self, config: LintConfig, compiles: Sequence[Compile]) -> None:
        self._config, self._scratch = config, Path(config.scratch)
        self._by_output = {compile.output: compile for compile in compiles}
        # If several targets compile the source alike, it is linted only once.
        alike = {
            repr(compile._replace(output="")): compile
            for compile in compiles
            if compile.source == config.source
        }
        self._compiles = list(alike.values())
        self._empty = self._scratch / f"empty{Path(config.source).suffix}"
        self._empty.touch()
        self._links = Path(os.path.relpath(self._scratch.parent / "headers"))

    def findings(self) -> list[str]:
        """Run clang-tidy, and return the text of each finding that concerns the project's own files."""
        output = self._lint([])
        names = set(_COMPILE_ERROR.findall(output))
        if names and "error" not in names and all(map(self._compiler_accepts, self._compiles)):
            # clang refuses some code of which the compiler only warns.
            output = self._lint([f"-Wno-error={name}" for name in sorted(names)])
        if error := _COMPILE_ERROR.search(output):
            raise Unreadable(error[0])
        for depfile in self._scratch.glob("*.d"):
            depfile.write_bytes(depfile.read_bytes().replace(os.fsencode(self._links), b""))
        self._list_configurations()
        return [
            finding
            for finding in _FINDING_START.split(output)
            if finding.strip() and self._concerns_project(finding)
        ]

    def stage_fixes(self) -> None:
        self.findings()
        exported = self._scratch / "exported.yaml"

        def find() -> list[tidy_fixes.Fix]:
            exported.write_text("")
            # The analyzer is slow, and has no fixes.
            output = self._tidy("--checks=-clang-analyzer-*", f"--export-fixes={exported}", check=False)
            text = "" if _COMPILE_ERROR.search(output) else os.fsdecode(exported.read_bytes())
            return tidy_fixes.parse(text)

        configuration = self._tidy("--dump-config", check=False)
        style = re.search(r"^FormatStyle: *'?(.*?)'?$", configuration, re.MULTILINE)
        applier = [self._config.applier]
        if style and style[1] != "none":
            place = os.path.abspath(self._config.source)
            applier += ["--format", f"--style={style[1]}", f"--style-config={os.path.dirname(place)}"]
        tidy_fixes.stage(find, self._is_own, applier, self._scratch)

    def _list_configurations(self) -> None:
        """Add a depfile for the `.clang-tidy` files that would apply to the project's headers."""
        text = "".join(os.fsdecode(depfile.read_bytes()) for depfile in self._scratch.glob("*.d"))
        # The names stay escaped as the depfiles have them.
        headers = [Path(os.path.relpath(name)) for name in re.findall(r"(?:\\ |[^\s:])+", text)]
        directories = {directory for path in headers if path.parts[0] != ".." for directory in path.parents}
        if text:
            rules = "".join(f"lint: {directory}/.clang-tidy\n" for directory in sorted(directories))
            (self._scratch / "configurations.d").write_bytes(os.fsencode(rules))

    def _lint(self, extra: Sequence[str]) -> str:
        """Write the compilation database for clang-tidy, run clang-tidy, and return its output."""
        entries = [
            {
                "directory": os.getcwd(),
                "file": compile.source,
                "arguments": [
                    *self._clang_command(compile),
                    *(*extra, f"-Wp,-MD,{self._scratch}/lint-{number}.d", os.path.abspath(compile.source)),
                ],
            }
            for number, compile in enumerate(self._compiles)
        ]
        database = json.dumps(entries, ensure_ascii=False)
        (self._scratch / "compile_commands.json").write_bytes(os.fsencode(database))
        return self._tidy("--warnings-as-errors=*")

    def _tidy(self, *options: str, check: bool = True) -> str:
        place = ["-p", str(self._scratch), os.path.abspath(self._config.source)]
        done = run([*self._config.linter, "--quiet", "--use-color=false", *options, *place])
        if done.returncode < 0:
            raise Unreadable("clang-tidy crashed")
        # That is how a directory opts out.
        if "no checks enabled" in (done.stderr + done.stdout).lower() and "Error parsing" not in done.stderr:
            return ""
        # After an error in its configuration, clang-tidy would go on with its default checks.
        if check and (
            ("Error parsing" in done.stderr) or (done.returncode and not _FINDING_START.search(done.stdout))
        ):
            sys.exit((done.stderr or done.stdout).rstrip() or f"{self._config.linter[0]} failed")
        return done.stdout

    def _clang_command(self, compile: Compile) -> list[str]:
        """Return the clang command that stands for `compile`, without the source."""
        driver = "clang" if compile.is_host and compile.source.endswith(".c") else "clang++"
        preprocessing, flags = tidy_flags.split(
            [*(word for word in compile.program[1:] if word[:1] == "-"), *compile.flags]
        )
        if driver == "clang++" and all(flag[0] != "-x" for flag in flags) and compile.is_host:
            flags.insert(0, ("-x", "c++"))
        if ("-x", "hip") in flags:  # Older HIP headers need this macro, which clang defined until version 22.
            preprocessing.insert(0, "-D__AMDGCN_WAVEFRONT_SIZE=64")
        plain = [("-x", "c++") if flag == ("-x", "c++-module") else flag for flag in flags]
        header_flags = tidy_flags.headers(
            compile.program, plain, self._empty, self._links, is_host=compile.is_host
        )
        if ("-fsycl",) in flags:  # Only the vendor's compiler has the built-ins of the device pass.
            flags.append(("-fsycl-host-only",))
        kept = tidy_flags.accepted(flags, lambda words: self._complaints([*header_flags, *words]))
        dialect = [*joined(kept), *header_flags, *_QUIET]
        return [driver, *preprocessing, *dialect, *self._imports(compile, dialect, {})]

    def _complaints(self, words: Sequence[str]) -> set[str]:
        """Return the errors that clang-tidy gives for an empty source with the flags in `words`."""
        options = ["--quiet", "--use-color=false", "--config={Checks: '-*,misc-static-assert'}"]
        linter = [word for word in self._config.linter if not word.startswith("--config")]
        done = run([*linter, *options, str(self._empty), "--", *words, *_QUIET, "-nogpuinc"])
        return set(re.findall(r"^error: .*", done.stdout + done.stderr, re.MULTILINE))

    def _imports(self, importer: Compile, dialect: Sequence[str], made: dict[str, Path]) -> list[str]:
        """Precompile the modules that `importer` needs, and return the flags that name them.

        Each module is compiled with its own headers and macros, but in the importer's `dialect`.
        """
        for name, output in importer.imports:
            if name not in made:
                module = self._by_output[output]
                words = [*tidy_flags.split(module.flags)[0], *dialect, *self._imports(module, dialect, made)]
                words += ["-x", "c++-module", os.path.abspath(module.source)]
                made[name] = interface(self._config.linter[0], words, self._scratch)
        return [f"-fmodule-file={name}={made[name]}" for name, _ in importer.imports]

    def _compiler_accepts(self, compile: Compile) -> bool:
        """Whether the build's own compiler is known to accept the source.

        A source with modules has been compiled already.
        """
        if compile.imports or "c++-module" in compile.flags:
            return True
        preprocessing, flags = tidy_flags.split(compile.flags)
        files = ["-fsyntax-only", os.path.abspath(compile.source), "-o", f"{self._empty}.o"]
        return (
            compile.is_host and not run([*compile.program, *preprocessing, *joined(flags), *files]).returncode
        )

    def _concerns_project(self, finding: str) -> bool:
        places = [
            spell(path) for path in _PLACE.findall(finding) for spell in (os.path.abspath, os.path.realpath)
        ]
        return not places or os.path.abspath(self._config.source) in places or any(map(self._is_own, places))

    def _is_own(self, path: str) -> bool:
        place = f"{os.path.relpath(path)}/"
        return not place.startswith(("../", *(f"{other}/" for other in self._config.others)))


def main() -> None:
    first, *rest = map(json.loads, sys.argv[1:])
    config = LintConfig(*first)
    linter = _Linter(config, [Compile(*fields) for fields in rest])
    try:
        if config.applier:
            linter.stage_fixes()
        elif findings := linter.findings():
            sys.exit("".join(findings).rstrip())
    except Unreadable as problem:
        reason = [*re.findall(r"^.*error: .*", str(problem), re.MULTILINE), str(problem)][0]
        reason = re.sub(r"(fatal )?error: | \[clang-diagnostic-.*", "", reason).removeprefix(
            f"{os.getcwd()}/"
        )
        sys.exit(f"cannot read {config.source}: {reason}")
    except OSError as error:
        sys.exit(f"{config.source}: {error}")
