"""An install that its owner controls, and that takes what it needs from its user's machine."""

import os
import shlex
import shutil
import subprocess
import tarfile

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, needs, output, prints
from test_export import CMAKE, through_cmake

pytestmark = needs("pkg-config")

WAVE = {
    "mcpy.toml": """
        [package]
        name = "wave"
        version = "v1.2.3"
        [targets.wave]
        kind = "shared"
        soversion = "1.2.3"
        sources = ["wave.cpp"]
        [targets.tool]
        kind = "bin"
        sources = ["main.cpp"]
        [targets.example]
        kind = "bin"
        sources = ["main.cpp"]
        install = false
        [install]
        "share/wave" = ["data/**/*.json", "${gen}/stamp.txt"]
        [actions.stamp]
        role = "artifact"
        outputs = ["${gen}/stamp.txt"]
        command = ["touch", "${outputs}"]
        targets = ["example"]
    """,
    "include/wave.h": "int wave();",
    "wave.cpp": "static int hidden_helper = 7;\nint wave() { return hidden_helper; }",
    "main.cpp": prints("wave()", "#include <wave.h>"),
    "data/deep/a.json": "{}",
    "LICENSE": "Ours",
}
USER = prints("wave()", "#include <wave.h>")


def listing(prefix):
    """Each file of a prefix, and each link with where it leads."""
    return sorted(
        str(path.relative_to(prefix)) + (f" -> {os.readlink(path)}" if path.is_symlink() else "")
        for path in prefix.rglob("*")
        if not path.is_dir()
    )


def installed(project, *words, name="prefix"):
    project.mcpy("install", "--prefix", project.scratch / name, *words)
    return project.scratch / name


def pkg_config(prefix, *words, also=""):
    places = f"{next(prefix.rglob('pkgconfig'))}:{also}"
    return shlex.split(output("pkg-config", *words, env={"PKG_CONFIG_PATH": places}))


def test_the_two_parts_go_where_they_are_told(project):
    project.write(WAVE)
    lib = "lib/x86_64-linux-gnu"
    runtime = installed(project, "--libdir", lib, "--only", "runtime", "--strip", name="runtime")
    assert listing(runtime) == [
        "bin/tool",
        f"{lib}/libwave.so.1 -> libwave.so.1.2.3",
        f"{lib}/libwave.so.1.2.3",
        "share/mcpy/wave.json",
        "share/wave/deep/a.json",
        "share/wave/stamp.txt",
    ]
    whole = installed(project, "--libdir", lib, name="whole")
    assert b"hidden_helper" in (whole / lib / "libwave.so.1").read_bytes()
    assert b"hidden_helper" not in (runtime / lib / "libwave.so.1").read_bytes()
    development = listing(installed(project, "--libdir", lib, "--only", "development", name="development"))
    assert f"{lib}/libwave.so -> libwave.so.1" in development and not set(development) & set(listing(runtime))
    assert {*development, *listing(runtime)} == {*listing(whole), "share/mcpy/wave.development.json"}
    project.mcpy("clean")
    assert output(runtime / "bin/tool", env={}) == "7" and "[libwave.so.1]" in output(
        "readelf", "-d", runtime / "bin/tool"
    )
    find = f"wave 1.2 PATHS {whole}/{lib}/cmake"
    assert output(through_cmake(project, whole, find, "wave::wave", USER), env={}) == "7"
    output(
        "g++",
        project.root / "main.cpp",
        *pkg_config(whole, "--cflags", "--libs", "wave >= 1.2"),
        "-o",
        whole / "by-pc",
    )
    assert output(whole / "by-pc", env={}) == "7"


def test_all_may_read_an_install_whatever_the_umask(project):
    project.write(WAVE).mcpy("build", umask=0o077)
    (project.root / "include/wave.h").chmod(0o600)
    project.mcpy("install", "--prefix", project.scratch / "prefix", umask=0o077)
    modes = {path.name: path.stat().st_mode & 0o777 for path in (project.scratch / "prefix").rglob("*")}
    assert set(modes.values()) == {0o644, 0o755} and (modes["tool"], modes["wave.h"]) == (0o755, 0o644)


def test_the_systems_own_prefix_gets_no_run_path_and_no_data_among_its_programs(project):
    reads = "#include <fstream>\n#include <filesystem>\nint main() { using namespace std; return !ifstream("
    reads += 'filesystem::read_symlink("/proc/self/exe").parent_path() / "deep/a.json"); }'
    project.write({**WAVE, "main.cpp": reads}).edit(
        "mcpy.toml", "[targets.example]", 'data = ["data/**"]\n[targets.example]'
    )
    project.env["DESTDIR"] = str(project.scratch / "stage")
    project.mcpy("install", "--prefix", "/usr")
    usr = project.scratch / "stage/usr"
    assert listing(usr / "bin") == ["tool -> ../libexec/wave/tool"] and output(usr / "bin/tool") == ""
    assert "rpath" not in (usr / "lib/pkgconfig/wave.pc").read_text()


def test_listed_headers_take_the_place_of_gathered_ones(project):
    project.write({
        "mcpy.toml": PACKAGE + """
            [build]
            public.include_dirs = ["src"]
            [targets.app]
            kind = "lib"
            pic = true
            [install]
            "include/app-1" = ["src/wave.h"]
        """,
        "src/wave.h": "int wave();",
        "src/inner.h": "",
        "src/wave.cpp": "int n = 7;\nint wave() { return n; }",
    })  # fmt: skip
    prefix = installed(project)
    assert listing(prefix / "include") == ["app-1/wave.h"]
    assert output(through_cmake(project, prefix, "app", "app::app", USER)) == "7"
    output(
        "g++",
        "-shared",
        "-Wl,--whole-archive",
        prefix / "lib/libapp.a",
        "-Wl,--no-whole-archive",
        "-o",
        prefix / "a.so",
    )


@pytest.mark.parametrize(
    "words,text",
    [
        (["--libdir", "../lib"], "inside the prefix"),
        (["--archive", "a.zip"], "tarball"),
        (["--archive", "a.tar", "--prefix", "p"], "exclude"),
    ],
)
def test_flags_that_cannot_be_obeyed_are_refused(project, words, text):
    assert text in project.write(WAVE).refused("usage", *words, verb="install", status=2)


def outside_library(project, place, name, value):
    """Make a prefix with the shared library `name`, which pkg-config and CMake can find."""
    top = project.scratch / place
    config = (
        f"add_library({name}::{name} INTERFACE IMPORTED)\nset_target_properties({name}::{name} PROPERTIES "
    )
    config += f"INTERFACE_INCLUDE_DIRECTORIES {top}/include INTERFACE_LINK_LIBRARIES {top}/lib/lib{name}.so)"
    project.write({
        f"{top}/include/{name}.h": f'#include "{name}/inner.h"',
        f"{top}/include/{name}/inner.h": f'extern "C" int {name}();',
        f"{top}/include/{name}/unused.h": "",
        f"{top}/LICENSE": f"Of {name}",
        f"{top}/lib/cmake/{name}/{name}Config.cmake": config,
        f"{top}/lib/pkgconfig/{name}.pc": f"Name: n\nDescription: d\nVersion: 2.1\nCflags: -I{top}/include\n"
        f"Libs: -L{top}/lib -l{name}",
    })  # fmt: skip
    code = f"int {name}(void) {{ return {value}; }}"
    output(
        "cc", "-shared", "-xc", "-", f"-Wl,-soname,lib{name}.so", "-o", top / f"lib/lib{name}.so", input=code
    )
    return top


def with_two_dependencies(project, kind):
    """A library that uses `low`, and a program that also uses `cli`. Neither names its deps."""
    tops = [outside_library(project, f"builders-{name}", name, 1) for name in ("low", "cli")]
    project.env["CMAKE_PREFIX_PATH"] = ":".join(map(str, tops))
    project.env["PKG_CONFIG_PATH"] = ":".join(f"{top}/lib/pkgconfig" for top in tops)
    project.write({
        "mcpy.toml": f"""{PACKAGE}
            [dependencies]
            low = {{ {kind} = "low" }}
            cli = {{ {kind} = "cli" }}
            [targets.wave]
            kind = "lib"
            sources = ["wave.cpp"]
            [targets.tool]
            kind = "bin"
            sources = ["main.cpp"]
        """,
        "include/wave.h": "#include <low.h>\nint wave();",
        "wave.cpp": "#include <wave.h>\nint wave() { return 10 * low(); }",
        "main.cpp": prints("wave() + cli()", "#include <wave.h>\n#include <cli.h>"),
        "LICENSE": "Ours",
    })  # fmt: skip
    return tops


@pytest.mark.parametrize("kind", ["pkg_config", "cmake"])
def test_a_user_gets_their_own_copy_of_what_the_library_uses_and_nothing_else(project, kind):
    tops = with_two_dependencies(project, kind)
    prefix, theirs = installed(project), outside_library(project, "users-low", "low", 2)
    for top in tops:
        shutil.rmtree(top)
    for path in (*prefix.glob("lib/pkgconfig/*"), *prefix.glob("lib/cmake/*/*")):
        assert "builders" not in path.read_text() and "cli" not in path.read_text()
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        through_cmake(project, prefix, "app", "app::wave", USER)
    assert "low" in refusal.value.stderr
    assert output(through_cmake(project, f"{prefix};{theirs}", "app", "app::wave", USER)) == "20"
    flags = pkg_config(prefix, "--libs", "wave", also=f"{theirs}/lib/pkgconfig")
    assert "-llow" in flags and (kind == "cmake" or f"-L{theirs}/lib" in flags)


@pytest.mark.parametrize(
    "file,text",
    [
        ("wave.cpp", 'extern "C" int cli();\nint wave() { return cli(); }'),
        ("include/more.h", "#include <cli.h>"),
    ],
)
def test_a_dependency_stays_on_any_sign_of_use(project, file, text):
    with_two_dependencies(project, "pkg_config")
    assert "cli >= 2.1" in (installed(project.write({file: text})) / "lib/pkgconfig/wave.pc").read_text()


def test_a_bundle_is_the_same_from_anywhere_and_holds_what_it_must(project):
    tops = with_two_dependencies(project, "cmake")
    first, second = project.scratch / "first.tar.gz", project.scratch / "second.tar.gz"
    assert project.json("install", "--bundle", "--archive", first)["diagnostics"] == []
    project.mcpy("clean")
    project.root = project.root.rename(project.scratch / "moved")
    project.backdate("include/wave.h")
    project.mcpy("install", "--bundle", "--archive", second, umask=0o077)
    assert first.read_bytes() == second.read_bytes()

    for top in tops:
        shutil.rmtree(top)
    with tarfile.open(first) as archive:
        assert {(entry.uid, entry.uname) for entry in archive} == {(0, "")}
    output("tar", "xf", first, cwd=project.scratch)
    prefix = project.scratch / "app-0.0.0"
    assert listing(prefix / "share") == [f"licenses/{name}/LICENSE" for name in ("app", "libcli", "liblow")]
    assert listing(prefix / "include") == ["app.d/1/low.h", "app.d/1/low/inner.h", "wave.h"]
    assert not [
        path for path in prefix.rglob("*") if path.is_file() and bytes(project.scratch) in path.read_bytes()
    ]
    assert output(prefix / "bin/tool", env={}) == "11"
    assert output(through_cmake(project, prefix, "app", "app::wave", USER), env={}) == "10"


def test_a_bundle_that_names_the_builders_directory_says_so(project):
    manifest = PACKAGE + """[build]\ndefines = ['WHERE="${package.dir}/data"']"""
    project.write({"mcpy.toml": manifest, "src/main.c": "const char* where = WHERE;\n" + MAIN})
    warnings = project.warnings("--bundle", "--archive", "a.tar.xz", verb="install")
    assert f"bin/app: {project.root}/data" in warnings["not-bundled"]


def test_system_takes_a_dependency_from_the_machine(project):
    top = outside_library(project, "machine", "low", 5)
    project.write({
        "mcpy.toml": PACKAGE + '[dependencies]\nlow = "2"\nm = { git = "https://example.invalid/m" }',
        "src/main.cpp": prints("low()", "#include <low.h>"),
    })  # fmt: skip
    words = ("--offline", "--system", "all", "--system", "m")
    assert "low.pc" in project.refused("dependency-missing", *words)
    project.env["PKG_CONFIG_PATH"] = f"{top}/lib/pkgconfig"
    assert project.run(*words) == "5" and not (project.root / "mcpy.lock").exists()
    project.refused("offline", "--offline", "--system", "m")
    assert "low" in project.refused("dependency-missing", "--system", "lwo", *words)
    project.edit("mcpy.toml", '"2"', '"3"')
    assert "2.1" in project.refused("dependency-version", *words)


@needs("/usr/include/zlib.h")
def test_a_conda_library_is_found_by_its_users_or_carried_with_its_licence(pinning):
    main = "#include <openssl/x509.h>\n#include <stdio.h>\nint main() { puts(X509_get_default_cert_file()); }"
    project = pinning.write({
        "mcpy.toml": PACKAGE + """
            [dependencies]
            zlib = "1"
            ssl = { conda = "openssl", version = "3", libs = ["crypto"] }
            [targets.wave]
            kind = "lib"
            sources = ["wave.cpp"]
            [targets.tool]
            kind = "bin"
            sources = ["main.cpp"]
        """,
        "include/wave.h": "#include <zlib.h>\nint wave();",
        "wave.cpp": "#include <wave.h>\nint wave() { return adler32(0, nullptr, 0); }",
        "main.cpp": main,
    })  # fmt: skip
    prefix, store = installed(project), project.env["MCPY_HOME"]
    for path in (*prefix.glob("lib/pkgconfig/*"), *prefix.glob("lib/cmake/*/*")):
        assert store not in path.read_text() and "crypto" not in path.read_text()
    assert "Requires: zlib" in (prefix / "lib/pkgconfig/wave.pc").read_text()
    lock = (project.root / "mcpy.lock").read_text()
    assert (
        store
        not in output("ldd", project.artifact("tool", "--system", "zlib"))
        .partition("libz.")[2]
        .split("\n")[0]
    )
    assert (project.root / "mcpy.lock").read_text() == lock

    bundle = installed(project, "--bundle", name="bundle")
    assert not [path for path in bundle.rglob("*") if path.is_file() and store.encode() in path.read_bytes()]
    assert "/" + output(bundle / "bin/tool").lstrip("/") in (
        f"{bundle}/ssl/cert.pem",
        "/usr/local/ssl/cert.pem",
    )
    assert {"openssl", "zlib"} <= {path.name for path in bundle.glob("share/licenses/*")}
    assert {path.name for path in bundle.glob("include/**/*.h")} == {"wave.h", "zlib.h", "zconf.h"}


@pytest.mark.parametrize("bundle", [(), ("--bundle",)])
def test_a_user_gets_their_own_cuda_or_is_refused(pinning, bundle):
    project = pinning.write({
        "mcpy.toml": PACKAGE + '[toolkits]\ncuda = "13.5"\n[build]\npublic.deps = ["cuda:runtime"]',
        "src/wave.cu": KERNEL + "int wave() { int it = 0; cudaRuntimeGetVersion(&it); return it; }",
    })  # fmt: skip
    prefix = installed(project, *SM80, *bundle)
    assert project.env["MCPY_HOME"] not in (prefix / "lib/cmake/app/appConfig.cmake").read_text()
    main = prints("wave() == CUDART_VERSION ? wave() : -1", "#include <cuda_runtime.h>\nint wave();")
    assert output(through_cmake(project, prefix, "app", "app::app", main)) == "13000"

    older = project.mcpy("toolkit", "path", "cuda=12.9").stdout.strip()
    words = [CMAKE, "-S", project.scratch / "user", f"-DCMAKE_PREFIX_PATH={prefix}", "-B"]
    refused = subprocess.run(
        [*words, project.scratch / "old", f"-DCUDAToolkit_ROOT={older}"], capture_output=True, text=True
    )
    assert refused.returncode and "12.9" in refused.stdout + refused.stderr
    if bundle:
        project.write({"../user/main.cpp": prints("wave()", "int wave();")})
        output(*words, project.scratch / "none", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON")
        output(CMAKE, "--build", project.scratch / "none")
        assert output(project.scratch / "none/user") == "13050"
        assert list(prefix.glob("share/licenses/nvidia*runtime*/*"))


def test_a_listed_file_cannot_take_a_built_programs_place(project):
    manifest = PACKAGE + '[install]\nbin = ["scripts/*"]'
    project.write({"mcpy.toml": manifest, "src/main.cpp": prints("1"), "scripts/app": "echo"})
    answer = project.json("install", "--prefix", project.scratch / "prefix", status=1)
    assert [found["code"] for found in answer["diagnostics"]] == ["duplicate-output"]


def test_an_earlier_install_among_the_sources_is_not_installed_again(project):
    manifest = PACKAGE + '[targets.app]\nkind = "lib"\npublic.include_dirs = ["."]\n'
    manifest += '[install]\n"share/app" = ["**/*.json"]'
    project.write({"mcpy.toml": manifest, "src/f.c": "int f;", "f.h": "", "data/a.json": "{}"})
    for prefix in ("stage/usr", "stage/usr", "../other"):
        project.mcpy("install", "--prefix", project.root / prefix)
        found = [*(project.root / prefix).glob("share/app/**/*.json"), *(project.root / prefix).rglob("*.h")]
        assert [path.name for path in found] == ["a.json", "f.h"]


def test_the_systems_folders_stay_where_they_are_under_another_libdir(project):
    listed = '[install]\n"lib/systemd/system" = ["a.service"]\n"lib/app" = ["a.service"]'
    project.write({"mcpy.toml": PACKAGE + listed, "src/main.cpp": MAIN, "a.service": ""})
    project.mcpy("install", "--prefix", prefix := project.scratch / "prefix", "--libdir", "lib64")
    found = sorted(str(path.parent.relative_to(prefix)) for path in prefix.rglob("a.service"))
    assert found == ["lib/systemd/system", "lib64/app"]
