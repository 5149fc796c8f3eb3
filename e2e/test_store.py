"""Installing toolkits, from an index on loopback that holds two tiny wheels and a conda package."""

import functools
import hashlib
import http.server
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import tarfile
import threading
import zipfile

import pytest
from harness import PACKAGE, Project, prints

PACK = """
    from mcpy.api import Pack
    from mcpy.api import Recipe
    from mcpy.api import Settings

    class Toy(Pack):
        name = toolkit = "toy"
        offers = ("core", "extra")

        def recipe(self, version, part):
            return Recipe("wheels", [f"toy-{part or 'core'}>={version},<{int(version) + 1}"], "toy")

        def probe(self, ctx):
            self.root = ctx.toolkit

        def offer(self, ctx, name):
            root = self.root if name == "core" else ctx.toolkit_part(name)
            return Settings(include_dirs=(str(root),))
"""


class Index(http.server.ThreadingHTTPServer):
    def __init__(self, root):
        self.root, self.requests = root, []
        self.reached, self.release = threading.Event(), threading.Event()
        self.hold_after = None
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=root))

    def publish(self, name, version, value):
        (self.root / f"toy-{name}").mkdir(parents=True, exist_ok=True)
        stem = f"toy_{name}-{version}"
        with zipfile.ZipFile(
            self.root / f"toy-{name}/{stem}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED
        ) as wheel:
            wheel.writestr(f"toy/{name}.h", f"#define {name.upper()} {value}\n" + " " * 200_000)
            wheel.writestr(
                f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: toy-{name}\nVersion: {version}"
            )
            wheel.writestr(
                f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
            )
            wheel.writestr(f"{stem}.dist-info/RECORD", "")

    def publish_for_conda(self):
        about = {"name": "toy-core", "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch"}
        paths = {"paths_version": 1, "paths": [{"_path": "toy/core.h", "path_type": "hardlink"}]}
        files = {"info/index.json": json.dumps(about), "info/paths.json": json.dumps(paths)}
        path = self.root / "conda-forge/noarch/toy-core-1.0-0.tar.bz2"
        path.parent.mkdir(parents=True)
        with tarfile.open(path, "w:bz2") as package:
            for name, text in {**files, "toy/core.h": "#define CORE 1\n"}.items():
                member = tarfile.TarInfo(name)
                member.size = len(text)
                package.addfile(member, io.BytesIO(text.encode()))
        record = {**about, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        path.with_name("repodata.json").write_text(json.dumps({"packages": {path.name: record}}))

    def handle_error(self, *_):
        """A killed client breaks its connection."""


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if sum(path.endswith(".whl") for path in self.server.requests) == self.server.hold_after:
            self.server.hold_after = None
            self.server.reached.set()
            self.server.release.wait()
        super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as server:
        server.publish("core", "1.0", 1)
        server.publish("extra", "1.0", 10)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


def pinned(project, port):
    project.env = {name: value for name, value in project.env.items() if not name.startswith("PIP_")}
    project.env.update(
        PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL=f"http://127.0.0.1:{port}", PIP_NO_CACHE_DIR="1"
    )
    manifest = PACKAGE + 'rule_packs = ["toy.py"]\n[toolkits]\ntoy = "1"\n[build]\ndeps = ["toy:core"]'
    return project.write(
        {"mcpy.toml": manifest, "toy.py": PACK, "src/main.cpp": prints("CORE", "#include <core.h>")}
    )


@pytest.fixture
def toy(project, index):
    return pinned(project, index.server_port)


def in_store(project):
    return sorted(
        path.name.rpartition("-")[0] for path in project.scratch.glob("home/toolkits/*") if path.is_dir()
    )


@pytest.mark.slow
def test_the_lock_holds_exact_versions_and_then_the_network_is_not_needed(toy, index):
    assert "toy 1 is not in the toolkit store" in toy.refused("offline", "--offline")
    toy.refused("lock-outdated", "--locked")
    assert "offline" in toy.warnings(verb="doctor")
    assert index.requests == []
    assert "Installed toy 1: " in toy.mcpy("build").stderr
    lock = (toy.root / "mcpy.lock").read_text()
    assert 'name = "toy-core", version = "1.0", sha256 = "' in lock
    assert "/" not in lock.partition("\n")[2]

    index.publish("core", "1.1", 2)
    index.requests.clear()
    toy.mcpy("clean")
    assert toy.run("--locked") == "1" and index.requests == []
    toy.mcpy("toolkit", "remove", "toy")
    assert toy.run() == "1"
    assert toy.json("update", "toy")["updated"] == [{"name": "toy/toy-core", "from": "1.0", "to": "1.1"}]
    assert toy.run() == "2"


@pytest.mark.slow
def test_a_part_is_installed_only_when_a_target_names_it(toy):
    toy.build()
    assert in_store(toy) == ["toy-1"]
    toy.edit("mcpy.toml", '"toy:core"', '"toy:core", "toy:extra"')
    assert toy.write({"src/main.cpp": prints("EXTRA", "#include <extra.h>")}).run() == "10"
    shutil.rmtree(toy.scratch / "home")
    toy.mcpy("toolkit", "install")
    assert in_store(toy) == ["toy-1", "toy-1-extra"]
    assert "toy 1 extra" in toy.mcpy("toolkit", "list").stdout
    assert os.listdir(toy.mcpy("toolkit", "path", "toy:extra").stdout.strip()) == ["extra.h"]


@pytest.mark.slow
def test_a_toolkit_that_was_removed_is_noticed(toy):
    toy.build()
    shutil.rmtree(toy.scratch / "home/toolkits")
    assert "toy 1" in toy.refused("offline", "--offline")
    assert "Installing toy 1" in toy.mcpy("build").stderr


@pytest.mark.slow
def test_a_wrong_hash_installs_nothing(toy, index):
    toy.build()
    toy.mcpy("toolkit", "remove", "toy=1")
    wheel = next(index.root.glob("toy-core/*.whl"))
    genuine = wheel.read_bytes()
    index.publish("core", "1.0", 666)
    assert "toy 1" in toy.refused("hash-mismatch")
    assert in_store(toy) == []
    wheel.write_bytes(genuine)
    assert toy.run() == "1"


@pytest.mark.slow
def test_an_index_that_gives_another_hash_is_still_pinned_by_sha256(toy, index):
    wheel = next(index.root.glob("toy-core/*.whl"))
    page, content = wheel.with_name("index.html"), wheel.read_bytes()
    page.write_text(f'<!DOCTYPE html><a href="{wheel.name}#md5={hashlib.md5(content).hexdigest()}">it</a>')
    assert toy.run() == "1"
    assert hashlib.sha256(content).hexdigest() in (toy.root / "mcpy.lock").read_text()


def test_a_channel_with_no_sha256_leaves_no_unreadable_lock(toy, index):
    index.publish_for_conda()
    toy.edit("../index/conda-forge/noarch/repodata.json", '"sha256"', '"unknown"')
    toy.edit("toy.py", '"wheels"', '"conda"')
    toy.env["CONDA_CHANNEL_ALIAS"] = f"http://127.0.0.1:{index.server_port}"
    assert "no SHA-256 to pin toy-core" in toy.refused("fetch-failed")
    assert not (toy.root / "mcpy.lock").exists()


@pytest.mark.slow
def test_an_unreachable_index(project, index):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        assert "refused" in pinned(project, port).refused("fetch-failed")
        project.env["CONDA_CHANNEL_ALIAS"] = f"http://127.0.0.1:{port}"
        assert "gcc 13" in project.refused("fetch-failed", "--toolkit", "gcc=13")
    assert pinned(project, index.server_port).run() == "1"


@pytest.mark.slow
def test_an_install_that_cannot_write(toy):
    said = toy.mcpy_with_small_files(100_000, "toolkit", "install", status=1).stderr
    assert "toy 1 could not be installed" in said and "File too large" in said
    assert in_store(toy) == []
    assert toy.run() == "1"


@pytest.mark.slow
def test_an_install_that_is_killed_halfway(toy, index):
    index.hold_after = 2  # The first download is for resolving.
    process = toy.start("build", start_new_session=True)
    assert index.reached.wait(300)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert len(in_store(toy)) == 1 and toy.mcpy("toolkit", "list").stdout == ""
    assert toy.run() == "1"
    assert in_store(toy) == ["toy-1"]


@pytest.mark.slow
def test_two_builds_race_for_one_install(toy, index):
    index.hold_after = 2
    first = toy.start("run")
    assert index.reached.wait(300)
    second = pinned(Project(toy.scratch / "other", toy.scratch), index.server_port).start("run")
    assert any(line.startswith("Waiting for another process") for line in second.stderr)
    index.release.set()
    assert (first.communicate()[0], second.communicate()[0]) == ("1\n", "1\n")
    assert in_store(toy) == ["toy-1"]


# As `sitecustomize`, it holds mcpy still from when a part appears in the store until it is sent a line.
PAUSE_WHEN_VISIBLE = """
    import os

    def rename(source, target, rename=os.rename):
        rename(source, target)
        if os.path.dirname(target) == os.environ["MCPY_HOME"] + "/toolkits":
            os.write(2, b"visible\\n")
            os.read(0, 1)

    os.rename = rename
"""


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheels", "conda"])
def test_a_part_does_not_change_once_another_build_can_see_it(toy, index, source):
    other = pinned(Project(toy.scratch / "other", toy.scratch), index.server_port)
    index.publish_for_conda()
    for project in (toy, other):
        project.edit("toy.py", '"wheels"', f'"{source}"')
        project.env["CONDA_CHANNEL_ALIAS"] = f"http://127.0.0.1:{index.server_port}"
    toy.write({"../hook/sitecustomize.py": PAUSE_WHEN_VISIBLE}).env["PYTHONPATH"] = str(toy.scratch / "hook")
    with toy.start("build", stdin=subprocess.PIPE) as installer:
        assert "visible\n" in installer.stderr
        assert other.run() == "1" and other.ran() == []
        said = installer.communicate("\n")[1]
    assert installer.returncode == 0, said
    assert other.ran() == []
    assert in_store(toy) == ["toy-1"]


@pytest.mark.slow
def test_names_and_versions_are_checked(toy):
    assert "did you mean `toy`" in toy.refused("toolkit-unknown", "--toolkit", "tooy=1")
    toy.refused("tool-missing", "--toolkit", "toy=no/such/directory")
    toy.refused("fetch-failed", "--toolkit", "toy=7")
    toy.build()
    toy.edit("mcpy.lock", '"toy-core"', '"--index-url=elsewhere"')
    toy.refused("lock-invalid")


@pytest.mark.slow
def test_pips_settings_say_where_to_fetch_and_not_what_or_where_to_install(toy):
    url, elsewhere = toy.env.pop("PIP_INDEX_URL"), toy.scratch / "elsewhere"
    settings = (
        f"[global]\nindex-url = {url}\nno-binary = :all:\n[install]\nuser = true\nprefix = {elsewhere}\n"
    )
    toy.write({"../pip.conf": settings})
    toy.env.update(PIP_CONFIG_FILE=str(toy.scratch / "pip.conf"), PIP_REQUIRE_HASHES="1", PIP_DRY_RUN="1")
    assert toy.run() == "1" and not elsewhere.exists()
