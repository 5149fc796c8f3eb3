"""Choose and find the launcher, and say where its keys are kept.

Every build loads this module, so it imports nothing heavy.
"""

import os
import sys
import time

from mcpy.base import layout, records
from mcpy.base.errors import Error, suggest

NAMES = ("ccache", "sccache", "none")
COUNTS = ("hits", "misses", "remote", "local")


def chosen(flag: str | None) -> tuple[str, bool]:
    """Return the launcher's name, or "" for none, and whether the user named it.

    If the user named none, ccache is used if it is installed.
    """
    name, at = flag or os.environ.get("MCPY_LAUNCHER"), "MCPY_LAUNCHER"
    if not name:
        at = config_file()
        name = _configured(at) if os.path.exists(at) else None
    if name is None:
        return "ccache" if find("ccache") else "", False
    if name not in NAMES:
        raise Error("launcher-invalid", f"there is no launcher `{name}`", at=at, help=suggest(name, NAMES))
    return "" if name == "none" else name, True


def find(name: str) -> str | None:
    """Return the program's path: on PATH, beside mcpy's Python, or else in the toolkit store."""
    directories = [
        *filter(None, os.environ.get("PATH", "").split(os.pathsep)),
        os.path.dirname(sys.executable),
    ]
    if os.path.isdir(store := os.path.join(layout.home(), "toolkits")):
        stored = sorted(
            (entry for entry in os.listdir(store) if entry.startswith(f"{name}-")),
            reverse=True,
        )
        directories += [os.path.join(store, part, "bin") for part in stored]
    places = (os.path.abspath(os.path.join(directory, name)) for directory in directories)
    return next((path for path in places if os.access(path, os.X_OK) and os.path.isfile(path)), None)


def config_file() -> str:
    directory = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(directory, "mcpy", "config.toml")


def _configured(path: str) -> str | None:
    import tomli

    with open(path, encoding="utf-8-sig", errors="replace") as file:
        try:
            config = tomli.loads(file.read())
        except tomli.TOMLDecodeError as error:
            raise Error("launcher-invalid", str(error), at=path, help="correct the TOML") from None
    for key in config.keys() - {"launcher"}:
        raise Error("launcher-invalid", f"there is no key `{key}`", at=path, help=suggest(key, ["launcher"]))
    return str(config["launcher"]) if config else None


def keys_dir() -> str:
    """Return the directory where the memos of launchers' keys are kept, for all checkouts."""
    return os.path.join(layout.home(), "keys")


def note_cleaning() -> None:
    """Record the time of `mcpy clean`, so that this project trusts no older memo."""
    if os.path.isdir(keys_dir()) and os.access(keys_dir(), os.W_OK):
        records.save(_cleaning_note(), time.time_ns())


def last_cleaned() -> int:
    return int((os.path.isfile(_cleaning_note()) and records.load(_cleaning_note())) or 0)


def _cleaning_note() -> str:
    return f"{keys_dir()}/cleaned-{records.name_for(os.getcwd())}"
