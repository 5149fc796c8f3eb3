"""A lock and a store, as the release wrote them, still open whole."""

import json
import os
import shutil

import pytest
from frozen import PINNED, printed, thaw


@pytest.fixture
def project(tmp_path):
    return thaw(tmp_path)


def stored(project):
    home = project.scratch / "home"
    files = (path for name in ("git", "toolkits") for path in (home / name).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def toolkit(project, *words, status=0):
    return json.loads(project.mcpy("toolkit", *words, "--format=json", status=status).stdout)


def test_a_build_uses_the_pins_and_leaves_the_lock_and_the_store_alone(project):
    lock = project.root / "mcpy.lock"
    written, before = lock.read_bytes(), stored(project)
    said = printed(project.build(*PINNED))
    assert (said["git"], said["toolkit"]) == ("pinned", "core extras 1")
    project.json("plan", "--offline")
    assert lock.read_bytes() == written
    assert stored(project).items() >= before.items()


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('commit = "fc', 'commit = "00', "offline"),
        ('reference = "tag=v1"', 'reference = "tag=v0"', "lock-outdated"),
        ('sha256 = "4f', 'sha256 = "00', "offline"),
        ('version = "1.0.1"', 'version = "1.0.2"', "offline"),
        ('part = "extras"', 'part = "other"', "lock-outdated"),
    ],
)
def test_it_is_the_lock_that_decides(project, old, new, code):
    project.edit("mcpy.lock", old, new)
    project.refused(code, *PINNED, verb="plan")


def test_with_no_pins_the_store_gives_the_same_lock_again(project):
    lock = project.root / "mcpy.lock"
    written = lock.read_text()
    lock.write_text(written.partition("\n[[toolkit]]")[0])
    assert "toy-compiler" not in lock.read_text()
    project.json("plan", "--offline")
    assert set(written.splitlines()[1:]) <= set(lock.read_text().splitlines())


def test_the_toolkit_verbs_see_the_store(project):
    core, extras = sorted(project.scratch.glob("home/toolkits/toy-*"))
    listed = toolkit(project, "list")["toolkits"]
    assert [(each["name"], each["version"], each["part"], each["path"]) for each in listed] == [
        ("toy", "1.0", "", str(core)),
        ("toy", "1.0", "extras", str(extras)),
    ]
    assert listed[0]["bytes"] == json.loads((core / "mcpy-toolkit.json").read_text())["size"]
    assert toolkit(project, "path", "toy", *PINNED)["path"] == str(core / "toy")
    assert toolkit(project, "path", "toy:extras", *PINNED)["path"] == str(extras / "toy")

    shutil.rmtree(extras)
    assert len(toolkit(project, "list")["toolkits"]) == 1
    assert toolkit(project, "path", "toy:extras", *PINNED, status=1)["diagnostics"][0]["code"] == "offline"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the set was solved for that processor")
def test_a_conda_set_and_its_packages_open_whole(tmp_path):
    project = thaw(tmp_path, "0.2.0")
    lock, packages = project.root / "mcpy.lock", tmp_path / "home/packages/conda"
    written, before = lock.read_bytes(), stored(project)
    assert b"[[conda]]" in written and project.run(*PINNED) == "12"
    toolkit(project, "gc")
    assert lock.read_bytes() == written and stored(project).items() >= before.items()
    assert (packages / "top-1.0-0/include/top.h").is_file()

    toolkit(project, "remove", "libraries")
    toolkit(project, "gc")
    assert not (packages / "top-1.0-0").exists()
    project.refused("offline", *PINNED)
