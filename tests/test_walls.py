"""The engine knows no vendor, and packs know only `mcpy.api`."""

import ast
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
VENDORS = re.compile(
    r"cuda|nvcc|nvidia|ptx(?!>=)|\bsm_\d|gencode|\.cuh?\b|\bhip|rocm|gfx\d|sycl|vulkan|opencl|openmp|\bmojo|ascend"
    r"|(?<!deps = )\bgcc\b|g\+\+|clang|\.(cpp|cc|cxx|hpp)\b|-Wl,|-fPIC|-std=|-isystem|-pthread",
    re.IGNORECASE,
)


def vendor_words(text):
    return [found[0] for found in VENDORS.finditer(text)]


def foreign_imports(text):
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.append(node.module)
    return [
        name for name in names if name != "mcpy.api" and name.partition(".")[0] not in sys.stdlib_module_names
    ]


def test_the_engine_names_no_vendor():
    files = [path for pattern in ("*.py", "*.toml") for path in (ROOT / "mcpy").rglob(pattern)]
    assert len(files) > 50
    assert {str(path): words for path in files if (words := vendor_words(path.read_text()))} == {}
    assert vendor_words("run(['nvcc', 'k.cu'])") == ["nvcc", ".cu"]


def test_packs_import_only_the_api():
    files = list((ROOT / "rules").rglob("*.py"))
    assert len(files) > 8
    assert {str(path): names for path in files if (names := foreign_imports(path.read_text()))} == {}
    assert foreign_imports("from mcpy.reads import Reads\nimport os, mcpy") == ["mcpy.reads", "mcpy"]
