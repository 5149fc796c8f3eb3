"""`--target-dir`: a build elsewhere is the same build, and leaves the sources alone."""

import subprocess

import pytest
from harness import KERNEL, MAIN, MCPY, PACKAGE, SM80, device_code, needs, output, prints

from mcpy.base.errors import Error
from mcpy.wheels.config_settings import read_settings

GENERATING = {
    "mcpy.toml": PACKAGE + """
        [targets.core]
        kind = "shared"
        sources = ["core.cpp"]
        [targets.app]
        kind = "bin"
        sources = ["**/main.cpp"]
        [actions.table]
        role = "source"
        targets = ["core"]
        inputs = ["table.in"]
        outputs = ["${gen}/table.h"]
        command = ["cp", "${inputs}", "${outputs}"]
    """,
    "build.py": "def build(ctx):\n    ctx.write('made.h', '#define MADE 1')",
    "table.in": "#define TABLE 10",
    "core.cpp": '#include "table.h"\nint core() { return TABLE; }',
    "main.cpp": prints("core() + MADE", '#include "made.h"\nint core();'),
    "tests/t.cpp": "int core();\nint main() { return !core(); }",
}  # fmt: skip


def names_in(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


@pytest.mark.parametrize("place", ["../else where/out@2", "out/put"])
def test_a_build_elsewhere_follows_edits_and_writes_only_there(project, place):
    project.write(GENERATING)
    flag, directory, before = (
        f"--target-dir={place}",
        (project.root / place).resolve(),
        names_in(project.root),
    )
    assert project.run(flag) == "11" and project.build(flag)["ran"] == 0
    assert project.artifact("app", flag) == directory / "dev/bin/app"
    project.edit("table.in", "10", "20")
    assert project.run(flag, "--release") == "21" == output(directory / ".latest/bin/app")
    project.env["MCPY_TARGET_DIR"] = place
    assert project.run() == "21" and project.json("test")["tests"][0]["status"] == "passed"
    project.mcpy("check")
    project.mcpy("install", "--prefix", project.scratch / "prefix")
    assert output(project.scratch / "prefix/bin/app") == "21"
    project.mcpy("clean")
    assert not directory.exists() and [name for name in names_in(project.root) if name != "out"] == before


def test_a_queued_program_is_not_rebuilt_by_another_build(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints(1)})
    queued = project.artifact("app", "--target-dir", "../job")
    project.write({"src/main.cpp": prints(2)})
    assert (project.run(), output(queued), output(project.root / "target/.latest/bin/app")) == ("2", "1", "2")


def test_a_directory_that_cannot_serve_is_refused(project):
    project.write(
        {"mcpy.toml": PACKAGE, "src/main.c": MAIN, "../b/mcpy.toml": PACKAGE, "../b/src/main.c": MAIN}
    )
    program = project.artifact("app", "--target-dir", "../out")
    for place, problem in [(".", "holds the project"), ("..", "holds the project"), ("a,b", "','")]:
        assert problem in project.refused("usage", "--target-dir", place, status=2)
    for verb in ("build", "clean"):
        assert "holds the builds of" in project.refused(
            "usage", "--target-dir=../out", "-C", "../b", verb=verb, status=2
        )
    assert program.exists()


@pytest.mark.slow
@needs("bwrap")
def test_read_only_sources_build_with_device_code_and_a_dependency_to_pin(project):
    project.write({
        "../far/mcpy.toml": '[package]\nname = "far"',
        "../far/src/far.cpp": "int far = 3;",
        "mcpy.toml": PACKAGE + '[dependencies]\nfar = { git = "../far" }\n[build]\ncuda.rdc = true',
        "src/main.cu": prints("far", "extern int far;\n" + KERNEL),
    })  # fmt: skip
    git = ["git", "-C", project.scratch / "far", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "One"]):
        output(*git, *words)
    jail = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", project.root, project.root, MCPY]

    def run(*words):
        return subprocess.run(
            [*jail, *words], cwd=project.root, env=project.env, capture_output=True, text=True
        )

    assert run("run", *SM80).returncode == 1
    assert run("run", *SM80, "--target-dir", "../o ut").stdout == "3\n"
    assert device_code(project.scratch / "o ut/.latest/bin/app") == {"sm_80"}
    assert "nothing to do" in run("build", *SM80, "--target-dir", "../o ut").stderr
    # The pin is kept in the target directory, so another configuration needs no network.
    assert run("run", *SM80, "--release", "--offline", "--target-dir", "../o ut").stdout == "3\n"


def test_a_wheel_refuses_a_target_directory():
    with pytest.raises(Error, match="no config setting"):
        read_settings({"target-dir": "elsewhere"})
