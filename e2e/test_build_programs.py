import textwrap

import pytest
from harness import MAIN, PACKAGE, prints

TOY = """
    from dataclasses import dataclass
    from mcpy.api import Error
    from mcpy.api import Pack

    @dataclass(frozen=True)
    class Options:
        scale: int = 1

    class Toy(Pack):
        name = backend = "toy"
        extensions = (".toy",)
        Options = Options

        def probe(self, ctx):
            ctx.fact("toy.runtime", "2.1")
            ctx.device("Toy One", "t1")

        def complete(self, ctx, backend, devices):
            return type(backend)("toy", archs=(devices[0].arch,)) if backend.bare else backend

        def compile(self, ctx, unit):
            flags = [f"-DARCHS={len(unit.archs)}", f"-DSCALE={unit.options.scale}", "-x", "c++"]
            ctx.compile(unit, [ctx.tool("cxx"), *flags, "-c", unit.source, "-o", unit.object])
"""


def with_program(project, body, manifest=""):
    program = "def build(ctx):\n" + textwrap.indent(textwrap.dedent(body), "    ")
    return project.write({"mcpy.toml": PACKAGE + manifest, "build.py": program, "src/main.cpp": MAIN})


@pytest.mark.slow
def test_a_fact_below_a_floor_is_refused_before_any_action(project):
    with_program(project, 'ctx.fact("cuda.driver", "12.4")\nctx.floor("cuda.driver", "13.0")')
    message = project.refused("version-floor-unmet")
    assert "12.4 (stated by build.py)" in message and "13.0 (stated by build.py)" in message
    assert project.objects() == []
    floors = project.json("doctor", status=1)["floors"]
    assert [(f["needs"], f["found"], f["met"]) for f in floors] == [("13.0", "12.4", False)]
    assert project.build("--fact", "cuda.driver=13.1")["ran"] == 2

    project.edit("build.py", "12.4", "13.0")
    assert project.build()["ran"] == 2


@pytest.mark.slow
def test_a_floor_with_no_fact_passes_unchecked(project):
    with_program(project, "pass", '[floors]\n"some.thing" = "2"').build()
    assert [(f["found"], f["met"]) for f in project.json("doctor")["floors"]] == [(None, None)]


def test_two_values_of_a_fact_conflict(project):
    with_program(project, 'ctx.fact("a", "1.0")\nctx.fact("a", "2")').refused("fact-conflict")
    project.edit("build.py", '"2"', '"1"')
    project.build()


@pytest.mark.slow
def test_with_no_accelerator_accel_is_empty_and_the_cfg_holds(project):
    manifest = "[target.'cfg(accelerator = \"none\")'.build]\ndefines = ['CPU=1']"
    with_program(project, 'ctx.warn(f"[{ctx.accel}] {bool(ctx.accel)}")', manifest)
    project.write({"src/main.cpp": prints("CPU", "#ifndef CPU\n#define CPU 0\n#endif")})
    assert project.warnings()["build-warning"].startswith("[] False")
    assert project.run() == "1"
    warnings = project.warnings("--accel", "cuda+sm_80")
    assert warnings["build-warning"].startswith("[cuda+{sm_80}] True")
    assert "accel-unused" in warnings
    assert project.run("--accel", "cuda+sm_80") == "0"


def test_warnings_repeat_when_there_is_nothing_to_do(project):
    with_program(project, 'print("planning")\nctx.warn("mind the gap")')
    assert "planning" in project.mcpy("build").stderr
    again = project.mcpy("build").stderr
    assert "mind the gap" in again and "nothing to do" in again and "planning" not in again


@pytest.mark.slow
def test_a_program_runs_again_when_what_it_read_changes(project):
    body = """
        import extra
        total = int(ctx.read("number")) + int(ctx.env("NUMBER", "0")) + extra.NUMBER + len(ctx.glob("*.x"))
        ctx.settings(defines=[f"TOTAL={total + int(ctx.run(['./tool']).stdout)}"])
    """
    with_program(project, body).write({"number": "1", "extra.py": "NUMBER = 0", "tool": "#!/bin/sh\necho 0"})
    assert project.write({"src/main.cpp": prints("TOTAL")}).run() == "1"
    assert project.write({"number": "2"}).run() == "2"
    assert project.write({"extra.py": "NUMBER = 1"}).run() == "3"
    assert project.write({"a.x": ""}).run() == "4"
    assert project.write({"tool": "#!/bin/sh\necho 1"}).run() == "5"
    project.env["NUMBER"] = "1"
    assert project.run() == "6"
    assert not list(project.root.rglob("__pycache__"))


@pytest.mark.slow
def test_rerun_always_sees_what_is_not_tracked(project):
    with_program(project, 'ctx.write("n.h", open("number").read())\nctx.rerun_always()')
    project.write({"number": "#define N 1", "src/main.cpp": prints("N", '#include "n.h"')})
    assert project.run() == "1"
    assert project.ran() == []
    assert project.write({"number": "#define N 2"}).run() == "2"


def test_a_crash_names_its_line(project):
    assert "build.py:2" in with_program(project, "1 / 0").refused("build-program-failed")


@pytest.mark.slow
def test_a_made_up_backend_builds_from_a_local_pack(project):
    project.write({
        "mcpy.toml": PACKAGE + 'rule_packs = ["packs/toy.py"]\n[build]\ntoy.scale = 10',
        "packs/toy.py": TOY,
        "src/k.toy": "int toy() { return ARCHS * SCALE; }",
        "src/main.cpp": prints("toy()", "int toy();"),
    })  # fmt: skip
    assert project.run("--accel", "toy+t1+t2") == "20"
    assert project.build("--accel", "toy")["accel"] == "toy+{t1}"
    assert project.json("doctor", "--accel", "toy")["facts"]["toy.runtime"] == "2.1"
    assert "Toy One" in project.warnings("--accel", "toy+t9")["device-mismatch"]

    project.edit("mcpy.toml", "scale", "scael")
    assert "did you mean `scale`" in project.refused("manifest-invalid", "--accel", "toy")
    project.write({"mcpy.toml": PACKAGE}).refused("accel-unknown-backend", "--accel", "toy")


def test_a_pack_that_crashes_is_named(project):
    project.write({"mcpy.toml": PACKAGE + 'rule_packs = ["toy.py"]', "toy.py": TOY, "src/k.toy": ""})
    project.edit("toy.py", "unit.archs", "unit.arks")
    assert "the pack `toy`" in project.refused("pack-bug", "--accel", "toy", status=70)


def test_a_hook_that_only_a_card_would_call_is_checked_when_its_pack_loads(project):
    pack = textwrap.dedent(TOY) + "\n    def cannot_runs(self, ctx, archs, device):\n        return None\n"
    project.write({"mcpy.toml": PACKAGE + 'rule_packs = ["toy.py"]', "toy.py": pack, "src/main.cpp": MAIN})
    for verb in ("build", "doctor"):
        assert "did you mean `cannot_run`" in project.warnings(verb=verb)["pack-bug"]


def test_a_pack_that_compiles_no_sources_is_named(project):
    pack = """
        from dataclasses import replace
        from mcpy.api import Pack

        class Toy(Pack):
            name, extensions = "toy", (".toy",)

            def compile(self, ctx, unit):
                ctx.compile(replace(unit, sources=(), objects=()), [ctx.tool("cxx"), unit.source])
    """
    project.write({"mcpy.toml": PACKAGE + 'rule_packs = ["toy.py"]', "toy.py": pack, "src/k.toy": ""})
    assert "the pack `toy`" in project.refused("pack-bug", status=70)


ASKING = """
    def build(ctx):
        found = ctx.compiles(CODE, flags=[f"-I{ctx.dir}/it's here"])
        ctx.write("found.h", f"#define FOUND {int(found)}")
"""


def asking(project, code, manifest=PACKAGE):
    main = prints("FOUND", '#include "found.h"')
    return project.write(
        {"mcpy.toml": manifest, "build.py": ASKING.replace("CODE", repr(code)), "src/main.cpp": main}
    )


@pytest.mark.slow
def test_a_compile_check_follows_the_header_that_it_asks_about(project):
    assert asking(project, "#include <sub/extra.h>").run() == "0"
    assert project.write({"it's here/sub/extra.h": "broken"}).run() == "0"
    assert project.write({"it's here/sub/extra.h": "int mended;"}).run() == "1"
    assert project.ran() == []
    (project.root / "it's here/sub/extra.h").unlink()
    assert project.run() == "0"


@pytest.mark.parametrize("standard,expected", [("c++17", "0"), ("c++20", "1")])
def test_a_compile_check_has_the_packages_standard(project, standard, expected):
    manifest = f'{PACKAGE}standard = "{standard}"'
    assert asking(project, "static_assert(__cplusplus > 201703L);", manifest).run() == expected


def test_an_output_in_a_packs_compile_is_made_again_when_it_is_lost(project):
    pack = """
        from mcpy.api import Output, Pack
        class Listed(Pack):
            api, name, extensions = 1, "listed", (".lc",)
            def compile(self, ctx, unit):
                listing = Output(f"{unit.object}.lst")
                script = 'cc -xc -c "$0" -o "$1" && nm "$1" > "$2"'
                ctx.compile(unit, ["sh", "-c", script, unit.source, unit.object, listing])
    """
    manifest = PACKAGE + 'rule_packs = ["listed.py"]'
    project.write({"mcpy.toml": manifest, "listed.py": pack, "src/main.lc": "int main(void) {}"}).build()
    (listing,) = project.root.glob("target/**/*.lst")
    assert project.ran() == []
    listing.unlink()
    project.build()
    assert "T main" in listing.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "runs_always"),
    [
        ('open("data/value").read()', False),
        ('open("data/value", "r+").read()', False),
        ('(ctx.dir / "data/value").read_text()', False),
        ('max(name for name in os.listdir("data") if name.isdigit())', False),
        ('max(glob.glob("data/[0-9]"))[-1]', False),
        ('os.getenv("VALUE")', False),
        ('machinery.SourceFileLoader("v", "data/v.py").load_module().V', False),
        ('[value for name, value in os.environ.items() if name == "VALUE"][0]', True),
        ('subprocess.check_output(["cat", "data/value"], text=True)', True),
    ],
)
def test_what_a_program_reads_without_ctx_is_watched_too(project, expression, runs_always):
    body = f"""
        import glob, os, subprocess
        from importlib import machinery
        ctx.settings(defines=["N=" + {expression}])
        open("../runs", "a").write("x")
    """
    with_program(project, body).write({"src/main.cpp": prints("N")})
    for value in "34":
        project.write({"data/value": value, f"data/{value}": "", "data/v.py": f"V = {value!r}"}).env[
            "VALUE"
        ] = value
        assert project.run() == value
    project.build()
    assert (project.scratch / "runs").read_text() == "x" * (2 + runs_always)
