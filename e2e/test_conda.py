"""Dependencies from conda-forge: adding, solving, locking, linking and storing them."""

import base64
import os
import platform
import shutil
import signal
import sys
import threading
import time

import pytest
from channel import Channel, shared
from harness import KERNEL, MAIN, PACKAGE, SM80, Project, output, prints


@pytest.fixture
def channel(tmp_path):
    with Channel(tmp_path / "channel") as server:
        for version, value in {"1.0": 10, "1.1": 11, "2.0": 20}.items():
            server.library("one", version, value)
        server.library("two", "0.3.1", 2, depends=["one <2"])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


def using(project, channel, dependencies="", expression="one()"):
    project.env["CONDA_CHANNEL_ALIAS"] = f"http://127.0.0.1:{channel.server_port}"
    main = prints(expression, f"#include <{expression.partition('(')[0]}.h>")
    return project.write(
        {"mcpy.toml": PACKAGE + (dependencies and f"[dependencies]\n{dependencies}\n"), "src/main.cpp": main}
    )


@pytest.fixture
def app(project, channel):
    return using(project, channel)


def manifest(project):
    return (project.root / "mcpy.toml").read_bytes().decode()


def in_store(project):
    return sorted(
        path.name.partition("-")[0] for path in project.scratch.glob("home/toolkits/*") if path.is_dir()
    )


@pytest.mark.slow
def test_add_takes_the_newest_that_fits_and_remove_undoes_it(app):
    before = '# Mine.\r\n[package]\r\nname = "app"  # Short.\r\n\r\n[dependencies]\r\n\r\n[build]\r\n'
    (app.root / "mcpy.toml").write_bytes(before.encode())
    assert app.json("add", "one")["added"] == [{"name": "one", "version": "2.0"}]
    assert (
        manifest(app) == before.replace("ies]\r\n", 'ies]\r\none = "2"\r\n') and app.run("--locked") == "20"
    )
    app.mcpy("remove", "one")
    assert manifest(app) == before and "one" not in (app.root / "mcpy.lock").read_text()
    app.mcpy("add", "one", "two")
    assert 'one = "1"\r\ntwo = "0.3"\r\n' in manifest(app) and app.run("--locked") == "11"
    app.mcpy("add", "one@=1.0")
    assert 'one = "=1.0"' in manifest(app) and app.run() == "10"


@pytest.mark.slow
def test_add_finds_the_package_that_has_the_headers(app, channel):
    channel.publish("thing", "3.0", {"bin/thing": ""}, depends=["python"])
    channel.publish("libthing", "3.0", {"include/thing.h": "inline int thing() { return 3; }"})
    channel.publish("part", "1.0", shared("part", "int part() { return 7; }"))
    channel.publish("part-devel", "1.0", {"include/part.h": 'extern "C" int part();'}, depends=["part 1.0"])
    app.mcpy("add", "thing", "--optional")
    app.mcpy("add", "part")
    assert 'thing = { conda = "libthing", version = "3", optional = true }' in manifest(app)
    assert 'part = { conda = "part-devel", version = "1" }' in manifest(app)
    app.write({"src/main.cpp": prints("thing() + part()", "#include <thing.h>\n#include <part.h>")})
    assert app.run("--features", "thing", "--locked") == "10"
    assert [package["name"] for package in app.json("search", "Thing")["packages"]] == ["libthing", "thing"]


@pytest.mark.slow
def test_add_changes_an_entry_where_it_is(app, channel):
    channel.publish("snake", "1.0", {"bin/snake": ""}, depends=["python"])
    channel.publish("python", "3.0", {"bin/python": ""})
    app.write({
        "mcpy.toml": '[workspace]\nmembers = ["a"]\ndependencies.two = "0.3"',
        "a/mcpy.toml": PACKAGE + '[target."cfg(linux)".dependencies]\none = "2"\n',
    })  # fmt: skip
    app.mcpy("add", "one@1", "two")
    written = (app.root / "a/mcpy.toml").read_text()
    assert (
        '.dependencies]\none = "1"\n' in written and "[dependencies]\ntwo = { workspace = true }" in written
    )
    assert "[workspace.dependencies]" in app.refused("usage", "two@1", verb="add", status=2)
    assert "did you mean `two`" in app.refused("dependency-missing", "twoo", verb="update")
    assert "for Python" in app.warnings("snake", verb="add")["dependency-missing"]


@pytest.mark.slow
def test_add_takes_paths_and_repositories(app):
    for name in ("near", "far"):
        app.write(
            {f"../{name}/mcpy.toml": f'[package]\nname = "{name}"', f"../{name}/src/a.c": f"int {name} = 1;"}
        )
    git = ["git", "-C", app.scratch / "far", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for words in (["init"], ["add", "."], ["commit", "-m", "all"], ["tag", "v1"]):
        output(*git, *words)
    app.mcpy("add", "--path", "../../near", "-C", "src")
    app.mcpy("add", "far", "--git", "../far", "--tag", "v1", "--dev")
    assert manifest(app).endswith(
        '[dependencies]\nnear = { path = "../near" }\n\n'
        '[dev-dependencies]\nfar = { git = "../far", tag = "v1" }\n'
    )
    app.write(
        {"src/main.cpp": MAIN, "tests/both.c": "extern int near, far;\nint main(void) { return near - far; }"}
    )
    assert "1 passed" in app.mcpy("test", "--locked").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "words,code,said",
    [
        (["onne"], "dependency-missing", "did you mean `one`"),
        (["one@7"], "dependency-conflict", "one 7, by mcpy.toml, dependencies.one"),
        (["one@new"], "manifest-invalid", "is not a range of versions"),
        (["one@2", "two"], "dependency-conflict", "two, by mcpy.toml, dependencies.two"),
        (["one", "--dev", "--optional"], "manifest-invalid", "cannot be optional"),
        (["one", "--offline"], "offline", "network"),
        (["near", "--path", "nowhere", "--optional"], "dependency-missing", "nowhere"),
    ],
)
def test_a_refused_add_changes_nothing(app, words, code, said):
    assert said in app.refused(code, *words, verb="add")
    assert manifest(app) == PACKAGE and not (app.root / "mcpy.lock").exists()


@pytest.mark.slow
def test_the_whole_graph_is_solved_together(project, channel):
    using(project, channel, 'one = "*"\nlib = { path = "lib" }')
    project.write(
        {"lib/mcpy.toml": '[package]\nname = "lib"\n[dependencies]\ntwo = "0.3"', "lib/src/a.c": ""}
    )
    assert project.run() == "11" and in_store(project) == ["libraries"]
    project.edit("mcpy.toml", '"*"', '"2"')
    message = project.refused("dependency-conflict")
    assert "one 2, by mcpy.toml, dependencies.one" in message and "two 0.3, by lib/mcpy.toml" in message


@pytest.mark.slow
def test_the_lock_holds_until_an_update(project, channel):
    using(project, channel, 'one = "1"')
    project.refused("lock-outdated", "--locked")
    project.refused("offline", "--offline")
    assert channel.requests == [] and project.run() == "11"
    assert "127.0.0.1" not in (project.root / "mcpy.lock").read_text()

    channel.library("one", "1.2", 12)
    channel.requests.clear()
    project.mcpy("clean")
    assert project.run("--locked", "--offline") == "11" and channel.requests == []
    project.mcpy("add", "two")
    assert project.run() == "11" and "one 1.1 (conda one 0)" in project.mcpy("tree").stdout
    assert project.json("update", "two")["updated"] == []
    assert project.json("update", "one")["updated"] == [{"name": "one", "from": "1.1", "to": "1.2"}]
    assert project.run() == "12"

    shutil.rmtree(project.scratch / "home")
    channel.library("one", "1.2", 666)
    project.refused("hash-mismatch")
    project.edit("mcpy.lock", 'needs = ["one"]', 'needs = ["three"]')
    project.refused("lock-invalid")


@pytest.mark.slow
def test_the_accel_chooses_the_variant_and_the_card_does_not(project, channel, machine):
    version = ".".join(machine["tools"][0]["version"].split()[-1].split(".")[:2])
    for each in ("11.8", version):
        channel.publish("cuda-version", each, {"share/version": each})
        needs = [f"cuda-version >={each},<{int(float(each)) + 1}", "__cuda"][: 1 + (each == version)]
        channel.library("both", "1.0", int(float(each)), build=f"cuda{each[:2]}_0", depends=needs)
    channel.library("both", "1.0", 0, build="cpu_0")
    using(project, channel, 'both = "1"', "both()").pretend_driver(13000, 80)
    assert [project.run(), project.run(*SM80), project.run("--no-accel")] == ["0", version[:2], "0"]
    assert project.warnings(*SM80) == {} and "cuda" in project.json("tree", *SM80)["packages"][1]["source"]
    assert (project.root / "mcpy.lock").read_text().count("[[conda]]") == 2
    channel.library("both", "1.0", 1, build="cpu_small")
    channel.library("both", "1.0", 2, build="cuda_small")
    using(project, channel, 'both = { conda = "both", build_string = "*small" }', "both()")
    assert [project.run(), project.run(*SM80)] == ["1", "2"]
    using(project, channel, 'both = "1"', "both()")

    channel.library("both", "2.0", 0, build="cpu_0")
    project.edit("mcpy.toml", '"1"', '"2"')
    assert 'build_string = "*"' in project.refused("dependency-conflict", *SM80)
    project.edit("mcpy.toml", '"2"', '{ conda = "both", version = "2", build_string = "*" }')
    assert project.run(*SM80) == "0"


@pytest.mark.slow
def test_device_code_for_another_card_is_reported_and_the_runtime_is_shared(project, channel):
    maker = Project(project.scratch / "maker", project.scratch)
    maker.write({"mcpy.toml": PACKAGE + '[targets.gpu]\nkind = "shared"', "src/k.cu": KERNEL})
    files = {"lib/libgpu.so": maker.artifact("gpu", *SM80).read_bytes(), "include/gpu.h": ""}
    channel.publish("gpu", "1.0", files, build="cuda_0", depends=["cuda-cudart"])
    channel.publish("cuda-cudart", "1.0", {"lib/libcudart.so.1": ""})
    using(project, channel, 'gpu = "1"').write({"src/main.cpp": MAIN, "src/k.cu": KERNEL})
    assert "accel-mismatch" not in project.warnings("--accel", "cuda+sm_86", verb="plan")
    warning = project.warnings("--accel", "cuda+sm_80+sm_90", verb="plan")["accel-mismatch"]
    assert "libgpu.so has no code for sm_90" in warning
    assert "libcudart.so" in output("readelf", "-d", project.artifact("app", *SM80))


@pytest.mark.slow
def test_a_package_says_what_to_link(project, channel):
    libraries = {**shared("real", "int said() { return 1; }"), **shared("other", "int said() { return 2; }")}
    header = {"include/said/said.h": 'extern "C" int said();'}
    config = "".join(
        f"add_library(Said::{target} SHARED IMPORTED)\nset_target_properties(Said::{target} PROPERTIES\n"
        f" IMPORTED_LOCATION ${{CMAKE_CURRENT_LIST_DIR}}/../../lib{file}.so\n"
        " INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_LIST_DIR}/../../../include/said)\n"
        for target, file in [("alternative", "other"), ("said", "real")]
    )
    module = "Name: said\nDescription: said\nVersion: 1\nCflags: -I${pcfiledir}/../../include/said\n"
    module = {"lib/pkgconfig/said.pc": module + "Libs: -L${pcfiledir}/.. -lother"}
    channel.publish("said", "1.0", {**libraries, **header, "lib/cmake/Said/SaidConfig.cmake": config})
    channel.publish("said", "2.0", {**libraries, **header, **module})
    broken = {"lib/cmake/Said/SaidConfig.cmake": f"find_package(Absent REQUIRED)\n{config}"}
    channel.publish("said", "3.0", {**libraries, **header, **module, **broken})
    channel.publish("said", "4.0", {**libraries, "include/said.h": header["include/said/said.h"]})

    def result(version, keys=""):
        return using(project, channel, f'said = {{ conda = "said", version = "{version}"{keys} }}', "said()")

    assert [result(version).run() for version in "123"] == ["1", "2", "2"]
    headers_only = {"lib/cmake/Said/SaidConfig.cmake": "add_library(Said::said INTERFACE IMPORTED)"}
    channel.publish("said", "5.0", {**libraries, **header, **module, **headers_only})
    assert result(5).run() == "2"
    assert result(1, ', targets = ["Said::alternative"]').run() == "2"
    assert "real, other" in result(4).refused("dependency-missing")
    assert result(4, ', libs = ["other"]').run() == "2"
    assert "did you mean `other`" in result(4, ', libs = ["othr"]').refused("dependency-missing")


@pytest.mark.slow
def test_an_older_cxx_library_in_the_prefix_is_not_loaded(project, channel):
    old = shared("stdc++", "int nothing;")["lib/libstdc++.so"]
    channel.publish("old", "1.0", {"lib/libstdc++.so.6": old})
    channel.library("one", "3.0", 30, depends=["old"])
    using(project, channel, 'one = "3"')
    project.write(
        {"src/main.cpp": "#include <iostream>\n#include <one.h>\nint main() { std::cout << one(); }"}
    )
    assert project.run() == "30"


@pytest.mark.slow
def test_a_package_brings_a_program_for_actions(project, channel):
    channel.publish(
        "maker", "1.0", {"bin/make-it": '#!/bin/sh\necho "inline int made() { return 5; }" > "$1"'}
    )
    action = '[actions.it]\nrole = "source"\noutputs = ["${gen}/made.h"]\n'
    action += 'command = ["${tool.maker/make-it}", "${outputs}"]'
    assert using(project, channel, f'maker = "1"\n{action}', "made()").run() == "5"
    project.edit("mcpy.toml", "make-it", "make-at")
    assert "did you mean `make-it`" in project.refused("tool-missing")


@pytest.mark.slow
def test_dev_dependencies_reach_only_tests(project, channel):
    using(project, channel, 'one = "1"\n[dev-dependencies]\ntwo = "0.3"\nhelp = { path = "help" }')
    project.write({
        "mcpy.toml": manifest(project) + '[targets.app]\nkind = "shared"\nsources = ["lib.cpp"]',
        "lib.cpp": '#include <one.h>\nint f() { return one(); }\n#if __has_include(<two.h>)\n#error\n#endif',
        "help/mcpy.toml": '[package]\nname = "help"\n[dependencies]\napp = { path = ".." }',
        "help/src/help.cpp": "int f();\nint help() { return f(); }",
        "tests/all.cpp": "#include <two.h>\nint help();\nint main() { return help() + two() - 13; }",
    })  # fmt: skip
    assert "1 passed" in project.mcpy("test").stdout
    installed = project.json("install", "--bundle", "--prefix", str(project.scratch / "prefix"))["installed"]
    names = {os.path.basename(path) for path in installed}
    assert "libone.so" in names and not [name for name in names if "two" in name or "help" in name]

    user = using(Project(project.scratch / "user", project.scratch), channel, 'lib = { path = "../app" }')
    user.edit("mcpy.toml", '"app"', '"user"')
    shutil.rmtree(project.root / "help")
    assert user.run() == "11" and "two" not in (user.root / "mcpy.lock").read_text()
    project.edit("mcpy.toml", '\nhelp = { path = "help" }', "")
    project.edit("mcpy.toml", '"shared"', '"shared"\ndeps = ["two"]')
    assert "is a dev-dependency" in project.refused("manifest-invalid")


@pytest.mark.slow
def test_bundles_and_wheels_need_no_store(project, channel):
    module = """
        #include <Python.h>
        #include <one.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
        PyMODINIT_FUNC PyInit_fast() {
            PyObject* made = PyModule_Create(&module);
            PyModule_AddIntConstant(made, "one", one());
            return made;
        }
    """
    targets = (
        '[targets.app]\nkind = "bin"\n[targets.fast]\nkind = "module"\npython = true\nsources = ["fast.cpp"]'
    )
    using(project, channel, f'one = "1"\n{targets}').write({"fast.cpp": module})
    project.write({"pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "mcpy.backend"'})
    project.mcpy("install", "--bundle", "--prefix", str(prefix := project.scratch / "prefix"))
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index"]
    output(*pip, "--target", site := project.scratch / "site", project.root, env=project.env)
    shutil.rmtree(project.scratch / "home")
    assert output(prefix / "bin/app", env={}) == "11"
    assert output(sys.executable, "-c", "import fast; print(fast.one)", cwd=site) == "11"


@pytest.mark.slow
def test_the_store_has_one_copy_and_gc_frees_what_is_idle(project, channel):
    first = using(project, channel, 'one = "1"')
    second = using(Project(project.scratch / "second", project.scratch), channel, 'one = "1"\ntwo = "0.3"')
    assert first.run() == second.run() == "11" and first.ran() == []
    assert sorted(channel.downloads()) == ["one-1.1-0.tar.bz2", "two-0.3.1-0.tar.bz2"]
    copies = list(project.scratch.glob("home/**/libone.so"))
    assert len(copies) == 3 and len({path.stat().st_ino for path in copies}) == 1

    first.mcpy("toolkit", "gc")
    assert in_store(first) == ["libraries", "libraries"]
    for path in (*project.scratch.glob("home/toolkits/*"), *project.scratch.glob("home/toolkits/*/*.json")):
        os.utime(path, (1e9, 1e9))
    first.build()
    os.utime(second.root / "target/dev/.mcpy/lock", (1e9, 1e9))
    first.mcpy("toolkit", "gc")
    assert in_store(first) == ["libraries"] and not list(project.scratch.glob("home/**/libtwo.so"))
    assert first.ran("--offline") == [] and second.run() == "11"
    first.mcpy("toolkit", "gc", "--days", "0")
    assert not list(project.scratch.glob("home/**/lib*.so"))


@pytest.mark.slow
def test_a_killed_install_and_two_at_once(project, channel):
    using(project, channel, 'one = "1"\ntwo = "0.3"')
    channel.holding = True
    process = project.start("build", start_new_session=True)
    assert channel.reached.wait(300)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert project.mcpy("toolkit", "list").stdout == ""
    other = using(Project(project.scratch / "other", project.scratch), channel, 'one = "1"')
    running = [each.start("run") for each in (project, other)]
    assert [each.communicate()[0] for each in running] == ["11\n", "11\n"]
    assert in_store(project) == ["libraries", "libraries"]


def test_real_libraries_run_with_no_cmake_and_no_pkg_config(pinning):
    """They need a newer C++ library than Debian 12 has."""
    tools = pinning.scratch / "bin"
    tools.mkdir()
    for name in ("c++", "cc", "ar", "as", "ld", "sh", "rm"):
        (tools / name).symlink_to(shutil.which(name))
    main = """
        #include <spdlog/spdlog.h>
        #include <zstd.h>
        int main() { spdlog::set_pattern("%v"); spdlog::info("{:>3}", ZSTD_compressBound(0)); }
    """
    pinning.write({"mcpy.toml": PACKAGE, "src/main.cpp": main}).env["PATH"] = str(tools)
    pinning.mcpy("add", "fmt", "spdlog", "zstd")
    assert pinning.mcpy("run").stdout == " 64\n" and pinning.ran() == []
    assert not [word for word in pinning.commands("link")[0] if "undefined" in word or "unresolved" in word]


@pytest.mark.slow
def test_add_does_not_go_back_years_on_one_name_for_the_newest_of_another(app, channel):
    def ago(days):
        return int((time.time() - days * 86400) * 1000)

    channel.library("base", "1.0", 1, timestamp=ago(200))
    channel.library("base", "2.0", 2, timestamp=ago(10))
    channel.library("user", "1.0", 1, timestamp=ago(1500))
    channel.library("user", "2.0", 2, timestamp=ago(1000), depends=["base 1.*"])
    added = app.json("add", "base", "user")["added"]
    assert added == [{"name": "base", "version": "1.0"}, {"name": "user", "version": "2.0"}]


@pytest.mark.slow
def test_a_build_for_the_plainest_processor_fits_and_one_for_a_later_does_not(app, channel):
    plainest = platform.machine()
    channel.library("one", "3.0", 30, depends=[f"__archspec 1 {plainest}"])
    channel.library("one", "4.0", 40, depends=["__archspec 1 x86_64_v3"])
    app.mcpy("add", "one")
    assert app.run() == "30"


@pytest.mark.slow
def test_a_locked_build_that_the_channel_has_withdrawn_still_installs(project, channel):
    assert using(project, channel, 'one = "2"').run() == "20"
    channel.withdraw("one-2.0-0.tar.bz2")
    project.env["MCPY_HOME"] += "-new"
    assert project.run("--locked") == "20"


@pytest.mark.slow
def test_a_pkg_config_file_may_name_a_library_that_has_only_its_versioned_name(project, channel):
    channel.publish("low", "1.0", {"lib/liblow.so.1": shared("low", "int low;")["lib/liblow.so"]})
    described = "Name: top\nVersion: 1\nDescription: x\nLibs: -L${pcfiledir}/.. -ltop -llow\n"
    files = {"include/top.h": 'extern "C" int top();', "lib/pkgconfig/top.pc": described}
    channel.publish("top", "1.0", {**files, **shared("top", "int top() { return 5; }")}, depends=["low"])
    assert using(project, channel, 'top = "1"', "top()").run() == "5"


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting", ["channel_alias: @", "channels: [@/conda-forge]", "custom_channels: {conda-forge: '@'}"]
)
def test_condas_own_settings_lead_to_the_channel(project, channel, setting):
    url = using(project, channel, 'one = "2"').env.pop("CONDA_CHANNEL_ALIAS")
    project.write({"../condarc": setting.replace("@", url)}).env["CONDARC"] = str(project.scratch / "condarc")
    assert project.run() == "20" and channel.downloads() == ["one-2.0-0.tar.bz2"]


@pytest.mark.slow
def test_a_channels_password_is_sent_and_is_written_nowhere(project, channel):
    channel.demanded = "Basic " + base64.b64encode(b"me:hunter2").decode()
    using(project, channel, 'one = "2"')
    project.env["CONDA_CHANNEL_ALIAS"] = f"http://me:hunter2@127.0.0.1:{channel.server_port}"
    assert project.run() == "20"
    for path in filter(os.path.isfile, project.scratch.rglob("*")):
        assert b"hunter2" not in path.read_bytes() and "hunter2" not in path.name, path
    channel.demanded = "another"
    assert "hunter2" not in project.mcpy("update", status=1).stderr


@pytest.mark.slow
def test_a_download_that_stands_still_is_given_up(project, channel):
    channel.holding = True
    using(project, channel, 'one = "2"').env["CONDA_REMOTE_READ_TIMEOUT_SECS"] = "1"
    project.mcpy("build", status=1)
    assert in_store(project) == []
    channel.release.set()
    del project.env["CONDA_REMOTE_READ_TIMEOUT_SECS"]
    assert project.run() == "20"


@pytest.mark.slow
def test_a_header_in_the_store_is_read_only_and_an_edit_does_not_outlive_its_part(project, channel):
    channel.publish("n", "1.0", {"include/n.h": "inline int n() { return 1; }"})
    assert using(project, channel, 'n = "1"', "n()").run() == "1"
    (header,) = project.scratch.glob("home/toolkits/*/include/n.h")
    assert not header.stat().st_mode & 0o222
    header.chmod(0o644)
    header.write_text("inline int n() { return 7; }")
    shutil.rmtree(header.parent.parent)
    project.mcpy("clean")
    assert project.run("--locked") == "1"


def test_gc_keeps_what_an_installed_program_loads_and_what_is_not_mcpys(project, channel):
    theirs = ["packages/solver/src/main.c", "modules/cuda.lua", "users/list.txt", "toolkits/notes/a.txt"]
    project.write({f"../home/{name}": "mine" for name in theirs})
    using(project, channel, 'one = "2"').mcpy("install", "--prefix", project.scratch / "prefix")
    project.mcpy("clean")
    for path in project.scratch.glob("home/**/*"):
        os.utime(path, (1e9, 1e9), follow_symlinks=False)
    project.mcpy("toolkit", "gc")
    assert output(project.scratch / "prefix/bin/app") == "20"
    assert [(project.scratch / "home" / name).read_text() for name in theirs] == ["mine"] * 4


@pytest.mark.slow
def test_what_is_saved_while_add_downloads_is_kept(app, channel):
    channel.holding, channel.held = True, "repodata.json"
    process = app.start("add", "one")
    assert channel.reached.wait(120)
    app.write({"mcpy.toml": PACKAGE + "# Saved meanwhile.\n"})
    channel.release.set()
    process.communicate()
    assert "# Saved meanwhile." in manifest(app) and 'one = "2"' in manifest(app)


def test_add_and_remove_leave_a_comment_with_the_table_below_it(app):
    below = '\n# Do not raise this.\n[build]\ndefines = ["TILE=32"]\n'
    app.write({"a/mcpy.toml": '[package]\nname = "a"', "a/src/a.c": "int a;"})
    app.write({"mcpy.toml": f'{PACKAGE}[dependencies.a]\npath = "a"\n{below}'}).mcpy("remove", "a")
    assert manifest(app).endswith(below) and "path" not in manifest(app)
    app.write({"mcpy.toml": f'{PACKAGE}[dependencies]\na.path = "a"\n{below}'}).mcpy("add", "one")
    assert manifest(app).endswith(f'a.path = "a"\none = "2"\n{below}')
