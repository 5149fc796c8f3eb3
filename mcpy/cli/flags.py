"""The flags that verbs share, and their conversion to a `Request` and `Options`."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from typing import Any

import click

from mcpy.launchers.launcher_choice import NAMES
from mcpy.model.request import Options, Request

_Verb = Callable[..., Any]

directory = click.option(
    "-C", "directory", type=click.Path(exists=True, file_okay=False), metavar="DIR", help="Start from DIR."
)
_RUNNING = [
    click.option("--runner", metavar="COMMAND", help="Start programs through this command."),
    click.option(
        "--with", "tool", metavar="TOOL", help="Run under this tool, such as a sanitizer or a profiler."
    ),
]
watch = click.option("--watch", is_flag=True, help="Repeat when a file that the build read changes.")
# The entry point reads this flag.
target_dir = click.option(
    "--target-dir", expose_value=False, metavar="DIR", help="Build in DIR, in place of target/."
)
_GENERAL = [
    directory,
    target_dir,
    click.option("-v", "--verbose", is_flag=True, help="Show commands."),
    click.option("-q", "--quiet", is_flag=True, help="Show only results, warnings and errors."),
    click.pass_obj,
]
members = click.option(
    "-p", "--package", "members", multiple=True, metavar="NAME", help="Take this member. Repeatable."
)
workspace = click.option("--workspace", is_flag=True, help="Take all the workspace's members.")
_PLANNING = [
    members,
    workspace,
    click.option("--accel", multiple=True, metavar="SPEC", help="Build for these devices. Repeatable."),
    click.option("--no-accel", is_flag=True, help="Build with no accelerator."),
    click.option("--release", is_flag=True, help="Use the release profile."),
    click.option("--profile", metavar="NAME", help="Use this profile."),
    click.option("--features", multiple=True, metavar="A,B", help="Turn these features on."),
    click.option("--no-default-features", is_flag=True, help="Leave the default features off."),
    click.option("-D", "options", multiple=True, metavar="OPTION=VALUE", help="Set an option."),
    click.option("--cap", multiple=True, metavar="CAPABILITY=PACKAGE", help="Choose a provider."),
    click.option("--fact", multiple=True, metavar="NAME=VERSION", help="Replace a measured fact."),
    click.option("--toolkit", multiple=True, metavar="NAME=VERSION|system|PATH", help="Choose a toolkit."),
    click.option(
        "--system", multiple=True, metavar="NAME|all", help="Take this dependency from the machine."
    ),
    click.option("--target", "triple", metavar="TRIPLE", default="", help="Build for another machine."),
    click.option("--offline", is_flag=True, help="Never use the network."),
    click.option("--locked", is_flag=True, help="Refuse to change mcpy.lock."),
    click.option("--launcher", type=click.Choice(NAMES), help="Compile through this cache."),
    click.option("-j", "--jobs", type=click.IntRange(1, 1 << 20), metavar="N", help="Run N jobs at once."),
    click.option("-k", "--keep-going", is_flag=True, help="After a failure, build what still can be."),
]


def general(verb: _Verb, *formats: str) -> _Verb:
    choices = click.Choice(["text", "json", *formats])
    return _decorated(
        verb, [click.option("--format", type=choices, default="text", help="The form of stdout."), *_GENERAL]
    )


def planning(verb: _Verb, *formats: str) -> _Verb:
    return _decorated(general(verb, *formats), _PLANNING)


def running(verb: _Verb) -> _Verb:
    return _decorated(watch(planning(verb)), _RUNNING)


def drawing(verb: _Verb) -> _Verb:
    return planning(verb, "dot", "mermaid")


def reporting(verb: _Verb) -> _Verb:
    return planning(verb, "markdown")


def request(values: dict[str, Any], start: str) -> Request:
    if values["accel"] and values["no_accel"]:
        raise click.UsageError("--accel and --no-accel exclude each other")
    if values["release"] and values["profile"] not in (None, "release"):
        raise click.UsageError("--release and --profile exclude each other")
    if not re.fullmatch(r"(\w+(-[\w.]+){1,3})?", values["triple"], re.ASCII):
        raise click.UsageError("--target takes a triple, such as aarch64-linux-gnu")
    return Request(
        cwd=os.getcwd(),
        accel=[] if values["no_accel"] else list(values["accel"]) or None,
        profile="release" if values["release"] else values["profile"] or "dev",
        features=sorted({name for text in values["features"] for name in re.findall(r"[^,\s]+", text)}),
        default_features=not values["no_default_features"],
        options=_pairs("-D", values["options"]),
        pins=_pairs("--cap", values["cap"]),
        facts=_pairs("--fact", values["fact"]),
        toolkits=_pairs("--toolkit", values["toolkit"]),
        system=sorted(set(values["system"])),
        target=values["triple"],
        offline=values["offline"],
        locked=values["locked"],
        coverage=values.get("coverage", False),
        start=start,
        members=list(values["members"]),
        workspace=values["workspace"],
    )


def options(values: dict[str, Any]) -> Options:
    return Options(
        jobs=values["jobs"],
        keep_going=values["keep_going"],
        verbose=values["verbose"],
        timings=values.get("timings", False),
        launcher=values["launcher"],
        runner=_words("--runner", values.get("runner")) or None,
        tool=_words("--with", values.get("tool")),
        listing=values.get("listing", False),
        no_skip=values.get("no_skip", False),
        no_run=values.get("no_run", False),
        labels=list(values.get("labels", ())),
        failed=values.get("failed", False),
        repeat=values.get("repeat", 1),
        show_output=values.get("show_output", False),
        junit=os.path.abspath(values["junit"]) if values.get("junit") else None,
        affected=values.get("affected"),
    )


def _words(flag: str, text: str | None) -> list[str]:
    try:
        return shlex.split(text or "")
    except ValueError as error:
        raise click.UsageError(f"{flag}: {error}") from None


def _pairs(flag: str, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    for name, equals, value in pairs:
        if not name or not equals:
            raise click.UsageError(f"{flag} takes NAME=VALUE, not `{name}{equals}{value}`")
    return dict(sorted({name: value for name, _, value in pairs}.items()))


def _decorated(verb: _Verb, decorators: list[Any]) -> _Verb:
    for decorator in reversed(decorators):
        verb = decorator(verb)
    return verb
