"""Finds a few constructs in the text of a source, by pattern and with no preprocessor."""

import re

# The first group is the opening `<` or `"`, and the second the name. It may match anywhere in a line.
INCLUDE = re.compile(rb'#[ \t]*(?:include\w*|import|embed)[ \t]*([<"])([^>"\n]+)')
# This matches a line that declares or imports a module, in a source or as a compiler's message quotes it.
MODULE_LINE = re.compile(
    r"""[ \d|]*(?P<text>(export\s+)?import\s*((?P<header>[<"].*[>"])|\s(?P<name>[\w.:]+))\s*;"""
    r"|export\s+module\s+[\w.:]+\s*;|module\s*;)"
)
# This matches a directive with which the assembler reads a file, even inside a string.
ASSEMBLER_READS = re.compile(rb'\.inc(?:bin|lude\s*[\\"])')
# This macro gives the date of the file that it stands in.
FILE_DATE = b"__TIMESTAMP__"

_INCLUDE_LINE = re.compile(rb"(?m)^[ \t]*" + INCLUDE.pattern)
_FORTRAN_INCLUDE = re.compile(rb"""(?im)^[ \t]*include[ \t]*["']([^"'\n]+)""")
_STRING_OR_COMMENT = re.compile(rb'"(?:\\.|[^"\\\n])*"|(/\*.*?\*/|//[^\n]*)', re.DOTALL)
_MAIN = re.compile(rb"(?m)^[ \t]*(?:(?:int|auto|void)\s+)?main\s*\([^;{]*\{")


def includes(text: bytes) -> list[tuple[bytes, bytes]]:
    """Return the opening `<` or `"`, and the name, of each line that includes a file."""
    return _INCLUDE_LINE.findall(text)


def included_names(text: bytes) -> list[bytes]:
    """Return the names of all the files that a source includes, by the preprocessor or as Fortran does."""
    return [*(name for _, name in includes(text)), *_FORTRAN_INCLUDE.findall(text)]


def without_comments(text: bytes) -> bytes:
    return _STRING_OR_COMMENT.sub(lambda found: b" " if found[1] else found[0], text)


def defines_main(text: bytes) -> bool:
    return bool(_MAIN.search(text))


def has_pragma(text: bytes, name: bytes) -> bool:
    return bool(re.search(rb"(?m)^[ \t]*#[ \t]*pragma[ \t]+%b\b" % name, text))


def reads_clock(text: bytes) -> bool:
    """Whether a source has a macro whose value is the time of its compile."""
    return b"__DATE__" in text or b"__TIME__" in text


def has_computed_include(text: bytes) -> bool:
    """Whether a source includes a file that a macro names."""
    return bool(re.search(rb"(?m)^[ \t]*#[ \t]*include\w*[ \t]+[A-Za-z_]", text))


def can_be_imported(text: bytes) -> bool:
    """Whether a source is a module's interface, or one of its partitions."""
    return bool(re.search(rb"(?m)^[ \t]*(export\s+module\s+[\w.:]+|module\s+[\w.]+\s*:\s*[\w.]+)\s*;", text))


def imports_standard(text: bytes) -> bool:
    return bool(re.search(rb"(?m)^[ \t]*(export\s+)?import\s+std(\.compat)?\s*;", text))
