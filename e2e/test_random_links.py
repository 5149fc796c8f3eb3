"""In seeded random graphs of targets, every kernel is registered, and has machine code for the architecture.

Each step changes some targets of the graph, and builds it. MCPY_LINK_STEPS and MCPY_LINK_SEED make a longer
or a different run, and MCPY_LINK_FLAGS adds flags such as `--toolkit cuda=12.9` to each build.
"""

import json
import os
import random
import re
import shlex
import shutil
from dataclasses import dataclass
from typing import NamedTuple

import pytest
from harness import HIP, PACKAGE, output
from registrations import StandIn

STEPS = int(os.environ.get("MCPY_LINK_STEPS", "2"))
FLAGS = shlex.split(os.environ.get("MCPY_LINK_FLAGS", ""))
LIBRARIES = ("ant", "bee", "cat", "dog", "eel")
# Archives with relocatable code, from another project: one has no device link, and the other has.
FOREIGN = {"open": "lib", "closed": "sealed"}
KINDS = {"lib": "lib", "sealed": "lib", "whole": "lib", "shared": "shared", "module": "module", "bin": "bin"}
LLVM = "/usr/lib/llvm-19/bin"
API = 'extern "C" __attribute__((visibility("default")))'


class Backend(NamedTuple):
    name: str
    arch: str
    extension: str
    header: str
    codes: tuple[str, ...]


CUDA = Backend("cuda", "sm_80", "cu", "cuda_runtime.h", ("host", "plain", "rdc", "rdc", "rdc", "lto"))
AMD = Backend("hip", "gfx90a", "hip", "hip/hip_runtime.h", ("host", "plain", "rdc", "rdc", "rdc"))


@dataclass
class Node:
    kind: str
    code: str = "rdc"
    # Each with whether it is public.
    deps: tuple[tuple[str, bool], ...] = ()
    hidden: bool = False
    # The archive whose device function its kernel calls, if that is possible.
    callee: str = ""

    @property
    def is_archive(self):
        return KINDS[self.kind] == "lib"

    @property
    def is_relocatable(self):
        return self.code in ("rdc", "lto")


def device_source(backend, name, callee):
    """Its kernel reads its own variable and the callee's. Each is set through its own file's function."""
    theirs = f"__device__ int {callee}_value();\n{API} void set_{callee}();" if callee else ""
    added = f" + {callee}_value()" if callee else ""
    return f"""
        #include <{backend.header}>
        {theirs}
        __device__ int {name}_setting;
        __device__ int {name}_value() {{ return {name}_setting; }}
        __global__ void {name}_kernel(int* out) {{ *out = {name}_value(){added}; }}
        {API} void set_{name}() {{ (void){backend.name}MemcpyToSymbol({name}_setting, "one", 4); }}
        {API} void launch_{name}() {{
            set_{name}();
            {f"set_{callee}();" if callee else ""}
            {name}_kernel<<<1, 1>>>(nullptr);
        }}
    """


def host_source(name, calls):
    declarations = "".join(f"{API} void {call}();\n" for call in calls)
    return f"{declarations}{API} void run_{name}() {{ {' '.join(f'{call}();' for call in calls)} }}\n"


MAIN = """
    #include <dlfcn.h>
    extern "C" void run_app();
    int main(int count, char** words) {
        run_app();
        for (int index = 1; index < count; index += 2)
            ((void (*)())dlsym(dlopen(words[index], RTLD_NOW), words[index + 1]))();
    }
"""


class Graph:
    def __init__(self, project, backend, nodes):
        self.project, self.backend, self.nodes = project, backend, nodes

    def linked(self, name):
        return [(dep, public) for dep, public in self.nodes[name].deps if self.nodes[dep].kind != "module"]

    def below(self, name):
        return {each for dep, _ in self.linked(name) for each in (dep, *self.below(dep))}

    def kind(self, name):
        """A whole archive inside a sealed one is refused, and so it is an ordinary one there."""
        sealed = [each for each, node in self.nodes.items() if node.kind == "sealed"]
        is_inside = any(name in self.below(each) for each in sealed)
        return "lib" if self.nodes[name].kind == "whole" and is_inside else self.nodes[name].kind

    def callee(self, name):
        node, callee = self.nodes[name], self.nodes.get(self.nodes[name].callee)
        is_possible = callee and callee.is_archive and callee.is_relocatable and node.is_relocatable
        return node.callee if is_possible and node.callee != "closed" else ""

    def launches(self, name):
        own = [] if self.nodes[name].code == "host" else [f"{name}_kernel"]
        return own + [kernel for dep, _ in self.linked(name) for kernel in self.launches(dep)]

    def write(self, names, manifest):
        backend, files = self.backend, {"main.cpp": MAIN}
        for name in names:
            node, kind, linked = self.nodes[name], self.kind(name), self.linked(name)
            calls = [f"launch_{name}"] * (node.code != "host") + [f"run_{dep}" for dep, _ in linked]
            own = {f"{name}.cpp": host_source(name, calls)}
            if node.code != "host":
                own[f"{name}.{backend.extension}"] = device_source(backend, name, self.callee(name))
            keys = {
                "kind": KINDS[kind],
                "sources": [*own, *["main.cpp"] * (kind == "bin")],
                "deps": [dep for dep, public in linked if not public],
                "public.deps": [dep for dep, public in linked if public],
                "visibility": "hidden" if node.hidden else "default",
                f"{backend.name}.rdc": node.is_relocatable,
                **({"cuda.lto": node.code == "lto"} if backend is CUDA else {}),
                **({f"{backend.name}.sealed": True} if kind == "sealed" else {}),
                **({"whole_archive": True} if kind == "whole" else {}),
            }
            manifest += f"[targets.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
            files |= own
        self.project.write({"mcpy.toml": manifest, **files})
        return manifest


def random_node(choose, backend, name):
    earlier = [*FOREIGN, *LIBRARIES[: LIBRARIES.index(name) if name in LIBRARIES else None]]
    deps = choose.sample(earlier, choose.randint(2, 4) if name == "app" else choose.randint(0, 2))
    kinds = ["lib", "lib", "lib", "sealed", "whole", "shared", "shared", "shared", "module"]
    return Node(
        kind="bin" if name == "app" else choose.choice(kinds),
        code=choose.choice(backend.codes),
        deps=tuple((dep, choose.random() < 0.5) for dep in deps),
        hidden=choose.random() < 0.25,
        callee=choose.choice([*deps, ""]),
    )


def vendor(project, backend, accel):
    """Builds the foreign archives, and returns the lines that depend on them."""
    graph = Graph(project, backend, {name: Node(kind) for name, kind in FOREIGN.items()})
    # Whatever is linked into a shared library is position-independent.
    graph.write(FOREIGN, '[package]\nname = "vendor"\n[targets.pic]\nkind = "shared"\nsources = []\n'
                f"deps = {list(FOREIGN)}\n")  # fmt: skip
    for name in FOREIGN:
        (project.root / name / "lib").mkdir(parents=True)
        shutil.copy(project.artifact(name, *accel), project.root / name / "lib")
    lines = "".join(f'{name} = {{ prebuilt = "{name}" }}\n' for name in FOREIGN)
    return f'[dependencies]\n{lines}[build]\ndeps = ["{backend.name}:runtime"]\n'


def check(graph, stand_in, files):
    modules = [name for name, node in graph.nodes.items() if node.kind == "module"]
    words = [word for name in modules for word in (files[name], f"run_{name}")]
    record = stand_in.run(files["app"], graph.backend.arch, *words)
    assert record.names("launch") == [kernel for name in ("app", *modules) for kernel in graph.launches(name)]

    variables = []
    for call in record.calls:
        if call.kind == "set":
            variables.append(call)
        elif call.kind == "launch":
            assert {variable.image for variable in variables} == {call.image}, (
                "it reads another copy of a variable"
            )
            variables.clear()

    loaded = {"app", *modules}.union(*map(graph.below, ("app", *modules)))
    for name in (name for name in loaded if not graph.nodes[name].is_archive):
        held = set(re.findall(r"_Z\d+[a-z]+_kernelPi\b", output("nm", "--defined-only", files[name])))
        path = os.path.realpath(files[name])
        assert {call.name for call in record.calls if call.kind == "kernel" and call.file == path} == held
    return len(record.names("launch"))


@pytest.mark.parametrize("backend", [CUDA, pytest.param(AMD, marks=HIP)], ids=["cuda", "hip"])
def test_every_kernel_is_registered(pinning, backend):
    project, choose = pinning, random.Random(int(os.environ.get("MCPY_LINK_SEED", "1")))
    accel = ("--accel", f"{backend.name}+{backend.arch}", *FLAGS)
    head = PACKAGE + vendor(project, backend, accel)
    graph = Graph(project, backend, {name: Node(kind) for name, kind in FOREIGN.items()})
    linkers = ["-fuse-ld=bfd"] * 2 + ["-fuse-ld=gold"] * bool(shutil.which("ld.gold"))
    linkers += [f"-fuse-ld=lld -B{LLVM}"] * os.path.exists(f"{LLVM}/ld.lld")
    names, launches = [*LIBRARIES, "app"], 0
    for step in range(STEPS):
        for name in choose.sample(names, 2) if step else names:
            graph.nodes[name] = random_node(choose, backend, name)
        is_shared = backend is AMD or choose.random() < 0.25
        stand_in = StandIn(project, shared=is_shared)
        ldflags = [choose.choice(linkers)]
        ldflags += [flag for flag in ("-Wl,--gc-sections", "-Wl,--as-needed") if choose.random() < 0.3]
        project.env["LDFLAGS"] += " " + " ".join(ldflags)
        print(f"Step {step}, with {ldflags} and a {'shared' if is_shared else 'static'} runtime:")
        print(graph.write(names, head))
        files = {artifact["target"]: artifact["path"] for artifact in project.build(*accel)["artifacts"]}
        launches += check(graph, stand_in, files)
    print(f"{STEPS} graphs, {launches} launches")
    assert launches
