"""Whole projects, through the real command."""

import json
import os
import re
import resource
import shutil
import signal
import struct
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from mcpy.base.errors import Error
from mcpy.cli import commands
from mcpy.cli.terminal import Terminal
from mcpy.platform import reaper

MCPY = str(Path(sys.executable).with_name("mcpy"))
EXAMPLES = Path(__file__).parent.parent / "examples"
PACKAGE = '[package]\nname = "app"\n'
MAIN = "int main() {}\n"
SM80 = ("--accel", "cuda+sm_80")
KERNEL = "__global__ void kernel(int* out) { *out = 1; }\n"

# With no bytecode, each of the thousands of runs of mcpy would compile it again.
_SCRUBBED = re.compile(
    r"CC|CXX|AR|FC|(C|CXX|CPP|LD|CUDA|F)FLAGS|CPATH|CUDAHOSTCXX|NVCC_\w+|MAKEFLAGS|NO_COLOR|VIRTUAL_ENV"
    r"|PYTEST_ADDOPTS|PYTHONDONTWRITEBYTECODE|MCPY_ACCEL|MCPY_REBUILD|MAX_JOBS|TORCH_CUDA_ARCH_LIST"
)

_DRIVER = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuInit(unsigned flags) { return CARD ? FAILURE : 100; }
int cuDeviceGetCount(int* count) {
    const char* chosen = COUNT > 1 ? getenv("CUDA_VISIBLE_DEVICES") : 0;
    for (*count = chosen ? 1 : COUNT; chosen && *chosen; ++chosen) *count += *chosen == ',';
    return 0;
}
int cuDeviceGet(int* device, int index) { *device = index; return 0; }
int cuDeviceGetName(char* name, int size, int device) { strncpy(name, "Stand-in GPU", size); return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) {
    *value = which == 75 ? CARD / 10 : CARD % 10;
    return 0;
}
"""


def prints(expression, declarations=""):
    """A program that prints one integer."""
    return f'#include <cstdio>\n{declarations}\nint main() {{ std::printf("%d\\n", {expression}); }}\n'


def needs(*things):
    """Skips without these programs or files. CI sets MCPY_TEST_STRICT, and then the test runs and fails."""
    missing = [name for name in things if not shutil.which(name) and not os.path.exists(name)]
    skip = bool(missing) and not os.environ.get("MCPY_TEST_STRICT")
    return pytest.mark.skipif(skip, reason=f"{', '.join(missing)} is not installed")


def _skip_without_nvcc(said):
    """Many tests compile a kernel on the way. The `cuda` extra brings nvcc, and CI insists on it."""
    if "tool-missing" in said and "nvcc" in said and not os.environ.get("MCPY_TEST_STRICT"):
        pytest.skip("nvcc is not installed")


CCACHE = needs("ccache")
FORTRAN = needs("gfortran")
HIP = needs("hipcc")
MPI = needs("mpicc", "mpiexec")
MODULES = needs("clang++-19", "clang-scan-deps-19", "/usr/lib/llvm-19/lib/libc++.modules.json")
OPENMP = needs("clang++-19", "/usr/lib/llvm-19/lib/libomptarget.so")
VULKAN = needs("glslc", "/usr/include/vulkan/vulkan.h", "/usr/share/vulkan/icd.d")
OPENCL = needs("clang", "/usr/include/CL/cl.h", "/etc/OpenCL/vendors")
SPIRV = b"\x03\x02\x23\x07"


class Card(NamedTuple):
    """What to build for, so that kernels must run if this machine has an NVIDIA card."""

    present: bool
    arch: str

    @property
    def accel(self):
        return ("--accel", f"cuda+{self.arch}")


class Project:
    def __init__(self, root, scratch):
        self.root, self.scratch = root, scratch
        root.mkdir(parents=True, exist_ok=True)
        self.env = {name: value for name, value in os.environ.items() if not _SCRUBBED.fullmatch(name)}
        self.env["MCPY_HOME"] = str(scratch / "home")
        self.env.update(XDG_CONFIG_HOME=str(scratch / "config"), MCPY_LAUNCHER="none")

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).lstrip("\n"))
            if path.read_text().startswith("#!"):
                path.chmod(0o755)
        return self

    def copy_example(self, name):
        ignored = shutil.ignore_patterns("target", "compile_commands.json")
        shutil.copytree(EXAMPLES / name, self.root, ignore=ignored, dirs_exist_ok=True)
        return self

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def backdate(self, name):
        os.utime(self.root / name, (1e9, 1e9))

    def start(self, *words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([MCPY, *words], **{"cwd": self.root, "env": self.env, **pipes, **options})

    def start_interruptible(self, *words, **options):
        """Tests that were started in the background have inherited an ignored SIGINT, which mcpy respects."""
        return self.start(*words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options)

    def mcpy(self, *words, status=0, **options):
        process = self.start(*words, **options)
        out, err = process.communicate(timeout=900)
        if process.returncode != status:
            _skip_without_nvcc(out + err)
        assert process.returncode == status, out + err
        assert "Traceback" not in out + err
        return subprocess.CompletedProcess(words, status, out, err)

    def mcpy_with_small_files(self, limit, *words, **options):
        """Run mcpy under a limit on the size of files, which fails writes as a full disk does."""

        def limited():
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        # Python 3.11 would cache a module's bytecode cut short at the limit, and every later run would crash.
        env = {**self.env, "PYTHONDONTWRITEBYTECODE": "1"}
        return self.mcpy(*words, env=env, preexec_fn=limited, **options)

    def json(self, verb, *words, status=0):
        answer = json.loads(self.mcpy(verb, "--format", "json", *words, status=status).stdout)
        assert answer["ok"] == (status == 0)
        return answer

    def build(self, *words):
        return self.json("build", *words)

    def run(self, *words):
        return self.mcpy("run", *words).stdout.strip()

    def ran(self, *words):
        """What a build runs, as its progress lines name it."""
        return sorted(re.findall(r"^\[\d+/\d+\] (.*)$", self.mcpy("build", *words).stderr, re.MULTILINE))

    def artifact(self, target, *words):
        (path,) = [
            artifact["path"] for artifact in self.build(*words)["artifacts"] if artifact["target"] == target
        ]
        return Path(path)

    def commands(self, label, *words):
        actions = self.json("plan", *words)["actions"]
        return [action["command"] for action in actions if action["label"].startswith(label)]

    def refused(self, code, *words, verb="build", status=1):
        """The message of the refusal."""
        diagnostics = self.json(verb, *words, status=status)["diagnostics"]
        errors = [diagnostic for diagnostic in diagnostics if diagnostic["severity"] == "error"]
        if code != "tool-missing":
            _skip_without_nvcc(str(errors))
        assert [error["code"] for error in errors] == [code], errors
        return errors[0]["message"]

    def refused_in_process(self, code, *words):
        """Return the message with which `plan` refuses, without the cost of starting mcpy."""
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Error) as raised:
            patch.chdir(self.root)
            patch.setattr(os, "environ", dict(self.env))
            # The reaper would take over this process's signals.
            patch.setattr(reaper, "attach", lambda: None)
            commands.dispatch(["plan", "--quiet", *words], [], Terminal())
        assert raised.value.code == code, raised.value.diagnostic()
        return raised.value.diagnostic()["message"]

    def warnings(self, *words, verb="build"):
        diagnostics = self.json(verb, *words)["diagnostics"]
        return {
            diagnostic["code"]: diagnostic["message"]
            for diagnostic in diagnostics
            if diagnostic["severity"] == "warning"
        }

    def objects(self):
        return sorted(path.name for path in self.root.glob("target/**/*.o"))

    def pretend_driver(self, version, card=0, failure="0", count=1):
        """Six functions stand in for a driver and its card. With no card, `cuInit` fails."""
        directory = self.scratch / "driver"
        directory.mkdir(exist_ok=True)
        flags = [f"-DVERSION={version}", f"-DCARD={card}", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
        flags.append(f"-DCOUNT={count}")
        command = ["cc", *flags, f"-DFAILURE={failure}", "-x", "c", "-", "-o", directory / "libcuda.so.1"]
        subprocess.run(command, input=_DRIVER, text=True, check=True)
        self.env["LD_LIBRARY_PATH"] = str(directory)


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout.strip()


def symbols(path):
    """The names that a file defines."""
    return output("nm", "--defined-only", "--demangle", path)


def members(archive):
    return sorted(output("ar", "t", archive).split("\n"))


def amd_code(path):
    """The architectures of the code objects in a built file."""
    return {
        name.decode() for name in re.findall(rb"hipv4-amdgcn-amd-amdhsa--(gfx[0-9a-f]+)", path.read_bytes())
    }


def device_code(path, section=".nv_fatbin"):
    """The CUDA architectures in one section of a built file, or in all of it."""
    data = path.read_bytes()
    if section:
        dump = Path(f"{path}.section")
        output("objcopy", "-O", "binary", f"--only-section={section}", path, dump)
        data = dump.read_bytes()
        dump.unlink()
    return {arch for arch, _ in fat_binary_images(data)}


def fat_binary_images(data):
    """The architecture and the bytes of each image in these fat binaries."""
    start = 0
    while (start := data.find(b"\x50\xed\x55\xba\x01\x00\x10\x00", start)) >= 0:
        header, size = struct.unpack_from("<HQ", data, start + 6)
        entry, start = start + header, start + header + size
        while entry < start:
            kind, _, head, payload = struct.unpack_from("<HHIQ", data, entry)
            (arch,), (flags,) = (
                struct.unpack_from("<I", data, entry + 28),
                struct.unpack_from("<Q", data, entry + 40),
            )
            suffix = "a" * (flags >> 20 & 1) + "f" * (flags >> 21 & 1)
            entry += head + payload
            yield {1: "compute", 2: "sm", 8: "lto"}[kind] + f"_{arch}{suffix}", data[entry - payload : entry]
