"""What the compiler builds by hand, mcpy builds. What was plainly meant is never dropped in silence."""

import signal

import pytest
from harness import MAIN, PACKAGE, needs, output, prints, symbols

ANNOUNCES = '#include <cstdio>\nstatic int done = std::puts("{}");\n'


def test_all_of_gccs_extensions_for_cxx(project):
    sources = {f"src/{name}.{name}": ANNOUNCES.format(name) for name in ("CPP", "cp", "C")}
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/header.HPP": "", **sources})
    assert sorted(project.run().split()) == ["C", "CPP", "cp"]
    assert project.warnings() == {}


def test_code_that_no_pack_takes_is_mentioned(project):
    left_out = ["src/a.cuf", "src/b.mpp", "src/c.CXX"]
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/notes.txt": ""})
    message = project.write(dict.fromkeys(left_out, "")).warnings()["source-unconsumed"]
    assert ", ".join(left_out) in message and "notes" not in message
    settled = """
        [build]
        sources = ["!src/*.{mpp,CXX}"]
        [actions.fortran]
        role = "check"
        command = ["cat", "src/a.cuf"]
    """
    assert project.write({"mcpy.toml": PACKAGE + settled}).warnings() == {}


def test_an_empty_each_is_mentioned(project):
    manifest = PACKAGE + '[targets.app]\nkind = "bin"\n[targets.demo]\nkind = "bin"\neach = []'
    assert (
        "targets.demo"
        in project.write({"mcpy.toml": manifest, "src/main.cpp": MAIN}).warnings()["glob-empty"]
    )


def libraries_in_a_circle(kind):
    return PACKAGE + (
        '[targets]\napp = { kind = "bin", sources = ["main.cpp"], deps = ["a"] }\n'
        'a = { kind = "lib", sources = ["a/*"], public = { deps = ["b"], defines = ["A=1"] } }\n'
        f'b = {{ kind = "{kind}", sources = ["b/*"], deps = ["a", "base"], public.defines = ["B=20"] }}\n'
        'base = { kind = "lib", sources = ["base.cpp"], deps = [] }\n'
    )


def test_static_libraries_that_call_each_other(project):
    # Each call leads to another member of the other archive, so no fixed number of passes would do.
    calls = {
        f"{'ab'[n % 2]}/{n}.cpp": f"int f{n + 1}(); int f{n}() {{ return f{n + 1}() + A * B; }}"
        for n in range(6)
    }
    files = {"main.cpp": prints("f0() + B", "int f0();"), "base.cpp": "int f6() { return 3; }", **calls}
    assert project.write({"mcpy.toml": libraries_in_a_circle("lib"), **files}).run() == "143"
    assert project.write({"b/5.cpp": "int f5() { return 0; }"}).run() == "120"
    message = project.write({"mcpy.toml": libraries_in_a_circle("shared")}).refused("dependency-cycle")
    assert "app/a" in message and "app/b" in message


def test_a_library_that_names_itself_is_refused(project):
    project.write({"mcpy.toml": PACKAGE + '[targets.a]\nkind = "lib"\ndeps = ["a"]', "src/a.c": ""})
    assert "app/a -> app/a" in project.refused("dependency-cycle")


@pytest.mark.parametrize("deps", ["", 'deps = ["plug"]'])
def test_a_dependency_that_is_only_a_plugin_is_built(project, deps):
    manifest = PACKAGE + f'[dependencies]\nplug = {{ path = "plug" }}\n[targets.app]\nkind = "bin"\n{deps}'
    plug = {
        "plug/mcpy.toml": '[package]\nname = "plug"\n[targets.plug]\nkind = "module"',
        "plug/src/p.c": "int plugged;",
    }
    project.write({"mcpy.toml": manifest, "src/main.cpp": MAIN, **plug})
    assert "plugged" in symbols(project.artifact("plug"))
    assert "libplug" not in output("readelf", "-d", project.artifact("app"))


@pytest.mark.slow
def test_tests_share_one_list_of_a_large_programs_objects(project):
    parts = {
        f"src/p{n}.c": f"extern int total; __attribute__((constructor)) void p{n}(void) {{ ++total; }}"
        for n in range(33)
    }
    tests = {f"tests/{name}.c": "int total; int main(void) { return total != 33; }" for name in "ab"}
    project.write(
        {"mcpy.toml": PACKAGE, "src/main.c": "int total; int main(void) { return 1; }", **parts, **tests}
    )
    assert "2 passed" in project.mcpy("test").stdout
    (link,) = project.commands("link b")
    assert sum(word.endswith(".o") for word in link) == 1
    project.write({"src/p0.c": ""})
    assert "2 failed" in project.mcpy("test", status=1).stdout


def without(project, code):
    """Preloads a library whose functions fail, as they do on some machines."""
    library = project.scratch / "failing.so"
    headers = "".join(f"#include <{name}.h>\n" for name in ("dlfcn", "errno", "fcntl", "stdarg"))
    output("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-x", "c", "-", "-o", library, input=headers + code)
    project.env["LD_PRELOAD"] = str(library)
    return project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints("1")})


def test_a_filesystem_with_no_locks_is_named_as_the_cause(project):
    without(project, """
        int flock(int file, int how) { errno = ENOSYS; return -1; }
        int fcntl64(int file, int what, ...) {
            va_list rest;
            va_start(rest, what);
            if (what == F_SETLK || what == F_SETLKW) { errno = ENOLCK; return -1; }
            return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl64"))(file, what, va_arg(rest, void*));
        }
    """)  # fmt: skip
    assert "lock" in project.mcpy("build", status=1).stderr


def test_watch_goes_on_with_no_inotify_watches_left(project):
    without(project, "int inotify_add_watch(int a, const char* b, unsigned c) { errno = ENOSPC; return -1; }")
    process = project.start_interruptible("run", "--watch")
    try:
        assert process.stdout.readline() == "1\n"
        project.write({"src/main.cpp": prints("2")})
        assert process.stdout.readline() == "2\n"
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate()


def test_a_floor_of_thousands_of_digits_is_refused(project):
    project.write({"mcpy.toml": f'{PACKAGE}[floors]\n"cc.gcc" = "{"9" * 5000}"', "src/main.cpp": prints("1")})
    project.refused("version-invalid")


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_a_generator_that_was_built_for_another_machine_gets_the_cure(project):
    project.write({"gen.c": "int main(void) {}", "src/main.c": "int main(void) {}", "mcpy.toml": PACKAGE + """
[targets.gen]
kind = "bin"
sources = ["gen.c"]
[targets.app]
kind = "bin"
[actions.v]
role = "source"
targets = ["app"]
outputs = ["${gen}/v.h"]
command = ["${target.gen}", "${outputs}"]
"""})  # fmt: skip
    assert "host = true" in project.mcpy("build", "--target", "aarch64-linux-gnu", status=1).stderr
