"""`mcpy new`: copy a pack's template, and name it."""

import os
import re
from collections.abc import Callable
from importlib import resources
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.registry import HOST, Packs
from mcpy.lang import accel as accels
from mcpy.manifest.layers import SETTINGS
from mcpy.manifest.node import valid_name
from mcpy.verbs import joining


class Created(Result):
    path: str

    def fields(self) -> dict[str, object]:
        return {"path": self.path}


def create(path: str, spec: str, reporter: Reporter, *, modules: bool) -> Created:
    directory, accel = _claim(path), accels.parse(spec)
    if len(accel.backends) > 1:
        raise Error("usage", "a new project starts with one backend", help="add the others to its manifest")
    backend = next(iter(accel), None)
    packs = Packs(Reads(), afresh=True)
    pack = packs.backend(backend.name, "--accel") if backend else packs.get(HOST)
    templates, workspace = (
        pack.module_templates if modules else pack.templates,
        joining.workspace_for(directory),
    )
    if not templates:
        raise Error("usage", f"the {pack.name} pack has no template", help="leave --accel out")
    for template in templates:
        _copy(template, directory, lambda text: text)
    manifest = directory / layout.MANIFEST
    text = manifest.read_text("utf-8")
    chosen = {"accel": str(accel)} if backend and str(backend) != backend.name else {}
    for key, value in {"name": directory.name, **chosen}.items():
        text = re.sub(rf'(?m)^{key} = ".*"', f'{key} = "{value}"', text, count=1)
    manifest.write_text(text, "utf-8")
    if workspace:
        joining.join(directory, workspace, reporter)
    else:
        (directory / ".gitignore").write_text(f"/{layout.TARGET}/\n/{layout.COMPILE_COMMANDS}\n")
    reporter.status("Created", f"{os.path.relpath(directory)}; go there and type `mcpy run`")
    return Created(path=str(directory))


def create_pack(path: str, reporter: Reporter) -> Created:
    directory = _claim(path)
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
    """A new pack's name also becomes a backend, a module, an extension and a key of the manifest."""
    packs = Packs(Reads(), afresh=True)
    if name in (*packs.names, *packs.backends()):
        return "the name of an installed pack or backend"
    if packs.knowing(f".{name}"):
        return "an extension that another pack takes"
    return "a word of mcpy's own" if name in ("none", "rules", "accel", *SETTINGS) else ""


def _claim(path: str) -> Path:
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
