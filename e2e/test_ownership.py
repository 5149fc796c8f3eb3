"""mcpy deletes and overwrites only the files that it made."""

import os
import shutil

import pytest
from harness import PACKAGE, output
from packages import FAST, TOOLS, hook

PROGRAM = "int main(void) { return 0; }\n"
LIBRARY = {"mcpy.toml": PACKAGE, "src/a.c": "int a(void) { return 1; }\n"}
WITH_DATA = PACKAGE + '[targets.app]\nkind = "bin"\ndata = ["res/**"]\n'


@pytest.fixture
def app(project):
    return project.write({"mcpy.toml": PACKAGE, "src/main.c": PROGRAM})


def files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def codes(answer):
    return [diagnostic["code"] for diagnostic in answer["diagnostics"]]


def build_program(*lines):
    return {"build.py": "def build(ctx):\n" + "".join(f"    {line}\n" for line in lines)}


@pytest.mark.slow
def test_another_tools_files_outlast_builds_lost_records_and_clean(app):
    app.write({"target/dev/tool": "1", "target/dev/bin/other": "2", "target/dev/deps/a.rlib": "3"})
    build = app.root / "target/dev"
    theirs = files(build)
    for lost in ("inventory", "ledger"):
        app.build()
        (build / ".mcpy" / lost).unlink()
        app.write({"src/main.c": f"{PROGRAM}// {lost}"})
    assert app.artifact("app").exists()
    assert codes(app.json("clean")) == []
    assert files(build) == theirs


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bin/app", "obj/theirs.o", "gen/a.java", "build.ninja"])
def test_a_file_in_the_way_is_refused_and_kept(app, name):
    path = app.write({f"target/dev/{name}": "theirs"}).root / "target/dev" / name
    for _ in range(2):
        assert name.partition("/")[0] in app.refused("already-exists")
    app.mcpy("clean")
    assert path.read_text() == "theirs"
    shutil.rmtree(app.root / "target/dev")
    assert app.build()["ran"] == 2


def test_a_depfile_does_not_replace_a_file(app):
    action = 'role="check", command=["true"], depfile=ctx.build_dir / "notes.d"'
    app.write({"target/dev/notes.d": "theirs", **build_program(f"ctx.action({action})")})
    assert "notes.d" in app.refused("already-exists")
    assert (app.root / "target/dev/notes.d").read_text() == "theirs"


@pytest.mark.slow
def test_a_place_that_holds_no_output_is_not_mcpys(app):
    app.write({"mcpy.toml": WITH_DATA, "res/deep/a.txt": "", "tests/unbuilt.c": PROGRAM}).build()
    (test,) = [a["outputs"][0] for a in app.json("plan")["actions"] if a["label"] == "link unbuilt"]
    app.write({"mcpy.toml": PACKAGE}).build()
    assert not (app.root / "target/dev/bin/deep").exists()
    app.write({"target/dev/bin/deep/a.txt": "mine", test: "mine"}).mcpy("clean")
    assert list(files(app.root / "target/dev").values()) == [b"mine", b"mine"]


@pytest.mark.slow
def test_nothing_is_written_or_deleted_through_a_link(app):
    app.write({"mcpy.toml": WITH_DATA, "res/deep/a.txt": "mine"}).build()
    copies = app.root / "target/dev/bin/deep"
    shutil.rmtree(copies)
    copies.symlink_to(app.root / "res/deep")
    assert "bin/deep is a link" in app.refused("already-exists")
    app.write({"mcpy.toml": PACKAGE}).build()
    (app.root / "target/dev/.mcpy/ledger").unlink()
    app.build()
    app.mcpy("clean")
    assert files(app.root / "res") == {"deep/a.txt": b"mine"}


@pytest.mark.parametrize("name", ["obj", "gen", "foreign"])
def test_mcpys_own_directories_may_not_be_links(app, name):
    app.write({"kept/app/a.txt": "mine"}).build()
    shutil.rmtree(app.root / "target/dev" / name, ignore_errors=True)
    (app.root / "target/dev" / name).symlink_to(app.root / "kept")
    app.write(build_program('ctx.write("a.txt", "made")')).refused("already-exists")
    app.mcpy("clean")
    assert files(app.root / "kept") == {"app/a.txt": b"mine"}


@pytest.mark.parametrize("name", ["target", "target/dev"])
def test_a_build_directory_may_be_on_another_disk(app, name):
    (disk := app.scratch / "disk").mkdir()
    (link := app.root / name).parent.mkdir(exist_ok=True)
    link.symlink_to(disk)
    assert app.artifact("app").resolve().is_relative_to(disk)
    app.mcpy("clean")
    assert link.is_symlink() and files(disk) == {}


def test_a_build_program_does_not_write_through_its_own_link(app):
    link, write = 'ctx.symlink("view", "res")', 'ctx.write("view/a.txt", "made")'
    app.write({"res/a.txt": "mine", **build_program(link)}).build()
    app.write(build_program(link, write)).refused("already-exists")
    app.write(build_program(write)).build()
    assert (app.root / "target/dev/gen/app/view/a.txt").read_text() == "made"
    assert files(app.root / "res") == {"a.txt": b"mine"}


@pytest.mark.slow
def test_with_its_records_lost_clean_leaves_outputs_and_a_build_takes_them_back(app):
    program = app.artifact("app")
    shutil.rmtree(app.root / "target/dev/.mcpy")
    assert codes(app.json("clean")) == ["file-left"]
    assert program.exists() and app.objects() == []
    assert app.build()["ran"] == 2
    app.mcpy("clean")
    assert not (app.root / "target").exists()


def test_a_directory_from_before_inventories_still_builds(app):
    app.build()
    for name in (".gitignore", ".mcpy/inventory", ".mcpy/ledger"):
        (app.root / "target/dev" / name).unlink()
    assert app.build()["ran"] == 2


@pytest.mark.slow
def test_cleans_may_run_at_once(app):
    app.build()
    cleans = [app.start("clean") for _ in range(4)]
    assert [(clean.communicate()[1].splitlines()[-1][:7], clean.returncode) for clean in cleans] == [
        ("Removed", 0)
    ] * 4
    assert not (app.root / "target/dev").exists()


@pytest.mark.slow
def test_git_sees_the_users_files_and_none_of_mcpys(app):
    app.write({"target/stm32/board.c": "", "target/dev/notes.txt": ""}).build()
    app.build("--release")
    output("git", "init", app.root)
    seen = output("git", "ls-files", "--others", "--exclude-standard", "target", cwd=app.root)
    assert seen.split() == ["target/dev/notes.txt", "target/stm32/board.c"]


@pytest.mark.slow
def test_the_users_gitignores_and_compile_commands_stay(app):
    mine = {"target/.gitignore": "a", "target/dev/.gitignore": "b", "compile_commands.json": "[]"}
    assert codes(app.write(mine).build()) == ["file-left"]
    assert codes(app.build()) == []
    assert codes(app.json("clean")) == ["file-left"]
    assert {name: (app.root / name).read_text() for name in mine} == mine
    (app.root / "compile_commands.json").unlink()
    app.build()
    assert os.readlink(app.root / "compile_commands.json") == "target/dev/compile_commands.json"


def test_install_does_not_replace_a_source_behind_a_link(project):
    manifest = PACKAGE + '[build]\ninclude_dirs = ["private"]\n'
    project.write({**LIBRARY, "mcpy.toml": manifest, "include/a.h": "// public", "private/a.h": "// mine"})
    (prefix := project.scratch / "prefix").mkdir()
    (prefix / "include").symlink_to(project.root / "private")
    assert "a.h" in project.refused("already-exists", "--prefix", prefix, verb="install")
    assert (project.root / "private/a.h").read_text() == "// mine"
    assert os.listdir(prefix) == ["include"]


@pytest.mark.slow
def test_install_around_the_project_replaces_only_what_it_wrote(app):
    installed = app.write({"bin/app": "my script"}).root / "bin/app"
    app.refused("already-exists", "--prefix", ".", verb="install")
    assert installed.read_text() == "my script"
    installed.unlink()
    app.mcpy("install", "--prefix", ".")
    app.write({"src/main.c": '#include <stdio.h>\nint main(void) { puts("2"); }'})
    app.mcpy("install", "--prefix", ".")
    assert output(installed) == "2"
    app.write({"bin/app": "edited"}).refused("already-exists", "--prefix", ".", verb="install")


@pytest.mark.slow
def test_install_elsewhere_replaces_an_older_version_and_nothing_else(app):
    prefix = ("--prefix", app.scratch / "prefix")
    app.write({"../prefix/bin/app": "Another's."}).refused("already-exists", *prefix, verb="install")
    (app.scratch / "prefix/bin/app").unlink()
    app.mcpy("install", *prefix)
    app.mcpy("clean")
    app.write({"src/main.c": '#include <stdio.h>\nint main(void) { puts("new"); }'}).mcpy("install", *prefix)
    assert output(app.scratch / "prefix/bin/app") == "new"


def test_a_long_command_is_not_kept_beside_its_output(app):
    flags = ", ".join(f'"-Wl,--defsym=name_{number:060}=0"' for number in range(900))
    app.write({"target/dev/bin/app.rsp": "mine", "target/dev/bin/app.sh": "mine"})
    app.write({"mcpy.toml": PACKAGE + f"[build]\nldflags = [{flags}]\n"}).run()
    assert "rspfile" in (app.root / "target/dev/build.ninja").read_text()
    assert [(app.root / f"target/dev/bin/app.{suffix}").read_text() for suffix in ("rsp", "sh")] == [
        "mine"
    ] * 2


@pytest.mark.slow
def test_init_changes_nothing_that_cmake_writes_through_a_link(project):
    places = ("plain", "../neighbour", "own")
    project.write({f"{place}/config.h": "By hand." for place in places})
    project.write({"main.c": PROGRAM, "config.h.in": "#define V 1", "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(app C)
        foreach(folder plain relative absolute)
          configure_file(config.h.in ${CMAKE_SOURCE_DIR}/${folder}/config.h)
        endforeach()
        add_executable(app main.c)
    """})  # fmt: skip
    (project.root / "relative").symlink_to("../neighbour")
    (project.root / "absolute").symlink_to(project.root / "own")
    project.env["PATH"] = f"{TOOLS}{os.pathsep}{project.env['PATH']}"
    project.mcpy("init", "--from-cmake")
    assert [(project.root / place / "config.h").read_text() for place in places] == ["By hand."] * 3


def test_an_sdist_follows_a_link_out_of_the_project_only_for_what_the_build_reads(project):
    project.write({**FAST, "../private/patients.csv": "", "../vendor/used.h": "", "../vendor/unused.txt": ""})
    project.edit("src/core.c", "#include <Python.h>", '#include <Python.h>\n#include "../vendor/used.h"')
    (project.root / "data").symlink_to(project.scratch / "private")
    (project.root / "vendor").symlink_to("../vendor")
    sdist, said = hook(project, "sdist")
    listed = output("tar", "tf", sdist)
    assert "vendor/used.h" in listed and "patients" not in listed and "unused" not in listed
    assert "warning" in said and "data" in said
