"""The text that cicc's probe reads."""

from mcpy_rules.cuda.steps.cicc_key import _without_line_numbers

TEXT = """# 1 "k.cu"
# 1 "a.h" 1
{header}
# 2 "k.cu" 2
# 1 "/usr/b.h" 1 3
int outside;
# 3 "k.cu" 2
int own;
"""


def test_lines_that_a_header_gains_move_nothing_after_it():
    """The IR names some locals by their line in the whole text, whatever the line markers say."""

    def places(header):
        lines = _without_line_numbers(TEXT.format(header=header).encode()).split(b"\n")
        return lines.index(b"int outside;"), lines.index(b"int own;")

    assert places("int a;") == places("int a;\n\nint b;\nint c;")


def test_a_raw_string_rules_renumbering_out():
    assert _without_line_numbers(TEXT.format(header='auto a = R"(\n)";').encode()) is None
