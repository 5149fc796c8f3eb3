"""A build backend for Python packages: `build-backend = "mcpy.backend"` in pyproject.toml."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from mcpy.build_on_import import client

_Settings = Mapping[str, str | list[str]] | None


def build_wheel(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    return _make("wheel", wheel_directory, config_settings)


def build_editable(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    return _make("editable", wheel_directory, config_settings)


def build_sdist(sdist_directory: str, config_settings: _Settings = None) -> str:
    return _make("sdist", sdist_directory, config_settings)


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: _Settings = None) -> str:
    return _make("wheel-metadata", metadata_directory, config_settings)


def prepare_metadata_for_build_editable(metadata_directory: str, config_settings: _Settings = None) -> str:
    return _make("editable-metadata", metadata_directory, config_settings)


def get_requires_for_build_wheel(config_settings: _Settings = None) -> list[str]:
    return _make("requires", ".", config_settings).splitlines()


get_requires_for_build_editable = get_requires_for_build_wheel


def _make(kind: str, directory: str, settings: _Settings) -> str:
    """Have a worker process do a hook's work, and return its answer, such as the name of a wheel.

    If the worker fails, this process exits. The worker has already shown the error.
    """
    job = {"destination": os.path.abspath(directory), "settings": dict(settings or {})}
    # `${python}` must be the interpreter that the wheel is for.
    done = client.run_worker(sys.executable, kind, job, {"VIRTUAL_ENV": None})
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout.strip()
