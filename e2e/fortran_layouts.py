"""Writes Fortran statements in the many ways that gfortran accepts."""

from typing import NamedTuple

FLAGS = (
    *("-fopenmp", "-fno-openmp", "-fopenmp-simd", "--openmp", "-fopenacc", "-fdec", "-fdec-include", "-g3"),
    *("-fd-lines-as-code", "-fd-lines-as-comments", "-fbackslash", "-fno-pad-source", "-fdollar-ok", "-P"),
    *("-ffixed-line-length-none", "-ffixed-line-length-132", "-ffixed-line-length-0", "-ffree-line-length-0"),
)
_COMMENTS = (
    "",
    "   ",
    "! use absent",
    "! it's &",
    "! $ use absent",
    "!!$ use absent",
    "! é\x85\x0b\x1c use absent",
)


class Layout(NamedTuple):
    random: object
    is_fixed: bool
    # Whether some flag makes the lines longer than 72 columns.
    is_wide: bool = True

    def file(self, lines):
        ending = self.random.choice(["\n", "\n", "\r\n"])
        start = self.random.choice(["", "", "", "\ufeff\n"])
        return (start + ending.join(lines) + self.random.choice([ending, ending, ""])).encode()

    def include(self, name, mark=""):
        quote = self.random.choice("'\"")
        word = self.random.choice(["include ", "INCLUDE", "in clude" if self.is_fixed else "Include\t"])
        return [mark.ljust(self.random.choice([3, 6, 9])) + word + quote + name + quote + self._comment()]

    def statement(self, text, mark=""):
        """Its lines. Each starts with `mark`, such as `!$`."""
        choose = self.random.choice
        is_plain = "'" not in text and '"' not in text
        text = choose([str, str.upper, str.title])(text) if is_plain else text
        if self.is_fixed and is_plain:
            text = choose([text, text, text.replace(" ", ""), " ".join(text) if len(text) < 30 else text])
        cuts = sorted(self.random.sample(range(1, len(text)), choose([0, 0, 1, 2])))
        pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        # gfortran takes no continuation after a semicolon in fixed form.
        pieces = pieces if all(piece.strip()[-1:] not in ("", ";") for piece in pieces) else [text]
        lines = []
        for number, piece in enumerate(pieces):
            is_last = number == len(pieces) - 1
            if self.is_fixed:
                line = self._margin(mark, number) + piece
                if not self.is_wide and line.isascii() and "\t" not in line and self.random.random() < 0.3:
                    line = line.ljust(72) + choose(["00000010", "; use absent", "'"])
            else:
                line = (
                    choose(["", "  ", "\t"])
                    + (mark and mark + " ")
                    + "&" * bool(number)
                    + piece
                    + "&" * (not is_last)
                )
            lines.append(line + (self._comment() if is_plain or is_last else ""))
            if self.random.random() < 0.2:
                lines.append(
                    choose([*_COMMENTS, *(["C     use absent", "*    & absent"] if self.is_fixed else [])])
                )
        return lines

    def _margin(self, mark, number):
        if self.random.random() < 0.2:
            return mark + ("\t1" if number else "\t")
        return mark.ljust(5) + self.random.choice("&1+!*$" if number else "   0")

    def _comment(self):
        return self.random.choice(["", "", "", " ! ; use absent", " ! don't &"])
