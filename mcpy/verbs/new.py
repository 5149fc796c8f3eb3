"""`mcpy new`: copy a pack's template, and name it."""

import keyword
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.registry import HOST, Packs
from mcpy.lang import accel as accels
from mcpy.manifest.node import valid_name
from mcpy.manifest.raw_settings import SETTINGS
from mcpy.packs.pack import Pack
from mcpy.verbs import add_member


class Created(Result):
    path: str

    def fields(self) -> dict[str, object]:
        return {"path": self.path}


def create(path: str, spec: str, reporter: Reporter, *, modules: bool, python: bool = False) -> Created:
    directory, accel = _new_directory(path), accels.parse(spec)
    if len(accel.backends) > 1:
        raise Error("usage", "a new project starts with one backend", help="add the others to its manifest")
    backend = next(iter(accel), None)
    packs = Packs(Reads(), afresh=True)
    pack = packs.backend(backend.name, "--accel") if backend else packs.get(HOST)
    templates, workspace = (
        pack.module_templates if modules else pack.templates,
        add_member.workspace_for(directory),
    )
    if not templates:
        raise Error("usage", f"the {pack.name} pack has no template", help="leave --accel out")
    for_python = _python_templates(directory, packs, pack) if python else ()
    for template in templates:
        _copy(template, directory, lambda text: text)
    manifest = directory / layout.MANIFEST
    if python:
        _make_python_package(directory, for_python)
    text = manifest.read_text("utf-8")
    chosen = {"accel": str(accel)} if backend and str(backend) != backend.name else {}
    for key, value in {"name": directory.name, **chosen}.items():
        text = re.sub(rf'(?m)^{key} = ".*"', f'{key} = "{value}"', text, count=1)
    manifest.write_text(text, "utf-8")
    if workspace:
        add_member.join(directory, workspace, reporter)
    else:
        ignored = [f"/{layout.TARGET}/", f"/{layout.COMPILE_COMMANDS}"]
        ignored += ["/dist/", "/.venv/", "__pycache__/"] if python else []
        (directory / ".gitignore").write_text("".join(f"{line}\n" for line in ignored))
    start = "pip install -e '.[test]' && pytest" if python else "mcpy run"
    reporter.status("Created", f"{os.path.relpath(directory)}; go there and type `{start}`")
    return Created(path=str(directory))


def _python_templates(directory: Path, packs: Packs, base: Pack) -> Sequence[Path]:
    name = _import_name(directory)
    if not re.fullmatch(r"[a-z](\w*[a-z\d])?", name, re.ASCII) or keyword.iskeyword(name):
        raise Error("usage", f"Python cannot import a package named `{name}`", help="choose another name")
    if name in sys.stdlib_module_names:
        raise Error("usage", f"Python has a module `{name}` of its own", help="choose another name")
    templates = next((pack.python_templates for pack in packs.loadable() if pack.python_templates), ())
    # The modules call what the first template declares, which the backend's sources must define.
    if not templates or (base.backend and templates[0] not in base.templates):
        raise Error("usage", f"the {base.name} pack has no template for --python", help="leave one flag out")
    return templates


def _make_python_package(directory: Path, templates: Sequence[Path]) -> None:
    """Replace the project's program with Python modules, and append the templates' manifest to its own."""
    manifest = directory / layout.MANIFEST
    own = manifest.read_text("utf-8").replace("src/main.", "src/module.")
    for template in templates:
        _copy(template, directory, lambda text: text.replace("sample", _import_name(directory)))
    manifest.write_text(f"{own}\n{manifest.read_text('utf-8')}", "utf-8")
    for program in directory.glob("src/main.*"):
        program.unlink()


def _import_name(directory: Path) -> str:
    return re.sub(r"[-.]", "_", directory.name).lower()


def create_pack(path: str, reporter: Reporter) -> Created:
    directory = _new_directory(path)
    name = directory.name.removeprefix("mcpy-")
    if not re.fullmatch("[a-z]+", name):
        raise Error("usage", f"`{name}` cannot name a new backend", help="use lower-case letters only")
    if meaning := _meaning_of(name):
        raise Error(
            "usage", f"`{name}` cannot name a new backend: it is {meaning}", help="choose another name"
        )

    def named(text: str) -> str:
        return text.replace("sample", name).replace("Sample", name.title()).replace("SAMPLE", name.upper())

    _copy(Path(str(resources.files("mcpy_rules")), "new-pack"), directory, named)
    reporter.status("Created", f"{os.path.relpath(directory)}; there, `pip install -e '.[test]' && pytest`")
    return Created(path=str(directory))


def _meaning_of(name: str) -> str:
    """Return what `name` already means, or an empty string if it is free.

    A new pack's name also becomes a backend, a module, an extension and a key of the manifest.
    """
    packs = Packs(Reads(), afresh=True)
    if name in (*packs.names, *packs.backends()):
        return "the name of an installed pack or backend"
    if packs.for_extension(f".{name}"):
        return "an extension that another pack takes"
    return "a word of mcpy's own" if name in ("none", "rules", "accel", *SETTINGS) else ""


def _new_directory(path: str) -> Path:
    directory = Path(os.path.abspath(path))
    try:
        valid_name(directory.name)
    except Error as error:
        raise Error("usage", error.summary, **error.details) from None
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise Error("already-exists", f"{directory} already exists", help="choose another name, or empty it")
    return directory


def _copy(template: Path, directory: Path, rename: Callable[[str], str]) -> None:
    for source in template.rglob("*"):
        if source.is_file() and source.parent.name != "__pycache__":
            copy = directory / rename(str(source.relative_to(template)).removesuffix(".in"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(os.fsencode(rename(os.fsdecode(source.read_bytes()))))
