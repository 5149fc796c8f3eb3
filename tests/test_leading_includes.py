"""The outside headers that a source includes before anything else."""

import pytest

from mcpy.cfamily import leading_includes

HEADERS = {
    "include/only.h": "#pragma once\n#include <only>\n// The end.\n",
    "include/guarded.h": "#ifndef GUARDED_H\n#define GUARDED_H\n#include <guarded>\n#endif\n",
    "include/loop.h": '#include "loop.h"\n',
}


@pytest.mark.parametrize(
    ("text", "includes"),
    [
        (
            '/* A\n * remark. */\n#include <a> // Why?\n  # include "b.h"\nint x;\n#include <c>\n',
            ["<a>", '"b.h"'],
        ),
        ("\ufeff#include <a>\r\n\r\n#include <b>", ["<a>", "<b>"]),
        ('#include "only.h"\n#include <guarded.h>\n#include <a>\n', ["<only>", "<guarded>"]),
        ("#include <a>\n#define X\n#include <b>\n", ["<a>"]),
        ("#if 1\n#include <a>\n#endif\n", []),
        ("#ifndef X\n#define X 2\n#include <a>\n#endif\n", []),
        ("// This goes on \\\n#include <a>\n", []),
        ("#include <a> // This goes on \\\n#include <b>\n", ["<a>"]),
        ('#include "loop.h"\n#include <a>\n', []),
        pytest.param("/* " + "* " * 100_000, [], id="a comment that never ends"),
    ],
)
def test_the_list_ends_at_the_first_line_that_could_change_a_header(tmp_path, monkeypatch, text, includes):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "include").mkdir()
    for name, contents in {**HEADERS, "a.cpp": text}.items():
        (tmp_path / name).write_bytes(contents.encode())
    assert leading_includes.of("a.cpp", ["-Iinclude"]).includes == includes
