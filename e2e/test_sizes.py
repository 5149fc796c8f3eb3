"""`mcpy inspect` on wheels, `--sizes`, and `cuda.compress`."""

import json
import re
import zipfile

import pytest
from harness import HIP, KERNEL, MAIN, MCPY, PACKAGE, SM80, output

pytestmark = pytest.mark.slow

TEMPLATE = """
    template <int N> __global__ void fill(float* o) { for (int i = 0; i < N; ++i) o[i * threadIdx.x] += i; }
    template __global__ void fill<1>(float*);
"""
LIBRARY = {
    "src/a.cu": TEMPLATE + "    template __global__ void fill<64>(float*);",
    "src/b.cu": TEMPLATE + KERNEL,
}
SHARED = PACKAGE + '[targets.k]\nkind = "shared"\n'


def wheel_of(project, library):
    with zipfile.ZipFile(project.root / "k.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(library, "k/libk.so")
        wheel.write("/bin/true", "k/tool")
        wheel.writestr("k/data.txt", "text")
    return "k.whl"


@pytest.mark.parametrize("mode", ["none", "size"])
def test_the_sizes_agree_with_cuobjdump(pinning, mode):
    project, accel = pinning, ("--accel", "cuda+sm_80+sm_90")
    library = project.write({"mcpy.toml": f'{SHARED}cuda.compress = "{mode}"', **LIBRARY}).artifact(
        "k", *accel
    )
    project.mcpy("toolkit", "run", *accel, "--", "cuobjdump", "--extract-elf", "all", str(library))
    sizes = project.json("inspect", "--sizes", wheel_of(project, library))["sizes"]
    text = {}
    for row in sizes["archs"]:
        cubins = list(project.root.glob(f"*.{row['arch']}.cubin"))
        assert (row["images"], row["unpacked_bytes"]) == (
            len(cubins),
            sum(path.stat().st_size for path in cubins),
        )
        assert (row["bytes"] < row["unpacked_bytes"] / 2) == (mode == "size")
        listed = re.findall(
            r"\.text\.(\w+) +PROGBITS +\w+ \w+ (\w+)",
            "".join(output("readelf", "-SW", path) for path in cubins),
        )
        assert (row["kernels"], row["kernel_bytes"]) == (4, sum(int(size, 16) for _, size in listed))
        text[row["arch"]] = {name: int(size, 16) for name, size in listed}
    assert list(text) == ["sm_80", "sm_90"] and sizes["files"][0]["path"].endswith("k.whl/k/libk.so")
    small, large = (sum(each[f"_Z4fillILi{n}EEvPf"] for each in text.values()) for n in (1, 64))
    assert sizes["kernels"][0] == {"kernel": "void fill<64>(float*)", "bytes": large}
    assert sizes["templates"][0] == {"template": "fill", "kernels": 2, "bytes": large + 2 * small}
    assert sizes["repeated"] == [{"kernel": "void fill<1>(float*)", "bytes": small, "copies": 2}]
    assert "2 of void fill<1>(float*)" in project.mcpy("inspect", "--sizes", *accel).stdout


def test_an_archive_counts_once_in_the_program_that_links_it(project):
    targets = (
        '[targets.k]\nkind = "lib"\nwhole_archive = true\n[targets.app]\nkind = "bin"\nsources = ["main.cpp"]'
    )
    project.write({"mcpy.toml": PACKAGE + targets, "src/k.cu": KERNEL, "main.cpp": MAIN})
    sizes = project.json("inspect", "--sizes", *SM80)["sizes"]
    assert sizes["repeated"] == [] and [row["kernels"] for row in sizes["archs"]] == [1]


def test_a_wheel_is_judged_before_it_is_installed(project):
    wheel = wheel_of(project, project.write({"mcpy.toml": SHARED, "src/k.cu": KERNEL}).artifact("k", *SM80))
    answer = project.json("inspect", wheel, "--on", "a100")
    assert answer["runs"] == "native" and [file["path"] for file in answer["files"]] == [
        f"{project.root}/k.whl/k/libk.so"
    ]
    assert project.json("inspect", wheel, "--on", "h100", status=1)["runs"] == "no"
    assert project.json("inspect", wheel_of(project, "/bin/true"), "--on", "a100", status=1)["runs"] == "no"
    (project.root / wheel).write_bytes((project.root / wheel).read_bytes()[:1000])
    assert "damaged" in project.refused("file-invalid", wheel, verb="inspect")


@HIP
def test_hips_kernels_have_sizes(project):
    files = {
        name.replace(".cu", ".hip"): f"    #include <hip/hip_runtime.h>\n{text}"
        for name, text in LIBRARY.items()
    }
    sizes = project.write({"mcpy.toml": SHARED, **files}).json("inspect", "--sizes", "--accel", "hip+gfx90a")[
        "sizes"
    ]
    assert [(row["arch"], row["kernels"]) for row in sizes["archs"]] == [("gfx90a", 4)]
    assert sizes["kernels"][0]["kernel"] == "void fill<64>(float*)" and sizes["repeated"][0]["copies"] == 2


@pytest.mark.parametrize("rdc", ["false", "true"])
def test_compression_states_the_driver_that_it_needs(pinning, rdc):
    manifest = f'{SHARED}cuda.rdc = {rdc}\ncuda.compress = "size"\n[toolkits]\ncuda = "12.9"'
    project, old = pinning.write({"mcpy.toml": manifest, "src/k.cu": KERNEL}), ("--fact", "cuda.driver=12.2")
    said = project.refused("version-floor-unmet", *SM80, *old)
    assert "12.4" in said and "cuda.compress" in said
    library = str(project.artifact("k", *SM80))
    assert "12.4" in project.json("inspect", library, "--on", "a100", *old, status=1)["reason"]
    project.edit("mcpy.toml", '"size"', '"none"')
    assert project.json("inspect", "--on", "a100", *SM80, *old)["runs"] == "native"


def test_memory_does_not_grow_with_the_number_of_images(project):
    code = "__device__ char large[8 << 20] = {1};"
    manifest = f'{PACKAGE}[targets.k]\nkind = "lib"\ncuda.compress = "none"'
    library = project.write({"mcpy.toml": manifest, "src/k.cu": code}).artifact("k", *SM80)
    # Keeping each of these images would take 400 MiB.
    files = [str(library)] * 50
    limited = ("prlimit", f"--data={200 << 20}", MCPY, "inspect", "--sizes", "--format", "json", *files)
    assert json.loads(output(*limited))["sizes"]["archs"][0]["images"] == 50
