"""ccache and sccache, with a real Redis, scheduler and worker."""

import json
import os
import shutil
import subprocess

import pytest
from farm import TOKEN, wait_until
from harness import CCACHE, KERNEL, MAIN, PACKAGE, SM80, Project, device_code, members, needs, prints
from test_device_links import Launches, as_targets

EACH = pytest.mark.parametrize("launcher", [pytest.param("ccache", marks=CCACHE), "sccache"])
REDIS = needs("redis-server")
ROOT = pytest.mark.skipif(
    subprocess.run("unshare --mount grep -q overlay /proc/filesystems", shell=True).returncode != 0,
    reason="sccache's worker must be root, and able to mount overlays",
)
MIXED = {
    "mcpy.toml": PACKAGE + '[build]\naccel = "cuda+sm_80"\ninclude_dirs = ["early", "late"]',
    "early/unused.h": "",
    "late/host.h": "#define HOST 10",
    "late/plain.h": "#define PLAIN 100",
    "src/k.cu": KERNEL + "#ifndef __CUDA_ARCH__\n#include <host.h>\nint host() { return HOST + 1; }\n#endif",
    "src/main.cpp": prints(
        "host() + PLAIN + more",
        "#include <plain.h>\nint host();\n#if __has_include(<more.h>)\n"
        "int more = 1000;\n#else\nint more = 0;\n#endif",
    ),
}


def using(project, launcher):
    project.env["MCPY_LAUNCHER"] = launcher
    return project


def all_hit(project):
    counts = project.build()["launcher"]
    return counts["hits"] >= 2 and counts["misses"] == counts["local"] == 0


@pytest.mark.slow
@EACH
def test_the_cache_hits_and_is_never_stale(project, farm, launcher):
    cold = using(project.write(MIXED), launcher).build()["launcher"]
    assert cold["hits"] == cold["remote"] == 0 and cold["misses"] == cold["local"] >= 2
    assert project.ran("--launcher", "none") == []
    assert "cache" not in (project.root / "compile_commands.json").read_text().replace(str(project.root), "")
    project.mcpy("clean")
    assert all_hit(project) and project.run() == "111" and device_code(project.artifact("app")) == {"sm_80"}

    project.edit("src/k.cu", "HOST + 1", "HOST + 2")
    project.edit("late/plain.h", "100", "200")
    assert project.run() == "212"
    assert all_hit(project.write(MIXED)) and project.run() == "111"
    hiding = {"early/host.h": "#define HOST 30", "early/plain.h": "#define PLAIN 300"}
    assert project.write(hiding).run() == "331"
    project.mcpy("clean")
    assert project.write({"late/more.h": ""}).run() == "1331"


@EACH
def test_a_changed_program_behind_the_compiler_misses(project, farm, launcher):
    scripts = {"bin/g++": '#!/bin/sh\nexec INNER "$@"', "inner": '#!/bin/sh\nexec g++ -fshort-enums "$@"'}
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints("int(sizeof(E))", "enum E {};"), **scripts})
    project.edit("bin/g++", "INNER", str(project.root / "inner"))
    project.env["CXX"] = str(project.root / "bin/g++")
    assert using(project, launcher).run() == "1"
    project.edit("inner", "-fshort-enums", "")
    assert project.run() == "4"


@CCACHE
def test_a_warm_build_runs_no_compiler_at_all(project, farm):
    spy = '#!/bin/sh\ncase "$*" in *main.cpp\\ * | *main.cpp) echo "$*" >> ../calls;; esac\nexec g++ "$@"'
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": "#include <map>\n" + MAIN, "bin/g++": spy})
    project.env["CXX"] = str(project.root / "bin/g++")
    using(project, "ccache").build()
    (project.scratch / "calls").unlink()
    shutil.rmtree(project.root / "target")
    assert project.run() == "" and not (project.scratch / "calls").exists()


@pytest.mark.slow
@REDIS
@EACH
def test_another_machine_shares_only_redis(project, farm, launcher):
    farm.start_redis()
    using(project.write(MIXED), launcher).build()
    farm.forget()
    project.mcpy("clean")
    # sccache's keys for device code hold the checkout's path.
    other = Project(project.scratch / "other", project.scratch) if launcher == "ccache" else project
    other.env = project.env
    assert all_hit(other.write(MIXED)) and other.run() == "111"
    assert str(project.root).encode() in other.artifact("app").read_bytes()

    farm.forget()
    other.mcpy("clean")
    assert other.json("build", "--offline")["launcher"]["hits"] == 0
    farm.kill("redis")
    other.edit("late/plain.h", "100", "200")
    assert "launcher-fallback" in other.warnings() and other.run() == "211"
    assert "launcher-fallback" in other.warnings(verb="doctor")


@pytest.mark.slow
def test_packs_keep_from_the_launcher_what_it_gets_wrong(project, farm):
    manifest = PACKAGE + '[build]\ncuda.lto = true\ncxxflags = ["-march=native"]'
    project.write({"mcpy.toml": manifest, "src/k.cu": KERNEL, "src/main.cpp": MAIN, "src/more.cpp": ""})
    answer = using(project, "sccache").build(*SM80)
    warnings = sorted(
        diagnostic["message"]
        for diagnostic in answer["diagnostics"]
        if diagnostic["code"] == "launcher-skipped"
    )
    assert len(warnings) == 2 and "-march=native" in warnings[0] and "device LTO" in warnings[1]
    assert answer["launcher"] == {"hits": 0, "misses": 0, "remote": 0, "local": 3}
    assert "sm_80" in device_code(project.artifact("app", *SM80))


@pytest.mark.slow
@CCACHE
def test_ccache_keeps_kinds_of_device_code_apart(project, farm):
    using(project, "ccache").write({"src/k.cu": KERNEL})
    for hits in (0, 1):
        for setting, section, arch in [
            ("", ".nv_fatbin", "sm_80"),
            ("cuda.rdc = true", "__nv_relfatbin", "sm_80"),
            ("cuda.lto = true", "__nv_relfatbin", "lto_80"),
        ]:
            answer = project.write({"mcpy.toml": f"{PACKAGE}[build]\n{setting}"}).build(*SM80)
            (object,) = project.root.glob("target/**/k.cu.o")
            assert answer["launcher"]["hits"] == hits and arch in device_code(object, section)


@pytest.mark.slow
def test_choosing_a_launcher(project, farm):
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN})
    using(project, "")
    project.write({"../config/mcpy/config.toml": '\ufefflauncher = "sccache"\r\n'})
    assert "sccache: hits 0, misses 1" in project.mcpy("build").stderr
    assert project.json("doctor")["launcher"]["cache"] == "local disk"
    assert "launcher" not in using(project, "none").build()
    assert "launcher" in project.build("--launcher", "sccache")
    assert "did you mean `ccache`" in using(project, "cache").refused("launcher-invalid")
    using(project, "").write({"../config/mcpy/config.toml": "launcher = "}).refused("launcher-invalid")


@pytest.mark.slow
@ROOT
@needs("bwrap")
def test_a_worker_compiles_and_its_loss_is_survived(project, farm, card):
    farm.start_cluster()
    launches = Launches(project, card)
    # If two jobs upload one toolchain at once, the worker hangs up on the second, which then runs here.
    # So a serial build uploads the toolchains first.
    assert using(as_targets(project), "sccache").build(*card.accel, "-j", "1")["launcher"]["local"] == 0
    farm.forget()
    project.mcpy("clean")
    answer = project.build(*card.accel)
    assert answer["launcher"]["remote"] > 5 and answer["launcher"]["local"] == 0, answer["launcher"]
    assert answer["diagnostics"] == []
    program = project.artifact("app", *card.accel)
    assert device_code(program) == {card.arch}
    launches.check(program, left=1, right=1)
    doctor = project.json("doctor", *card.accel)
    assert doctor["launcher"]["cluster_cpus"] > 0
    written = b"".join(path.read_bytes() for path in project.root.glob("target/**/*") if path.is_file())
    assert TOKEN not in json.dumps([answer, doctor]) and TOKEN.encode() not in written

    for name in ("left", "right", "middle"):
        project.edit(f"{name}/src/{name}.cu", ": *out", ": 2 * *out")
    before = sum(farm.stats()["dist_compiles"].values())
    build = project.start("build", *card.accel)
    wait_until(lambda: sum(farm.stats()["dist_compiles"].values()) > before)
    farm.kill("worker")
    assert "launcher-fallback" in build.communicate()[1] and build.returncode == 0
    launches.check(program, left=2, right=2)

    farm.kill("scheduler")
    project.edit("left/src/left.cu", ": 2 *", ": 3 *")
    assert "launcher-fallback" in project.warnings(*card.accel)
    launches.check(program, left=3, right=2)
    assert "no worker" in project.warnings(*card.accel, verb="doctor")["launcher-fallback"]


def stand_in(project, version="0.16.0", cpus=0, compile=""):
    """For an sccache or a cluster that cannot be had."""
    status = {"SchedulerStatus": ["", {"num_cpus": cpus}]} if cpus else {"Disabled": ""}
    script = f"""
        #!/bin/sh
        case $1 in
        --version) echo sccache {version};;
        --dist-status) echo '{json.dumps(status)}';;
        --*) ;;
        *) {compile or ":"}; exec "$@";;
        esac
    """
    project.write({"mcpy.toml": PACKAGE, "../bin/sccache": script})
    project.env["PATH"] = f"{project.scratch}/bin:{project.env['PATH']}"
    return using(project, "sccache")


def test_only_what_a_compile_needs_is_in_the_clients_environment(project):
    """The client's variables are what the worker gets."""
    project.env.update(CPATH="/needed", AWS_SECRET=TOKEN, SCCACHE_REDIS_PASSWORD=TOKEN)
    stand_in(project, compile="env > seen").write({"src/main.cpp": MAIN}).build()
    seen = (project.root / "seen").read_text()
    assert "CPATH=/needed" in seen and TOKEN not in seen


@pytest.mark.parametrize("version,skipped", [("0.16.0", False), ("0.18.0", True)])
def test_a_refusal_can_hold_for_some_versions(project, version, skipped):
    stand_in(project, version).write({"src/k.cu": KERNEL})
    assert ("launcher-skipped" in project.warnings("--accel", "cuda+sm_80 ptx>=90")) == skipped


def test_jobs_follow_the_cluster(project):
    count = os.cpu_count() + 4
    meet = f": > $$.met; until [ $(ls *.met | wc -l) -ge {count} ]; do sleep 0.1; done"
    stand_in(project, cpus=count, compile=f"timeout 60 sh -c '{meet}' && : > $$.done || exit 1")
    project.write({f"src/{n}.c": "" for n in range(count)}).build()
    assert len(list(project.root.glob("*.done"))) == count


# Its compiles each ask for all the memory there is.
HEAVY = {
    "mcpy.toml": PACKAGE + 'rule_packs = ["heavy.py"]',
    "heavy.py": """
        from mcpy.api import Launch
        from mcpy.api import Pack

        class Heavy(Pack):
            api, name, extensions = 1, "heavy", (".heavy",)

            def compile(self, ctx, unit):
                words = [ctx.tool("cxx"), "-x", "c++", *ctx.env_words("MORE"), "-MD", "-MF", unit.depfile]
                words += ["-c", unit.source, "-o", unit.object]
                ctx.compile(unit, words, memory=1 << 50, launchers={"sccache": Launch()})
    """,
    **{f"src/{n}.heavy": f"#include <future>\nvoid f{n}() {{ std::async(f{n}).get(); }}" for n in range(4)},
}


# A compiler that logs its process id when a compile starts, and again when it ends.
LOGGING = """
    #!/bin/sh
    case "$*" in *"-E "* | *"-M "*) exec g++ "$@";; *.heavy*) ;; *) exec g++ "$@";; esac
    echo $$ >> ../compiles
    g++ "$@" && echo $$ >> ../compiles
"""


def most_compilers(project):
    """How many ran at once in a build, and what it printed."""
    log = project.scratch / "compiles"
    log.write_text("")
    printed = project.mcpy("build").stderr
    # A compiler that sccache's client starts never ends: mcpy kills it, and queues the compile.
    logged = log.read_text().split()
    events = [process for process in logged if logged.count(process) == 2]
    assert len(set(events)) == 4, logged
    running, most = set(), 0
    for process in events:
        running ^= {process}
        most = max(most, len(running))
    return most, printed


@pytest.mark.slow
@ROOT
@needs("bwrap")
@pytest.mark.skipif(os.cpu_count() < 2, reason="one core runs one compile anyway")
def test_what_falls_back_stays_within_memory(project, farm):
    farm.start_cluster()
    farm.kill("worker")  # The scheduler goes on offering it for a minute or more.
    using(project.write({**HEAVY, "bin/g++": LOGGING}), "sccache").env["CXX"] = str(project.root / "bin/g++")
    most, printed = most_compilers(project)
    assert most == 1 and "launcher-limited" in printed

    farm.forget()
    project.mcpy("clean")
    most, printed = most_compilers(project)
    assert most == 1 and "launcher-fallback" in printed and "launcher-limited" not in printed
    assert farm.stats()["dist_errors"] == 4

    project.env["MORE"] = "-save-temps=obj"  # sccache leaves such a compile to its client.
    most, printed = most_compilers(project)
    assert most == 1 and "local 4" in printed and len(members(project.artifact("app"))) == 4
