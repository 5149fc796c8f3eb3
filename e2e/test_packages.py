import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, members, needs, output, prints, symbols


def package(name, rest="", **paths):
    lines = "".join(f'{alias} = {{ path = "{path}" }}\n' for alias, path in paths.items())
    return f'[package]\nname = "{name}"\n{rest}\n' + (f"[dependencies]\n{lines}" if lines else "")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lib", "shared"])
def test_public_settings_flow_into_host_and_device_compiles_and_private_ones_do_not(project, kind):
    sees = '#include "base.h"\n#if defined(PRIVATE) || __has_include("secret.h")\n#error leaked\n#endif\n'
    base = '[build]\ndefines = ["PRIVATE"]\ninclude_dirs = ["private"]\npublic.defines = ["PUBLIC=5"]'
    project.write({
        "base/mcpy.toml": package("base", base),
        "base/include/base.h": "int base();",
        "base/private/secret.h": "",
        "base/src/base.cpp": '#include "secret.h"\nint base() { return PUBLIC; }',
        "middle/mcpy.toml": package("middle", f'[targets.middle]\nkind = "{kind}"', base="../base"),
        "middle/src/middle.cpp": "int middle;",
        "mcpy.toml": package("app", middle="middle"),
        "src/k.cu": sees + "__device__ int on_device = PUBLIC;",
        "src/main.cpp": prints("base() + PUBLIC", sees),
    })  # fmt: skip
    assert project.run(*SM80) == "10"
    project.edit("middle/mcpy.toml", "kind =", 'deps = ["base"]\nkind =')
    assert "base.h" in project.refused("build-failed", *SM80)


@pytest.mark.parametrize("order", ["abc", "cba", "bac"])
def test_libraries_link_before_what_they_need(project, order):
    project.write({
        "a/mcpy.toml": package("a", b="../b"), "a/src/a.cpp": "int b(); int a() { return b() + 1; }",
        "b/mcpy.toml": package("b", c="../c"), "b/src/b.cpp": "int c(); int b() { return c() + 1; }",
        "c/mcpy.toml": package("c"), "c/src/c.cpp": "int c() { return 1; }",
        "mcpy.toml": package("app", **{name: name for name in order}),
        "src/main.cpp": prints("a()", "int a();"),
    })  # fmt: skip
    assert project.run() == "3"


def test_whole_archive_keeps_objects_that_register_themselves(project):
    project.write({
        "plugin/mcpy.toml": package("plugin", '[targets.plugin]\nkind = "lib"\nwhole_archive = true'),
        "plugin/src/plugin.cpp": "extern int count;\nstatic int registered = ++count;",
        "mcpy.toml": package("app", plugin="plugin"),
        "src/main.cpp": prints("count", "int count;"),
    })  # fmt: skip
    assert project.run() == "1"
    project.edit("plugin/mcpy.toml", "true", "false")
    assert project.run() == "0"


def test_a_header_of_a_dependency_is_not_the_roots_of_the_same_name(project):
    project.write({
        "../core/mcpy.toml": package("core"),
        "../core/src/c.h": "#define C 1",
        "../core/src/c.cpp": '#include "c.h"\nint core = C;',
        "mcpy.toml": package("app", core="../core"),
        "src/c.h": "#define C 10",
        "src/main.cpp": prints("core + C", '#include "c.h"\nextern int core;'),
    })  # fmt: skip
    assert project.run() == "11"
    assert project.write({"../core/src/c.h": "#define C 2"}).ran() == [
        "archive libcore.a",
        "cc ../core/src/c.cpp",
        "link app",
    ]
    assert project.ran() == [] and project.run() == "12"


@pytest.mark.slow
def test_a_library_that_is_all_device_code_is_refused_with_no_accel(project):
    project.write({"k/mcpy.toml": package("k"), "k/src/k.cu": KERNEL, "src/main.cpp": MAIN})
    project.write({"mcpy.toml": package("app", k="k")})
    project.refused("accel-mismatch")
    project.refused("accel-mismatch", "--no-accel")
    project.write(
        {"mcpy.toml": PACKAGE + "[target.'cfg(accelerator = \"cuda\")'.dependencies]\nk.path = 'k'"}
    )
    assert [artifact["target"] for artifact in project.build()["artifacts"]] == ["app"]
    assert members(project.artifact("k", *SM80)) == ["k.cu.o"]


@pytest.fixture
def featured(project):
    return project.write({
        "core/mcpy.toml": package("core", """
            [features]
            default = ["small"]
            small = []
            large = []
            [options]
            tile = { default = 32, choices = [16, 32] }
            [build]
            public.defines = [
                "TILE=${option.tile}",
                { value = "LARGE=1000", when = 'feature = "large"' },
                { value = "LARGE=0", when = 'not(feature = "large")' },
            ]
        """),
        "extra/mcpy.toml": package("extra", '[build]\npublic.defines = ["EXTRA=100"]'),
        "mcpy.toml": package("app", """
            [dependencies]
            core = { path = "core" }
            extra = { path = "extra", optional = true }
            [features]
            default = ["more"]
            more = ["dep:extra"]
            most = ["more", "core/large"]
            [targets.app]
            kind = "bin"
            [targets.other]
            kind = "bin"
        """),
        "src/main.cpp": prints("LARGE + EXTRA + TILE", "#ifndef EXTRA\n#define EXTRA 0\n#endif"),
    })  # fmt: skip


@pytest.mark.slow
def test_features_and_options(featured):
    assert featured.run("app") == "132"
    assert featured.run("app", "--no-default-features") == "32"
    assert featured.run("app", "--no-default-features", "--features", "most", "-D", "core.tile=16") == "1116"
    assert featured.ran("app") == []
    assert "did you mean `most`" in featured.refused("feature-unknown", "--features", "mots")
    assert "16, 32" in featured.refused("option-invalid", "-D", "core.tile=8")
    featured.refused("option-invalid", "-D", "nothing=8")


def test_building_one_target_and_then_all_rebuilds_nothing(featured):
    featured.build("app", "--features", "most")
    assert featured.ran("--features", "most") == ["cc src/main.cpp", "link other"]


def test_tree_shows_packages_and_features(featured):
    assert featured.mcpy("tree", "--features", "most").stdout.splitlines() == [
        "app 0.0.0 features: default,more,most",
        "├── core 0.0.0 (path core) features: default,large,small tile=32",
        "└── extra 0.0.0 (path extra)",
    ]


def test_a_compiler_cannot_choose_a_dependency(project):
    manifest = "[target.'cfg(compiler = \"gcc\")'.dependencies]\nk.path = 'k'"
    project.write({"mcpy.toml": PACKAGE + manifest}).refused("condition-too-late")


def providers(project, exclusive="[]", requires="[]"):
    def provider(name, value, more=""):
        source = f"int blas() {{ return {value}; }}\nint from_{name};"
        return {
            f"{name}/mcpy.toml": package(name, f'provides = ["blas"]\n{more}'),
            f"{name}/src/{name}.cpp": source,
        }

    return project.write({
        **provider("one", 1, f"exclusive = {exclusive}"),
        **provider("two", 2),
        "solver/mcpy.toml": package("solver", f"requires = {requires}"),
        "solver/src/solver.cpp": "int blas();\nint solve() { return blas(); }",
        "mcpy.toml": package("app", solver="solver", one="one", two="two"),
        "src/main.cpp": prints("solve()", "int solve();"),
    })  # fmt: skip


@pytest.mark.slow
def test_an_exclusive_provider_tolerates_no_other_until_a_pin_chooses(project):
    assert providers(project).build()["ok"]
    project.mcpy("clean")
    message = providers(project, exclusive='["blas"]').refused("exclusive-capability")
    assert "one (exclusive), two" in message
    names = symbols(project.artifact("app", "--cap", "blas=two"))
    assert "from_two" in names and "from_one" not in names
    assert "one.cpp.o" not in project.objects()
    assert "capability blas: provided by two" in project.mcpy("tree", "--cap", "blas=two").stdout


@pytest.mark.slow
def test_a_required_capability_needs_exactly_one_provider(project):
    assert "one, two" in providers(project, requires='["blas"]').refused("capability-ambiguous")
    project.edit("mcpy.toml", "[dependencies]", '[capabilities]\nblas = "one"\n[dependencies]')
    assert (project.run(), project.run("--cap", "blas=two")) == ("1", "2")
    project.refused("capability-missing", "--cap", "blas=solver")
    assert project.write({"mcpy.toml": package("app", two="two", solver="solver")}).run() == "2"
    project.write({"mcpy.toml": package("app", solver="solver")}).refused("capability-missing")


def test_a_dependencys_floor_meets_the_roots_fact(project):
    project.write({
        "core/mcpy.toml": package("core", '[floors]\n"some.driver" = "13.0"'),
        "mcpy.toml": package("app", core="core"),
        "build.py": 'def build(ctx):\n    ctx.fact("some.driver", "12.4")',
    })  # fmt: skip
    message = project.refused("version-floor-unmet")
    assert "13.0 (stated by core/mcpy.toml" in message and "12.4 (stated by build.py)" in message
    project.edit("build.py", "12.4", "13.0")
    project.build()


def test_a_dependency_brings_a_pack_a_host_tool_and_a_build_program(project):
    project.write({
        "kit/mcpy.toml": package("kit", """
            rule_packs = ["pack.py"]
            [targets.emit]
            kind = "bin"
            host = true
            sources = ["emit.cpp"]
        """),
        "kit/emit.cpp": "#include <fstream>\n"
        'int main(int, char** a) { std::ofstream(a[1]) << "int tool = 10;"; }',
        "kit/pack.py": """
            from mcpy.api import Pack
            class Kit(Pack):
                name, extensions = "kit", (".kit",)
                def compile(self, ctx, unit):
                    ctx.compile(unit, [ctx.tool("cxx"), "-x", "c++", "-c", unit.source, "-o", unit.object])
        """,
        "kit/kit_rules.py": 'def define(ctx):\n    ctx.settings(defines=["PROGRAM=100"])',
        "mcpy.toml": package("app", """
            [actions.emit]
            role = "source"
            outputs = ["${gen}/tool.cpp"]
            command = ["${target.kit/emit}", "${outputs}"]
        """, kit="kit"),
        "build.py": "from kit_rules import define as build",
        "src/a.kit": "int pack = 1;",
        "src/main.cpp": prints("pack + tool + PROGRAM", "extern int pack, tool;"),
    })  # fmt: skip
    assert project.run() == "111"


def test_cycles_conflicts_and_versions_are_refused(project):
    project.write({"mcpy.toml": package("app", a="a"), "a/mcpy.toml": package("a", b="../b")})
    assert "b" in project.refused_in_process("dependency-missing")
    project.write({"b/mcpy.toml": package("b", a="../a")})
    assert "a -> b -> a" in project.refused_in_process("dependency-cycle")
    project.write({"b/mcpy.toml": package("b", 'version = "1.5"'), "fork/mcpy.toml": package("b")})
    message = project.write({"mcpy.toml": package("app", a="a", b="fork")}).refused_in_process(
        "dependency-conflict"
    )
    assert "by mcpy.toml, dependencies.b" in message and "by a/mcpy.toml, dependencies.b" in message
    project.write({"mcpy.toml": PACKAGE + '[dependencies]\nb = { path = "b", version = ">=1.2,<1.5" }'})
    assert "found: 1.5" in project.refused_in_process("dependency-version")
    project.edit("mcpy.toml", "<1.5", "<2")
    project.build()


@pytest.mark.slow
@needs("pkg-config")
def test_pkg_config(project):
    prefix = project.scratch / "installed"
    pc = f"Name: n\nDescription: d\nVersion: 2.0\nCflags: -I{prefix} -DFLAG=10\nLibs: -L{prefix} -lthing"
    project.write({
        "../installed/thing.pc": pc,
        "../installed/thing.h": 'extern "C" int thing;',
        "mcpy.toml": PACKAGE + '[dependencies]\nthing = { pkg_config = "thing", version = ">=2" }',
        "src/main.cpp": prints("thing + FLAG", "#include <thing.h>"),
    })  # fmt: skip
    assert "thing" in project.refused("dependency-missing")
    project.env["PKG_CONFIG_PATH"] = str(prefix)
    for value in (1, 2):
        output("cc", "-x", "c", "-c", "-", "-o", "thing.o", input=f"int thing = {value};", cwd=prefix)
        output("ar", "rc", "libthing.a", "thing.o", cwd=prefix)
        assert project.run() == f"1{value}"
    project.edit("../installed/thing.pc", "2.0", "1.0")
    project.refused("dependency-version")


@pytest.mark.slow
def test_a_chain_of_500_packages_plans(project):
    for index in range(500):
        below = {f"p{index + 1}": f"../p{index + 1}"} if index < 499 else {}
        project.write({f"p{index}/mcpy.toml": package(f"p{index}", **below), f"p{index}/src/a.c": ""})
    project.write({"mcpy.toml": package("app", p0="p0"), "src/main.cpp": MAIN})
    archives = [word.rpartition("/")[2] for word in project.commands("link")[0] if word.endswith(".a")]
    assert archives == [f"libp{index}.a" for index in range(500)]
    assert len(project.mcpy("tree").stdout.splitlines()) == 501


@pytest.mark.slow
def test_a_lattice_with_a_billion_paths_plans_with_each_setting_once(project):
    for level in range(30):
        below = {f"{side}{level + 1}": f"../{side}{level + 1}" for side in "lr" if level < 29}
        for name in (f"l{level}", f"r{level}"):
            manifest = package(name, f'[build]\npublic.defines = ["HAS_{name}"]', **below)
            project.write({f"{name}/mcpy.toml": manifest, f"{name}/src/a.c": ""})
    project.write({"mcpy.toml": package("app", l0="l0", r0="r0"), "src/main.cpp": MAIN})
    assert sum(word.startswith("-DHAS") for word in project.commands("cc src/main.cpp")[0]) == 60
    assert sum(word.endswith(".a") for word in project.commands("link")[0]) == 60
    assert len(project.mcpy("tree").stdout.splitlines()) == 119
