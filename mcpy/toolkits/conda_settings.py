"""The user's address and network settings for conda-forge, from the configuration of pixi and of conda."""

from __future__ import annotations

import base64
import json
import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import rattler
import yaml

from mcpy.base.errors import Error

_NAME = "conda-forge"
_TIMEOUT_SECONDS = 60


class Access(NamedTuple):
    # This is the channel's name or URL. rattler writes it to its caches, so it holds no password or token.
    channel: str
    client: rattler.Client
    # A transfer may stand still for this many seconds.
    patience: float


def access() -> Access:
    settings, config = _condarc(), rattler.Config.load_from_default_locations("pixi")
    url = urlsplit(_channel_in(settings))
    channel, headers = url._replace(netloc=url.netloc.rpartition("@")[2]), {}
    if url.username:
        secret = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
    if url.path.startswith("/t/"):
        with_token, channel = channel, channel._replace(path="/" + url.path.split("/", 3)[-1])
        config.set("mirrors", json.dumps({**config.mirrors, channel.geturl(): [with_token.geturl()]}))
    verify = str(settings.get("ssl_verify", ""))
    if verify.lower() in ("false", "no", "0"):
        config.set("tls-no-verify", "true")
    elif os.path.isfile(certificates := os.path.expanduser(verify)):
        os.environ["SSL_CERT_FILE"] = certificates
    for scheme, proxy in dict(settings.get("proxy_servers") or {}).items():
        if scheme in ("http", "https"):
            config.set(f"proxy-config.{scheme}", proxy)
    client = rattler.Client.from_config(config, headers=headers)
    return Access(channel.geturl(), client, float(settings.get("remote_read_timeout_secs", _TIMEOUT_SECONDS)))


def _channel_in(settings: dict[str, Any]) -> str:
    """Return conda-forge's name or URL. conda's variable wins, and then the most specific setting."""
    listed = [channel for channel in settings.get("channels") or () if "://" in channel]
    found = [
        _channel_on(os.environ.get("CONDA_CHANNEL_ALIAS")),
        *(settings.get("mirrored_channels") or {}).get(_NAME, ()),
        _channel_on((settings.get("custom_channels") or {}).get(_NAME)),
        *(channel for channel in listed if channel.rstrip("/").endswith(f"/{_NAME}")),
        _channel_on(settings.get("channel_alias")),
    ]
    return os.path.expandvars(next(filter(None, found), _NAME))


def _channel_on(server: str | None) -> str:
    return f"{server.rstrip('/')}/{_NAME}" if server else ""


def _condarc() -> dict[str, Any]:
    """Return the merged settings of conda's and mamba's files. Later files win."""
    roots = [os.environ.get(name) for name in ("CONDA_ROOT", "MAMBA_ROOT_PREFIX")]
    roots += [str(Path(program).parent.parent) for program in [os.environ.get("CONDA_EXE")] if program]
    own = [os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "conda"), "~/.conda", "~"]
    directories = filter(None, ["/etc/conda", *roots, *own, os.environ.get("CONDA_PREFIX")])
    files = [
        f"{directory}/{name}" for directory in directories for name in (".condarc", "condarc", ".mambarc")
    ]
    files += filter(None, map(os.environ.get, ("CONDARC", "MAMBARC")))
    settings: dict[str, Any] = {}
    for path in filter(os.path.isfile, map(os.path.expanduser, files)):
        try:
            settings.update(yaml.safe_load(Path(path).read_bytes()) or {})
        except (yaml.YAMLError, ValueError, TypeError):
            # The parser's own message would quote a line, which may hold a password.
            raise Error("environment-invalid", f"{path} is not valid YAML", help="mend it") from None
    for key in ("ssl_verify", "remote_read_timeout_secs"):
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            settings[key] = value
    return settings
