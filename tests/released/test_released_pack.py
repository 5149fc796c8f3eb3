"""A pack and a build program that were written for the release, and are never edited, still work."""

import re
from pathlib import Path

import pytest
from frozen import DATA, PINNED, printed, promised, thaw, witnessed
from harness import output, symbols
from signatures import broken

# What the release's manual lists.
HOOKS = """probe complete architectures rank cannot_run review offer compile link read suits cmake_defines
    recipe"""
PACK_CTX = """need_tool find_tool toolkit provide device installation advise compile action tool toolkit_part
    borrow scratch write symlink"""
PROGRAM_CTX = """accel profile features options name version dir gen sources action settings write configure
    compiles fact floor facts warn read exists glob env which run watch rerun_always"""
FOREIGN = ("--features", "foreign", *PINNED)


@pytest.fixture
def project(tmp_path):
    return thaw(tmp_path)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For the tests that edit nothing."""
    return thaw(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def built(shared):
    return shared.build(*FOREIGN)


def made(built, target):
    return next(each["path"] for each in built["artifacts"] if each["target"] == target)


@pytest.mark.slow
def test_all_that_the_pack_and_the_build_program_say_reaches_the_program(built):
    assert printed(built) == {
        "kernel": "t1 t2",
        "high": "t2",
        "options": "True 3 red quick dev 4 5",
        "toolkit": "core extras 1",
        "header": "1",
        "link": "cc 2 libcore.a toy:extras toy:runtime",
        "git": "pinned",
        "cmake": "t1 t2",
        "program": "word 0 6 7 8",
        "seen": "app 1.2.3 toy+{t2} floor>=t1 True True dev|True 16 5.0|src/high.toy src/kernel.toy"
        "|first True False|a.txt|unset None|echoed",
    }
    assert [path.read_text() for path in Path(built["build_dir"]).rglob("copy.txt")] == ["first\n"]
    assert "build-warning" in [each["code"] for each in built["diagnostics"]]
    for name in ("toy_linked", "toy_flag"):
        assert name in symbols(made(built, "app")) and name not in symbols(made(built, "core"))


def test_every_documented_hook_is_called_with_the_released_ctx(shared, built):
    shared.json("inspect", made(built, "app"), "--on", "toybox")
    seen, released = witnessed(shared), promised("contexts")
    assert {*HOOKS.split(), "absent"} - seen.keys() == {"absent"}
    kinds = dict.fromkeys(("review", "cannot_run", "offer", "compile", "link", "cmake_defines"), "later")
    kinds |= {"probe": "probe", "complete": "probe", "build.py": "build.py"}
    assert {hook: lost for hook in kinds if (lost := broken(released[kinds[hook]], seen[hook]))} == {}
    assert broken(released["build.py"], []) == released["build.py"] != []


def test_every_documented_member_of_ctx_is_used():
    for names, file in ((PACK_CTX, "site/mcpy_toy/__init__.py"), (PROGRAM_CTX, "app/build.py")):
        used = re.findall(r"\bctx\.(\w+)", (DATA / file).read_text())
        assert {*names.split(), "absent"} - {*used} == {"absent"}


def test_inspect_asks_the_pack(shared, built):
    answer = shared.json("inspect", made(built, "core"), "--on", "Toy Box")
    code = [(each["backend"], each["arch"], each["bytes"]) for each in answer["files"][0]["code"]]
    assert (code, answer["runs"]) == ([("toy", "t1", 2), ("toy", "t2", 4)], "native")
    assert shared.json("inspect", made(built, "core"), "--on", "toy+t1", status=1)["runs"] == "no"


def test_doctor_lists_what_the_probe_found(shared):
    answer = shared.json("doctor", *PINNED)
    (toy,) = [each for each in answer["packs"] if each["name"] == "toy"]
    assert {each["name"]: each["version"] for each in toy["tools"]} == {"toycc": "toy 1.0.3", "toysh": ""}
    assert [(each["name"], each["arch"]) for each in toy["devices"]] == [("Toy Card", "t2")]
    assert [Path(each["path"]).name for each in toy["toolkits"] if each["chosen"]] == ["toy"]
    floors = {(each["name"], each["needs"], each["found"]) for each in answer["floors"]}
    assert floors == {("toy.driver", "4.0", "5.0"), ("app.driver", "3.0", "4.0")}
    assert "toy-advice" in [each["code"] for each in answer["diagnostics"]]
    shared.refused("version-floor-unmet", "--fact", "toy.driver=3", *PINNED, verb="plan")


@pytest.mark.slow
def test_the_pack_refuses_and_warns_in_its_own_words(project):
    assert "`x1` is no toy" in project.refused("toy-arch", "--accel", "toy+x1", *PINNED)
    assert project.json("explain", "toy-arch")["explanation"] == "It is `t` and a number."
    assert "too old" in project.warnings("--accel", "toy+t10", *PINNED, verb="plan")["device-mismatch"]
    assert "device-mismatch" not in project.warnings(*PINNED, verb="plan")
    assert "another machine" in project.refused("accel-mismatch", "--target", "riscv64-linux-gnu", *PINNED)
    assert "pin toy" in project.refused("tool-missing", "--toolkit", "toy=system", *PINNED)


def test_the_packs_template_and_programs(project):
    project.mcpy("new", "fresh", "--accel", "toy+t7")
    assert project.run("-C", "fresh", "--offline") == "starter t7"
    assert project.mcpy("toolkit", "run", *PINNED, "--", "toydump", "it").stdout == "dumped it\n"
    project.mcpy("toolkit", "run", *PINNED, "--", "toyabsent", status=1)


@pytest.mark.slow
def test_what_the_pack_and_the_build_program_read_is_tracked(project):
    def program_runs():
        (project.scratch / "witness/build.py").unlink()
        project.build(*PINNED)
        return "build.py" in witnessed(project)

    project.build(*PINNED)
    assert project.ran(*PINNED) == []
    project.write({"src/scanned.toyh": "/* Edited. */\n"})
    assert "toy src/kernel.toy" in project.ran(*PINNED)
    project.write({"src/kernel.toyh": "#define HEADER 2\n", "notes/a.txt": "second\n"})
    said = printed(project.build(*PINNED))
    assert said["header"] == "2" and "|second " in said["seen"]
    project.build(*PINNED)
    assert not program_runs()
    project.env["ALWAYS"] = "1"
    project.build(*PINNED)
    assert program_runs()


def test_an_action_fails_on_a_warning_or_with_its_own_code(project):
    source = (project.root / "src/high.toy").read_text()
    project.write({"src/high.toy": f"{source}// say: toy remark\n"}).build("core", *PINNED)
    project.write({"src/high.toy": f"{source}// say: toy warning\n"}).refused("build-failed", "core", *PINNED)
    project.write({"src/high.toy": f"{source}// say: error[toy-lint]: untidy\n// fail\n"})
    project.refused("toy-lint", "core", *PINNED)


def test_the_pack_reports_kernels_and_what_an_installed_library_needs(project):
    rows = project.json("inspect", "--kernels", *PINNED)["kernels"]
    assert sorted((row["kernel"], row["arch"], row["registers"]) for row in rows) == [
        ("high", "t2", 7),
        ("kernel", "t1", 7),
        ("kernel", "t2", 7),
    ]
    project.json("install", "--prefix", "prefix", *PINNED)
    described = output("grep", "-rhI", "toy_", project.root / "prefix")
    assert "toy_user" in described and "toy_flag" not in described
