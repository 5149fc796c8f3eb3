import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code, needs, output, prints


@pytest.fixture
def kernel(project):
    return project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/k.cu": KERNEL})


def driver_version(project):
    """As the driver would spell the toolkit's own version."""
    major, minor = project.json("doctor", "--no-accel")["facts"]["cuda.toolkit"].split(".")
    return int(major) * 1000 + int(minor) * 10


@pytest.mark.slow
def test_a_header_that_only_the_device_pass_includes_is_tracked(kernel):
    source = '#define VALUE 1\n#ifdef __CUDA_ARCH__\n#include "device.h"\n#endif\n'
    source += KERNEL.replace("1", "VALUE")
    kernel.write({"src/k.cu": source, "src/device.h": ""}).build(*SM80)
    assert kernel.ran(*SM80) == []
    kernel.write({"src/device.h": "#undef VALUE\n#define VALUE 2"})
    assert kernel.ran(*SM80) == ["cuda src/k.cu", "link app"]


@pytest.mark.slow
def test_architectures_are_ordered_and_nothing_is_added(kernel):
    accel = ("--accel", "cuda+sm_120+sm_90a", "--accel", "cuda+sm_100f")
    assert kernel.build(*accel)["accel"] == "cuda+{sm_90a,sm_100f,sm_120}"
    assert device_code(kernel.artifact("app", *accel)) == {"sm_90a", "sm_100f", "sm_120"}
    assert device_code(kernel.artifact("app", "--accel", "cuda+sm_80 ptx>=90")) == {"sm_80", "compute_90"}


@pytest.mark.parametrize("arch", ["sm_35", "sm_8", "sm_999", "35", "sm_80a"])
def test_an_architecture_that_the_toolkit_lacks_is_refused(kernel, arch):
    assert "sm_90a" in kernel.refused("accel-unknown-arch", "--accel", f"cuda+{arch}")
    assert kernel.objects() == []


def test_a_bare_backend_is_completed_from_the_manifest_or_the_card_or_refused(kernel):
    version = driver_version(kernel)
    kernel.pretend_driver(version)
    assert "--accel cuda+sm_80" in kernel.refused("accel-no-arch", "--accel", "cuda")
    assert kernel.objects() == []
    kernel.pretend_driver(version, card=86)
    assert "cuda+{sm_86}" in kernel.mcpy("plan", "--accel", "cuda").stderr
    kernel.write({"mcpy.toml": PACKAGE + '[build]\naccel = "cuda+sm_80"'})
    assert kernel.json("plan", "--accel", "cuda")["accel"] == "cuda+{sm_80}"


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["plan", "doctor"])
def test_a_card_that_can_run_none_of_the_code_is_a_warning(kernel, verb):
    kernel.pretend_driver(driver_version(kernel), card=86)
    message = kernel.warnings("--accel", "cuda+sm_90", verb=verb)["device-mismatch"]
    assert "Stand-in GPU" in message and "sm_86" in message and "sm_90" in message
    assert kernel.warnings(*SM80, verb=verb) == kernel.warnings("--accel", "cuda ptx>=75", verb=verb) == {}


@pytest.mark.slow
def test_a_driver_that_is_replaced_by_an_older_one_is_refused(kernel):
    kernel.pretend_driver(driver_version(kernel), card=80)
    kernel.build(*SM80)
    kernel.pretend_driver(11040, card=80)
    assert "11.4" in kernel.refused("version-floor-unmet", *SM80)
    kernel.mcpy("clean")
    kernel.refused("version-floor-unmet", *SM80)
    assert kernel.objects() == []
    kernel.build("--no-accel")


def wrapped_nvcc(project, machine, script):
    (tool,) = machine["tools"]
    project.write({"tools/nvcc": f"#!/bin/sh\n{script.replace('NVCC', tool['path'])}"})
    project.env["CUDACXX"] = str(project.root / "tools/nvcc")


@pytest.mark.slow
def test_ptx_that_is_too_new_for_the_driver_is_a_warning_while_machine_code_runs(kernel, machine):
    major = driver_version(kernel) // 1000
    # The toolkit's answers are the real ones, but for its minor version.
    wrapped_nvcc(kernel, machine, "NVCC \"$@\" 2>err; sed 's/VER_MINOR__=[0-9]*/VER_MINOR__=9/' err >&2")
    kernel.pretend_driver(major * 1000, card=80)
    assert "sm_80" in kernel.warnings("--accel", "cuda+sm_80 ptx>=80", verb="plan")["cuda-ptx-too-new"]
    assert kernel.warnings(*SM80, verb="plan") == {}
    kernel.refused("version-floor-unmet", "--accel", "cuda ptx>=80")


@pytest.mark.slow
def test_each_way_of_naming_a_toolkit(kernel, machine):
    real = Path(machine["tools"][0]["path"])
    wrapped_nvcc(kernel, machine, 'exec NVCC "$@"')
    assert kernel.commands("cuda", *SM80)[0][0] == kernel.env.pop("CUDACXX")
    shutil.copytree(kernel.root / "tools", kernel.scratch / "kit/bin")
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        kernel.env[variable] = str(kernel.scratch / "nowhere")
        assert variable in kernel.refused("tool-missing", *SM80)
        kernel.build("--no-accel")
        kernel.env[variable] = str(kernel.scratch / "kit")
        assert kernel.commands("cuda", *SM80)[0][0] == str(kernel.scratch / "kit/bin/nvcc")
    (kernel.scratch / "nvcc").symlink_to(real)
    kernel.env["CUDACXX"] = str(kernel.scratch / "nvcc")
    assert device_code(kernel.artifact("app", *SM80)) == {"sm_80"}


@pytest.mark.slow
@needs("clang++")
def test_nvcc_uses_the_chosen_host_compiler(project):
    which = "#ifdef __clang__\n#define N 1\n#else\n#define N 0\n#endif"
    project.write({"mcpy.toml": PACKAGE, "src/main.cu": prints("N", which)})
    for compiler, expected in [("g++", "0"), ("clang++", "1"), ("env g++", "0")]:
        project.env["CXX"] = compiler
        assert project.run(*SM80) == expected


def test_a_host_compiler_that_is_too_new_is_refused(kernel):
    kernel.write({"future": '#!/bin/sh\nexec g++ -U__GNUC__ -D__GNUC__=99 "$@"'}).env["CXX"] = "./future"
    assert re.search(r"gcc 99.*gcc up to \d+", kernel.refused("cuda-host-compiler", *SM80), re.DOTALL)
    assert kernel.objects() == []


@pytest.mark.slow
def test_a_standard_that_nvcc_lacks_is_refused_with_a_way_out(kernel):
    kernel.write({"mcpy.toml": PACKAGE + 'standard = "c++26"'})
    assert "cuda.standard" in kernel.refused("cuda-standard", *SM80)
    manifest = 'standard = "c++23"\nc_standard = "c99"\n[build]\ncuda.standard = "c++20"'
    kernel.write(
        {"mcpy.toml": PACKAGE + manifest, "src/c.c": "int c;", "src/k.cu": "consteval int f() { return 1; }"}
    )
    kernel.build(*SM80)
    assert [word for word in kernel.commands("cuda", *SM80)[0] if "-std" in word] == ["-std=c++20"]


@pytest.mark.slow
def test_defines_and_host_flags_arrive_as_written(project):
    manifest = r"""
        [build]
        defines = ['GREETING="a, b $HOME `touch ran` \\ \" '"'"'"', 'PAIR=std::pair<int,int>']
        include_dirs = ["odd, $dir"]
        deps = ["cc:threads", "cc:openmp"]
        ldflags = ["-Wl,-rpath,/some/where"]
        cxxflags = ["-fno-such-flag-for-nvcc=no"]
        flags = [{ glob = "src/*.cu", cuda.flags = ['-DOWN="`touch ran`"'] }]
        cuda.host_flags = ["-Wp,-DA=1,-DB=2"]
    """.replace("""'"'"'""", "").replace("-fno-such-flag-for-nvcc=no", "-DCXX_ONLY")
    body = '#include <cstdio>\n#include <utility>\n#include "odd.h"\n'
    project.write({
        "mcpy.toml": PACKAGE + manifest,
        "odd, $dir/odd.h": "",
        "src/k.cu": body + """
            #if defined(CXX_ONLY) || !defined(_OPENMP) || !defined(_REENTRANT)
            #error wrong host flags
            #endif
            __device__ const char text[] = GREETING;
            void device() { std::printf("%s %d %s\\n", GREETING, PAIR(A, B).second, OWN); }
        """,
        "src/main.cpp": body + "void device();\nint main() { std::puts(GREETING); device(); }",
    })  # fmt: skip
    greeting = 'a, b $HOME `touch ran` \\ " '
    assert project.run(*SM80).split("\n") == [greeting, f"{greeting} 2 `touch ran`"]
    assert not (project.root / "ran").exists()
    assert "/some/where" in output("readelf", "-d", project.artifact("app", *SM80))


def test_a_name_that_nvcc_would_hand_to_a_shell_is_refused(kernel):
    kernel.write({"src/`touch ran`.cu": ""}).refused("path-unsupported", *SM80)
    assert not (kernel.root / "ran").exists()


@pytest.mark.slow
def test_the_chosen_toolkit_wins_over_one_on_cpath(project):
    rival = {f"rival/{name}": "#error the wrong toolkit" for name in ("cuda_runtime.h", "cuda/std/version")}
    includes = "#include <cuda_runtime.h>\n#include <cuda/std/version>\n#include <other.h>\n"
    sources = {"src/k.cu": includes, "src/main.cpp": includes + MAIN, "rival/other.h": ""}
    project.write({"mcpy.toml": PACKAGE, **rival, **sources}).env["CPATH"] = str(project.root / "rival")
    project.build(*SM80)
    assert "the wrong toolkit" in project.refused("build-failed", "--no-accel")


@pytest.mark.slow
def test_the_runtime_is_static_unless_asked(project):
    main = prints(
        "version()",
        "#include <cuda_runtime.h>\nint version() { int v; cudaRuntimeGetVersion(&v); return v; }",
    )
    project.write({"mcpy.toml": PACKAGE + '[build]\ndeps = ["cuda:runtime"]\n', "src/main.cpp": main})
    version = str(driver_version(project))
    assert project.run(*SM80) == version
    assert "libcudart" not in output("readelf", "-d", project.artifact("app", *SM80))
    project.edit("mcpy.toml", "deps", 'cuda.runtime = "shared"\ndeps')
    assert project.run(*SM80) == version
    assert "libcudart.so" in output("readelf", "-d", project.artifact("app", *SM80))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lib", "shared"])
def test_the_driver_links_with_none_installed_and_is_found_at_run_time(project, kind):
    manifest = f"""
        [targets.ask]
        kind = "{kind}"
        deps = ["cuda:driver"]
        [targets.app]
        kind = "bin"
        sources = ["main.cpp"]
    """
    ask = "#include <cuda.h>\nint ask() { int version; cuDriverGetVersion(&version); return version; }"
    project.write(
        {"mcpy.toml": PACKAGE + manifest, "src/ask.cpp": ask, "main.cpp": prints("ask()", "int ask();")}
    )
    linked = output("readelf", "-d", *(artifact["path"] for artifact in project.build(*SM80)["artifacts"]))
    assert "[libcuda.so.1]" in linked and "stubs" not in linked
    project.pretend_driver(99000)
    assert project.run(*SM80) == "99000"


def test_device_compiles_share_a_pool_sized_from_memory(kernel):
    text = Path(kernel.json("plan", *SM80)["build_dir"], "build.ninja").read_text()
    depth = int(re.search(r"pool device\n  depth = (\d+)", text)[1])
    assert 1 <= depth <= max(1, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 30)
    assert re.findall(r"rule ([a-z]+)_\d+\n(?:  .*\n)*  pool = device", text) == ["cuda"]


@pytest.mark.slow
def test_clangd_reads_a_device_source(kernel):
    source = "#include <cuda/std/array>\n" + KERNEL + "void go() { kernel<<<N, 1>>>(nullptr); }"
    kernel.write({"mcpy.toml": PACKAGE + '[build]\ndefines = ["N=(1,2)"]', "src/k.cu": source}).json(
        "plan", *SM80
    )
    command = [Path(sys.executable).with_name("clangd"), "--check=src/k.cu", "--check-locations=false"]
    output(*command, cwd=kernel.root)
    assert any(
        each["file"] == "src/k.cu" for each in json.loads((kernel.root / "compile_commands.json").read_text())
    )
    kernel.write({"mcpy.toml": PACKAGE}).json("plan", *SM80)
    with pytest.raises(Exception, match="non-zero"):
        output(*command, cwd=kernel.root)
