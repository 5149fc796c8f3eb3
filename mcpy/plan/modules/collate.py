"""Order the compiles of scanned sources. ninja runs this as `collate.py CONFIG`.

It writes the dyndep file that orders the compiles, each source's map of modules, and a summary for dependent
targets. A file that would come out the same is left alone. This file imports nothing from mcpy.
"""

import graphlib
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class ScannedSource(NamedTuple):
    path: str
    target: str
    scan: str
    # The first output, the interface file and the module map of the source's compile.
    key: str
    interface: str
    map: str


class CollateConfig(NamedTuple):
    dyndep: str
    summary: str
    sources: Sequence[ScannedSource]
    # The summaries of the targets that these sources link, each with whether its modules may be imported.
    below: Mapping[str, bool]
    # The interface files of the compiler's own modules, by name. For the next four, see `mcpy.api.Modules`.
    standard: Mapping[str, str]
    provides: str
    imports: str
    help: Mapping[str, str]
    unseen: str
    # The last three fields are for messages: a file with the build's sources and their targets; the targets
    # that these sources may import from, their own included; and the target whose dialect this is, or "" for
    # their own.
    all_sources: str
    seen_targets: Sequence[str]
    importer: str


class ProvidedModule(NamedTuple):
    source: str
    target: str
    interface: str
    imports: Sequence[str]


class Scan(NamedTuple):
    provided: list[str]
    # Each module that the source imports, with whether the compiler has found it compiled outside the build.
    imported: dict[str, bool]

    def needed(self, visible: set[str]) -> list[str]:
        return [name for name, is_outside in self.imported.items() if name in visible or not is_outside]


class Refusal(Exception):
    """An error whose text has the format of mcpy's own errors."""

    def __init__(self, summary: str, *, code: str, **details: str) -> None:
        lines = [f"  {label + ':':<8}{text}" for label, text in details.items()]
        super().__init__("\n".join([f"error[{code}]: {summary}", *lines]))


def collate(config: CollateConfig) -> None:
    below = {summary: read_summary(summary) for summary in config.below}
    read = {source: _read_scan(source) for source in config.sources}
    visible = {*config.standard, *(name for scan in read.values() for name in scan.provided)}
    visible.update(name for summary, modules in below.items() if config.below[summary] for name in modules)
    scans = {source: (scan.provided, scan.needed(visible)) for source, scan in read.items()}
    own: dict[str, ProvidedModule] = {}
    for source, (provided, imported) in scans.items():
        _add(
            own,
            {
                name: ProvidedModule(source.path, source.target, source.interface, imported)
                for name in provided
            },
        )
    known = dict(own)
    for modules in below.values():
        _add(known, modules)
    for number, (name, file) in enumerate(config.standard.items()):
        known.setdefault(name, ProvidedModule("", "", file, [*config.standard][:number]))
    for source, (_, imported) in scans.items():
        for name in (name for name in imported if name not in visible):
            raise _missing(source, name, known, config)

    closures = _closures(known)
    lines = ["ninja_dyndep_version = 1\n"]
    for source, (provided, imported) in scans.items():
        names = sorted(set().union(*(closures[name] for name in imported)))
        needed = {name: known[name].interface for name in names}
        mine = dict.fromkeys(provided, source.interface)
        _write(source.map, module_map(config.provides, config.imports, mine, needed))
        # mcpy has named these files, with no character that ninja would read as its own.
        lines.append(f"build {source.key}: dyndep | {' '.join([source.map, *needed.values()])}\n")
    _write(config.dyndep, "".join(lines))
    _write(config.summary, json.dumps(own))


def module_map(provides: str, imports: str, own: Mapping[str, str], needed: Mapping[str, str]) -> str:
    lines = [provides.format(name=name, file=file) for name, file in own.items()]
    lines += [imports.format(name=name, file=file) for name, file in needed.items()]
    return "".join(f"{line}\n" for line in lines)


def read_summary(path: str) -> dict[str, ProvidedModule]:
    with open(path, "rb") as file:
        return {name: ProvidedModule(*fields) for name, fields in json.load(file).items()}


def declaring(name: str, sources: Iterable[str]) -> str | None:
    """Return a source whose text declares this module. It is a guess, for messages about unscanned files."""
    # Where no semicolon ends the declaration, the language ignores case.
    pattern = rb"(?m)^[ \t]*(?:(export\s+)?module\s+%b(?![\w.:])|(?i:module\s+%b)[ \t\r]*(?:!|$))"
    declaration = re.compile(pattern % (2 * (re.escape(os.fsencode(name)),)))
    found = {}
    for path in filter(os.path.isfile, sources):
        with open(path, "rb") as file:
            if match := declaration.search(file.read()):
                found[path] = bool(match[1])
    return max(found, key=found.__getitem__, default=None)


def _read_scan(source: ScannedSource) -> Scan:
    with open(source.scan, "rb") as file:
        rules = json.load(file)["rules"]
    imported = {}
    for rule in rules:
        for requirement in rule.get("requires", ()):
            if requirement.get("lookup-method", "by-name") != "by-name":
                problem = f"{source.path} imports the header {requirement['logical-name']}"
                help = "include it: mcpy builds no header units"
                raise Refusal(problem, code="module-unsupported", help=help)
            # These places are tried now, since no scan runs again for a file that it did not find.
            places = (
                os.path.join(place, requirement["_file"])
                for place in rule.get("_search", ())
                if "_file" in requirement
            )
            imported[requirement["logical-name"]] = "compiled-module-path" in requirement or any(
                map(os.path.isfile, places)
            )
    return Scan(
        [provided["logical-name"] for rule in rules for provided in rule.get("provides", ())], imported
    )


def _add(known: dict[str, ProvidedModule], more: Mapping[str, ProvidedModule]) -> None:
    """Add `more` to the `known` modules, and refuse a module that two sources provide.

    Two targets may compile one file. The first is the nearer, and its copy is imported.
    """
    for name, module in more.items():
        if (first := known.setdefault(name, module)).source != module.source:
            raise Refusal(
                f"two sources provide the module `{name}`",
                code="module-duplicate",
                first=f"{first.source}, in {first.target}",
                second=f"{module.source}, in {module.target}",
                help="rename one module, or leave one source out",
            )


def _closures(known: Mapping[str, ProvidedModule]) -> dict[str, set[str]]:
    """Map each module to itself and all that it imports, directly or not."""
    closures: dict[str, set[str]] = {}
    try:
        for name in graphlib.TopologicalSorter(
            {importer: module.imports for importer, module in known.items()}
        ).static_order():
            closures[name] = {name}.union(*(closures[imported] for imported in known[name].imports))
    except graphlib.CycleError as error:
        raise Refusal(
            "modules import each other",
            code="module-cycle",
            cycle=" -> ".join(f"{name} ({known[name].source})" for name in reversed(error.args[1])),
            help="move what both need into a module of its own",
        ) from None
    return closures


def _missing(
    source: ScannedSource, name: str, known: Mapping[str, ProvidedModule], config: CollateConfig
) -> Refusal:
    with open(config.all_sources, "rb") as file:
        targets = json.load(file)
    path = known[name].source if name in known else declaring(name, targets)
    target = known[name].target if name in known else targets.get(path)
    details = {"flags": f"those of {config.importer}, which needs this module"} if config.importer else {}
    problem = f"{source.path} needs the module `{name}`, which nothing provides"
    if path and target not in config.seen_targets:
        problem = (
            f"{source.path} needs the module `{name}`, from a target that {source.target} does not depend on"
        )
        help = "name that library in `deps`; if it is no library, list the file in this target's `sources`"
    elif path:
        help = config.unseen.format(name=name)
    else:
        import difflib

        close = [f"did you mean `{match}`?" for match in difflib.get_close_matches(name, known, n=1)]
        general = "add its source to the target, or the library that has it to `deps`"
        help = config.help.get(name) or [*close, general][0]
    found = {"found": f"{path}, in {target}"} if path else {}
    return Refusal(problem, code="module-missing", **found, **details, help=help)


def _write(path: str, text: str) -> None:
    data = text.encode()
    if os.path.exists(path):
        with open(path, "rb") as old:
            if old.read() == data:
                return
    with open(path, "wb") as new:
        new.write(data)


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        config = CollateConfig(*json.load(file))
    try:
        collate(config._replace(sources=[ScannedSource(*fields) for fields in config.sources]))
    except Refusal as refusal:
        sys.exit(f"{refusal}\nno source of {config.sources[0][1]} was compiled")


if __name__ == "__main__":
    main()
