"""`mcpy diff OLD NEW`: which kernels are the same, on objects from the vendors' own compilers."""

import random
import shutil
import zipfile

import pytest
from harness import HIP, KERNEL, needs, output

pytestmark = pytest.mark.slow

CLANG = needs("clang++-19", "llvm-objdump-19")
# Each kernel comes with the parts that it uses.
PARTS = {
    "scale": "__constant__ float scale = 2;",
    "table": "__constant__ float table[16] = {1, 2, 3};",
    "counter": "__device__ int counter = 3;",
    "inner": "__device__ __noinline__ float inner(float x) { return x * 4.5f; }",
    "outer": "__device__ float inner(float); "
    "__device__ __noinline__ float outer(float x) { return inner(x) + 7; }",
}
KERNELS = {
    "scaled": ("*o *= scale + 11;", ["scale"]),
    "looks_up": ("*o = table[threadIdx.x] + 12;", ["table"]),
    "counts": ("*o = atomicAdd(&counter, 13);", ["counter"]),
    "calls": ("*o = outer(*o) + 14;", ["outer", "inner"]),
    "plain": ("o[threadIdx.x] += 15;", []),
}
NUMBERS = {"scale": "= 2", "table": "2, 3", "counter": "= 3", "inner": "* 4", "outer": "+ 7"}


def source(parts=PARTS, kernels=None, anonymous=(), more=""):
    kernels = kernels or {name: body for name, (body, _) in KERNELS.items()}
    texts = [f"__global__ void {name}(float* o) {{ {body} }}" for name, body in kernels.items()]
    texts = [
        f"namespace {{ {text} }}" if name in anonymous else text
        for name, text in zip(kernels, texts, strict=True)
    ]
    used = ", ".join(f"(void*){name}" for name in kernels)
    # Naming the variables on the host keeps the compiler from taking their values as fixed.
    return "\n".join([more, *parts.values(), *texts, f"void* used[] = {{{used}, &scale, table, &counter}};"])


@pytest.fixture
def cuda(pinning, nvcc):
    def compile(name, text, *flags):
        pinning.write({f"{name}.cu": text})
        output(nvcc, *(flags or ["-arch=sm_80"]), "-c", f"{name}.cu", "-o", f"{name}.o", cwd=pinning.root)

    return compile


@pytest.fixture
def hip(project):
    def compile(name, text, *flags):
        project.write({f"{name}.hip": f"#include <hip/hip_runtime.h>\n{text}"})
        command = ["hipcc", "-O2", "--offload-arch=gfx90a", *flags, "-c", f"{name}.hip", "-o", f"{name}.o"]
        output(*command, cwd=project.root)

    return compile


def differences(project, *words):
    answer = project.json("diff", *(words or ("old.o", "new.o")))
    found = {
        (row["change"], row["kernel"].partition("(float")[0].rpartition(":")[2], row["arch"])
        for row in answer["kernels"]
    }
    return found, [doubt["reason"] for doubt in answer["unknown"]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "compiler,flags,archs",
    [
        ("cuda", ["-arch=sm_80", "-lineinfo"], ["sm_80", "compute_80"]),
        ("cuda", ["-gencode=arch=compute_120,code=sm_120", "--compress-mode=size"], ["sm_120"]),
        ("cuda", ["-gencode=arch=compute_90,code=sm_90", "-rdc=true"], ["sm_90"]),
        pytest.param("hip", [], ["gfx90a"], marks=HIP),
    ],
    ids=["with PTX", "compressed", "relocatable", "hip"],
)
def test_among_random_moves_only_the_edited_kernels_differ(request, project, compiler, flags, archs, seed):
    compile, chance = request.getfixturevalue(compiler), random.Random(f"{seed} {flags}")
    compile("old", source(), *flags)
    part, kernel = chance.choice([*PARTS]), chance.choice([*KERNELS])
    parts = {name: PARTS[name] for name in chance.sample([*PARTS], len(PARTS))}
    kernels = {name: KERNELS[name][0] for name in chance.sample([*KERNELS], len(KERNELS))}
    more = "\n\n__constant__ int unused[5] = {1};\n__device__ int other;\n"
    more += "__global__ void added(float* o) { other = unused[2]; }"
    moved = {"anonymous": chance.sample([*KERNELS], 2), "more": more}
    compile("new", source(parts, kernels, **moved), *flags)
    added = {("added", "added", arch) for arch in archs}
    assert differences(project) == (added, [])

    parts[part] = parts[part].replace(NUMBERS[part], NUMBERS[part] + "1")
    kernels[kernel] = kernels[kernel].replace(" 1", " 2")
    compile("new", source(parts, kernels, **moved), *flags)
    edited = {kernel, *(name for name, (_, used) in KERNELS.items() if part in used)}
    assert differences(project)[0] == added | {("changed", name, arch) for name in edited for arch in archs}


@pytest.mark.parametrize(
    "body", ["*(const float**)o = b;", "*o = (*o ? a : b)[threadIdx.x];", "*o = b[(int)*o - 16];"]
)
def test_a_constant_that_is_reached_in_a_roundabout_way_is_never_missed(pinning, cuda, body):
    text = "__constant__ float a[16] = {1}, b[16] = {2};\n__global__ void k(float* o) { " + body + " }"
    flags = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (80, 90, 100)]
    cuda("old", text, *flags)
    cuda("new", text.replace("{2}", "{3}"), *flags)
    answer = pinning.json("diff", "old.o", "new.o", "--check", status=1)
    assert {row["arch"] for row in (*answer["kernels"], *answer["unknown"])} == {"sm_80", "sm_90", "sm_100"}


def test_numbers_that_may_be_addresses_of_moved_constants_are_neither_a_change_nor_none(pinning, cuda):
    text = "__constant__ int a[4], b[16]; __global__ void k(int* o, int n) { while (n--) *o += b[n]; }"
    cuda("old", text, "-gencode=arch=compute_90,code=sm_90")
    cuda("new", "__constant__ int first[4];" + text, "-gencode=arch=compute_90,code=sm_90")
    changes, (doubt,) = differences(pinning)
    assert not changes and "may be addresses" in doubt


def test_the_instructions_are_shown_as_a_diff_in_text_and_in_markdown(pinning, cuda):
    cuda("old", source())
    cuda("new", source().replace("4.5f", "5.5f").replace("+= 15", "+= 16"))
    said = pinning.mcpy("diff", "old.o", "new.o", "--kernel", "calls").stdout
    assert "\n-    FMUL" in said and "\n+    FMUL" in said and "5.5" in said and "plain" not in said
    assert (
        pinning.mcpy("diff", "old.o", "new.o", "--kernel", "scaled", "--check").stdout
        == "no kernel differs\n"
    )
    assert "no kernel `lost`" in pinning.refused(
        "usage", "old.o", "new.o", "--kernel", "lost", verb="diff", status=2
    )
    table = pinning.mcpy("diff", "old.o", "new.o", "--format", "markdown", "--check", status=1).stdout
    assert (
        table.startswith("**4 changed.**")
        and "| <code>plain(float&#42;)</code> | <code>sm&#95;80</code> | changed | 8 |" in table
    )


def test_wheels_are_compared_wherever_their_kernels_lie(pinning, cuda):
    cuda("same", KERNEL)
    cuda("old", source())
    cuda("new", source().replace("+= 15", "+= 16"))
    for name, members in {"old": ["old", "same"], "new": ["same", "new", "same"]}.items():
        with zipfile.ZipFile(pinning.root / f"{name}.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
            wheel.writestr("pkg/data.txt", "text")
            for number, member in enumerate(members):
                wheel.write(pinning.root / f"{member}.o", f"pkg/{number}.so")
    changed = {("changed", "plain", arch) for arch in ("sm_80", "compute_80")}
    assert differences(pinning, "old.whl", "new.whl") == (changed, [])


def test_a_further_copy_of_a_kernel_is_no_new_kernel(pinning, cuda):
    template = (
        "template <int N> __global__ void k(float* o) { *o = N; }\ntemplate __global__ void k<1>(float*);"
    )
    cuda("first", template)
    cuda("second", template + KERNEL)
    output("ar", "rc", "old.a", "first.o", cwd=pinning.root)
    output("ar", "rc", "new.a", "first.o", "second.o", cwd=pinning.root)
    assert {name for _, name, _ in differences(pinning, "old.a", "new.a")[0]} == {"kernel(int*)"}
    assert {name for _, name, _ in differences(pinning, "new.a", "old.a")[0]} == {"kernel(int*)"}


@pytest.mark.parametrize(
    "text,flags,said",
    [
        (KERNEL, ["-gencode=arch=compute_80,code=lto_80", "-rdc=true"], "link-time"),
        ("__device__ int f() { return 1; }", ["-arch=sm_80", "-rdc=true"], "f() changed"),
        ("__constant__ int c = 1;", ["-gencode=arch=compute_80,code=sm_80", "-rdc=true"], "c changed"),
        ("__device__ int g = 1;", ["-gencode=arch=compute_80,code=compute_80", "-rdc=true"], "g changed"),
        (
            "__device__ int f() { return 1; } __global__ void other(int* o) { *o = 1; }",
            ["-arch=sm_80", "-rdc=true"],
            "f() changed",
        ),
        ('extern const char ptx[] = "\\n.target sm_80 1";', ["-arch=sm_80"], "may hold kernels"),
    ],
)
def test_code_that_cannot_be_compared_is_never_called_unchanged(pinning, cuda, text, flags, said):
    cuda("old", text, *flags)
    cuda("new", text.replace(" 1", " 2"), *flags)
    assert said in pinning.mcpy("diff", "old.o", "new.o", "--check", status=1).stdout
    shutil.copy(pinning.root / "old.o", pinning.root / "copy.o")
    pinning.mcpy("diff", "old.o", "copy.o", "--check")


@pytest.mark.parametrize("compiler", ["cuda", pytest.param("hip", marks=HIP)])
def test_a_function_that_a_pointer_may_lead_to_counts(request, project, compiler):
    text = """__device__ int add(int n) { return n + 11; }
        __device__ int (*pointer)(int) = add;
        __global__ void apply(int (*f)(int), int* o) { *o = f(*o); }
        __global__ void plain(int* o) { *o = 0; }"""
    compile = request.getfixturevalue(compiler)
    compile("old", text)
    compile("new", text.replace("11", "12"))
    said = project.mcpy("diff", "old.o", "new.o", "--check", status=1).stdout
    assert said.count("apply") == (2 if compiler == "cuda" else 1) and "plain" not in said


@pytest.mark.parametrize("flags", [["-G"], ["-rdc=true", "-dlink", "-cudadevrt=none"]], ids=" ".join)
def test_so_does_one_that_has_a_section_of_its_own(pinning, nvcc, flags):
    text = """__device__ int add(int n) { return n + 11; }
        __device__ int (*pointer)(int) = add;
        __device__ __noinline__ float direct(float x) { return x * 33; }
        __global__ void apply(float* o, int (*f)(int)) { *o = f(*o); }
        __global__ void plain(float* o) { *o = direct(*o); }"""
    for name, number in {"old": "none", "pointed": "11", "called": "33"}.items():
        pinning.write({"k.cu": text.replace(number, "5")})
        output(nvcc, "-arch=sm_80", *flags, "-cubin", "k.cu", "-o", f"{name}.cubin", cwd=pinning.root)
    assert differences(pinning, "old.cubin", "pointed.cubin") == ({("changed", "apply", "sm_80")}, [])
    assert differences(pinning, "old.cubin", "called.cubin") == ({("changed", "plain", "sm_80")}, [])


@pytest.mark.parametrize("rebuilt", ["", "0", "1", "012"], ids="rebuilt {}".format)
def test_each_of_several_kernels_with_one_name_counts(pinning, cuda, rebuilt):
    """The images at the `rebuilt` places differ anyway, and the others may equal one at another place."""
    text = (
        "static __global__ void k(float* o) { *o = N; }\nstatic void* used __attribute__((used)) = (void*)k;"
    )
    for value in "12":
        for kind, more in {"same": "", "other": KERNEL}.items():
            cuda(kind + value, text.replace("N", value) + more, "-gencode=arch=compute_80,code=sm_80")

    def between(before, after):
        for archive, values, places in [("old.a", before, ""), ("new.a", after, rebuilt)]:
            members = [("other" if str(at) in places else "same") + f"{n}.o" for at, n in enumerate(values)]
            (pinning.root / archive).unlink(missing_ok=True)
            output("ar", "qc", archive, *members, cwd=pinning.root)
        changes, doubts = differences(pinning, "old.a", "new.a")
        return [change for change, name, _ in changes if name == "k"], ["changed places" in d for d in doubts]

    assert between("121", "121") == between("12", "122") == between("11", "1") == ([], [])
    assert between("12", "22") == between("121", "122") == between("121", "221") == (["changed"], [])
    assert between("12", "21") == ([], [True])
    assert between("12", "2") == (["removed"], [])


def test_the_same_instructions_with_more_registers_are_a_change(pinning, cuda):
    body = 'asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); *o = 1;'
    for name, registers in {"old": 128, "new": 168}.items():
        text = f"__global__ void __maxnreg__({registers}) k(float* o) {{ {body} }}"
        cuda(name, text, "-gencode=arch=compute_90a,code=sm_90a")
    assert differences(pinning) == ({("changed", "k", "sm_90a")}, [])


@HIP
def test_all_that_hips_metadata_says_counts_but_names(project, hip):
    text = "struct S { int a, b; }; __global__ void k(float* first, S s) { *first = s.a; }"
    hip("old", text)
    hip("new", text.replace("first", "renamed"))
    assert differences(project) == (set(), [])
    hip("new", text.replace("a, b;", "a;"))
    assert differences(project) == ({("changed", "k", "gfx90a")}, [])


@pytest.mark.parametrize("section", [".rodata", "kernels", ".text"])
@pytest.mark.parametrize("compiler", ["cuda", pytest.param("hip", marks=HIP)])
def test_an_image_among_the_hosts_data_is_unknown(request, project, compiler, section):
    flags = {"cuda": ["-arch=sm_80", "--cubin"], "hip": ["--cuda-device-only"]}[compiler]
    for name, value in {"old": 1, "new": 2}.items():
        request.getfixturevalue(compiler)("image", f"__global__ void k(int* o) {{ *o = {value}; }}", *flags)
        project.write({"data.s": f'.section {section}\n.incbin "image.o"'})
        output("cc", "-c", "data.s", "-o", f"{name}.o", cwd=project.root)
    assert differences(project) == (set(), [f"{section} may hold kernels that the program loads itself"] * 2)


@pytest.mark.parametrize(
    "function,is_unknown", [("cuModuleLoadData", 1), ("hipModuleLoadData", 1), ("puts", 0)]
)
def test_any_data_of_a_file_that_loads_kernels_may_be_kernels(pinning, cuda, function, is_unknown):
    for name in ("old", "new"):
        loading = f'extern "C" int {function}(const char*); int load() {{ return {function}("{name}"); }}'
        cuda(name, f"{KERNEL}\n{loading}")
    pinning.mcpy("diff", "old.o", "new.o", "--check", status=is_unknown)


def test_a_damaged_image_is_unknown(pinning, cuda):
    cuda("old", KERNEL, "-gencode=arch=compute_80,code=sm_80", "--compress-mode=size")
    data = (pinning.root / "old.o").read_bytes()
    start = data.index(b"\x28\xb5\x2f\xfd") + 4
    (pinning.root / "new.o").write_bytes(data[:start] + b"\xff" * 64 + data[start + 64 :])
    assert "decompressed" in pinning.mcpy("diff", "old.o", "new.o", "--check", status=1).stdout


@CLANG
def test_hips_compressed_bundles_are_opened(project):
    for name, value in [("old", "1"), ("new", "2")]:
        project.write({f"{name}.hip": f"__attribute__((global)) void k(float* o) {{ *o = {value}; }}"})
        flags = [
            "-nogpuinc",
            "-nogpulib",
            "--offload-arch=gfx1100",
            "--offload-compress",
            "--cuda-device-only",
        ]
        output("clang++-19", "-O2", *flags, "-c", f"{name}.hip", "-o", f"{name}.o", cwd=project.root)
        assert (project.root / f"{name}.o").read_bytes().startswith(b"CCOB")
    assert differences(project) == ({("changed", "k", "gfx1100")}, [])
    assert "2.0" in project.mcpy("diff", "old.o", "new.o", "--kernel", "k").stdout
