"""Libraries with relocatable device code, as targets of one package and as packages."""

from pathlib import Path

import pytest
from harness import KERNEL, PACKAGE, SM80, device_code, members, output, prints, symbols
from registrations import StandIn

from mcpy_rules.cuda import registration

CALLER = """
    extern __device__ int {below}(int);
    __device__ int {name}(int x) {{ return {below}(x) + 1; }}
    __global__ void {name}_kernel(int* out) {{ *out = {name}(*out); }}
    int run_{name}(int x) {{
        int* out;
        if (cudaMallocManaged(&out, sizeof x)) return -1;
        *out = x;
        {name}_kernel<<<1, 1>>>(out);
        return cudaGetLastError() || cudaDeviceSynchronize() ? -1 : *out;
    }}
"""
SOURCES = {
    "base/src/base.cu": "__device__ int base(int x) { return x * 12345; }",
    "middle/src/middle.cu": CALLER.format(name="middle", below="base"),
    "left/src/left.cu": CALLER.format(name="left", below="middle"),
    "right/src/right.cu": CALLER.format(name="right", below="base"),
    "src/main.cpp": """
        #include <cstdio>
        int run_left(int), run_right(int);
        int main() { std::printf("%d %d", run_left(1), run_right(2)); }
    """,
}
GRAPH = {"base": [], "middle": ["base"], "left": ["middle"], "right": ["base"]}
RESULT = "12347 24691"


class Launches:
    """Judges programs of these sources. Where there is no card, it puts a stand-in into their links."""

    def __init__(self, project, card):
        self.arch, self.stand_in = card.arch, None if card.present else StandIn(project)
        self.flags = self.stand_in.flags if self.stand_in else []

    def check(self, program, **factors):
        """It launches these kernels, and prints each one's result times its factor."""
        if self.stand_in:
            record = self.stand_in.run(program, self.arch)
            assert sorted(record.names("launch")) == [f"{name}_kernel" for name in factors]
            printed, results = record.printed, {"left": 1, "right": 2}  # No kernel has changed its argument.
        else:
            printed, results = output(program), dict(zip(("left", "right"), RESULT.split(), strict=True))
        assert printed.split() == [str(factor * int(results[name])) for name, factor in factors.items()]


def as_targets(project, extra=None):
    manifest = '[package]\nname = "app"\n[targets.app]\nkind = "bin"\ndeps = ["left", "right"]\n'
    for name, deps in GRAPH.items():
        keys = {"kind": '"lib"', "sources": [f"{name}/src/*"], "deps": deps, "cuda.rdc": "true"}
        keys.update((extra or {}).get(name, {}))
        manifest += f"[targets.{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
    return project.write({"mcpy.toml": manifest + "[profile.release]\nlto = true", **SOURCES})


def as_packages(project):
    def manifest(name, deps, up):
        lines = "".join(f'{dep} = {{ path = "{up}{dep}" }}\n' for dep in deps)
        return f'[package]\nname = "{name}"\n[dependencies]\n{lines}'

    libraries = {
        f"{n}/mcpy.toml": manifest(n, deps, "../") + "[build]\ncuda.rdc = true" for n, deps in GRAPH.items()
    }
    return project.write({"mcpy.toml": manifest("app", ["left", "right"], ""), **libraries, **SOURCES})


def linked_code(program):
    dump = Path(f"{program}.fatbin")
    output("objcopy", "-O", "binary", "--only-section=.nv_fatbin", program, dump)
    return dump.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("layout", [as_targets, as_packages])
def test_a_diamond_three_deep_gets_one_device_link_which_follows_edits(project, layout):
    layout(project)
    assert [line for line in project.ran(*SM80) if "link" in line] == ["device link app", "link app"]
    program = project.artifact("app", *SM80)
    assert device_code(program) == {"sm_80"}
    assert symbols(program).count("__cudaRegisterLinkedBinary") >= 4
    assert project.artifact("base", *SM80).read_bytes().startswith(b"!<arch>")

    before = linked_code(program)
    project.edit("base/src/base.cu", "12345", "54321")
    assert project.ran(*SM80) == ["archive libbase.a", "cuda base/src/base.cu", "device link app", "link app"]
    assert linked_code(program) != before

    project.edit("base/src/base.cu", "base(", "renamed(")
    assert "Undefined reference" in project.refused("build-failed", *SM80)


def test_doctor_accepts_a_project_with_a_device_link(project):
    as_targets(project, {"left": {"deps": ["middle", "cuda:driver"]}}).json("doctor", "--release", *SM80)


@pytest.mark.slow
def test_device_lto_inlines_across_libraries(project):
    as_targets(project)
    plain, optimised = project.artifact("app", *SM80), project.artifact("app", *SM80, "--release")
    assert device_code(optimised) == {"sm_80"}
    assert "lto_80" in device_code(optimised, "__nv_relfatbin")
    assert b".text._Z4basei" in linked_code(plain)
    assert b"left_kernel" in linked_code(optimised) and b".text._Z4basei" not in linked_code(optimised)
    assert project.ran(*SM80, "--release") == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["base", "left"])
def test_lto_and_plain_relocatable_code_link_together(project, name):
    code = linked_code(as_targets(project, {name: {"cuda.lto": "true"}}).artifact("app", *SM80))
    assert b"left_kernel" in code and b"right_kernel" in code


@pytest.mark.slow
def test_a_shared_library_has_a_device_link_of_its_own(project, card):
    launches = Launches(as_targets(project, {"left": {"kind": '"shared"'}}), card)
    assert b"left_kernel" in linked_code(project.artifact("left", *card.accel))
    assert b"right_kernel" in linked_code(project.artifact("app", *card.accel))
    for profile in ("dev", "release"):
        launches.check(project.artifact("app", *card.accel, "--profile", profile), left=1, right=1)


@pytest.mark.slow
def test_a_sealed_archive_links_with_a_plain_compiler(project, machine, card):
    launches = Launches(project, card)

    def link_by_hand():
        libraries = Path(machine["tools"][0]["path"]).resolve().parent.parent
        runtime = [next(libraries.rglob(name)) for name in ("libcudadevrt.a", "libcudart_static.a")]
        archives = [project.artifact(name, *card.accel) for name in ("left", "middle", "base")]
        words = [project.root / "use.cpp", *archives, *runtime, *launches.flags]
        output("g++", *words, "-ldl", "-o", project.scratch / "use")

    as_targets(project).write({"use.cpp": prints("run_left(1)", "int run_left(int);")})
    with pytest.raises(Exception, match="non-zero"):
        link_by_hand()
    as_targets(project, {"left": {"cuda.sealed": "true"}})
    assert members(project.artifact("left", *card.accel)) == [
        "base.cu.o",
        "device-link.o",
        "left.cu.o",
        "middle.cu.o",
    ]
    link_by_hand()
    assert b"left_kernel" in linked_code(project.scratch / "use")
    launches.check(project.scratch / "use", left=1)
    launches.check(project.artifact("app", *card.accel), left=1, right=1)


def test_relocatable_code_for_different_architectures_is_refused(project):
    as_targets(project, {"base": {"sources": '[{ glob = "base/src/*", accel = "cuda+sm_80" }]'}})
    assert "base/src/base.cu: sm_80\n" in project.refused("accel-mismatch", "--accel", "cuda+sm_80+sm_90")
    project.json("plan", *SM80)


@pytest.mark.gpu
@pytest.mark.parametrize("left", [{}, {"kind": '"shared"'}, {"cuda.sealed": "true"}, {"cuda.lto": "true"}])
@pytest.mark.parametrize("profile", ["dev", "release"])
def test_the_kernels_give_their_results(project, left, profile):
    assert as_targets(project, {"left": left}).run("--accel", "cuda", "--profile", profile) == RESULT


@pytest.mark.slow
def test_a_foreign_archive_joins_the_device_link(project):
    as_targets(project)
    project.write({"vendor/lib/.keep": ""}).artifact("base", *SM80).rename(
        project.root / "vendor/lib/libbase.a"
    )
    manifest = """
        [package]
        name = "app"
        [dependencies]
        vendor = { prebuilt = "vendor" }
        [build]
        sources = ["right/src/*", "src/main.cpp"]
        cuda.rdc = true
    """
    project.write({"mcpy.toml": manifest, "src/main.cpp": "int main() {}"})
    assert b".text._Z4basei" in linked_code(project.artifact("app", *SM80))
    project.edit("mcpy.toml", "cuda.rdc = true", 'cuda.rdc = true\ncuda.rdc_libs = ["base"]')
    assert b".text._Z4basei" in linked_code(project.artifact("app", *SM80))
    project.edit("mcpy.toml", '["base"]', '["other"]')
    assert "libother.a" in project.refused("manifest-invalid", *SM80)


@pytest.mark.slow
def test_link_flags_reach_the_device_link_once(project):
    library = '[targets.k]\nkind = "lib"\nsources = ["k.cu"]\ncuda.rdc = true\n'
    build = '[build]\ncuda.link_flags = ["-Xnvlink", "-v"]\n'
    manifest = PACKAGE + build + library + '[targets.app]\nkind = "bin"\ncuda.link_flags = ["-lineinfo"]'
    project.write({"mcpy.toml": manifest, "k.cu": KERNEL, "src/main.cpp": "int main() {}"})
    assert "nvlink info" in project.mcpy("build", *SM80).stderr
    (command,) = map(str, project.commands("device link", *SM80))
    assert command.count("-v'") + command.count("-v ") == 1 and "-lineinfo" in command


def test_optix_ir_is_emitted(project):
    kernel = 'extern "C" __global__ void __raygen__go() {}'
    project.write({"mcpy.toml": PACKAGE + '[build]\ncuda.emit = "optixir"', "src/k.cu": kernel})
    program = project.write({"src/main.cpp": "int main() {}"}).artifact("app", *SM80)
    assert program.with_name("k.optixir").read_bytes().startswith(b"\xedCN\x7f")
    project.mcpy("inspect", *SM80)


def test_unregistered_kernels_are_found_in_a_file_with_very_many_sections(tmp_path):
    sections = "".join(f".section s{number}\n" for number in range(70_000))
    (tmp_path / "many.s").write_text(f'{sections}.section __nv_module_id\n.asciz "lost"\n')
    output("cc", "-c", "many.s", cwd=tmp_path)
    assert registration.names_in(str(tmp_path / "many.o")) == ["lost"]
