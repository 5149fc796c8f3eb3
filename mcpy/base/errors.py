"""mcpy's only error type, and the diagnostics that errors and warnings become."""

from collections.abc import Iterable

# A diagnostic has the keys `severity`, `code` and `message`, as in the JSON output.
Diagnostic = dict[str, str]

_EXIT_STATUS = {"usage": 2, "internal": 70, "pack-bug": 70}
_SIGINT = 2
_IO_HELP = {
    name: help
    for names, help in [
        ("ENOSPC EDQUOT", "free some space, and run the command again"),
        ("EFBIG", "raise the limit on the size of files (ulimit -f)"),
        ("EACCES EPERM EROFS", "check the permissions of that path, and of the directories above it"),
        ("ENOENT", "check the path, and any link on the way to it"),
        ("EEXIST ENOTDIR", "a file is where a directory must be: move it, or correct the path"),
        ("EISDIR", "a directory is where a file must be: move it, or correct the path"),
        ("ELOOP", "mend the links on that path, which lead in a circle"),
        ("ENAMETOOLONG", "use a shorter name"),
        ("ENOLCK", "put MCPY_HOME on a file system that has locks, and make target/ a link to one"),
        ("EMFILE ENFILE", "raise the limit on open files (ulimit -n), or lower -j"),
        ("EAGAIN ENOMEM", "free some memory or processes, or lower -j"),
    ]
    for name in names.split()
}


class Error(Exception):
    """An error for the user. Each keyword becomes a labelled line: `at`, any two sides, then `help`."""

    def __init__(self, code: str, summary: str, /, **details: str) -> None:
        super().__init__(code, summary)
        self.code = code
        self.summary = summary
        self.details = details
        self.status = _EXIT_STATUS.get(code, 1)
        # These fields of the JSON output hold what the verb had found out before it failed.
        self.fields: dict[str, object] = {}

    def __str__(self) -> str:
        return self.diagnostic()["message"]

    def located(self, at: str) -> "Error":
        """Set this error's location to `at`, unless it already has one, and return the error."""
        self.details = {"at": at, **self.details}
        return self

    def diagnostic(self) -> Diagnostic:
        return diagnostic("error", self.code, self.summary, **self.details)


def diagnostic(severity: str, code: str, summary: str, /, **details: str) -> Diagnostic:
    width = max([5, *map(len, details)]) + 2
    lines = [summary]
    for label, text in details.items():
        if text:
            lines.append(f"  {label + ':':<{width}}" + text.replace("\n", "\n  " + " " * width))
    return {"severity": severity, "code": code, "message": "\n".join(lines)}


def nearest(word: str, known: Iterable[str]) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(word[:100], list(known), n=1, cutoff=0.65)), None)


def suggest(word: str, known: Iterable[str]) -> str:
    """Return the `help` line for a name that is not among `known`."""
    names = sorted(known)
    if close := nearest(word, names):
        return f"did you mean `{close}`?"
    if not names:
        return "there are none to choose from"
    return "choose from " + ", ".join(names[:30]) + (", …" if len(names) > 30 else "")


def interrupted(signal: int) -> Error:
    error = Error("interrupted", f"stopped by signal {signal}", help="the next build goes on from here")
    error.status = 128 + signal
    return error


def as_error(raised: BaseException) -> Error:
    if isinstance(raised, Error):
        return raised
    if isinstance(raised, KeyboardInterrupt):
        return interrupted(next((argument for argument in raised.args if isinstance(argument, int)), _SIGINT))
    if isinstance(raised, MemoryError):
        return Error("io", "there is not enough memory", help=_IO_HELP["ENOMEM"])
    if isinstance(raised, OSError):
        import errno

        help = _IO_HELP.get(
            errno.errorcode.get(raised.errno or 0, ""), "mend that, and run the command again"
        )
        return Error("io", f"{raised.filename or 'a file'}: {raised.strerror or raised}", help=help)
    import traceback

    trace = "".join(traceback.format_exception(raised)).rstrip()
    return Error("internal", "this is a bug in mcpy", trace=trace)
