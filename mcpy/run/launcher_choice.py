"""Which launcher the user wants. Every build asks, so this imports nothing heavy."""

import os

from mcpy.base.errors import Error, suggest

NAMES = ("ccache", "sccache", "none")
COUNTS = ("hits", "misses", "remote", "local")


def chosen(flag: str | None) -> str:
    """The launcher's name, or "" for none."""
    name, at = flag or os.environ.get("MCPY_LAUNCHER"), "MCPY_LAUNCHER"
    if not name:
        at = config_file()
        name = _configured(at) if os.path.exists(at) else "none"
    if name not in NAMES:
        raise Error("launcher-invalid", f"there is no launcher `{name}`", at=at, help=suggest(name, NAMES))
    return "" if name == "none" else name


def config_file() -> str:
    directory = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(directory, "mcpy", "config.toml")


def _configured(path: str) -> str:
    import tomli

    with open(path, encoding="utf-8-sig", errors="replace") as file:
        try:
            config = tomli.loads(file.read())
        except tomli.TOMLDecodeError as error:
            raise Error("launcher-invalid", str(error), at=path, help="correct the TOML") from None
    for key in config.keys() - {"launcher"}:
        raise Error("launcher-invalid", f"there is no key `{key}`", at=path, help=suggest(key, ["launcher"]))
    return str(config.get("launcher", "none"))
