"""The location of the ninja program that mcpy depends on."""

import os

import ninja


def program() -> str:
    if ninja.BIN_DIR:
        return os.path.join(ninja.BIN_DIR, "ninja")
    # The ninja package looks only in this Python environment, but may be installed in another one that this
    # environment sees.
    from importlib import metadata

    return next(
        os.path.abspath(file.locate()) for file in metadata.files("ninja") or () if file.name == "ninja"
    )
