"""Imports point one way, and each thing that is done once is done in its one place."""

import re
import subprocess
import sys
from pathlib import Path

import grimp
import networkx
import pytest

ROOT = Path(__file__).parent.parent
ENGINE = {str(path.relative_to(ROOT)): path.read_text() for path in (ROOT / "mcpy").rglob("*.py")}


def lint_imports(directory):
    script = "import sys; from importlinter.cli import lint_imports; sys.exit(lint_imports(no_cache=True))"
    return subprocess.run([sys.executable, "-c", script], cwd=directory, capture_output=True, text=True)


def test_no_import_goes_against_the_pipeline(tmp_path):
    """The layers are listed in pyproject.toml. A module at the top of `mcpy/` must be listed too."""
    done = lint_imports(ROOT)
    assert done.returncode == 0, done.stdout

    broken = {**ENGINE, "mcpy/plan/late.py": "def late():\n    import mcpy.build.lock", "mcpy/loose.py": ""}
    for name, text in {**broken, "pyproject.toml": (ROOT / "pyproject.toml").read_text()}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    said = lint_imports(tmp_path).stdout
    assert "mcpy.plan.late -> mcpy.build.lock" in said and "mcpy.loose" in said


def test_no_modules_import_each_other():
    """Imports inside functions, and those for types alone, count."""
    imports = grimp.build_graph("mcpy", "mcpy_rules", cache_dir=None)
    graph = networkx.DiGraph(
        (a, b) for a in imports.modules for b in imports.find_modules_directly_imported_by(a)
    )
    assert graph.has_edge("mcpy.verbs.build", "mcpy.pipeline")
    assert [group for group in networkx.strongly_connected_components(graph) if len(group) > 1] == []


@pytest.mark.parametrize(
    "pattern,places",
    [
        (
            r"""\.so\b|\.a"|"ldd"|/proc\b|\bfcntl\b|sched_.etaffinity|\$ORIGIN|"(cp|ln|rm|sed|sh)\"""",
            # An editable install has copies of the last two, and may lack the rest of mcpy.
            ["platform/", "build_on_import/client.py", "build_on_import/finder.py"],
        ),
        (
            r"(?m)^\s*print\(",
            [
                "cli/terminal.py",
                "graph/step.py",
                "plan/python_modules.py",
                "plan/foreign/",
                "configure/installed_",
            ],
        ),
        (
            r"#\[ \\t\]\*|__has_\(|b\"__[A-Z]+__",
            ["cfamily/", "lang/templates.py"],
        ),  # That reads `#cmakedefine`.
        (r"\\x7fELF|!<arch>", ["binaries/"]),
    ],
    ids=["Linux", "printing", "the preprocessor", "file formats"],
)
def test_it_stays_in_its_place(pattern, places):
    found = [name.removeprefix("mcpy/") for name, text in ENGINE.items() if re.search(pattern, text)]
    assert found and [name for name in found if not name.startswith(tuple(places))] == []
