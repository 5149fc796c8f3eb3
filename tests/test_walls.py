"""The engine knows no vendor, and a bundled pack imports nothing that an outsider's cannot."""

import ast
import pkgutil
import re
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
import tomli

ROOT = Path(__file__).parent.parent
KIT = "mcpy_rules.kit"
VENDORS = re.compile(
    r"cuda|nvcc|nvidia|ptx(?!>=)|\bsm_\d|gencode|\.cuh?\b|\bhip|rocm|gfx\d|sycl|vulkan|opencl|openmp|\bmojo|ascend"
    r"|(?<!\"deps\", \")\bgcc\b|g\+\+|clang|\.(cpp|cc|cxx|hpp)\b|-Wl,|-fPIC|-std=|-isystem|-pthread"
    r"|-Xcompiler",
    re.IGNORECASE,
)


def vendor_words(text):
    return [found[0] for found in VENDORS.finditer(text)]


def kit_names():
    """The first column of the kit's table in the docs."""
    section = (ROOT / "docs/rule-packs.md").read_text().partition("\n## The kit\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\|(.*?)\|", section, re.MULTILINE)
    return {f"{KIT}.{name}" for name in re.findall(r"`([\w.]+)`", " ".join(cells))}


def names_used(text, package):
    """The full name of all that a module of `package` imports, and of the attributes it takes from those."""
    nodes, names, bound = list(ast.walk(ast.parse(text))), set(), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names |= {f"{module}.{alias.name}" for alias in node.names}
            bound |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.Attribute) and (owner := bound.get(ast.unparse(node.value))):
            names.add(f"{owner}.{node.attr}")
    return names


def forbidden_names(text, package):
    own = ".".join(package.split(".")[:2]) if package.startswith("mcpy_rules.") else package
    public = kit_names()
    kit_modules = {name.rpartition(".")[0] for name in public}
    allowed = tuple(f"{name}." for name in (*sys.stdlib_module_names, "mcpy.api", own, *public))
    return sorted(
        name for name in names_used(text, package) - kit_modules if not f"{name}.".startswith(allowed)
    )


def package_of(path):
    """The name under which the directory of a Python file is installed."""
    top, *rest = path.parent.relative_to(ROOT).parts
    if rest[:1] == ["new-pack"]:  # This is data, which `mcpy new --pack` copies into an outsider's pack.
        return ".".join(rest[1:])
    return ".".join(["mcpy_rules" if top == "rules" else top, *rest])


def test_the_engine_names_no_vendor():
    files = [path for pattern in ("*.py", "*.toml") for path in (ROOT / "mcpy").rglob(pattern)]
    assert len(files) > 50
    found = {str(path.relative_to(ROOT)): vendor_words(path.read_text()) for path in files}
    # Reading the link line of a CMake package takes one flag of the platform's linker.
    assert {path: words for path, words in found.items() if words} == {"mcpy/platform/libraries.py": ["-Wl,"]}
    assert vendor_words("run(['nvcc', 'k.cu'])") == ["nvcc", ".cu"]


def test_packs_import_only_what_an_outsider_can():
    files = list((ROOT / "rules").rglob("*.py"))
    assert len(files) > 30
    found = {str(path): forbidden_names(path.read_text(), package_of(path)) for path in files}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "text,forbidden",
    [
        ("import os.path\nfrom mcpy.api import Pack\nfrom . import rocm\nfrom .rocm import Rocm", []),
        ("from mcpy_rules.kit import gnu, saxpy_template\ngnu.defines", []),
        ("from mcpy.reads import Reads\nimport mcpy, click", ["click", "mcpy", "mcpy.reads.Reads"]),
        ("from ..cuda.options import Options", ["mcpy_rules.cuda.options.Options"]),
        ("def late():\n    from .. import cuda", ["mcpy_rules.cuda"]),
        ("import mcpy_rules.hipster", ["mcpy_rules.hipster"]),
        ("from mcpy_rules.kit import embed", ["mcpy_rules.kit.embed"]),
        ("from mcpy_rules.kit.gnu import *", ["mcpy_rules.kit.gnu.*"]),
        ("from mcpy_rules.kit import offloading as o\no._text", ["mcpy_rules.kit.offloading._text"]),
    ],
)
def test_the_wall_around_a_pack(text, forbidden):
    assert forbidden_names(text, "mcpy_rules.hip") == forbidden


def test_every_documented_name_is_in_the_kit():
    assert len(kit_names()) > 10
    for name in kit_names():
        assert callable(pkgutil.resolve_name(name)), name


def test_every_package_is_installed():
    """An editable install finds a package that is not listed, and a wheel lacks it."""
    files = [path for top in ("mcpy", "rules") for path in (ROOT / top).rglob("*.py")]
    packages = {package_of(path) for path in files if "new-pack" not in path.relative_to(ROOT).parts}
    listed = tomli.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert sorted(listed) == sorted(packages)
