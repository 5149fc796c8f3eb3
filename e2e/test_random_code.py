"""Seeded edits of kernels, host code and shared headers give the objects that the plain compilers give."""

import shutil
from collections import Counter

import pytest
from editing import STEPS, seeded
from harness import PACKAGE
from plain import record_step_seconds, reused_steps, run_plainly

FILES = {
    "src/shared.h": """#pragma once
{includes}
{declaration}{header_gap}
struct Row {{ {fields} }};
constexpr float kStep = {step};
#ifdef __CUDACC__
static __device__ {inlining} float helper(const Row* row) {{ {helper} }}
#endif
inline int on_host(int n) {{ return n * {host_factor}; }}
""",
    "src/k.cu": """#include <cassert>
#include <cstdio>
#include "shared.h"
{first}{source_gap}
{variable}
template <int N> __global__ {bounds} void work(float* {restrict} out, const Row* {restrict} rows) {{
    float sum = helper(rows + threadIdx.x);
#pragma unroll
    for (int i = 0; i < 6; ++i) sum = sinf(sum + out[i * N]) * scale + kStep;
    {kernel}
    *out = sum;
}}
__global__ void plain(int* {restrict} out) {{ *out = {plain}; }}
int launch(float* out) {{ work<2><<<1, 1>>>(out, nullptr); return on_host({host}); }}
""",
    "src/host.cpp": """#include "shared.h"
#include <vector>
int total(std::vector<Row>& rows) {{ {cpp} return on_host(rows.size()); }}
""",
}
PARTS = {
    "includes": ("#include <string>", "#include <cassert>\n#include <string>", "#include <cmath>", ""),
    "declaration": ("", "int unused();", "enum { kNew };", "inline int idle(int n) { return n + 1; }"),
    "header_gap": ("", "\n", "\n" * 12),
    "source_gap": ("", "\n", "\n" * 12),
    "fields": ("float value;", "float value; int more;", "char tag; float value;"),
    "step": (1, 2),
    "inlining": ("", "__noinline__"),
    "helper": (
        "return row->value;",
        "return row->value + __LINE__;",
        "return row->value + __builtin_LINE();",
        'float v = row->value; asm("mov.f32 %0, %0;" : "+f"(v)); return v;',
    ),
    "host_factor": (1, 3),
    "first": ("", "int first() { return 1; }", "static int hidden = 3; int* get() { return &hidden; }"),
    "variable": (
        "__device__ float scale = 2;",
        "__constant__ float scale = 3;",
        "__managed__ float scale;",
        "namespace { __device__ float scale; } float* place() { return &scale; }",
    ),
    "bounds": ("", "__launch_bounds__(128)"),
    "restrict": ("", "__restrict__"),
    "kernel": (
        "",
        "assert(sum > 0);",
        'printf("%f", sum);',
        "__shared__ float tile[32]; tile[threadIdx.x] = sum; __syncthreads(); sum = tile[1];",
        "sum = [=](float x) { return x * sum; }(out[3]);",
    ),
    "plain": (1, 2, "out[1] + sizeof(Row)"),
    "host": (1, 2, "__LINE__", "__builtin_LINE()", "[out] { return int(*out); }()"),
    "cpp": ("", "rows.resize(3);", "rows.push_back(Row());", "static int calls; rows.reserve(++calls);"),
    "build": ("", "", "cuda.rdc = true", 'cuda.flags = ["--extended-lambda"]\nwarnings = "all"'),
    "accel": (*["cuda+sm_80"] * 4, "cuda+sm_80 ptx>=80", "cuda+sm_80+sm_90"),
    "profile": ("dev", "release", "release"),
    "launcher": ("none", "none", "" if shutil.which("ccache") else "none"),
}
# These edits leave one half of the `.cu` file as it was.
OFTEN = ["kernel", "plain", "declaration", "header_gap", "source_gap", "host", "host_factor", "cpp"]


@pytest.mark.slow
def test_random_edits_give_the_plain_compilers_objects(project, farm):
    random, reused = seeded(3), Counter()
    parts = {name: choices[0] for name, choices in PARTS.items()}
    # Each configuration's commands, and the plain compiler's objects by all that goes into them.
    commands, plain = {}, {}

    def build_and_compare():
        files = {name: text.format(**parts) for name, text in FILES.items()}
        for name, text in {**files, "mcpy.toml": f"{PACKAGE}[build]\n{parts['build']}"}.items():
            if not (project.root / name).exists() or (project.root / name).read_text() != text:
                project.write({name: text})
        project.env["MCPY_LAUNCHER"] = parts["launcher"]
        record_step_seconds(project, 1000)
        words = ("--accel", parts["accel"], "--profile", parts["profile"])
        reused.update(reused_steps(project, *words) if project.build(*words)["compiled"] else ())
        if (config := (parts["build"], *words)) not in commands:
            commands[config] = project.commands(("cuda ", "cc "), *words)
        for command in commands[config]:
            (source,) = FILES.keys() & command
            if (key := (*command, files[source], files["src/shared.h"])) not in plain:
                plain[key] = run_plainly(project, command)[0]
            assert (project.root / command[command.index("-o") + 1]).read_bytes() == plain[key], (
                source,
                parts,
            )

    for _ in range(STEPS):
        for name in random.choices([*PARTS, *OFTEN * 3], k=random.choice([1, 1, 2])):
            parts[name] = random.choice(
                [choice for choice in PARTS[name] if choice != parts[name]] or [parts[name]]
            )
        build_and_compare()
    print(dict(reused))
    assert reused
