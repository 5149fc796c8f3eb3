"""The environment for pip. It keeps only those of the user's settings that say where and how to fetch.

Any other setting may change what is installed, or where, as `user`, `prefix`, `no-deps` and `require-hashes`
do.
"""

from __future__ import annotations

import ast
import functools
import os
import subprocess
import sys

PIP = (sys.executable, "-I", "-m", "pip")

_FETCHING = {
    *("index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "uploaded-prior-to"),
    *("proxy", "cert", "client-cert", "keyring-provider", "use-feature", "use-deprecated"),
    *("timeout", "default-timeout", "resume-retries", "cache-dir", "no-cache-dir"),
}
# Later sections override earlier ones.
_SECTIONS = ("global", "download", "install", ":env:")


@functools.cache
def environment() -> dict[str, str]:
    listed = subprocess.run([*PIP, "config", "list", "-v"], capture_output=True, errors="replace")
    if listed.returncode:  # pip will say again what is wrong with its files.
        return dict(os.environ)
    found = dict(line.partition("=")[::2] for line in listed.stdout.splitlines())
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    for section in _SECTIONS:
        for key in (key for key in sorted(_FETCHING) if f"{section}.{key}" in found):
            env[f"PIP_{key.upper().replace('-', '_')}"] = ast.literal_eval(found[f"{section}.{key}"])
    return {**env, "PIP_CONFIG_FILE": os.devnull}
