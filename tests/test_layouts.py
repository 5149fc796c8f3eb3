"""Which changes to a file's text count at each precision, and which flags ask for which precision."""

import re

import pytest

from mcpy.build.job_schedule import how_many_fit
from mcpy.cfamily.macros import without_unreached
from mcpy.cfamily.strip_comments import layout_of
from mcpy_rules.kit import harmless_flags

ALL = {"text", "positions", "tokens"}


@pytest.mark.parametrize(
    "old,new,differing",
    [
        ("int a; // one", "int a; // another", {"text"}),
        ("int a;\r\n// one\r\n", "int a;\r\n// two\r\n", {"text"}),
        ("/* one */ int a;", "/* two */ int a;", {"text"}),
        ("/* one */ int a;", "/* three */ int a;", ALL),
        ("int a;", "// one\nint a;", {"text", "positions"}),
        ("// one \\\nint a;", "// one \\\nint b;", {"text"}),
        ("#define A 1\n", "#define A 22\n", {"text"}),
        ("#define A a(); b()\n", "#define A a();  b()\n", ALL),
        ("\tf();", " f();", ALL),
        ('f("//",  a);', 'f("//", a );', ALL),
        ('f("\\"//",  a);', 'f("\\"//", a );', ALL),
        ('f(\'"\', "//",  a);', 'f(\'"\', "//", a );', ALL),
        ('f(R"x(")/*)x",  a); /**/', 'f(R"x(")/*)x", a ); /**/', ALL),
        ("int a = 1'000; // one", "int a = 1'000; // two", {"text"}),
        ("// Falls through.\n", "// Goes on.\n", ALL),
        ("  a();\n// one\n  b();", "  a();\n  // one\n  b();", ALL),
    ],
)
def test_a_change(old, new, differing):
    before, after = layout_of(old.encode())[0], layout_of(new.encode())[0]
    assert {name for name in ALL if before[name] != after[name]} == differing


@pytest.mark.parametrize(
    "flags,for_gcc,for_clang",
    [
        ("-O3 -Wall -fPIC -mavx2 -std=c++20 -isystem a -pthread", "tokens", "tokens"),
        ("-g", "positions", "text"),
        ("-g -gdwarf-4", "positions", "positions"),
        ("-fsanitize=undefined", "positions", "positions"),
        ("-flto", "positions", None),
        ("-ffast-math -fno-rtti -Wa,--noexecstack -Wp,-D_FORTIFY_SOURCE=2", "tokens", "tokens"),
        ("-Wa,-g", None, None),
        ("-fcontracts", None, None),
        ("-mllvm x", None, None),
        ("-g3", None, None),
        ("--coverage", None, None),
        ("-frecord-gcc-switches", None, None),
        ("-Xclang -anything", None, None),
    ],
)
def test_what_flags_ask_for(flags, for_gcc, for_clang):
    assert [harmless_flags.precision_for(flags.split(), is_clang=each) for each in (False, True)] == [
        for_gcc,
        for_clang,
    ]


@pytest.mark.parametrize(
    "booked,jobs", [([1] * 20, 16), ([10] + [1] * 20, 7), ([4, 2], 4), ([20, 20], 1), ([9, 8, 1], 1)]
)
def test_any_compiles_that_run_together_fit_in_memory(booked, jobs):
    assert how_many_fit(booked, 16) == jobs


@pytest.mark.parametrize(
    "lines,used",
    [
        ("#define A 1|int a;", []),
        ("#define A B|#define B 1|#define C 2|#pragma unroll A", ["A B", "B 1"]),
        ("#define A A|#pragma unroll A|#undef A", ["A A", "A"]),
        ("#define A B##1|#define B1 1|#pragma unroll A", ["A B##1", "B1 1"]),
    ],
)
def test_only_the_macros_that_a_pragma_reaches_are_kept(lines, used):
    text = b"\n" + lines.replace("|", "\n").encode()
    kept = without_unreached(text)
    assert re.findall(r"#(?:define|undef) (.*)", kept.decode()) == used
    assert kept.count(b"\n") == text.count(b"\n")
