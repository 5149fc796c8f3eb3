"""nvcc runs as its steps, and reuses those that it can. Every object is compared with plain nvcc's."""

import json
import os

import pytest
from harness import CCACHE, PACKAGE, SM80
from plain import build_and_compare, record_step_seconds, reused_steps, run_plainly

pytestmark = pytest.mark.slow

SOURCE = """#include "shared.h"
__device__ float scale = {scale};
template <int N> __global__ void work(float* {restrict} out, const long* __restrict__ wide) {{
    float sum = *out + int(wide[threadIdx.x]);
#pragma unroll
    for (int i = 0; i < {rounds}; ++i) sum = sinf(sum + out[i * N]) * scale + kStep;
    *out = sum + {kernel};
}}
int launch(float* out) {{ work<2><<<1, 1>>>(out, nullptr); return {host}; }}
"""
HEADER = "constexpr float kStep = {step};\n{more}\n"
FIRST = {"rounds": 4, "scale": 2, "restrict": "", "kernel": 1, "host": 1, "step": 1, "more": ""}
DEVICE = ["cicc for compute_80", "ptxas for sm_80"]


def written(project, build="", **changes):
    values = FIRST | changes
    files = {"src/k.cu": SOURCE.format(**values), "src/shared.h": HEADER.format(**values)}
    return project.write({"mcpy.toml": f"{PACKAGE}[build]\n{build}", **files})


def reused(project, *words):
    record_step_seconds(project, 1000)
    return build_and_compare(project, "cuda src/k.cu", *words)


def keyed(project, build, *words, **changes):
    """Build twice, so that the steps have keys even if the first build found them too quick."""
    written(project, build, **changes | {"host": 9}).build(*words)
    record_step_seconds(project, 1000)
    written(project, build, **changes).build(*words)
    record_step_seconds(project, 1000)


@pytest.mark.parametrize(
    ("launcher", "build", "words"),
    [
        (
            "none",
            'warnings = "error"\ncuda.flags = ["--use_fast_math", "--extended-lambda"]',
            (*SM80, "--release"),
        ),
        ("none", "cuda.rdc = true", ("--accel", "cuda+sm_80 ptx>=80")),
        pytest.param("ccache", "", (*SM80, "--release"), marks=CCACHE),
        ("none", "", (*SM80, "--release", "--toolkit", "cuda=12.9")),
        pytest.param("none", "", (*SM80, "--release", "--toolkit", "cuda=13.5"), marks=pytest.mark.large),
    ],
)
def test_each_half_is_reused_until_it_changes(pinning, farm, launcher, build, words):
    pinning.env["MCPY_LAUNCHER"] = launcher
    keyed(pinning, build, *words)
    assert reused(written(pinning, build, more="int unused(); enum { kNew };", host=2), *words) == DEVICE
    kernel_edit = written(pinning, build, more="int unused(); enum { kNew };", host=2, kernel="out[7] * sum")
    # Debug information has the size of the device code.
    assert reused(kernel_edit, *words) == ["host compile"] * ("--release" in words)


def test_nvccs_warning_about_an_old_architecture_still_shows(pinning):
    words = ("--accel", "cuda+sm_70", "--toolkit", "cuda=12.9")
    keyed(pinning, "", *words)
    assert "Support for offline compilation" in written(pinning, host=2).mcpy("build", *words).stderr
    assert reused(written(pinning, host=3), *words) == ["cicc for compute_70", "ptxas for sm_70"]


def test_device_code_that_only_moves_is_reused_unless_it_asks_for_its_line(project):
    words, moved = (*SM80, "--release"), "int unused();" + "\n" * 12
    helper = "__device__ inline float offset() {{ return {}; }}\n"
    keyed(project, "", *words, more=helper.format(1), kernel="offset()")
    assert reused(written(project, more=moved + helper.format(1), kernel="offset()"), *words) == DEVICE
    asks = helper.format("__builtin_LINE()")
    reused(written(project, more=moved + asks, kernel="offset()"), *words)
    assert not {*DEVICE} & {*reused(written(project, more=moved * 2 + asks, kernel="offset()"), *words)}


def test_the_host_compilers_warnings_are_nvccs_although_steps_are_reused(project):
    words, build = (*SM80, "--release"), 'warnings = "all"'
    compares = "inline bool less(int a, unsigned b) { return a < b; }"
    keyed(project, build, *words, more=f"#pragma GCC system_header\n{compares}")
    assert "sign-compare" in written(project, build, more=compares).mcpy("build", *words).stderr

    old = "struct [[deprecated]] Old { int a; };\n__global__ void takes(Old old) {}"
    # Only the host compiler is to warn, and it does so in the kernel's stub too.
    keyed(project, build := 'cuda.flags = ["--diag-suppress=1444,1215"]', *words, more=old)
    said = written(project, build, more=old, host=2).mcpy("build", *words).stderr
    assert reused_steps(project, *words) == DEVICE
    expected = run_plainly(project, project.commands("cuda src/k.cu", *words)[0])[1]
    assert "deprecated" in expected and expected in said


def test_a_probe_runs_only_while_the_recorded_times_say_that_it_repays(project):
    keyed(project, "", *SM80)
    record_step_seconds(project, 1)
    assert build_and_compare(written(project, host=2), "cuda src/k.cu", *SM80) == ["ptxas for sm_80"]
    assert reused(written(project, host=3), *SM80) == DEVICE


def test_a_wrong_guess_of_the_module_id_is_thrown_away(project):
    """The ID has the name of the first function, and gets into the names in an anonymous namespace."""
    for first in ("one", "two"):
        more = f"int {first}() {{ return 1; }}\nnamespace {{ __device__ float hidden; }}"
        reused(written(project, more=more, kernel="hidden"), *SM80, "-j2")


@pytest.mark.parametrize("host", ["clang++", "g++ -flto"])
def test_a_host_compile_that_cannot_be_split_stays_whole(project, host):
    project.env["CXX"], *flags = host.split()
    build = f"cuda.host_flags = {json.dumps(flags)}"
    keyed(project, build, *SM80, "--release")
    written(project, build, kernel=2).build(*SM80, "--release")
    assert reused_steps(project, *SM80, "--release") == []
    if not flags:  # gcc's LTO objects have random names in them.
        assert reused(written(project, build, kernel=2, host=2), *SM80, "--release") == DEVICE


def test_paths_in_debug_information_are_renamed_once(project):
    reused(written(project, 'cuda.host_flags = ["-ffile-prefix-map=src=src/renamed"]'), *SM80)


def overlap(project, *words):
    """Edit the kernel and build. Return whether any two steps ran at the same time."""
    project.edit("src/k.cu", "*out = sum + ", "*out = sum + 1")
    with open(project.json("build", "--timings", *SM80, *words)["timings"]["trace"]) as trace:
        events = [event for event in json.load(trace)["traceEvents"] if event.get("cat") == "step"]
    assert {"cudafe++", "cicc for compute_80"} <= {event["name"] for event in events}
    phases = "".join(event["ph"] for event in sorted(events, key=lambda event: event["ts"]))
    return "bb" in phases


def test_steps_run_side_by_side_only_within_the_limit_on_jobs(project):
    project.write(
        {"mcpy.toml": PACKAGE, "src/k.cu": "__global__ void k(int* out, int sum) { *out = sum + 1; }"}
    )
    project.build(*SM80)
    assert overlap(project, "-j2")
    assert not overlap(project, "-j1")

    os.mkfifo(pipe := project.scratch / "tokens")
    project.env["MAKEFLAGS"] = f"-j2 --jobserver-auth=fifo:{pipe}"
    with open(pipe, "r+b", buffering=0) as tokens:
        assert not overlap(project, "-j2")
        tokens.write(b"+")
        assert overlap(project, "-j2")
        os.set_blocking(tokens.fileno(), False)
        assert tokens.read(9) == b"+"


def test_timings_name_a_header_that_only_host_code_needs(project):
    def hints(include):
        project.write({"mcpy.toml": PACKAGE, "src/k.cu": f"{include}\n__global__ void k() {{}}"})
        return [row["name"] for row in project.json("build", "--timings", *SM80)["timings"]["host_headers"]]

    assert hints("") == []
    many = "".join(
        f"inline int host{n}(int a) {{ return a * {n} + a / 3 + (a << 2); }}\n" for n in range(60000)
    )
    (project.scratch / "outside").mkdir()
    (project.scratch / "outside/host.h").write_text(many)
    project.env["CPLUS_INCLUDE_PATH"] = str(project.scratch / "outside")
    (hint,) = hints("#include <host.h>")
    assert hint.startswith("cuda src/k.cu") and hint.endswith("outside/host.h")


def test_a_new_architecture_compiles_only_its_own_code(project):
    # The optimiser takes many times as long over this kernel as the front end, so one build is enough.
    written(project, rounds=250).build(*SM80, "--release")
    assert reused(project, "--accel", "cuda+sm_80+sm_90", "--release", "-j2") == DEVICE
    assert (
        "reused cicc for compute_80, ptxas for sm_80"
        in project.mcpy("why", "--accel", "cuda+sm_80+sm_90", "--release").stdout
    )


def test_warnings_and_errors_show_although_the_kernels_are_unchanged(project):
    keyed(project, 'cuda.flags = ["-Xptxas=-v"]', *SM80)
    unused = "inline __device__ void idle() { int never_read; }"
    said = written(project, 'cuda.flags = ["-Xptxas=-v"]', more=unused).mcpy("build", *SM80).stderr
    assert "never_read" in said and "registers" in said
    assert [row["steps"] for row in project.json("why", *SM80)["reused_steps"]] == [DEVICE]
    broken = '#ifdef __CUDA_ARCH__\nstatic_assert(false, "on the device");\n#endif'
    written(project, 'cuda.flags = ["-Xptxas=-v"]', more=broken)
    assert "on the device" in project.refused("build-failed", *SM80)
    assert [
        path.name for path in project.root.glob("target/[!.]*/obj/**/k.cu.o.*") if path.suffix != ".d"
    ] == []


@pytest.mark.parametrize("flag", ["-lineinfo", "-Xptxas=--dont-merge-basicblocks"])
def test_a_step_with_a_flag_that_is_not_known_to_be_safe_runs_again(project, flag):
    keyed(project, f'cuda.flags = ["{flag}"]', *SM80)
    written(project, f'cuda.flags = ["{flag}"]', host=2).build(*SM80)
    steps = [row["steps"] for row in project.json("why", *SM80)["reused_steps"]]
    assert steps == ([] if flag == "-lineinfo" else [DEVICE[:1]])


def test_unoptimised_device_code_is_what_nvcc_gives(project):
    for kernel in (1, 2):
        steps = reused(written(project, 'cuda.flags = ["-Xcicc=-O0"]', kernel=kernel), *SM80)
        assert not {*DEVICE} & {*steps}
