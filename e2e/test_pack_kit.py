"""Writing a pack as a new author would, and what happens when one is broken."""

import re
import shutil
import sys

import pytest
from harness import EXAMPLES, MAIN, PACKAGE, output


def installed_and_tested(project, source):
    site = project.scratch / "site"
    output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, source)
    return output(
        sys.executable, "-m", "pytest", "-q", cwd=source, env={**project.env, "PYTHONPATH": str(site)}
    )


@pytest.mark.slow
def test_a_new_pack_installs_and_passes(project):
    project.mcpy("new", "--pack", "abacus")
    assert "6 passed" in installed_and_tested(project, project.root / "abacus")
    project.refused("usage", "--pack", "cuda", verb="new", status=2)


def test_the_manuals_pack_installs_and_passes(pinning):
    page = (EXAMPLES.parent / "docs/rule-packs.md").read_text()
    pinning.write(dict(re.findall(r'^```\w+ title="(\S+)"\n(.*?)^```', page, re.MULTILINE | re.DOTALL)))
    assert "6 passed" in installed_and_tested(pinning, pinning.root)


@pytest.mark.slow
def test_the_suite_fails_a_pack_that_tracks_no_headers(project):
    project.mcpy("new", "--pack", "abacus")
    project.edit("abacus/mcpy_abacus/__init__.py", '"-MD", "-MF", unit.depfile, ', "")
    with pytest.raises(Exception, match="non-zero") as failure:
        installed_and_tested(project, project.root / "abacus")
    assert "1 failed, 5 passed" in failure.value.stdout


@pytest.mark.slow
@pytest.mark.parametrize("home", ["home", "app/mcpy.toml/unwritable"])
def test_a_pack_is_seen_to_come_and_go(project, home):
    project.env.update(PYTHONPATH=str(project.scratch / "site"), MCPY_HOME=str(project.scratch / home))
    project.write({
        "../site/toy.py": "from mcpy.api import Pack\nclass Toy(Pack):\n    name = backend = 'toy'",
        "mcpy.toml": PACKAGE,
        "src/main.cpp": MAIN,
    })  # fmt: skip
    refusal = project.mcpy("build", "--accel", "toy", status=1).stderr
    project.write({
        "../site/toy-1.dist-info/METADATA": "Name: toy\nVersion: 1",
        "../site/toy-1.dist-info/entry_points.txt": "[mcpy.rules]\ntoy = toy:Toy",
    })  # fmt: skip
    assert project.build("--accel", "toy")["accel"] == "toy"
    shutil.rmtree(project.scratch / "site/toy-1.dist-info")
    assert project.mcpy("build", "--accel", "toy", status=1).stderr == refusal


@pytest.mark.slow
@pytest.mark.parametrize(
    "body,cause",
    [
        ("import no_such_module", "no_such_module"),
        ("api = 99", "API 99"),
        ("def probe(self, ctx): raise ValueError('oops')", "oops"),
        ("def probe(self, ctx): __import__('threading').Event().wait()", "did not finish"),
    ],
)
def test_a_broken_pack_is_named_and_takes_nothing_else_down(project, body, cause):
    project.write({
        "../site/bad.py": "from mcpy.api import Pack\n"
        f"class Bad(Pack):\n    name = backend = 'bad'\n    {body}",
        "../site/bad-1.dist-info/METADATA": "Name: bad\nVersion: 1",
        "../site/bad-1.dist-info/entry_points.txt": "[mcpy.rules]\nbad = bad:Bad",
        "mcpy.toml": PACKAGE,
        "src/main.cpp": MAIN,
        "src/notes.txt": "",
    })  # fmt: skip
    project.env.update(PYTHONPATH=str(project.scratch / "site"), MCPY_PROBE_SECONDS="5")
    assert project.build()["ran"] == 2
    answer = project.json("doctor")
    assert any(
        "the pack `bad`" in diagnostic["message"] and cause in diagnostic["message"]
        for diagnostic in answer["diagnostics"]
    )
    assert "cc.glibc" in answer["facts"]
    assert cause in project.refused("pack-bug", "--accel", "bad", status=70)
