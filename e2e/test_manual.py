"""The manual's examples."""

import dataclasses
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

import click
import pytest
import tomli
from harness import EXAMPLES, FORTRAN, MCPY, PACKAGE

from mcpy import api
from mcpy.base.errors import Error
from mcpy.cli.commands import mcpy
from mcpy.manifest.load import read_manifest
from mcpy.manifest.node import Node

DOCS = EXAMPLES.parent / "docs"
PAGES = [EXAMPLES.parent / "README.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r'^ *```(\w*)(?: title="(\S+)")?\n(.*?)^ *```', re.MULTILINE | re.DOTALL)


def blocks(language):
    found = ((page, *block) for page in PAGES for block in BLOCK.findall(page.read_text()))
    return [(page, title, textwrap.dedent(text)) for page, kind, title, text in found if kind == language]


@pytest.mark.parametrize("page", ["index.md", "tutorial.md", pytest.param("fortran.md", marks=FORTRAN)])
def test_following_a_page_gives_what_it_says(project, page):
    project.env["PATH"] = f"{Path(MCPY).parent}:{project.env['PATH']}"
    checked = 0
    for language, title, text in BLOCK.findall((DOCS / page).read_text()):
        if title:
            project.write({title: text})
        for line in text.splitlines() if language == "sh" else ():
            command, _, comment = line.partition("#")
            if command.startswith("cd "):
                project.root /= command.split()[1]
                continue
            done = subprocess.run(
                command, shell=True, cwd=project.root, env=project.env, capture_output=True, text=True
            )
            said = done.stdout + done.stderr
            assert done.returncode == 0 or ("card" in comment and "Finished" in said), said
            assert comment.partition("→")[2].strip() in said
            checked += "→" in comment
    assert checked


def parse(words):
    command = mcpy
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    command.make_context(command.name, words[: [*words, "--"].index("--")])


def test_every_command_has_flags_that_exist():
    lines = (line for _, _, text in blocks("sh") for line in text.splitlines())
    commands = [
        words
        for line in lines
        for words in re.findall(r"(?:^|[ /])mcpy ([a-z][^&#|>]*)", line.split(" #")[0])
    ]
    assert len(commands) > 50
    for words in commands:
        parse(shlex.split(words))
    with pytest.raises(click.UsageError):
        parse(["build", "--relaese"])


def test_every_manifest_can_be_read():
    tables = {
        "package",
        "build",
        "targets",
        "target",
        "dependencies",
        "toolkits",
        "features",
        "actions",
        "patch",
    }
    texts = [text for _, _, text in blocks("toml") if tables & set(tomli.loads(text))]
    # The others belong to a workspace, or to another program.
    texts = [text for text in texts if "workspace" not in text and "[project]" not in text]
    assert len(texts) > 25

    def read(text):
        read_manifest(Node(tomli.loads(text if "[package]" in text else PACKAGE + text), "mcpy.toml", "", []))

    for text in texts:
        read(text.replace('"URL', '"https://example.org').replace('"…"', f'"{"0" * 64}"'))
    with pytest.raises(Error):
        read("[build]\nsources = 1")


def test_every_public_type_and_field_is_described():
    text = (DOCS / "types.md").read_text()
    own_section = (DOCS / "rule-packs.md").read_text()
    for name in api.__all__:
        kind = getattr(api, name)
        fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
        page = own_section if name in ("Reuse", "Precompile", "Modules") else text
        missing = [field for field in (*fields, *getattr(kind, "_fields", ())) if f"`{field}`" not in page]
        assert f"`{name}" in text and not missing, name
