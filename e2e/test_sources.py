import json

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, Project, device_code, members, prints

SHOW = "def build(ctx):\n    ctx.warn(repr([path.name for path in ctx.sources]))"


def narrowed(project, keys):
    manifest = f'[build]\nsources = ["src/*.cpp", {{ glob = "src/hopper/*.cu", {keys} }}]'
    files = {"src/a.cpp": "int a;", "src/hopper/k.cu": KERNEL}
    return project.write({"mcpy.toml": PACKAGE + manifest, "build.py": SHOW, **files})


@pytest.mark.slow
def test_a_covered_entry_is_compiled_for_just_its_architectures(project):
    narrowed(project, 'accel = "cuda+sm_90a"')
    accel = ("--accel", "cuda+sm_80+sm_90a")
    assert members(project.artifact("app", *accel)) == ["a.cpp.o", "k.cu.o"]
    assert device_code(next(project.root.glob("target/**/k.cu.o"))) == {"sm_90a"}
    assert project.warnings(*accel)["build-warning"].startswith("['k.cu']")


def test_no_accel_drops_the_entry(project):
    narrowed(project, 'accel = "cuda+sm_90a"')
    assert members(project.artifact("app", "--no-accel")) == ["a.cpp.o"]
    assert project.warnings("--no-accel")["build-warning"].startswith("[]")


@pytest.mark.parametrize("accel", ["cuda+{sm_90a}", "cuda floor>=90", "cuda99"])
def test_an_entry_that_is_not_covered_is_refused_unless_optional(project, accel):
    message = narrowed(project, f'accel = "{accel}"').refused("accel-mismatch", *SM80)
    assert f"needs: {accel}" in message and "cuda+{sm_80} (from --accel)" in message
    assert "build.sources[1]" in message
    assert project.objects() == []
    narrowed(project, f'accel = "{accel}", optional = true')
    assert members(project.artifact("app", *SM80)) == ["a.cpp.o"]


def test_a_floor_keeps_the_architectures_at_or_above_it(project):
    (command,) = narrowed(project, 'accel = "cuda floor>=90"').commands(
        "cuda", "--accel", "cuda+sm_80+sm_90+sm_100"
    )
    assert [word.rpartition("=")[2] for word in command if "gencode" in word] == ["sm_90", "sm_100"]


@pytest.mark.parametrize("flags", [SM80, ("--no-accel",)])
def test_an_entry_that_matches_nothing_is_refused_whatever_the_accel(project, flags):
    narrowed(project, 'accel = "cuda"').json("plan", *flags)
    (project.root / "src/hopper/k.cu").unlink()
    assert "src/hopper/*.cu" in project.refused("glob-empty", *flags)


def test_device_sources_with_nothing_requested_are_refused(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/kernel.cu": KERNEL})
    message = project.refused("source-unconsumed")
    assert "--accel cuda" in message and "--no-accel" in message
    assert project.ran("--no-accel") == ["cc src/main.cpp", "link app"]


def test_a_target_that_loses_every_source_is_refused(project):
    project.write({"mcpy.toml": PACKAGE, "src/kernel.cu": KERNEL})
    assert "when" in project.refused_in_process("accel-mismatch", "--no-accel")
    project.write({"mcpy.toml": PACKAGE + "[targets.app]\nkind = 'lib'\nwhen = 'accelerator = \"cuda\"'"})
    assert project.build("--no-accel")["artifacts"] == []


def test_exclusions_headers_dotfiles_and_unclaimed_files(project):
    manifest = PACKAGE + '[build]\nsources = ["src/**", "!src/old/**"]'
    broken = dict.fromkeys(("src/old/b.cpp", "src/.hidden/c.cpp", "src/a.h"), "not C++")
    project.write({"mcpy.toml": manifest, "src/deep/a.cpp": "int a;", **broken})
    (project.root / "src/deep/loop").symlink_to("..")
    assert members(project.artifact("app")) == ["a.cpp.o"]
    assert "src/notes.txt" in project.write({"src/notes.txt": ""}).refused("source-unconsumed")


def test_rule_sends_a_file_to_another_pack(project):
    manifest = '[build]\nsources = [{ glob = "src/k.cpp", rule = "cuda" }]'
    project.write({"mcpy.toml": PACKAGE + manifest, "src/k.cpp": KERNEL}).build(*SM80)
    assert device_code(next(project.root.glob("target/**/k.cpp.o"))) == {"sm_80"}


@pytest.mark.slow
def test_sources_that_share_a_name_all_reach_the_archive(project):
    files = {"src/a/util.cpp": "int a;", "src/b/util.cpp": "int b;", "src/a/util.cu": KERNEL}
    project.write({"mcpy.toml": PACKAGE, **files})
    assert members(project.artifact("app", *SM80)) == ["util.cpp.o", "util.cpp.o", "util.cu.o"]
    project.write({"src/b/util.cpp": "int c;"})
    assert members(project.artifact("app", *SM80)) == ["util.cpp.o", "util.cpp.o", "util.cu.o"]


@pytest.mark.slow
def test_a_project_in_an_odd_directory_builds_once(tmp_path):
    project = Project(tmp_path / "a b$c#d:e,é", tmp_path)
    manifest = "[build]\ncuda.rdc = true\ndeps = ['cuda:driver']"
    project.write({"mcpy.toml": PACKAGE + manifest, "src/main.cpp": prints("1"), "src/k.cu": KERNEL})
    assert "sm_80" in device_code(project.artifact("app", *SM80))
    assert project.ran(*SM80) == []


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["cpp", "cu"])
def test_headers_with_odd_names_are_tracked(project, extension):
    names = ["a b.h", "c$d.h", "e#f.h", "g[h](i).h"]
    includes = "".join(f'#include "{name}"\n' for name in names)
    headers = {f"src/{name}": f"const int v{index} = 0;" for index, name in enumerate(names)}
    project.write(
        {"mcpy.toml": PACKAGE, f"src/main.{extension}": prints("v0 + v1 + v2 + v3", includes), **headers}
    )
    assert project.run(*SM80) == "0"
    for index, name in enumerate(names):
        assert project.ran(*SM80) == []
        project.edit(f"src/{name}", "= 0", "= 1")
        assert project.run(*SM80) == str(index + 1)


def test_a_header_whose_name_ninja_cannot_read_is_never_stale(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints("V", '#include "a;b.h"')})
    for value in "123":
        assert project.write({"src/a;b.h": f"#define V {value}"}).run() == value
        project.build()


def test_sources_with_odd_names_are_files_not_flags(project):
    names = ["-o.cpp", "@x.cpp", "a b$'\"`.cpp", "é|:.cpp"]
    files = {name: f"int v{index} = 1;" for index, name in enumerate(names)}
    main = prints("v0 + v1 + v2 + v3", "extern int v0, v1, v2, v3;")
    manifest = "[targets.app]\nkind = 'bin'\nsources = ['*.cpp']"
    assert project.write({"mcpy.toml": PACKAGE + manifest, "main.cpp": main, **files}).run() == "4"
    entries = json.loads((project.root / "compile_commands.json").read_text())
    assert {entry["file"] for entry in entries} == {*names, "main.cpp"}


@pytest.mark.slow
def test_a_megabyte_of_names_goes_through_response_files(project):
    # Copying an object stands in for compiling; the archiver and the linker are real.
    pack = """
        from mcpy.api import Pack
        class Copy(Pack):
            name, extensions = "copy", (".empty",)
            def compile(self, ctx, unit):
                ctx.compile(unit, ["cp", "empty.o", unit.object])
    """
    manifest = """
        rule_packs = ["copy.py"]
        [targets.many]
        kind = "lib"
        [targets.app]
        kind = "bin"
        sources = ["main.cpp"]
        [targets.whole]
        kind = "shared"
    """
    files = {f"src/{('long_name_' * 24 + '/') * 14}{index}.empty": "" for index in range(300)}
    project.write({"mcpy.toml": PACKAGE, "src/empty.c": "static int unused;"}).build()
    next(project.root.glob("target/**/empty.c.o")).rename(project.root / "empty.o")
    (project.root / "src/empty.c").unlink()
    project.write({"mcpy.toml": PACKAGE + manifest, "copy.py": pack, "main.cpp": prints("1"), **files})
    assert project.run() == "1"
    assert len(members(project.artifact("many"))) == 300
    assert project.ran() == []
