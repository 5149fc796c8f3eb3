"""A real Redis, scheduler and worker on loopback, set up from the examples in docs/scaling.md."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

SCCACHE, DIST = (str(Path(sys.executable).with_name(name)) for name in ("sccache", "sccache-dist"))
TOKEN = "token-that-stays-secret"
_PAGE = Path(__file__).parent.parent / "docs/scaling.md"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Farm:
    """Adds what a client needs to `env`."""

    def __init__(self, scratch, env):
        self.scratch, self.env, self.processes = scratch, env, {}
        for name in [name for name in env if "CCACHE" in name]:
            del env[name]
        env["SCCACHE_SERVER_UDS"] = f"\\x00mcpy-test-{free_port()}-{time.monotonic_ns()}"
        env["SCCACHE_CONF"] = str(scratch / "client.toml")
        (scratch / "client.toml").write_text("")
        self.forget()

    def forget(self):
        """As on a machine that has never compiled."""
        self._stop_server()
        for name in ("CCACHE_DIR", "SCCACHE_DIR"):
            self.env[name] = str(self.scratch / name.lower())
            shutil.rmtree(self.env[name], ignore_errors=True)

    def sccache(self, *words):
        return subprocess.run([SCCACHE, *words], env=self.env, capture_output=True, text=True).stdout

    def start_redis(self):
        port = free_port()
        self._start("redis", "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "")
        self._wait_for(port)
        for name, value in re.findall(r"^export (\w+)=(redis:\S+)", _PAGE.read_text(), re.MULTILINE):
            self.env[name] = value.replace("CACHE", f"127.0.0.1:{port}")

    def start_cluster(self):
        scheduler, worker = free_port(), free_port()
        values = {
            "SCHEDULER": f"127.0.0.1:{scheduler}",
            "WORKER": f"127.0.0.1:{worker}",
            "TOKEN": TOKEN,
            "DIR": str(self.scratch),
            "KEY": self._auth("generate-jwt-hs256-key"),
        }
        config = self._configure("scheduler", values)
        words = ("--config", config, "--server", values["WORKER"])
        values["JWT"] = self._auth("generate-jwt-hs256-server-token", *words)
        self._start("scheduler", DIST, "scheduler", "--config", config)
        self._wait_for(scheduler)
        self._start("worker", DIST, "server", "--config", self._configure("worker", values))
        self._configure("client", values)
        wait_until(lambda: '"num_servers":1' in self.sccache("--dist-status"))

    def stats(self):
        return json.loads(self.sccache("--show-stats", "--stats-format=json"))["stats"]

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def close(self):
        self._stop_server()
        for name in list(self.processes):
            self.kill(name)

    def _stop_server(self):
        if os.path.exists(SCCACHE):  # Only the `test-all` extra brings it.
            self.sccache("--stop-server")

    def _auth(self, *words):
        return subprocess.check_output([DIST, "auth", *words], text=True).strip()

    def _configure(self, name, values):
        (text,) = re.findall(rf"```toml\n# {name}\.toml.*?\n(.*?)```", _PAGE.read_text(), re.DOTALL)
        path = self.scratch / f"{name}.toml"
        path.write_text(re.sub(r"\b[A-Z]{3,}\b", lambda found: values[found[0]], text))
        return path

    def _start(self, name, *command):
        with open(self.scratch / f"{name}.log", "w") as log:
            env = {**self.env, "SCCACHE_NO_DAEMON": "1"}
            self.processes[name] = subprocess.Popen(
                command, env=env, cwd=self.scratch, stdout=log, stderr=log
            )

    def _wait_for(self, port):
        def listening():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listening)
