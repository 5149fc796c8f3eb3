"""The outside headers that a source includes first are precompiled. Objects are compared with plain ones."""

import os

import pytest
from harness import CCACHE, PACKAGE, needs
from plain import build_and_compare, reused_steps, run_plainly

from mcpy.toolkits import pch_store

pytestmark = pytest.mark.slow

STANDARD = "#include <cassert>\n#include <map>\n#include <string>\n"
BODY = (
    'int f{name}(std::map<std::string, int>& counts) {{ assert(&counts); return counts["a"] + {value}; }}\n'
)
USED = ["precompiled header"]
CLANG = needs("clang++-19")


def edited(project, value, start=STANDARD, build="", body=BODY):
    source = start + body.format(name="", value=value)
    return project.write({"mcpy.toml": f"{PACKAGE}[build]\n{build}", "src/a.cpp": source})


def after_edits(project, *words, **parts):
    """Build and edit twice, with each object checked. Return what the last build reused."""
    for value in range(3):
        steps = build_and_compare(edited(project, value, **parts), "cc ", *words)
    return steps


def stored(project):
    return list(project.scratch.glob("home/pch/*/*.gch"))


def outside(project, files):
    """Write headers into a system directory. `big.h` is large enough to be worth precompiling."""
    padding = "".join(f"inline int padding{number}(int a) {{ return a; }}\n" for number in range(6000))
    files = {"big.h": f"#pragma once\n{padding}", **files}
    (directory := project.scratch / "outside").mkdir(exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(text)
    project.env["CPLUS_INCLUDE_PATH"] = f"{project.scratch / 'earlier'}:{directory}"
    return project


@pytest.mark.parametrize(
    ("compiler", "launcher", "profile", "expected"),
    [
        ("g++", "none", "dev", USED),
        pytest.param("g++", "ccache", "release", USED, marks=CCACHE),
        pytest.param("clang++-19", "none", "release", USED, marks=CLANG),
        # clang's debug information would differ.
        pytest.param("clang++-19", "none", "dev", [], marks=CLANG),
    ],
)
def test_an_edited_source_has_its_headers_precompiled(project, farm, compiler, launcher, profile, expected):
    project.env.update(CXX=compiler, MCPY_LAUNCHER=launcher)
    edited(project, 9).build("--profile", profile)
    assert stored(project) == []
    assert after_edits(project, "--profile", profile) == expected


def test_it_can_be_turned_off(project):
    assert after_edits(project, build="pch = false") == [] == stored(project)


@pytest.mark.parametrize(("count", "headers"), [(4, 0), (6, 1)])
def test_sources_share_the_includes_that_they_start_with_if_there_are_enough(project, count, headers):
    project.write({"mcpy.toml": PACKAGE, "src/own.h": f"#ifndef OWN_H\n#define OWN_H\n{STANDARD}#endif\n"})
    for number in range(count):
        start = '// A remark.\n#include "own.h"\n' if number % 2 else f"{STANDARD}#include <array>\n"
        project.write({f"src/{number}.cpp": start + BODY.format(name=number, value=1)})
    assert build_and_compare(project, "cc ", "-j1") == USED * headers
    assert len(stored(project)) == headers


@pytest.mark.parametrize(
    ("start", "header"),
    [
        ("#define MODE 2\n#include <mode.h>\n", "#ifndef MODE\n#define MODE 1\n#endif\n"),
        # The guard changes nothing but a macro.
        ('#include "own.h"\n', "#pragma once\n#ifdef OWN_H\n#define MODE 2\n#else\n#define MODE 1\n#endif\n"),
        ('#include "own.h"\n', "#pragma once\n#undef OWN_H\n#define OWN_H\n"),
        ("#include <mode.h>\n", "#ifdef MODE\n#undef MODE\n#define MODE 2\n#else\n#define MODE 1\n#endif\n"),
        ("#include <mode.h>\n", "int defined_twice = 1;\n#define MODE 1\n"),
    ],
    ids=["a macro first", "a guard that is tested", "a guard that is defined", "read twice", "no guard"],
)
def test_headers_that_would_mean_something_else_are_read_as_text(project, start, header):
    own = "#ifndef OWN_H\n#define OWN_H\n#include <mode.h>\n#ifndef MODE\n#define MODE 3\n#endif\n#endif\n"
    outside(project, {"mode.h": f"#include <big.h>\n{header}"}).write({"src/own.h": own})
    assert after_edits(project, start=start, body="int f() {{ return MODE + {value}; }}\n") == []


@pytest.mark.parametrize("launcher", ["none", pytest.param("ccache", marks=CCACHE)])
def test_a_changed_or_hidden_outside_header_is_noticed(project, farm, launcher):
    project.env["MCPY_LAUNCHER"] = launcher
    mode = "#include <big.h>\n#if __has_include(<more.h>)\n#define MODE 7\n#else\n#define MODE {}\n#endif\n"
    outside(project, {"mode.h": mode.format(1)})
    (project.scratch / "earlier").mkdir()
    parts = {"start": "#include <mode.h>\n", "body": "int f() {{ return MODE + {value}; }}\n"}
    assert after_edits(project, **parts) == USED
    for name, text in [
        ("outside/mode.h", mode.format(2)),
        ("earlier/mode.h", mode.format(3)),
        ("outside/more.h", ""),
    ]:
        (project.scratch / name).write_text(text)
        assert project.build()["compiled"] == 1
        build_and_compare(project, "cc ")
        parts["body"] += f"int {name[0]}{len(text)};\n"
        assert after_edits(project, **parts) == USED


@pytest.mark.parametrize(
    ("compiler", "header", "source"),
    [
        ("g++", "#pragma pack(1)", "struct S { char a; int b; } s;"),
        ("g++", "#pragma GCC visibility push(hidden)", ""),
        ("g++", '#pragma GCC target("avx2")', "float twice(float x) { return x * 2; }"),
        (
            "g++",
            '__attribute__((optimize("O0"))) inline void slow() {}',
            "float more(float x) { return x + 1; }",
        ),
        pytest.param("clang++-19", '#pragma clang section text=".mine"', "", marks=CLANG),
        pytest.param(
            "clang++-19 -w",
            '#define Q 1\n#pragma push_macro("Q")\n#undef Q\n#define Q 2',
            '#pragma pop_macro("Q")\nint q = Q;',
            marks=CLANG,
        ),
    ],
)
def test_a_header_that_leaves_the_compiler_in_another_state_is_read_as_text(
    project, compiler, header, source
):
    project.env["CXX"] = compiler
    outside(project, {"state.h": f"#pragma once\n#include <big.h>\n{header}\n"})
    parts = {"start": f"#include <state.h>\n{source}\n", "body": "int f() {{ return {value}; }}\n"}
    assert after_edits(project, "--release", **parts) == []


@pytest.mark.parametrize(("level", "status"), [("error", 1), ("ignored", 0)])
def test_a_headers_pragmas_decide_the_messages(project, level, status):
    pragma = f'#pragma GCC diagnostic {level} "-Wunused-variable"'
    outside(
        project,
        {"state.h": f"#pragma once\n#include <big.h>\n#pragma GCC diagnostic push\n{pragma}\n"},
    )
    parts = {"start": "#include <state.h>\n", "build": 'warnings = "all"'}
    assert after_edits(project, body="int f() {{ return {value}; }}\n", **parts) == ([] if status else USED)
    said = edited(project, 0, body="void f() {{ int idle; }}\n", **parts).mcpy("build", status=status).stderr
    assert ("idle" in said) == bool(status)


def test_messages_are_the_plain_compilers(project):
    after_edits(project)
    said = edited(project, "counts.at(1, 2)").mcpy("build", status=1).stderr
    expected = run_plainly(project, project.commands("cc ")[0])[1]
    assert "from src/a.cpp:2" in expected and expected in said


def test_a_damaged_header_or_store_only_costs_time(project):
    assert after_edits(project) == USED
    (header,) = stored(project)
    header.write_bytes(header.read_bytes()[:1000])
    build_and_compare(edited(project, 5), "cc ")
    assert after_edits(project) == USED
    project.mcpy("toolkit", "gc", "--days", "0")
    assert stored(project) == []
    (project.scratch / "home/pch").rmdir()
    (project.scratch / "home/pch").write_text("not a directory")
    build_and_compare(edited(project, 6), "cc ")
    assert reused_steps(project) == []


def test_the_store_keeps_the_newest_headers_that_fit(tmp_path, monkeypatch):
    monkeypatch.setenv("MCPY_HOME", str(tmp_path))
    for age, name in enumerate(["newest", "older", "oldest", "users", "just-made"]):
        (directory := tmp_path / "pch" / name).mkdir(parents=True)
        with open(directory / "big", "wb") as file:
            file.truncate(pch_store.MOST_BYTES // 3 - 1)
        if name != "users":
            (directory / pch_store.LOCK).touch()
        os.utime(directory, (1e9 - age, 1e9 - age))
    pch_store.trim(keep=str(directory))
    assert sorted(os.listdir(tmp_path / "pch")) == ["just-made", "newest", "older", "users"]
