"""A stand-in for conda-forge on loopback. Its packages hold libraries that the real compilers have made."""

import functools
import hashlib
import http.server
import io
import json
import platform
import tarfile
import tempfile
import threading
from pathlib import Path

from harness import output

SUBDIR = "linux-64" if platform.machine() == "x86_64" else "linux-aarch64"


class Channel(http.server.ThreadingHTTPServer):
    def __init__(self, root):
        self.root, self.requests, self.records = root, [], {}
        # The `Authorization` that every request must have.
        self.demanded = None
        # With `holding`, a download whose name ends in `held` sets `reached`, and waits for `release`.
        self.held = ".tar.bz2"
        self.holding, self.reached, self.release = False, threading.Event(), threading.Event()
        for subdir in (SUBDIR, "noarch"):
            (root / "conda-forge" / subdir).mkdir(parents=True)
            (root / "conda-forge" / subdir / "repodata.json").write_text("{}")
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=root))

    def publish(self, name, version, files, *, build="0", depends=(), **more):
        """A file's content is text or bytes."""
        about = {"name": name, "version": version, "build": build, "build_number": 0, "subdir": SUBDIR}
        about.update(depends=list(depends), **more)
        files = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        listed = [
            {"_path": name, "path_type": "hardlink", "sha256": hashlib.sha256(data).hexdigest()}
            for name, data in files.items()
        ]
        paths = {"paths_version": 1, "paths": listed}
        path = self.root / "conda-forge" / SUBDIR / f"{name}-{version}-{build}.tar.bz2"
        described = {"info/index.json": json.dumps(about), "info/paths.json": json.dumps(paths), **files}
        with tarfile.open(path, "w:bz2") as package:
            for each, content in described.items():
                data, member = (
                    content.encode() if isinstance(content, str) else content,
                    tarfile.TarInfo(each),
                )
                member.size, member.mode = len(data), 0o755
                package.addfile(member, io.BytesIO(data))
        self.records[path.name] = {**about, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        self._write_index()

    def withdraw(self, file):
        """As conda-forge does, it keeps the file."""
        del self.records[file]
        self._write_index()

    def _write_index(self):
        (self.root / "conda-forge" / SUBDIR / "repodata.json").write_text(
            json.dumps({"packages": self.records})
        )

    def library(self, name, version, value, **options):
        """One whose function of its own name returns `value`."""
        files = {
            f"include/{name}.h": f'extern "C" int {name}();\n',
            **shared(name, f"int {name}() {{ return {value}; }}"),
        }
        self.publish(name, version, files, **options)

    def downloads(self):
        return [Path(path).name for path in self.requests if path.endswith(".tar.bz2")]

    def handle_error(self, *_):
        """A killed client breaks its connection."""


def shared(name, code):
    return {f"lib/lib{name}.so": _compiled(name, code)}


@functools.cache
def _compiled(name, code):
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-shared", "-fPIC", f"-Wl,-soname,lib{name}.so", "-Wl,-rpath,$ORIGIN"]
        output("cc", *flags, "-x", "c", "-", "-o", f"{scratch}/made", input=code)
        return Path(scratch, "made").read_bytes()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.headers["Authorization"] != self.server.demanded:
            return self.send_error(401)
        del self.headers["If-Modified-Since"]  # Its dates have only seconds.
        if self.server.holding and self.path.endswith(self.server.held):
            self.server.holding = False
            self.server.reached.set()
            self.server.release.wait()
        return super().do_GET()

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_):
        pass
