"""A HIP compile runs as clang's steps, and reuses the device's. Objects are compared with plain clang's."""

import pytest
from harness import HIP, PACKAGE
from plain import build_and_compare, record_step_seconds

pytestmark = [pytest.mark.slow, HIP]

SOURCE = """#include <hip/hip_runtime.h>
{more}
__global__ void work(float* out) {{
    float sum = *out;
    asm volatile("s_nop 0");
#pragma unroll
    for (int i = 0; i < 4; ++i) sum = sinf(sum + out[i]) * {kernel};
    *out = sum;
}}
int launch(float* out) {{ work<<<1, 1>>>(out); return {host}; }}
"""


def reused(project, *words, more="", kernel=2, host=1):
    project.write({"mcpy.toml": PACKAGE, "src/k.hip": SOURCE.format(more=more, kernel=kernel, host=host)})
    record_step_seconds(project, 1000)
    return build_and_compare(project, "hip src/k.hip", *words)


def test_the_device_compile_is_reused_until_its_code_changes(project):
    words = ("--accel", "hip+gfx90a")
    assert reused(project, *words) == []
    # The first edit works out the key.
    assert reused(project, *words, host=2) == []
    assert reused(project, *words, host=3, more="int unused();\n") == ["device compile for gfx90a"]
    assert reused(project, "--release", "--accel", "hip+{gfx90a,gfx1030}", "-j2", kernel=3) == []


def test_device_code_whose_assembly_reads_a_file_is_never_reused(project):
    more = '__global__ void reads() { asm volatile(".include \\"src/nop.inc\\""); }'
    for number in range(3):
        project.write({"src/nop.inc": f"s_nop {number}\n"})
        assert reused(project, "--accel", "hip+gfx90a", more=more, host=number) == []
