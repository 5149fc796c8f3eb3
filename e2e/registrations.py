"""What a program hands to the runtime of CUDA or HIP, as a stand-in for that runtime records it."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import fat_binary_images, output

_SOURCE = Path(__file__).with_name("stand_in_runtime.c")
_PREFIXES = {"BOTH": ("cuda", "hip"), "INTERNAL": ("__cuda", "__hip")}


class Call(NamedTuple):
    # `kernel` and `variable` register one; `launch` and `set` use one. Any other is a fault.
    kind: str
    name: str
    image: str
    # The program or shared library that holds the image.
    file: str


class Record(NamedTuple):
    printed: str
    calls: list[Call]

    def names(self, kind):
        """As the source spells them."""
        symbols = [call.name for call in self.calls if call.kind == kind]
        demangled = output("c++filt", "--no-params", input="\n".join(symbols))
        return [re.sub(r".*(::|__)|<.*", "", name) for name in demangled.splitlines()]


class StandIn:
    """Puts the stand-in into each link that the project's environment reaches."""

    def __init__(self, project, *, shared=False):
        """Each file has a runtime of its own, as with CUDA's static one, unless it is `shared`."""
        self.project, self.directory = project, project.scratch / "record"
        made = project.scratch / ("libstand-in.so" if shared else "stand-in.o")
        output(
            "cc", "-fPIC", *(["-shared"] if shared else ["-c", "-fvisibility=hidden"]), _SOURCE, "-o", made
        )
        defined = re.findall(r"(?m)^(BOTH|INTERNAL)\([^,]+, (\w+)", _SOURCE.read_text())
        wraps = [f"--wrap={prefix}{name}" for macro, name in defined for prefix in _PREFIXES[macro]]
        # It comes before foreign archives, which may be all that needs it.
        always = f"-Wl,--push-state,--no-as-needed,{made},--pop-state"
        self.flags = [always if shared else str(made), ",".join(["-Wl", *wraps])]
        project.env["LDFLAGS"] = " ".join(self.flags)

    def run(self, program, arch, *arguments, status=0):
        """Fails unless all that it uses is registered, and each kernel has machine code for `arch`."""
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir()
        (self.directory / "calls").touch()
        env = {**self.project.env, "RECORD": str(self.directory), "CUDA_VISIBLE_DEVICES": "-1"}
        done = subprocess.run([program, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == status, done
        calls = [Call(*line.split("\t")) for line in (self.directory / "calls").read_text().splitlines()]
        assert [call for call in calls if call.kind not in ("kernel", "variable", "launch", "set")] == []
        for call in (call for call in calls if call.kind == "kernel"):
            assert _has_machine_code((self.directory / call.image).read_bytes(), arch, call.name), call
        return Record(done.stdout.strip(), [c._replace(file=os.path.realpath(c.file)) for c in calls])


def _has_machine_code(container, arch, kernel):
    if arch.startswith("sm_"):
        images, symbol = fat_binary_images(container), f".text.{kernel}\0"
    else:
        images, symbol = _bundled_images(container), f"{kernel}.kd\0"
    return any(name == arch and symbol.encode() in image for name, image in images)


def _bundled_images(bundle):
    place = 32
    for _ in range(struct.unpack_from("<Q", bundle, 24)[0]):
        start, size, length = struct.unpack_from("<QQQ", bundle, place)
        place += 24 + length
        yield bundle[place - length : place].decode().rpartition("--")[2], bundle[start : start + size]
