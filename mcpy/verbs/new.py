"""`mcpy new`: copy a pack's template, and name it."""

import keyword
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Error, suggest
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.registry import HOST, Packs
from mcpy.lang import accel as accels
from mcpy.manifest.node import valid_name
from mcpy.manifest.raw_settings import SETTINGS
from mcpy.packs.capabilities import PythonPackages
from mcpy.packs.pack import Pack, capabilities_of
from mcpy.verbs import add_member


class Created(Result):
    path: str

    def fields(self) -> dict[str, object]:
        return {"path": self.path}


def create(
    path: str, spec: str, reporter: Reporter, *, modules: bool, python: bool = False, bindings: str = ""
) -> Created:
    directory, accel = _new_directory(path), accels.parse(spec)
    if len(accel.backends) > 1:
        raise Error("usage", "a new project starts with one backend", help="add the others to its manifest")
    backend = next(iter(accel), None)
    packs, workspace = Packs(Reads(), afresh=True), add_member.workspace_for(directory)
    for_python = _python_templates(directory, packs, bindings) if python else ()
    whole = _whole_manifest(for_python)
    if whole:
        if backend and backend.name != accels.AUTO and f'"{backend.name}"' not in whole:
            problem = f"the template for {bindings} has no code for {backend.name}"
            raise Error("usage", problem, help="leave --accel out")
        _copy_all(for_python, directory)
    elif accels.AUTO in accel:
        raise Error(
            "usage", "a new project starts with a kernel for one backend", help="name that in --accel"
        )
    else:
        pack = packs.backend(backend.name, "--accel") if backend else packs.get(HOST)
        _start_from_pack(directory, pack, for_python, modules=modules)
    manifest = directory / layout.MANIFEST
    text = manifest.read_text("utf-8")
    chosen = {"accel": str(accel)} if backend and (whole or str(backend) != backend.name) else {}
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


def _python_templates(directory: Path, packs: Packs, bindings: str) -> Sequence[Path]:
    name = _import_name(directory)
    if not re.fullmatch(r"[a-z](\w*[a-z\d])?", name, re.ASCII) or keyword.iskeyword(name):
        raise Error("usage", f"Python cannot import a package named `{name}`", help="choose another name")
    if name in sys.stdlib_module_names or any(name in pack.distributions for pack in packs.loadable()):
        raise Error("usage", f"Python already has a module `{name}`", help="choose another name")
    offered = [pack.python_templates for pack in packs.loadable()]
    if bindings:
        capabilities = [each for pack in packs.loadable() for each in capabilities_of(pack, PythonPackages)]
        offered = [capability.templates(bindings) for capability in capabilities]
        if not any(offered):
            names = [name for pack in packs.loadable() for name in pack.distributions]
            known = [name for name in names if any(each.templates(name) for each in capabilities)]
            raise Error("usage", f"there is no template for `{bindings}`", help=suggest(bindings, known))
    if not any(offered):
        raise Error("usage", "no pack has a template for --python", help="leave that flag out")
    return next(filter(None, offered))


def _whole_manifest(templates: Sequence[Path]) -> str:
    """Return the manifest of templates that are a whole project, or nothing if they add to a backend's."""
    texts = [path.read_text("utf-8") for template in templates for path in template.glob(layout.MANIFEST)]
    return next((text for text in texts if "[package]" in text), "")


def _start_from_pack(directory: Path, pack: Pack, for_python: Sequence[Path], *, modules: bool) -> None:
    templates = pack.module_templates if modules else pack.templates
    if not templates:
        raise Error("usage", f"the {pack.name} pack has no template", help="leave --accel out")
    # The modules call what the first template declares, which the backend's sources must define.
    if for_python and pack.backend and for_python[0] not in pack.templates:
        raise Error("usage", f"the {pack.name} pack has no template for --python", help="leave one flag out")
    for template in templates:
        _copy(template, directory, lambda text: text)
    if for_python:
        # Python modules replace the program, and their manifest goes after the backend's.
        own = (manifest := directory / layout.MANIFEST).read_text("utf-8")
        _copy_all(for_python, directory)
        for source in directory.glob("src/module.*"):
            own = re.sub(r"src/main\.\w+", f"src/{source.name}", own)
        manifest.write_text(f"{own}\n{manifest.read_text('utf-8')}", "utf-8")
        for program in directory.glob("src/main.*"):
            program.unlink()


def _copy_all(templates: Sequence[Path], directory: Path) -> None:
    for template in templates:
        _copy(template, directory, lambda text: text.replace("sample", _import_name(directory)))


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
    return "a word of mcpy's own" if name in ("none", accels.AUTO, "rules", "accel", *SETTINGS) else ""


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
