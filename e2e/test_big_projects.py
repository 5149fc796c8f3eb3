"""Data, kernels as files, compile probes, configured headers, visibility, and cross builds."""

import ninja
import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code, needs, output, prints


def test_data_is_beside_the_program_and_follows_its_source(project):
    manifest = '[targets.app]\nkind = "bin"\ndata = ["data/one.txt", "more/**", "!more/skip"]'
    files = {"data/one.txt": "1", "more/deep/two.txt": "2", "more/skip": ""}
    directory = (
        project.write({"mcpy.toml": PACKAGE + manifest, "src/main.cpp": MAIN, **files}).artifact("app").parent
    )
    assert sorted(path.name for path in directory.iterdir()) == ["app", "deep", "one.txt"]
    assert project.write({"data/one.txt": "new"}).ran() == ["copy one.txt"]
    assert (directory / "one.txt").read_text() == "new"
    (project.root / "data/one.txt").unlink()
    project.refused("glob-empty")


@pytest.mark.slow
def test_kernels_as_files_and_embedded(project):
    rules = [("p", "ptx", "false"), ("c", "cubin", "false"), ("f", "fatbin", "false"), ("e", "ptx", "true")]
    flags = "".join(
        f'[[build.flags]]\nglob = "src/{n}.cu"\ncuda = {{ emit = "{f}", embed = {e} }}\n' for n, f, e in rules
    )
    kernels = {f"src/{name}.cu": '#include "k.h"' for name, _, _ in rules}
    main = '#include <cstdio>\n#include "e.ptx.h"\nint main() { std::puts((const char*)e_ptx); }'
    project.write({"mcpy.toml": PACKAGE + flags, "src/main.cpp": main, "src/k.h": KERNEL, **kernels})
    directory = project.artifact("app", *SM80).parent
    assert ".target sm_80" in (directory / "p.ptx").read_text() and ".target sm_80" in project.run(*SM80)
    assert (directory / "c.cubin").read_bytes().startswith(b"\x7fELF")
    assert device_code(directory / "f.fatbin", None) == {"sm_80"}
    assert project.ran(*SM80) == []
    assert "renamed" in project.write({"src/k.h": "__global__ void renamed() {}"}).run(*SM80)

    (project.root / "src/e.cu").write_text("")
    both = project.write({"src/main.cpp": MAIN}).artifact("app", "--accel", "cuda+sm_80+sm_90").parent
    assert sorted(path.name for path in both.glob("c.*")) == ["c.sm_80.cubin", "c.sm_90.cubin"]
    assert device_code(both / "f.fatbin", None) == {"sm_80", "sm_90"}


@pytest.mark.slow
def test_compile_probes_are_cached_and_feed_a_configured_header(project):
    project.write({
        "mcpy.toml": PACKAGE,
        "cxx": '#!/bin/sh\necho "$*" >> calls\nexec g++ "$@"',
        "config.h.in": "#cmakedefine01 HAS_THING\n#cmakedefine01 LINKS\n#cmakedefine NOPE 1\n#define N @N@",
        "build.py": """
            def build(ctx):
                thing = ctx.compiles("#include <thing.h>", flags=["-Ivendor"])
                links = ctx.compiles("int absent(); int main() { return absent(); }", link=True)
                ctx.configure("config.h.in", {"HAS_THING": thing, "LINKS": links, "N": 100})
        """,
        "src/main.cpp": prints("N + 10 * LINKS + HAS_THING", '#include "config.h"\nint NOPE;'),
    })  # fmt: skip
    project.env["CXX"] = "./cxx"
    assert project.run() == "100"
    project.edit("build.py", "100", "200")
    assert project.run() == "200"
    assert (project.root / "calls").read_text().count("try.out") == 2
    assert project.write({"vendor/thing.h": ""}).run() == "201"
    project.edit("config.h.in", "@N@", "@M@")
    assert "@M@" in project.refused("build-program-failed")


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["cpp", "cu"])
def test_hidden_visibility(project, extension):
    source = 'int inside() { return 1; }\n[[gnu::visibility("default")]] int outside() { return inside(); }'
    for setting, hidden in [("", False), ('visibility = "hidden"', True)]:
        project.write(
            {"mcpy.toml": f'{PACKAGE}[targets.app]\nkind = "shared"\n{setting}', f"src/a.{extension}": source}
        )
        exported = output("nm", "-DC", "--defined-only", project.artifact("app", *SM80))
        assert "outside()" in exported and ("inside()" not in exported) == hidden


@pytest.mark.slow
@needs("aarch64-linux-gnu-g++", "qemu-aarch64")
def test_a_cross_build_with_a_host_tool_and_a_runner(project):
    which = "#ifdef __aarch64__\nint which() { return 2; }\n#else\nint which() { return 1; }\n#endif"
    project.write({
        "mcpy.toml": """
            [package]
            name = "app"
            [targets.core]
            kind = "lib"
            sources = ["which.cpp"]
            [targets.tool]
            kind = "bin"
            host = true
            sources = ["tool.cpp"]
            deps = ["core"]
            [targets.app]
            kind = "bin"
            [actions.header]
            role = "source"
            outputs = ["${gen}/tool.h"]
            command = ["${target.tool}", "${outputs}"]
        """,
        "which.cpp": which,
        "tool.cpp": '#include <fstream>\nint which();\n'
        'int main(int, char** a) { std::ofstream(a[1]) << "int tool = " << which() << ";"; }',
        "src/main.cpp": prints("10 * which() + tool", '#include "tool.h"\nint which();'),
        "tests/arm.cpp": "int which();\nint main() { return which() != 2; }",
    })  # fmt: skip
    cross, runner = ("--target", "aarch64-linux-gnu"), ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    assert "AArch64" in output("readelf", "-h", project.artifact("app", *cross))
    project.refused("runner-missing", *cross, verb="run")
    assert project.run(*cross, "--runner", " ".join(runner)) == "21"
    project.edit(
        "mcpy.toml", "[actions", f"[target.'cfg(arch = \"aarch64\")'.build]\nrunner = {runner}\n[actions"
    )
    assert "1 passed" in project.mcpy("test", *cross).stdout
    assert project.run() == "11"
    assert "g++-riscv64-linux-gnu" in project.refused("tool-missing", "--target", "riscv64-linux-gnu")
    assert "the hip pack cannot build" in project.refused("accel-mismatch", *cross, "--accel", "hip+gfx90a")


@pytest.mark.slow
def test_ninja_keeps_the_headers_of_compiles_that_it_is_not_shown(project):
    project.write({
        "mcpy.toml": PACKAGE + """
            [targets.busy]
            kind = "lib"
            sources = ["busy.c"]
            [targets.idle]
            kind = "lib"
            sources = ["idle.c"]
        """,
        "busy.c": "int busy;",
        "idle.c": '#include "idle.h"',
        "idle.h": "int idle;",
    }).build()  # fmt: skip
    assert project.write({"busy.c": "int busier;"}).ran() == ["archive libbusy.a", "cc busy.c"]
    # ninja does this by itself once its log has grown enough.
    program = f"{ninja.BIN_DIR}/ninja"
    output(program, "-f", "target/dev/.mcpy/run.ninja", "-t", "recompact", cwd=project.root)
    assert "idle.h" in output(program, "-f", "target/dev/build.ninja", "-t", "deps", cwd=project.root)
