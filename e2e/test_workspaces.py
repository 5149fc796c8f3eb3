"""Several packages under one root."""

import json
import os
import sys
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, SM80, Project, device_code, output, prints

CMAKE = Path(sys.executable).with_name("cmake")
ROOT = """
[workspace]
members = ["libs/*", "app"]
[workspace.package]
version = "1.2.0"
standard = "c++20"
[workspace.dependencies]
core = { path = "libs/core" }
"""
ON_CORE = "[dependencies]\ncore = { workspace = true }\n"


def package(name, rest=""):
    return f'[package]\nname = "{name}"\n{rest}'


def passes(condition, declarations=""):
    return f"{declarations}\nint main() {{ return !({condition}); }}\n"


@pytest.fixture
def workspace(project):
    return project.write({
        "mcpy.toml": ROOT,
        "libs/core/mcpy.toml": package("core"),
        "libs/core/include/core.h": "int core();\n",
        "libs/core/src/core.cpp": "consteval int two() { return 2; }\nint core() { return two(); }",
        "libs/core/tests/basic.cpp": passes("core() > 0", '#include "core.h"'),
        "libs/text/mcpy.toml": package("text", 'version = "3.0"'),
        "libs/text/src/text.cpp": "int text() { return 5; }",
        "libs/text/tests/basic.cpp": passes('!access("src/text.cpp", 0)', "#include <unistd.h>"),
        "libs/notes/README": "This is no package.",
        "app/mcpy.toml": package("app", ON_CORE),
        "app/src/main.cpp": prints("core()", '#include "core.h"'),
        "app/tests/whole.cpp": passes("core() > 0", '#include "core.h"'),
    })  # fmt: skip


def built(project, *words):
    return sorted({artifact["package"] for artifact in project.build(*words)["artifacts"]})


def ran_tests(project, *words):
    return [f"{test['package']}/{test['name']}" for test in project.json("test", *words)["tests"]]


def git(project, *words):
    return output("git", "-c", "user.name=t", "-c", "user.email=t@localhost", *words, cwd=project.root)


def commit(project):
    git(project, "init", "-q")
    git(project, "add", "-A")
    git(project, "commit", "-qm", "all")


def test_each_file_compiles_once_whichever_members_are_chosen(workspace):
    assert workspace.ran("-p", "core") == ["archive libcore.a", "cc libs/core/src/core.cpp"]
    assert workspace.ran("-C", "app/src") == ["cc app/src/main.cpp", "link app"]
    assert workspace.ran() == ["archive libtext.a", "cc libs/text/src/text.cpp"]
    assert workspace.ran("-C", "libs/core", "--workspace") == []
    assert workspace.mcpy("run", cwd=workspace.root / "app").stdout == "2\n"
    assert [path.parent for path in workspace.root.glob("**/target")] == [workspace.root]
    listed = {each["file"] for each in json.loads((workspace.root / "compile_commands.json").read_text())}
    assert listed == {str(path.relative_to(workspace.root)) for path in workspace.root.glob("**/*.cpp")}


def test_which_members_a_verb_takes(workspace):
    assert built(workspace) == built(workspace, "-C", "libs/notes") == ["app", "core", "text"]
    assert built(workspace, "-C", "libs/text") == ["text"]
    assert built(workspace, "-C", "libs/text", "-p", "core", "-p", "app") == ["app", "core"]
    assert "did you mean `core`" in workspace.refused("target-unknown", "-p", "cor")
    workspace.edit("mcpy.toml", "[workspace]", '[workspace]\ndefault_members = ["libs/text"]')
    assert built(workspace) == ["text"] and built(workspace, "-C", "app") == ["app", "core"]
    assert built(workspace, "--workspace") == ["app", "core", "text"]


@pytest.mark.slow
def test_every_verb_follows_the_choice(workspace):
    for choice in (["-p", "app"], ["-C", "app"]):
        assert [package["name"] for package in workspace.json("tree", *choice)["packages"]] == ["app", "core"]
        assert {node["group"] for node in workspace.json("graph", *choice)["nodes"]} == {"app", "core"}
        labels = {action["label"] for action in workspace.json("plan", *choice)["actions"]}
        assert "cc app/tests/whole.cpp" in labels and not any("text" in label for label in labels)
        assert workspace.json("why", "core", *choice)["needed_by"] == [["app", "core"]]
        assert len(workspace.json("inspect", *choice)["files"]) == 2
        assert workspace.json("update", *choice)["updated"] == []
        assert workspace.json("doctor", *choice)["build_dir"] == str(workspace.root / "target/dev")
    versions = {package["name"]: package["version"] for package in workspace.json("tree")["packages"]}
    assert versions == {"app": "1.2.0", "core": "1.2.0", "text": "3.0"}
    workspace.build()
    workspace.mcpy("clean", "-p", "text")
    assert workspace.ran() == ["archive libtext.a", "cc libs/text/src/text.cpp"]
    workspace.mcpy("clean", "-C", "app")
    assert not (workspace.root / "target").exists()


def test_tests_run_from_their_own_packages(workspace):
    assert ran_tests(workspace) == ["app/whole", "core/basic", "text/basic"]
    assert (
        ran_tests(workspace, "-C", "libs/text")
        == ran_tests(workspace, "text/", "-C", "app")
        == ["text/basic"]
    )
    assert ran_tests(workspace, "basic", "-C", "app", "--workspace") == ["core/basic", "text/basic"]
    workspace.write({"libs/core/tests/basic.cpp": passes("false")})
    assert "core/basic failed" in workspace.refused("test-failed", verb="test")


def test_two_members_have_programs_of_one_name(workspace):
    for number, name in enumerate(["one", "two"]):
        manifest = package(name, '[targets.tool]\nkind = "bin"')
        workspace.write({f"libs/{name}/mcpy.toml": manifest, f"libs/{name}/src/main.cpp": prints(number)})
    assert [workspace.run("-p", "one"), workspace.run("two/tool")] == ["0", "1"]
    assert "one/tool, two/tool" in workspace.refused("target-unknown", "tool", verb="run")


def test_features_and_options_are_resolved_once(workspace):
    defines = '[build]\ndefines = [{ value = "FAST", when = \'feature = "fast"\' }, "N=${option.tile}"]'
    workspace.write({
        "libs/core/mcpy.toml": package("core", f"[features]\nfast = []\n[options]\ntile = 2\n{defines}"),
        "libs/core/src/core.cpp": "#ifndef FAST\n#define FAST 0\n#endif\nint core() { return N*10 + FAST; }",
    })  # fmt: skip
    assert [workspace.run(), workspace.run("--features", "fast", "-D", "tile=3")] == ["20", "31"]
    assert workspace.run("--features", "core/fast", "-D", "core.tile=4") == "41"
    assert "did you mean `fast`" in workspace.refused("feature-unknown", "--features", "fats")
    workspace.edit("app/mcpy.toml", "workspace = true", 'workspace = true, features = ["fast"]')
    workspace.build("-p", "core")
    assert workspace.ran("-p", "app") == ["link app"] and workspace.run() == "21"


def test_the_root_may_be_a_package(workspace):
    workspace.write(
        {"mcpy.toml": package("top", ON_CORE) + ROOT, "src/main.cpp": prints("core() + 1", "int core();")}
    )
    assert workspace.run() == "3" and built(workspace) == ["core", "top"]
    assert built(workspace, "--workspace") == ["app", "core", "text", "top"]


def test_members_share_the_accel_and_the_profiles(workspace):
    own = '[build]\naccel = "cuda+sm_90"\n[profile.dev]\ndefines = ["OWN"]'
    workspace.write({"libs/text/mcpy.toml": package("text", own), "libs/text/src/k.cu": KERNEL})
    workspace.edit(
        "mcpy.toml", "[workspace]", '[profile.dev]\ndefines = ["ALL"]\n[workspace]\naccel = "cuda+sm_80"'
    )
    answer = workspace.build("-C", "libs/text")
    assert [diagnostic["code"] for diagnostic in answer["diagnostics"]] == ["member-setting-ignored"] * 2
    assert device_code(Path(answer["artifacts"][0]["path"]), "") == {"sm_80"}
    (command,) = workspace.commands("cc libs/text/src")
    assert "-DALL" in command and "-DOWN" not in command


@pytest.mark.slow
def test_a_member_that_needs_an_accel_stops_only_those_who_want_it(workspace):
    workspace.write({
        "libs/gpu/mcpy.toml": package("gpu", 'provides = ["sum"]'),
        "libs/gpu/src/k.cu": KERNEL,
        "libs/gpu/tests/runs.cpp": MAIN,
        "libs/text/mcpy.toml": package("text", 'provides = ["sum"]'),
        "app/mcpy.toml": package("app", 'requires = ["sum"]\n' + ON_CORE) + """
            gpu = { path = "../libs/gpu", when = 'accelerator = "cuda"' }
            text = { path = "../libs/text", when = 'accelerator = "none"' }
        """.replace("            ", ""),
    })  # fmt: skip
    assert built(workspace, "-p", "app", "--no-accel") == ["app", "core", "text"]
    assert built(workspace, "-p", "app") == ["app", "core", "text"]
    assert built(workspace, "-p", "app", *SM80) == ["app", "core", "gpu"]
    for verb in ("build", "test", "plan", "doctor"):
        assert "gpu/gpu" in workspace.refused("accel-mismatch", "--no-accel", verb=verb)


def test_a_package_that_is_not_listed_stands_alone(workspace):
    workspace.edit("mcpy.toml", "[workspace]", '[workspace]\nexclude = ["libs/text"]')
    workspace.write({"other/mcpy.toml": package("other"), "other/src/main.cpp": MAIN})
    for directory in ("other", "libs/text"):
        assert workspace.build("-C", directory)["build_dir"] == str(workspace.root / directory / "target/dev")
    assert built(workspace) == ["app", "core"]


def test_a_member_that_leaves_is_noticed_from_inside(workspace):
    inside = {"cwd": workspace.root / "libs/text"}
    for _ in range(2):
        workspace.mcpy("build", **inside)
    workspace.edit("mcpy.toml", '"libs/*"', '"libs/core"')
    workspace.mcpy("build", **inside)
    assert (workspace.root / "libs/text/target/dev/lib/libtext.a").exists()


@pytest.mark.parametrize(
    "source",
    [
        'path = "../app/libs/core"',
        'git = "../app", subdir = "libs/core"',
        'git = "../app"',
        'path = "../app"',
    ],
)
def test_a_member_serves_as_a_dependency_from_outside(workspace, source):
    workspace.write({"libs/core/mcpy.toml": package("core", "[dependencies]\ntext = { workspace = true }")})
    workspace.write({"mcpy.toml": ROOT + 'text = { path = "libs/text" }'})
    commit(workspace)
    user = Project(workspace.scratch / "user", workspace.scratch).write({
        "mcpy.toml": package("user", f'[dependencies]\ncore = {{ {source}, version = "1.2" }}'),
        "src/main.cpp": prints("core() * 10 + text()", "int core(), text();"),
    })  # fmt: skip
    assert user.run() == "25"


def test_members_share_one_lock(workspace):
    far = Project(workspace.scratch / "far", workspace.scratch)
    commit(far.write({"mcpy.toml": package("far"), "src/far.c": "int far;"}))
    workspace.write({"mcpy.toml": ROOT + 'far = { git = "../far" }'})
    workspace.write({"app/mcpy.toml": package("app", ON_CORE + "far = { workspace = true }")}).build(
        "-C", "app"
    )
    assert list(workspace.root.glob("**/mcpy.lock")) == [workspace.root / "mcpy.lock"]
    commit(far.write({"src/far.c": "int further;"}))
    assert workspace.json("update", "-p", "text")["updated"] == []
    assert [each["name"] for each in workspace.json("update", "-p", "app")["updated"]] == ["far"]


@pytest.mark.parametrize(
    "file,old,new,said",
    [
        ("mcpy.toml", '"app"]', '"ap"]', "there is no mcpy.toml in `ap`"),
        ("mcpy.toml", '"app"]', '"../app"]', "outside the workspace"),
        ("mcpy.toml", "members", "member", "did you mean `members`"),
        ("mcpy.toml", '["libs/*", "app"]', "[]", "no members"),
        ("mcpy.toml", '"app"]', '"app"]\nexclude = ["app"]\ndefault_members = ["."]', "`.` is not a member"),
        ("mcpy.toml", "version", "name", "unknown key `name`"),
        ("mcpy.toml", '"c++20"', '"c++21"', "mcpy.toml, workspace.package.standard"),
        ("mcpy.toml", "core = { path", "cor = { path", "did you mean `cor`"),
        ("mcpy.toml", '"libs/core" }', '"libs/core", optional = true }', "each member's own choice"),
        ("mcpy.toml", "[workspace]", "[build]\n[workspace]", "this root is no package"),
        ("app/mcpy.toml", "[dependencies]", "[workspace]\n[dependencies]", "cannot be a workspace too"),
        ("app/mcpy.toml", "[dependencies]", "version.workspace = true\n[dependencies]", "unasked"),
        ("app/mcpy.toml", "workspace = true", 'workspace = true, path = "x"', "unknown key `path`"),
    ],
)
def test_mistakes(workspace, file, old, new, said):
    workspace.edit(file, old, new)
    assert said in workspace.refused_in_process("manifest-invalid")


def test_a_root_that_cannot_be_read_is_not_passed_over(workspace):
    (workspace.root / "mcpy.toml").write_bytes(ROOT.replace("\n", "\r").encode())
    assert "not valid TOML" in workspace.refused("manifest-invalid", "-C", "libs/text")


def test_two_members_of_one_name(workspace):
    workspace.edit("libs/text/mcpy.toml", '"text"', '"core"')
    assert "libs/text" in workspace.refused("dependency-conflict")


def test_new_adds_a_member_and_keeps_the_comments(workspace):
    text = '\ufeff# Ours.\r\n[workspace]\r\nmembers = [\r\n    "libs/*",  # All of them.\r\n]\r\n'
    text += 'package.version = "2.0"\r\n'
    (manifest := workspace.root / "mcpy.toml").write_bytes(text.encode())
    (workspace.root / "app/mcpy.toml").unlink()
    workspace.mcpy("new", "libs/more")
    assert manifest.read_bytes().decode() == text
    workspace.mcpy("new", "hello", "-C", "libs/notes/../..")
    assert manifest.read_bytes().decode() == text.replace("them.\r\n", 'them.\r\n    "hello",\r\n')
    assert "Hello" in workspace.run("-p", "hello") and not (workspace.root / "hello/.gitignore").exists()
    assert workspace.json("tree", "-p", "hello")["packages"][0]["version"] == "2.0"
    assert "libs/core" in workspace.refused("already-exists", "core", verb="new")
    assert "accel" in workspace.warnings("gpu", "--accel", "cuda", verb="new")["member-setting-ignored"]


def test_cmake_finds_each_installed_member_by_its_name(workspace):
    workspace.write({
        "libs/text/mcpy.toml": package("text", '[targets.core]\nkind = "lib"'),
        "../user/main.cpp": prints("core() * 10 + text()", '#include "core.h"\nint text();'),
        "../user/CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.25)
            project(user CXX)
            find_package(core 1.2 REQUIRED)
            find_package(text REQUIRED)
            add_executable(user main.cpp)
            target_link_libraries(user core::core text::core)
        """,
    })  # fmt: skip
    prefix, user = workspace.scratch / "prefix", workspace.scratch / "user"
    workspace.mcpy("install", "-C", "app", "--prefix", str(prefix))
    assert output(prefix / "bin/app") == "2" and not (prefix / "lib/cmake").exists()
    workspace.mcpy("install", "--prefix", str(prefix))
    output(CMAKE, "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=user)
    output(CMAKE, "--build", "b", cwd=user)
    assert output(user / "b/user") == "25"
    flags = output(
        "pkg-config", "--cflags", "--libs", "core", "text", env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    )
    output("g++", "main.cpp", *flags.split(), cwd=user)
    assert output(user / "a.out") == "25"


@pytest.mark.slow
def test_affected_follows_the_graph(workspace):
    targets = '[targets.text]\nkind = "shared"\n[targets.data]\nkind = "test"\nargs = ["input.txt"]'
    workspace.write({
        "README": "",
        "libs/core/include/rare.h": "",
        "libs/core/src/extra.cpp": "",
        "libs/text/tests/data.cpp": MAIN,
        "libs/text/input.txt": "",
        "libs/text/mcpy.toml": package("text", targets),
        "app/tests/rare.cpp": '#include "rare.h"\n' + MAIN,
    })  # fmt: skip
    commit(workspace)
    on_core, on_text = ["app/rare", "app/whole", "core/basic"], ["text/basic", "text/data"]
    every = on_core + on_text
    for name, reached in {
        "libs/core/include/rare.h": ["app/rare"],
        "libs/core/src/core.cpp": on_core,
        "libs/text/src/text.cpp": on_text,
        "app/tests/whole.cpp": ["app/whole"],
        "app/src/main.cpp": ["app/rare", "app/whole"],
        # Any test may open these, or be planned otherwise for them.
        "README": every,
        "libs/text/src/new.cpp": every,
        "libs/text/input.txt": every,
        "libs/core/mcpy.toml": every,
        "mcpy.toml": every,
    }.items():
        with open(workspace.root / name, "a") as file:
            file.write("\n")
        assert ran_tests(workspace, "--affected", "HEAD") == reached, name
        commit(workspace)
    os.unlink(workspace.root / "libs/core/src/extra.cpp")
    commit(workspace)
    assert ran_tests(workspace, "--affected", "HEAD") == []
    assert ran_tests(workspace, "--affected", "HEAD~1") == every
    assert ran_tests(workspace, "--affected", "HEAD~1", "-C", "libs/core") == ["core/basic"]
    assert "git" in workspace.refused("usage", "--affected=--all", verb="test", status=2)
