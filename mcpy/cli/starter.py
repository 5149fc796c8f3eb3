"""`mcpy new`: copy a pack's template, and name it."""

import os
import re
import shutil
from pathlib import Path

from mcpy import layout
from mcpy.errors import Error
from mcpy.findings import Findings
from mcpy.lang import accel as accels
from mcpy.manifest.node import valid_name
from mcpy.packs.configuration import backend_pack
from mcpy.packs.registry import HOST, Packs
from mcpy.terminal import Terminal


def create(path: str, spec: str, terminal: Terminal) -> None:
    directory, accel = Path(os.path.abspath(path)), accels.parse(spec)
    try:
        name = valid_name(directory.name)
    except Error as error:
        raise Error("usage", error.summary, **error.details) from None
    if len(accel.backends) > 1:
        raise Error("usage", "a new project starts with one backend", help="add the others to its manifest")
    backend = next(iter(accel), None)
    packs = Packs(Findings(), os.getcwd(), afresh=True)
    pack = backend_pack(backend.name, packs, "--accel") if backend else packs.get(HOST)
    if pack.template is None:
        raise Error("usage", f"the {pack.name} pack has no template", help="leave --accel out")
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise Error("already-exists", f"{directory} already exists", help="choose another name, or empty it")

    for source in filter(Path.is_file, pack.template.rglob("*")):
        copy = directory / source.relative_to(pack.template)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    manifest = directory / layout.MANIFEST
    text = manifest.read_text("utf-8")
    for key, value in {
        "name": name,
        **({"accel": str(accel)} if backend and not backend.bare else {}),
    }.items():
        text = re.sub(rf'(?m)^{key} = ".*"', f'{key} = "{value}"', text, count=1)
    manifest.write_text(text, "utf-8")
    (directory / ".gitignore").write_text(f"/{layout.TARGET}/\n/{layout.COMPILE_COMMANDS}\n")
    terminal.fields["path"] = str(directory)
    terminal.status("Created", f"{os.path.relpath(directory)}; go there and type `mcpy run`")
