"""Where the ninja that mcpy requires is."""

import os

import ninja


def program() -> str:
    if ninja.BIN_DIR:
        return os.path.join(ninja.BIN_DIR, "ninja")
    # It looks only in this environment, and may be installed in another one that this one sees.
    from importlib import metadata

    return next(
        os.path.abspath(file.locate()) for file in metadata.files("ninja") or () if file.name == "ninja"
    )
