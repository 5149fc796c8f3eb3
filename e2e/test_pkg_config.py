"""Modules that pkg-config describes: in several prefixes, as archives, and for another machine."""

import pytest
from harness import FORTRAN, MAIN, PACKAGE, needs, output

pytestmark = needs("pkg-config")


def install(project, prefix, name, value, *, more="", code="", archive=False):
    """A library with one function, its header and its .pc file."""
    root = project.scratch / prefix
    project.write({
        f"../{prefix}/include/{name}.h": f"int {name}(void);\nenum {{ {name}_header = {value} }};",
        f"../{prefix}/lib/pkgconfig/{name}.pc": f"Name: {name}\nDescription: d\nVersion: {value}\n"
        f"Cflags: -I{root}/include\nLibs: -L{root}/lib -l{name}\n{more}",
    })  # fmt: skip
    source = code or f"int {name}(void) {{ return {value}; }}"
    flags = ["-c", "-o", f"{name}.o"] if archive else ["-shared", "-fPIC", "-o", f"lib{name}.so"]
    output("cc", "-x", "c", "-", *flags, input=source, cwd=root / "lib")
    if archive:
        output("ar", "rc", f"lib{name}.a", f"{name}.o", cwd=root / "lib")


def using(project, modules, prefixes, rest=""):
    project.env["PKG_CONFIG_PATH"] = ":".join(
        f"{project.scratch}/{prefix}/lib/pkgconfig" for prefix in prefixes
    )
    lines = "".join(f'{name} = {{ pkg_config = "{name}" }}\n' for name in modules)
    return project.write({"mcpy.toml": f"{PACKAGE}{rest}\n[dependencies]\n{lines}"})


def showing(*names):
    """A program that prints what each library returns and what its header says."""
    includes = "".join(f"#include <{name}.h>\n" for name in ("stdio", *names))
    calls = "".join(f'printf("%d%d ", {name}(), {name}_header);' for name in names)
    return f"{includes}int main(void) {{ {calls} }}"


@pytest.mark.slow
def test_an_older_prefix_hides_nothing_in_any_order(project):
    install(project, "old", "sound", 1, more="Requires: screen")
    install(project, "old", "screen", 1)
    install(project, "new", "screen", 2)
    project.write({"src/main.c": showing("sound", "screen")})
    for modules in (["sound", "screen"], ["screen", "sound"]):
        assert using(project, modules, ["new", "old"]).run() == "11 22"


@pytest.mark.slow
def test_two_prefixes_that_hide_each_others_archives(project):
    for prefix, value, stray in (("one", 1, "screen"), ("two", 2, "sound")):
        for name in ("sound", "screen"):
            install(project, prefix, name, value, archive=True)
        (project.scratch / f"{prefix}/lib/pkgconfig/{stray}.pc").unlink()
        (project.scratch / f"{prefix}/include/{stray}.h").unlink()
    project.write({"src/main.c": showing("sound", "screen")})
    assert using(project, ["sound", "screen"], ["one", "two"]).run() == "11 22"


@pytest.mark.slow
def test_a_target_is_untouched_by_modules_that_it_does_not_use(project):
    for value in (1, 2):
        install(project, f"v{value}", "lang", value)
        directory = project.scratch / f"v{value}/lib/pkgconfig"
        (directory / "lang.pc").rename(directory / f"lang{value}.pc")
    targets = "".join(f'[targets.t{n}]\nkind = "bin"\nsources = ["m.c"]\ndeps = ["lang{n}"]\n' for n in "12")
    using(project.write({"m.c": showing("lang")}), ["lang1", "lang2"], ["v1", "v2"], targets)
    assert [output(project.artifact(name)) for name in ("t1", "t2")] == ["11", "22"]


@pytest.mark.slow
def test_private_libraries_are_linked_only_with_an_archive(project):
    install(project, "all", "low", 3, archive=True)
    code = "int low(void);\nint high(void) { return low() + 1; }"
    install(project, "all", "high", 1, more="Requires.private: low", code=code, archive=True)
    assert using(project.write({"src/main.c": showing("high")}), ["high"], ["all"]).run() == "41"
    install(project, "all", "high", 5, more="Libs.private: -lnot-installed")
    assert project.run() == "55"


@pytest.mark.slow
def test_a_modules_headers_give_no_warnings_and_the_users_do(project):
    install(project, "all", "noisy", 1)
    project.edit("../all/include/noisy.h", "enum", "static int unused;\nenum")
    project.write({"src/main.c": showing("noisy")})
    assert using(project, ["noisy"], ["all"], '[build]\ncflags = ["-Wall", "-Werror"]').run() == "11"
    project.edit("src/main.c", "int main", "static int mine;\nint main")
    assert "mine" in project.mcpy("build", status=1).stderr


def describe(project, name, lines):
    project.write({f"../all/lib/pkgconfig/{name}.pc": f"Name: n\nDescription: d\nVersion: 1\n{lines}\n"})


def test_flags_keep_their_meaning(project):
    flags = "-I${none} -DA=1 -UB -DB=2 -Xpreprocessor -DC=3 '-DD=\"é f\"' -L${none} -D E=4"
    describe(project, "odd", f"none=\nCflags: {flags}\nLibs: -lm -L${{none}}")
    source = '#include <stdio.h>\nint main(void) { printf("%d%d%d%d %s", A, B, C, E, D); }'
    assert using(project.write({"src/main.c": source}), ["odd"], ["all"]).run() == "1234 é f"


@pytest.mark.slow
@FORTRAN
def test_fortran_gets_every_directory_and_no_empty_one(project):
    (directory := project.scratch / "usual").mkdir()
    (directory / "m.f90").write_text("module m\nreal(8) :: x = 1\nend\n")
    output("gfortran", "-fsyntax-only", "m.f90", cwd=directory)
    describe(project, "m", f"none=\nCflags: -I{directory} -I${{none}}")
    project.write({"src/main.f90": "use m\nprint '(i0)', kind(x) + kind(1.0)\nend\n"})
    using(project, ["m"], ["all"], '[build]\nfortran.flags = ["-fdefault-real-8"]')
    assert project.run() == "16"
    project.env["CPATH"] = str(directory)
    assert project.run() == "16"


REGISTERS = '#include <stdio.h>\nint n;\n__attribute__((constructor)) static void f(void) { puts("here"); }'
ONCE = [
    "-Wl,--whole-archive -lplugin -Wl,--no-whole-archive",
    "-Wl,--whole-archive,-lplugin,--no-whole-archive",
    "-Wl,--push-state,--whole-archive ${lib}/libplugin.a -Wl,--pop-state",
    "${lib}/plugin.o -Wl,--version-script=${lib}/map",
]


def with_plugin(project, flags):
    """The modules `left` and `right` both require a library whose code nothing refers to."""
    install(project, "all", "plugin", 1, code=REGISTERS, archive=True)
    describe(project, "plugin", f"lib={project.scratch}/all/lib\nLibs: -L${{lib}} {flags}")
    for name in ("left", "right"):
        describe(project, name, "Requires: plugin")
    return project.write({"src/main.c": MAIN, "../all/lib/map": "{ local: *; };"})


@pytest.mark.slow
@pytest.mark.parametrize("flags", ONCE)
def test_what_a_module_requires_twice_is_linked_once(project, flags):
    describe(with_plugin(project, flags), "top", "Requires: left\nRequires.private: right")
    assert using(project, ["top"], ["all"]).run() == "here"
    assert using(project, ["left", "right"], ["all"]).run() == "here"


@pytest.mark.slow
@needs("aarch64-linux-gnu-g++", "qemu-aarch64")
def test_each_machine_of_a_cross_build_has_its_own_modules(project):
    def module(value):
        return f"Name: n\nDescription: d\nVersion: 1\nCflags: -DWHERE={value}"

    project.write({
        "../here/both.pc": module(1),
        "../here/tools.pc": "Name: n\nDescription: d\nVersion: 1\nCflags: -DEXTRA=100",
        "../there/both.pc": module(2),
        "../root/usr/lib/pkgconfig/both.pc": module(3),
        "../bin/aarch64-linux-gnu-pkg-config": "#!/bin/sh\n"
        f'PKG_CONFIG_LIBDIR={project.scratch}/there exec pkg-config "$@"',
        "mcpy.toml": """
            [package]
            name = "app"
            [dependencies]
            both = { pkg_config = "both" }
            tools = { pkg_config = "tools" }
            [targets.tool]
            kind = "bin"
            host = true
            sources = ["tool.c"]
            deps = ["both", "tools"]
            [targets.app]
            kind = "bin"
            deps = ["both"]
            [actions.header]
            role = "source"
            outputs = ["${gen}/tool.h"]
            command = ["${target.tool}", "${outputs}"]
        """,
        "tool.c": '#include <stdio.h>\n'
        'int main(int n, char** a) { fprintf(fopen(a[1], "w"), "int tool = %d;", WHERE + EXTRA); }',
        "src/main.c": '#include <stdio.h>\n#include "tool.h"\nint main() { printf("%d %d", tool, WHERE); }',
    })  # fmt: skip
    cross = ("--target", "aarch64-linux-gnu")
    runner = ("--runner", "qemu-aarch64 -L /usr/aarch64-linux-gnu")
    project.env["PKG_CONFIG_PATH_FOR_BUILD"] = str(project.scratch / "here")
    assert "`both` for aarch64-linux-gnu" in project.refused("dependency-missing", *cross)
    project.env["PKG_CONFIG_SYSROOT_DIR"] = str(project.scratch / "root")
    assert project.run(*cross, *runner) == "101 3"
    del project.env["PKG_CONFIG_SYSROOT_DIR"]
    project.env["PATH"] = f"{project.scratch}/bin:{project.env['PATH']}"
    assert project.run(*cross, *runner) == "101 2"
