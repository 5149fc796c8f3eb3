"""The files that `[tool.mcpy]` has mcpy write into a package: type stubs, and the module with the version."""

from __future__ import annotations

import glob
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mcpy.base import layout, records
from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.registry import Packs
from mcpy.manifest import roots
from mcpy.model.summary import Goal
from mcpy.plan import python_modules
from mcpy.platform import libraries
from mcpy.resolve.members import load_project
from mcpy.wheels import pyproject
from mcpy.wheels.products import Products
from mcpy.wheels.pyproject import ToolTable


def generate(
    tool: ToolTable,
    built: Products,
    version: str,
    packages: Sequence[str],
    build: BuildDir,
    reporter: Reporter,
) -> dict[str, bytes]:
    """Return the files by their names in a wheel. `packages` and `build` have absolute paths."""
    tops = list(dict.fromkeys(map(os.path.dirname, packages)))

    def is_written_by_hand(name: str) -> bool:
        return name in built.files or any(os.path.exists(f"{top}/{name}") for top in tops)

    files = {}
    if name := tool.write_version.value:
        if is_written_by_hand(name):
            raise tool.write_version.error(
                f"the package already has {name}", "delete it, or name another module"
            )
        files[name] = f'# Written by mcpy.\n__version__: str = "{version}"\n'.encode()
    # A module may import the one with the version, while its stubs are being generated.
    written = f"{build.state}/stubs/~written"
    for name, text in files.items() if tool.stubs.value else ():
        records.write_if_changed(f"{written}/{name}", text)
    inputs = _importable(built, packages, build) if tool.stubs.value else []
    for name, module in built.modules.items() if tool.stubs.value else ():
        stem = module.name.replace(".", "/")
        if not (is_written_by_hand(f"{stem}.pyi") or is_written_by_hand(f"{stem}/__init__.pyi")):
            if not module.stub_arguments:
                reporter.report([_no_generator(module.name, tool)])
                continue
            stubs = _stubs(module, built.linked[name], inputs, [*tops, written], build, reporter)
            files |= {path if "/" in stem else _in_stub_package(path): text for path, text in stubs.items()}
        # Without this marker, type checkers ignore an installed package's stubs.
        if "/" in stem and not is_written_by_hand(marker := f"{stem.partition('/')[0]}/py.typed"):
            files[marker] = b""
    return files


class FurtherRequirements(Result):
    requirements: list[str]

    def lines(self) -> list[str]:
        return self.requirements


def further_requirements() -> FurtherRequirements:
    """Return what an installer must add to `requires`, to build the project in the working directory."""
    if not pyproject.read_tool().stubs.value:
        return FurtherRequirements(requirements=[])
    with roots.in_project("."):
        manifests = [package.manifest for package in load_project(Reads()).packages]
    names = {
        dependency.location.lower()
        for manifest in manifests
        for dependency in manifest.dependencies
        if dependency.source == "python"
    }
    packs = Packs(Reads())
    generators = filter(None, (python_modules.stub_generator(packs, [name]) for name in names))
    return FurtherRequirements(requirements=sorted({each.requirement for each in generators} - {""}))


def _in_stub_package(path: str) -> str:
    """Return the place for the stubs of a module that is in no package, where type checkers look for them."""
    top, _, rest = path.removesuffix(".pyi").partition("/")
    return f"{top}-stubs/{rest or '__init__'}.pyi"


def _no_generator(module: str, tool: ToolTable) -> Diagnostic:
    problem = f"{module} gets no type stubs, as none of its dependencies has a generator of them"
    help = f"write {module.replace('.', '/')}.pyi yourself"
    return diagnostic("warning", "not-bundled", problem, at=tool.stubs.at, help=help)


def _importable(built: Products, packages: Sequence[str], build: BuildDir) -> list[str]:
    """Return the files that a module may load or import, and so take the names of types from."""
    shared = filter(libraries.is_shared, glob.glob(f"{glob.escape(build.path)}/lib/*"))
    code = (str(path) for package in packages for path in Path(package).rglob("*.py"))
    return sorted({*built.linked.values(), *shared, *code, *filter(os.path.isfile, packages)})


def _stubs(
    module: Goal, file: str, inputs: Sequence[str], tops: Sequence[str], build: BuildDir, reporter: Reporter
) -> Mapping[str, bytes]:
    """Return a module's stubs. They are made again only if one of `inputs` or the environment changes."""
    arguments, watched = module.stub_arguments, filter(os.path.exists, (*inputs, *sys.path))
    key = [list(arguments), [(path, os.stat(path).st_ctime_ns) for path in watched]]
    saved = records.load(record := f"{build.state}/stubs/{module.name}")
    if not saved or saved["key"] != key:
        reporter.status("Generating", f"the type stubs of {module.name}")
        saved = {"key": key, "files": _run_generator(module.name, arguments, file, tops, build)}
        records.save(record, saved)
    return dict(saved["files"])


def _run_generator(
    module: str, arguments: Sequence[str], file: str, tops: Sequence[str], build: BuildDir
) -> dict[str, bytes]:
    *parents, _ = module.split(".")
    with TemporaryDirectory() as scratch:
        root, site = Path(scratch, "stubs"), Path(scratch, "site")
        (package := root.joinpath(*parents)).mkdir(parents=True)
        built_top = str(Path(file).parents[len(parents)])
        _write_bare_packages(site, parents, [built_top, *tops])
        names = {"module": module, "root": root, "package": package}
        # A module may link a driver that this machine lacks. The linker's stand-in lets it be imported.
        stand_ins = glob.glob(f"{glob.escape(build.gen(''))}.*/{layout.STUBS}")
        env = {
            "PYTHONPATH": os.pathsep.join([str(site), *([] if parents else [built_top]), *sys.path]),
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *stand_ins])),
        }
        # With no `site`, an editable install of this package cannot put its own module in the way.
        command = [sys.executable, "-SB", *(word.format_map(names) for word in arguments)]
        done = subprocess.run(
            command, cwd=root, env={**os.environ, **env}, capture_output=True, errors="replace", input=""
        )
        found = {str(path.relative_to(root)): path.read_bytes() for path in sorted(root.rglob("*.pyi"))}
    if done.returncode or not found:
        raise Error(
            "tool-failed",
            f"the type stubs of {module} could not be generated",
            output=(done.stdout + done.stderr).strip()[-2000:],
            help="the generator, and all that the module imports, must be among the build's requirements",
        )
    return found


def _write_bare_packages(site: Path, names: Sequence[str], tops: Sequence[str]) -> None:
    """Write the packages around a module without their own code, which may need more than the build has."""
    for depth in range(1, len(names) + 1):
        (directory := site.joinpath(*names[:depth])).mkdir(parents=True)
        others = [os.path.join(top, *names[:depth]) for top in tops]
        (directory / "__init__.py").write_text(f"__path__ += {others!a}\n")
