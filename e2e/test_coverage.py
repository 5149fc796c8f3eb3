"""The figures of `--coverage` are right, or there are none."""

import sys
from pathlib import Path

from harness import PACKAGE, needs

PROGRAM = "int main(int count, char** words) {\n  if (count > 1)\n    return 1;\n  return 0;\n}\n"


def counts(project, *words):
    """For each file, how often each line ran."""
    text = Path(project.json("test", "--coverage", *words)["coverage"]["lcov"]).read_text()
    found = {}
    for kind, _, rest in (line.partition(":") for line in text.splitlines()):
        if kind == "SF":
            lines = found[Path(rest).name] = {}
        elif kind == "DA":
            lines[int(rest.split(",")[0])] = int(rest.split(",")[1])
    return found


@needs("clang-19", "llvm-cov-19")
def test_each_compilers_counts_are_read_by_its_own_tool(pinning):
    project = pinning.write({"mcpy.toml": PACKAGE, "tests/a.c": PROGRAM, "tests/b.cpp": PROGRAM})
    project.env.update(CC="clang-19", CXX="g++", GCOV_PREFIX=str(project.scratch / "elsewhere"))
    found = counts(project)
    assert [(found[name][3], found[name][4]) for name in ("a.c", "b.cpp")] == [(0, 1), (0, 1)]
    project.env["GCOV"] = "gcov"
    assert "a.c.gcno" in project.refused("tool-failed", "--coverage", verb="test")


def test_damaged_counts_give_no_figure(pinning):
    damage = "#!/bin/sh\n\"$@\" && for f in $(find target -name '*.gcda'); do echo damaged > $f; done"
    project = pinning.write({"mcpy.toml": PACKAGE, "tests/a.c": PROGRAM, "damage": damage})
    assert "a.c.gcda" in project.refused("tool-failed", "--coverage", "--runner", "./damage", verb="test")


def test_only_the_projects_lines_count_and_its_files_stay(pinning):
    project = pinning.write({
        "mcpy.toml": PACKAGE + '[dependencies]\nother = { path = "other", include_dirs = ["."] }',
        "other/other.h": "inline int other() { return 0; }",
        "include/own.h": "// \f\ntemplate <class T> T own() {\n  return 0;\n}\n"
        "inline int unused() { return 1; }",
        "tests/a.cpp": "#include <other.h>\n#include <own.h>\n"
        "int main() { return other() + own<int>() + own<char>(); }\n"
        "int never() { return 1; }  // LCOV_EXCL_LINE\n",
        "gcovr.cfg": "search-path = .\ndelete-input-files = yes",
        "kept/mine.gcov": f"        -:    0:Source:{pinning.root}/tests/a.cpp\n        7:    1:old\n",
    })  # fmt: skip
    found = counts(project)
    assert sorted(found) == ["a.cpp", "own.h"] and found["a.cpp"] == {3: 1} and found["own.h"][3] == 2
    assert (project.root / "kept/mine.gcov").exists()
    # Its wheels are for one version of Python.
    assert list(Path(project.env["MCPY_HOME"]).glob(f"toolkits/gcovr-{sys.implementation.cache_tag}*"))
