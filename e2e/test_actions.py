import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, members, prints, symbols

WRITE = "import sys, pathlib\npathlib.Path(sys.argv[1]).write_text(sys.argv[2])\n"


def two_steps(first_role):
    return {
        "mcpy.toml": f"""
            [package]
            name = "app"
            [actions.first]
            role = "{first_role}"
            inputs = ["extra/first.c"]
            outputs = ["${{gen}}/first.o"]
            command = ["${{tool.cc}}", "-c", "${{inputs}}", "-o", "${{outputs}}"]
            [actions.second]
            role = "object"
            inputs = ["${{gen}}/first.o"]
            outputs = ["${{gen}}/second.o"]
            command = ["objcopy", "--redefine-sym", "first=second", "${{inputs}}", "${{outputs}}"]
        """,
        "extra/first.c": "int first(void) { return 7; }",
        "src/main.cpp": prints("second()", 'extern "C" int second();'),
    }


@pytest.mark.slow
def test_an_object_action_reads_an_artifact_and_only_it_is_linked(project):
    project.write(two_steps("artifact"))
    assert project.run() == "7"
    assert "first.o" in project.objects()
    assert "first.o" not in " ".join(project.commands("link")[0])
    assert " T first" not in symbols(project.artifact("app"))

    project.write(two_steps("object"))
    assert " T first" in symbols(project.artifact("app"))


@pytest.mark.slow
def test_a_lib_holds_its_device_objects_and_its_object_actions(project):
    project.write({**two_steps("artifact"), "src/k.cu": KERNEL})
    (project.root / "src/main.cpp").unlink()
    archive = project.artifact("app", *SM80)
    assert members(archive) == ["k.cu.o", "second.o"]
    assert "kernel(int*)" in symbols(archive) and " T second" in symbols(archive)
    assert members(project.artifact("app", "--no-accel")) == ["second.o"]


def checked(blocking):
    return {
        "mcpy.toml": f"""
            [package]
            name = "app"
            [actions.lint]
            role = "check"
            blocking = {blocking}
            inputs = ["verdict"]
            command = ["grep", "-q", "fine", "${{inputs}}"]
        """,
        "verdict": "bad",
        "src/main.cpp": MAIN,
    }


@pytest.mark.slow
def test_a_failing_check_fails_the_build_but_not_the_compiles(project):
    project.write(checked("false"))
    assert "check lint" in project.refused("build-failed", "-k")
    assert project.objects() == ["main.cpp.o"]
    project.refused("build-failed")

    project.write({"verdict": "fine"})
    assert project.ran() == ["check lint"]
    project.write({"src/main.cpp": MAIN + "int more;"})
    assert project.ran() == ["cc src/main.cpp", "link app"]


def test_a_blocking_check_stops_the_compiles(project):
    project.write(checked("true")).refused("build-failed", "-k")
    assert project.objects() == []
    project.write({"verdict": "fine"}).build()
    assert project.objects() == ["main.cpp.o"]


@pytest.mark.slow
def test_sources_that_a_check_reads_are_still_compiled(project):
    program = """
        def build(ctx):
            ctx.action(role="check", command=["grep", "-q", "__global__", *ctx.sources], inputs=ctx.sources)
    """
    project.write({"mcpy.toml": PACKAGE, "build.py": program, "src/k.cu": KERNEL})
    assert members(project.artifact("app", *SM80)) == ["k.cu.o"]


def test_a_source_that_an_object_action_reads_is_not_compiled_twice(project):
    manifest = """
        [actions.own]
        role = "object"
        inputs = ["src/value.c"]
        outputs = ["${gen}/own.o"]
        command = ["${tool.cc}", "-DVALUE=5", "-c", "${inputs}", "-o", "${outputs}"]
    """
    project.write({"mcpy.toml": PACKAGE + manifest, "src/value.c": "int value = VALUE;"})
    assert members(project.artifact("app")) == ["own.o"]


@pytest.mark.slow
def test_device_compiles_wait_for_a_generated_header(project):
    manifest = """
        [actions.header]
        role = "source"
        outputs = ["${gen}/size.h"]
        command = ["${python}", "slow.py", "${outputs}", "#define SIZE 4"]
    """
    slow = "sum(range(30_000_000))\n" + WRITE
    kernel = '#include "size.h"\n__device__ int table[SIZE];'
    project.write({"mcpy.toml": PACKAGE + manifest, "slow.py": slow, "src/k.cu": kernel})
    assert members(project.artifact("app", *SM80, "-j", "16")) == ["k.cu.o"]


@pytest.mark.slow
def test_a_host_tool_generates_a_source_for_each_file(project):
    project.write({
        "mcpy.toml": """
            [package]
            name = "app"
            [targets.app]
            kind = "bin"
            [targets.embed]
            kind = "bin"
            host = true
            sources = ["tools/embed.cpp"]
            [actions.embed]
            role = "source"
            each = "data/*.txt"
            inputs = ["${each}"]
            outputs = ["${gen}/${each.stem}.cpp"]
            command = ["${target.embed}", "${each}", "${outputs}", "${each.stem}"]
        """,
        "tools/embed.cpp": """
            #include <fstream>
            int main(int, char** argv) {
                int value;
                std::ifstream(argv[1]) >> value;
                std::ofstream(argv[2]) << "int " << argv[3] << " = " << value * 1 << ";";
            }
        """,
        "data/a.txt": "3",
        "data/b.txt": "4",
        "src/main.cpp": prints("a + b", "extern int a, b;"),
    })  # fmt: skip
    assert project.run() == "7"
    project.edit("tools/embed.cpp", "* 1", "* 10")
    assert project.run() == "70"


@pytest.mark.slow
def test_a_depfile_adds_inputs(project):
    manifest = """
        [actions.expand]
        role = "source"
        inputs = ["in/value.txt"]
        outputs = ["${gen}/value.h"]
        depfile = "${gen}/value.d"
        command = ["cpp", "-P", "-MD", "-MF", "${depfile}", "${inputs}", "-o", "${outputs}"]
    """
    project.write({
        "mcpy.toml": PACKAGE + manifest,
        "in/value.txt": '#include "more.txt"',
        "in/more.txt": "int value = 1;",
        "src/main.cpp": prints("value", '#include "value.h"'),
    })  # fmt: skip
    assert project.run() == "1"
    assert project.ran() == []
    project.write({"in/more.txt": "int value = 2;"}).backdate("in/more.txt")
    assert project.run() == "2"


@pytest.mark.slow
def test_a_depfile_that_is_not_written_is_a_warning(project):
    manifest = action("x", '["touch", "${outputs}"]', '["${gen}/a"]') + 'depfile = "${gen}/a.d"'
    assert (
        "wrote no target/dev/gen/app/a.d"
        in project.write({"mcpy.toml": PACKAGE + manifest}).mcpy("build").stderr
    )
    assert project.ran() == []


def test_words_reach_an_action_unchanged(project):
    words = ["a b", "$HOME", "`id`", "'\"\\", "", "line\nbreak", "*", "é;|&", "$${gen}"]
    program = f"""
        def build(ctx):
            script = "import sys, os; open(sys.argv[1], 'w').write(repr([*sys.argv[2:], os.environ['X']]))"
            command = ["${{python}}", "-c", script, "${{outputs}}", *{words!r}]
            ctx.action(role="artifact", command=command, outputs=[ctx.gen / "words"], env={{"X": "$Y z"}})
    """
    project.write({"mcpy.toml": PACKAGE, "build.py": program}).build()
    assert (project.root / "target/dev/gen/app/words").read_text() == repr([*words[:-1], "${gen}", "$Y z"])


def action(name, command, outputs, inputs="[]"):
    return (
        f'[actions.{name}]\nrole = "artifact"\ncommand = {command}\noutputs = {outputs}\ninputs = {inputs}\n'
    )


@pytest.mark.slow
def test_graphs_that_cannot_run_are_refused(project):
    touch, a, b = '["touch", "${outputs}"]', '["${gen}/a"]', '["${gen}/b"]'
    for code, actions, named in [
        ("duplicate-output", action("x", touch, a) + action("y", touch, a), "actions.y"),
        ("dependency-cycle", action("x", touch, a, b) + action("y", touch, b, a), "artifact x -> artifact y"),
        ("input-missing", action("x", touch, a, '["nowhere"]'), "nowhere"),
        ("tool-missing", action("x", '["no-such-program"]', a), "no-such-program"),
        ("manifest-invalid", action("x", touch, '["src/a"]'), "outside the build directory"),
        ("build-failed", action("x", '["true"]', a), "did not write"),
    ]:
        assert named in project.write({"mcpy.toml": PACKAGE + actions}).refused(code)
    project.write({"mcpy.toml": PACKAGE + action("x", touch, a) + action("y", touch, b, a)})
    assert project.ran() == ["artifact x", "artifact y"]
