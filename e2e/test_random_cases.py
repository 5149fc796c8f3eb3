"""For seeded random cases and filters, running the cases apart agrees with running their program whole."""

import subprocess

import pytest
from editing import STEPS, seeded
from harness import PACKAGE

# Each program is compiled once. It takes its cases from a file, and notes the number of each that it runs.
COMMON = """
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>
static std::string names[6], ends[6];
static int read_cases() {
    std::ifstream file("cases.txt");
    int count = 0;
    while (std::getline(file, ends[count]) && std::getline(file, names[count]) && ++count < 6) {}
    return count;
}
static bool ends_with(int number, const char* end) {
    std::ofstream("ran.txt", std::ios::app) << number << std::endl;
    if (ends[number] == "crash") std::abort();
    return ends[number] == end;
}
"""
PROGRAMS = {
    "gtest": """
        #include <gtest/gtest.h>
        struct Case : testing::Test {
            int n;
            Case(int n) : n(n) {}
            void TestBody() override {
                ASSERT_FALSE(ends_with(n, "fail"));
                if (ends_with(n, "skip")) GTEST_SKIP();
            }
        };
        static int added = [] {
            for (int n = 0, count = read_cases(); n < count; ++n)
                testing::RegisterTest("all", names[n].c_str(), 0, 0, "", n, [n] { return new Case(n); });
            return 0;
        }();
    """,
    "catch2": """
        #include <catch2/catch_test_macros.hpp>
        template <int n> void body() {
            REQUIRE_FALSE(ends_with(n, "fail"));
            if (ends_with(n, "skip")) SKIP();
        }
        static int added = [] {
            void (*bodies[])() = {body<0>, body<1>, body<2>, body<3>, body<4>, body<5>};
            for (int n = 0, count = read_cases(); n < count; ++n) { REGISTER_TEST_CASE(bodies[n], names[n]); }
            return 0;
        }();
    """,
    "doctest": """
        #define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
        #include <doctest/doctest.h>
        template <int n> void body() { REQUIRE_FALSE(ends_with(n, "fail")); }
        static int added = [] {
            using namespace doctest::detail;
            void (*bodies[])() = {body<0>, body<1>, body<2>, body<3>, body<4>, body<5>};
            for (int n = 0, count = read_cases(); n < count; ++n) {
                TestCase each(bodies[n], "", n, doctest_detail_test_suite_ns::getCurrentTestSuite());
                regTest(each * names[n].c_str() * doctest::skip(ends[n] == "skip"));
            }
            return 0;
        }();
    """,
}
FILTERS = {
    "gtest": [
        ["--gtest_filter=*a*b*"],
        ["--gtest_filter=-*b*"],
        ["--gtest_shuffle", "--gtest_random_seed=7"],
    ],
    "catch2": [["a*"], ["~*b*"], ["--order", "lex"]],
    "doctest": [["-tc=a*"], ["-tce=*b*"], ["--no-skip"], ["--order-by=name"], ["--first=2"]],
}
PIECES = ["a", "b", "a", "b", " ", ":", "::", "-", "*", "?", ",", "#", ".", "/", "<&>", '"', "\\", "[x]", "é"]


def ran(project):
    log = project.root / "ran.txt"
    numbers = set(map(int, log.read_text().split())) if log.exists() else set()
    log.unlink(missing_ok=True)
    return numbers


@pytest.mark.parametrize("framework", PROGRAMS)
def test_cases_run_apart_agree_with_the_whole_program(pinning, framework):
    chance, manifest = seeded(len(framework)), f'{PACKAGE}[dev-dependencies]\n{framework} = "*"'
    program = pinning.write({"mcpy.toml": manifest, "tests/t.cpp": COMMON + PROGRAMS[framework]}).artifact(
        "t", "t"
    )
    apart = 0
    for _ in range(STEPS):
        names = {chance.choice("ab") + "".join(chance.choices(PIECES, k=2)) + "z" for _ in range(6)}
        cases = {
            name: chance.choice(["pass"] * 6 + ["fail", "skip"] * 2 + ["crash"]) for name in sorted(names)
        }
        (pinning.root / "cases.txt").write_text("".join(f"{end}\n{name}\n" for name, end in cases.items()))
        words = chance.choice([[], *FILTERS[framework]])
        whole = subprocess.run([program, *words], cwd=pinning.root, capture_output=True).returncode
        in_whole, ends = ran(pinning), list(cases.values())
        # Catch2 fails a run in which every case skipped, or none matched.
        has_failed = any(ends[number] in ("fail", "crash") for number in in_whole)
        if whole and not has_failed:
            continue
        tests = pinning.json("test", "--", *words, status=int(has_failed))["tests"]
        in_parts, context = ran(pinning), (cases, words, tests)
        assert in_parts == in_whole or (whole < 0 and in_parts >= in_whole), context
        for test in (test for test in tests if test["name"] != "t"):
            number = list(cases).index(test["name"].removeprefix("t::").removeprefix("all."))
            is_skipped = number not in in_parts or (ends[number] == "skip" and framework != "doctest")
            expected = (
                "skipped" if is_skipped else "failed" if ends[number] in ("fail", "crash") else "passed"
            )
            assert test["status"] == expected, context
            apart += 1
    assert apart > STEPS
