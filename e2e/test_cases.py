"""`mcpy test` with the cases of GoogleTest, Catch2 and doctest, each as conda-forge has it."""

import pytest
from harness import MAIN, MPI, PACKAGE

SOURCES = {
    "gtest": """
        #include <gtest/gtest.h>
        TEST(sums, good) { EXPECT_EQ(2, 1 + 1); }
        TEST(sums, good_but_wrong) { EXPECT_EQ(3, 1 + 1) << "one short"; }
        TEST(sums, later) { GTEST_SKIP(); }
        TEST(sums, DISABLED_later) { FAIL(); }
    """,
    "catch2": """
        #include <catch2/catch_test_macros.hpp>
        TEST_CASE("later too") { SKIP(); }
        TEST_CASE("sums, [odd] *good*") { CHECK(2 == 1 + 1); }
        TEST_CASE("sums, [odd] *good but wrong") { INFO("one short"); CHECK(3 == 1 + 1); }
        TEST_CASE("later") { SKIP(); }
    """,
    "doctest": """
        #define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
        #include <doctest/doctest.h>
        TEST_CASE("later" * doctest::skip()) { CHECK(false); }
        TEST_CASE("sums, good*") { CHECK(2 == 1 + 1); }
        TEST_CASE("sums, good but wrong") { INFO("one short"); CHECK(3 == 1 + 1); }
        TEST_CASE("later" * doctest::skip()) {}
    """,
}


@pytest.mark.parametrize("framework", SOURCES)
def test_each_case_is_listed_filtered_and_reported(pinning, framework):
    pinning.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "tests/plain.cpp": MAIN})
    pinning.write({"tests/unit.cpp": SOURCES[framework]}).mcpy("add", "--dev", framework)
    listed = pinning.mcpy("test", "--list").stdout.splitlines()
    assert [name.partition("::")[0] for name in listed] == ["plain", *["unit"] * 4]

    answer = pinning.json("test", "--junit", str(pinning.scratch / "junit.xml"), status=1)
    statuses = {test["name"]: test["status"] for test in answer["tests"]}
    wanted = {
        name: "failed" if "wrong" in name else "skipped" if "later" in name else "passed" for name in listed
    }
    assert statuses == wanted and "one short" in answer["diagnostics"][0]["message"]
    assert (pinning.scratch / "junit.xml").read_text().count("<testcase") == 5

    assert (
        "1 passed, 0 failed, 0 skipped"
        in pinning.mcpy("test", "sums*good" if framework == "gtest" else "good*").stdout
    )
    assert "0 passed, 0 failed, 2 skipped" in pinning.mcpy("test", "later").stdout
    pinning.refused("no-tests", "nothing", verb="test")


def statuses(project, *words, status=0):
    return {test["name"]: test["status"] for test in project.json("test", *words, status=status)["tests"]}


def test_a_case_has_passed_only_if_googletest_ran_it(pinning):
    source = """
        #include <gtest/gtest.h>
        struct Device : testing::Environment {
            void SetUp() override { if (getenv("NO_DEVICE")) GTEST_SKIP(); }
        };
        TEST(sums, good) {}
        TEST(sums, bad) { ADD_FAILURE(); if (getenv("STOP")) exit(0); }
        int main(int count, char** words) {
            if (getenv("DEAF")) count = 1;
            testing::InitGoogleTest(&count, words);
            testing::AddGlobalTestEnvironment(new Device);
            return RUN_ALL_TESTS() && !getenv("CARELESS");
        }
    """
    pinning.write({"mcpy.toml": PACKAGE + '[dev-dependencies]\ngtest = "1"', "tests/t.cpp": source})
    plain, both = dict(pinning.env), {"t::sums.good": "passed", "t::sums.bad": "failed"}
    for variables, expected in [
        ({"NO_DEVICE": "1"}, dict.fromkeys(both, "skipped")),
        ({"CARELESS": "1"}, both),
        ({"DEAF": "1"}, {"t": "failed"}),
        ({"STOP": "1"}, {"t": "failed", "t::sums.good": "passed"}),
        ({"GTEST_FILTER": "*bad"}, {"t::sums.bad": "failed"}),
        ({"GTEST_FILTER": "nothing"}, {"t": "skipped"}),
        # Run alone, each case is the first, and so is in the other shard.
        ({"GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "1"}, {"t": "failed"}),
    ]:
        pinning.env = {**plain, **variables}
        assert statuses(pinning, status=int("failed" in expected.values())) == expected, variables
    pinning.env = plain
    assert statuses(pinning, "--failed", status=1) == both
    pinning.env = {**plain, "GTEST_FILTER": "*good"}
    assert statuses(pinning) == {"t::sums.good": "passed"}
    pinning.env = plain
    assert statuses(pinning, "--failed", status=1) == {"t::sums.bad": "failed"}
    assert statuses(pinning, "--", "--gtest_output=xml:own.xml", status=1) == {"t": "failed"}
    assert (pinning.root / "own.xml").read_text().count("<testcase") == 2


def test_a_program_of_no_framework_runs_once(project):
    source = """
        #include <cstdio>
        namespace testing { struct Test { virtual ~Test() {} } test; }
        namespace doctest { int answer; }
        int main() { std::fputs("ran", std::fopen("log", "a")); }
    """
    project.write({
        "mcpy.toml": PACKAGE + '[dev-dependencies]\naid = { path = "aid" }',
        "aid/mcpy.toml": '[package]\nname = "aid"',
        "tests/t.cpp": source,
    })  # fmt: skip
    assert statuses(project) == {"t": "passed"} and (project.root / "log").read_text() == "ran"


@MPI
def test_cases_are_listed_on_as_many_ranks_as_they_run_on(pinning):
    cases = """
        #include <doctest/extensions/doctest_mpi.h>
        MPI_TEST_CASE("exchange", 2) { CHECK(test_nb_procs == 2); }
        MPI_TEST_CASE("second rank", 2) { CHECK(test_rank == 0); }
    """
    start = """
        #define DOCTEST_CONFIG_IMPLEMENT
        #include <doctest/extensions/doctest_mpi.h>
        int main(int count, char** words) {
            doctest::mpi_init_thread(count, words, MPI_THREAD_SINGLE);
            int status = doctest::Context(count, words).run();
            doctest::mpi_finalize();
            return status;
        }
    """
    target = '[targets.t]\nkind = "test"\nranks = 2\nsources = ["tests/*"]\ndeps = ["cc:mpi", "doctest"]'
    pinning.write({"mcpy.toml": f'{PACKAGE}[dev-dependencies]\ndoctest = "2"\n{target}'})
    pinning.write({"tests/cases.cpp": cases, "tests/start.cpp": start})
    assert statuses(pinning, status=1) == {"t::exchange": "passed", "t::second rank": "failed"}
