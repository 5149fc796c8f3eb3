"""`mcpy test` with the cases of GoogleTest, Catch2 and doctest, each as conda-forge has it."""

import pytest
from harness import MAIN, PACKAGE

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
    statuses = {each["name"]: each["status"] for each in answer["tests"]}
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
