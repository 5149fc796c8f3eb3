"""Dependencies with no manifest, archives, patches, and fetching for a build with no network."""

import hashlib
import http.server
import io
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code, output, prints

TINY = {
    "tiny.h": 'extern "C" int tiny();',
    "tiny.c": "int tiny() { return SIZE; }",
    "build.py": "raise SystemExit",
}
DESCRIBED = 'sources = ["tiny.c"], include_dirs = ["."], defines = { SIZE = 4 }'
USES_TINY = prints("tiny() + SIZE", "#include <tiny.h>")
SOURCES_NAMED = '[targets.app]\nkind = "bin"\nsources = ["src/*.cpp"]'
GIT = ("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid")


def archive(path, files):
    """A value in a tuple is where a link leads. Returns the keys that name the archive."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as made:
            for name, text in files.items():
                made.writestr(name, text)
    else:
        with tarfile.open(path, "w:gz") as made:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                if isinstance(text, tuple):
                    entry.type, entry.linkname, text = tarfile.SYMTYPE, text[0], ""
                entry.size = len(text)
                made.addfile(entry, io.BytesIO(text.encode()))
    return f'url = "{path.as_uri()}", sha256 = "{hashlib.sha256(path.read_bytes()).hexdigest()}"'


def repository(project, name, files):
    project.write({f"../{name}/{file}": text for file, text in files.items()})
    for words in (["init"], ["add", "."], ["commit", "-m", "One"]):
        output(*GIT, *words, cwd=project.scratch / name)
    return f'git = "{(project.scratch / name).as_uri()}"'


def using(project, line, main=USES_TINY, more=""):
    return project.write(
        {"mcpy.toml": f"{PACKAGE}[dependencies]\ntiny = {{ {line} }}\n{more}", "src/main.cpp": main}
    )


@pytest.mark.slow
def test_a_repository_of_headers_or_of_kernels_is_described_where_it_is_named(project):
    place = repository(
        project, "tiny", {"inc/tiny.h": "#define N 3", "src/unasked.c": "broken", "k.cu": KERNEL}
    )
    assert "describe it" in using(project, place).refused("dependency-missing")
    assert using(project, f'{place}, include_dirs = ["inc"]', prints("N", "#include <tiny.h>")).run() == "3"
    using(project, f'{place}, sources = ["k.cu"], cuda = {{ rdc = true }}', MAIN)
    assert device_code(project.artifact("app", *SM80)) == {"sm_80"}
    assert "dependencies.tiny.sources[0]" in using(project, f'{place}, sources = ["k.c"]').refused(
        "glob-empty"
    )
    assert "did you mean `sources`" in using(project, f'{place}, source = ["k.cu"]').refused(
        "manifest-invalid"
    )


@pytest.mark.parametrize("name,top", [("t.tar.gz", "tiny-1.0/"), ("t.zip", "tiny-1.0/"), ("t.tgz", "./")])
def test_an_archive_is_fetched_once(project, name, top):
    keys = archive(project.scratch / name, {top + file: text for file, text in TINY.items()})
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=project.scratch)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.env["no_proxy"] = "127.0.0.1"
        keys = keys.replace(project.scratch.as_uri(), f"http://127.0.0.1:{server.server_port}")
        assert "404" in using(project, f"{keys.replace(name, 'lost')}, {DESCRIBED}").refused("fetch-failed")
        assert "mcpy fetch" in using(project, f"{keys}, {DESCRIBED}").refused("offline", "--offline")
        assert project.run() == "8"
        assert "404" in using(project, f"{keys.replace(name, 'new')}, {DESCRIBED}").refused("fetch-failed")
        using(project, f"{keys}, {DESCRIBED}")
        server.shutdown()
    project.mcpy("clean")
    assert project.run("--offline") == "8"


def test_an_archive_may_have_a_manifest_and_links(project):
    files = {
        "a/lib/mcpy.toml": '[package]\nname = "tiny"',
        "a/n.h": "#define N 2",
        "a/lib/include/n.h": ("../../n.h",),
    }
    keys = archive(project.scratch / "t.tgz", files)
    assert using(project, f'{keys}, subdir = "lib"', prints("N", "#include <n.h>")).run() == "2"


@pytest.mark.parametrize(
    "files",
    [
        {"../../../escaped": ""},
        {"SCRATCH/escaped": ""},
        {"a/link": ("SCRATCH",), "a/link/escaped": ""},
        {"a/link": ("SCRATCH",), "a/link/escaped": ("x",)},
    ],
)
def test_a_member_that_would_land_outside_is_refused(project, files):
    def placed(text):
        return text.replace("SCRATCH", str(project.scratch)) if isinstance(text, str) else (placed(text[0]),)

    keys = archive(project.scratch / "t.tgz", {placed(name): placed(text) for name, text in files.items()})
    assert "outside its folder" in using(project, f"{keys}, {DESCRIBED}").refused_in_process("fetch-failed")
    assert not list(project.scratch.glob("**/escaped")) and not list(project.scratch.glob("home/archives/*"))


def test_a_wrong_hash_or_no_archive_is_refused(project):
    keys = archive(project.scratch / "t.tgz", TINY)
    said = using(project, f'{keys[:-65]}{"0" * 64}", {DESCRIBED}').refused("fetch-failed")
    assert keys[-65:-1] in said and "0" * 64 in said and not list(project.scratch.glob("home/archives/*"))
    assert "sha256sum" in using(project, keys.partition(",")[0]).refused("manifest-invalid")
    (project.scratch / "t.tgz").write_text("<html>")
    keys = f'{keys[:-65]}{hashlib.sha256(b"<html>").hexdigest()}"'
    assert "cannot be unpacked" in using(project, keys).refused("fetch-failed")


def test_a_patch_replaces_a_package_everywhere_and_keeps_its_pin(project):
    def kern(value):
        manifest = '[package]\nname = "kern"\n[features]\non = []\n[build]\n'
        manifest += "public.defines = [{ value = 'N=VALUE', when = 'feature = \"on\"' }]"
        return {"mcpy.toml": manifest.replace("VALUE", value)}

    place = repository(project, "kern", kern("1"))
    project.write({
        "../fix/mcpy.toml": kern("2")["mcpy.toml"],
        "../tiny/mcpy.toml": '[package]\nname = "tiny"\n[dependencies]\n'
        f'alias = {{ {place}, features = ["on"] }}',
    })  # fmt: skip
    assert using(project, 'path = "../tiny"', prints("N")).run() == "1"
    lock = (project.root / "mcpy.lock").read_text()
    assert using(project, 'path = "../tiny"', prints("N"), '[patch]\nkern = { path = "../fix" }').run() == "2"
    project.edit("../tiny/mcpy.toml", "alias", "kern")
    assert project.run() == "2" and (project.root / "mcpy.lock").read_text() == lock
    project.mcpy("update")
    assert 'name = "alias"' in (project.root / "mcpy.lock").read_text()
    project.edit("mcpy.toml", "kern =", "kren =")
    assert "did you mean `kern`" in project.warnings()["dependency-missing"]


def test_a_patch_keeps_the_description_and_fetches_nothing(project):
    project.write({f"../fix/{name}": text for name, text in TINY.items()})
    using(project, f'git = "file:///nowhere", {DESCRIBED}', more='[patch]\ntiny = { path = "../fix" }')
    assert project.run("--offline") == "8"


def test_a_description_may_have_a_public_table(project):
    project.write({"../tiny/tiny.h": ""})
    keys = 'path = "../tiny", defines = ["A=1"], public = { defines = ["B=2"], standard = "c++20" }'
    assert using(project, keys, prints("int(__cplusplus / 100) + A + B")).run() == "2023"


@pytest.mark.slow
def test_a_library_asks_a_standard_of_its_dependents(project):
    project.write({
        "../tiny/mcpy.toml": '[package]\nname = "tiny"\n[build]\npublic.standard = "c++20"',
        "src/k.cu": "static_assert(__cplusplus == 202002);" + KERNEL,
    })  # fmt: skip
    using(project, 'path = "../tiny"', prints("int(__cplusplus / 100)"))
    assert project.run(*SM80) == "2020"
    project.edit("mcpy.toml", "[dependencies]", 'standard = "c++23"\n[dependencies]')
    assert int(project.run("--no-accel")) > 2020
    project.mcpy("install", "-C", "../tiny", "--prefix", "../prefix")
    assert "cxx_std_20" in (project.scratch / "prefix/lib/cmake/tiny/tinyConfig.cmake").read_text()


def test_fetch_gets_all_that_an_offline_build_needs(pinning):
    project, keys = pinning, archive(pinning.scratch / "t.tgz", {**TINY, "unique": str(pinning.scratch)})
    place = repository(project, "for-tests", {"t.h": str(project.scratch)})
    more = f'[dev-dependencies]\nt = {{ {place}, include_dirs = ["."] }}\n[toolkits]\ncuda = "13.0"\n'
    using(project, f"{keys}, {DESCRIBED}", more=more + '[build]\ndeps = ["cuda:nvtx"]')
    project.write({"src/k.cu": "#include <nvtx3/nvToolsExt.h>\n" + KERNEL, "tests/t.c": MAIN})
    project.refused("offline", *SM80, "--offline")
    project.mcpy("fetch", *SM80)
    assert project.objects() == [] and 'part = "nvtx"' in (project.root / "mcpy.lock").read_text()
    shutil.rmtree(project.scratch / "for-tests")
    (project.scratch / "t.tgz").unlink()
    assert project.run("--accel", "cuda+sm_90", "--release", "--offline", "--locked") == "8"


@pytest.mark.slow
def test_a_machine_has_its_own_accel(project):
    project.copy_example("saxpy").env["MCPY_ACCEL"] = "cuda+sm_86"
    assert device_code(project.artifact("saxpy")) == {"sm_86"}
    assert "$MCPY_ACCEL" in project.mcpy("plan").stderr
    assert project.json("plan", "--accel", "cuda")["accel"] == "cuda+{sm_86}"
    assert project.json("plan", *SM80)["accel"] == "cuda+{sm_80}"
    project.env["MCPY_ACCEL"] = "none"
    assert project.run() == "12 24 36 48"
    project.env["MCPY_ACCEL"] = "cuda+"
    assert "$MCPY_ACCEL" in project.refused("accel-invalid")
    project.env["MCPY_ACCEL"] = ""
    assert "sm_90" in project.json("plan")["accel"]


@pytest.mark.parametrize("name", ["tiny.tgz", "tiny.zip"])
def test_an_archive_from_a_mac_loses_its_top_directory(project, name):
    files = {f"tiny-1/{each}": text for each, text in TINY.items()}
    place = archive(project.scratch / name, {"._tiny-1": "", "__MACOSX/._tiny-1": "", **files})
    assert using(project, f"{place}, {DESCRIBED}").run() == "8"


@pytest.mark.parametrize("target", ["../common/style.toml", "../../../..", "../a/tiny.h", "here/.."])
def test_a_link_that_leads_out_of_an_archive_is_left_out(project, target):
    files = {**TINY, "here": (".",), "link": (target,)}
    place = archive(project.scratch / "tiny.tgz", {f"a/{name}": text for name, text in files.items()})
    assert using(project, f"{place}, {DESCRIBED}").run() == "8"
    (unpacked,) = filter(Path.is_dir, project.scratch.glob("home/archives/*"))
    assert [path.name for path in unpacked.iterdir() if path.is_symlink()] == ["here"]


def test_an_archive_that_is_too_deep_is_refused(project):
    place = archive(project.scratch / "tiny.tgz", {**TINY, "d/" * 1500 + "file": ""})
    assert "deep" in using(project, f"{place}, {DESCRIBED}").mcpy("build", status=1).stderr


def test_fetch_needs_no_sources(project):
    using(project, f"{repository(project, 'tiny', TINY)}, {DESCRIBED}", more=SOURCES_NAMED)
    (project.root / "src").rename(project.scratch / "later")
    project.mcpy("fetch")
    shutil.rmtree(project.scratch / "tiny")
    (project.scratch / "later").rename(project.root / "src")
    assert project.run("--offline", "--locked") == "8"
