"""What mcpy shows to others, as lines of text.

To pin a new release, never to mend a test:
`PYTHONPATH=e2e RELEASE/bin/python tests/released/surface.py VERSION`.
"""

import inspect
import json
import pkgutil
import re
import sys
import tempfile
from pathlib import Path

from frozen import HERE, PINNED, thaw, witnessed
from harness import Project, output
from signatures import members, signature

from mcpy import api, backend, testing

# The engine makes the rest, and may change how.
_CONSTRUCTED = "ArgFile Backend Code Device Error Launch Library Pack Recipe Settings Tool"
_CONSTRUCTED += " Adopted Modules Published Reuse Variant"
_BASES = {"File": str, "Output": str, "Error": Exception, "Context": api.Probe}
# Their keys are names that a project or a pack chose.
_MAPS = {"facts", "capabilities", "options", "codes"}
_TYPES = {dict: "object", list: "list", str: "text", bool: "bool", int: "number", float: "number"}

# In order: each leaves the project as the next needs it.
_QUESTIONS = (
    ("build --timings", 0),
    ("why", 0),
    ("build --launcher ccache", 0),
    ("run", 0),
    ("test", 0),
    ("test --list", 0),
    ("check", 0),
    ("show src/main.c --as asm", 0),
    ("fetch", 0),
    ("plan", 0),
    ("tree", 0),
    ("graph", 0),
    ("why kern", 0),
    ("why src/kernel.toy", 0),
    ("why src/kernel.toyh", 0),
    ("inspect --on toyold", 1),
    ("install --prefix prefix", 0),
    ("inspect --kernels", 0),
    ("doctor --launcher ccache", 0),
    ("doctor --fact toy.driver=1", 1),
    ("toolkit install", 0),
    ("toolkit path toy", 0),
    ("toolkit run -- toydump", 0),
    ("build absent", 1),
    ("build --absent", 2),
)


def python_names():
    found = {"mcpy.api": [name for name in api.__all__ if hasattr(api, name)]}
    for name in found["mcpy.api"]:
        if inspect.isclass(value := getattr(api, name)):
            lines = [f"new{signature(value)}"] if name in _CONSTRUCTED.split() else []
            if name in _BASES and issubclass(value, _BASES[name]):
                lines.append(f"is a {_BASES[name].__name__}")
            found[name] = lines + members(value, values=value is api.Pack)
    found["Error"] = list(dict.fromkeys([*found["Error"], *members(api.Error("code", "summary"))]))
    found["mcpy.testing.Conformance"] = members(testing.Conformance, values=True)
    found["mcpy.backend"] = [line for line in members(backend) if line.startswith("build_")]
    manual = (Path(api.__file__).parents[1] / "docs/rule-packs.md").read_text().partition("\n## The kit\n")[2]
    found["kit"] = []
    for name in re.findall(r"`([\w.]+)`", " ".join(re.findall(r"(?m)^\|(.*?)\|", manual))):
        value = pkgutil.resolve_name(f"mcpy_rules.kit.{name}")
        found["kit"].append(name if inspect.isclass(value) else name + signature(value))
    return found


def contexts(project):
    """The members of each kind of `ctx` that a build has handed out."""
    seen = witnessed(project)
    return {"probe": seen["probe"], "later": seen["compile"], "build.py": seen["build.py"]}


def flags(project, verb):
    """`--flag` takes no value, `--flag=` takes one, and `--flag=a` has that choice."""
    found = []
    text = project.mcpy(*verb.split()[1:], "--help").stdout
    for names, value in re.findall(r"(?m)^ {2,6}(-[\w-]+(?:, -[\w-]+)*)( \S+)?", text):
        choices = value[2:-1].split("|") if value.startswith(" [") else []
        endings = ["=", *(f"={choice}" for choice in choices)] if value else [""]
        found += [name + ending for name in names.split(", ") for ending in endings]
    return found


def verbs(project, group="mcpy"):
    listed = project.mcpy(*group.split()[1:], "--help").stdout.partition("Options:")[2]
    return [f"{group} {name}" for name in re.findall(r"(?m)^  (\w+)", listed)]


def fields(value, path=""):
    """The path of each field, and its type unless it is null."""
    found = {f"{path} {_TYPES[type(value)]}" if value is not None else path} if path else set()
    if isinstance(value, dict):
        for key, each in value.items():
            found |= fields(each, f"{path}.{'*' if path.rpartition('.')[2] in _MAPS else key}")
    elif isinstance(value, list):
        found = found.union(*(fields(each, f"{path}[]") for each in value))
    return found


def answers(project):
    """The fields of each verb's JSON, in success and in failure."""
    found = {}

    def ask(words, status=0, *, pinned=PINNED, label="", where=project):
        before, dashes, after = words.partition(" -- ")
        command = [*before.split(), *pinned, "--format", "json", *(dashes + after).split()]
        answer = json.loads(where.mcpy(*command, status=status).stdout)
        assert answer["ok"] == (status == 0)
        found[words + label] = fields(answer)

    project.env["CCACHE_DIR"] = str(project.scratch / "ccache")
    for words, status in _QUESTIONS:
        ask(words, status)
    project.write({"tests/passes.c": "int main(void) { return 1; }"})
    ask("test", 1, label=", when a test fails")
    project.write({"src/kernel.toyh": "#error"})
    for verb in ("build", "run", "test"):
        ask(verb, 1, label=", when a compile fails")
    project.write({"mcpy.toml": "["})
    ask("test", 1, label=", when the manifest is refused")
    for words in ("clean", "explain", "explain usage", "new fresh", "toolkit list", "toolkit remove toy"):
        ask(words, pinned=())
    ask("toolkit gc", pinned=())
    ask("update", pinned=(), where=(user := _with_a_git_dependency(project.scratch)))
    ask("remove up", pinned=(), where=user)
    ask("add --path ../upstream", pinned=(), where=user)
    ask("init", pinned=(), where=Project(project.scratch / "loose", project.scratch).write({"a.c": "int a;"}))
    return found


def _with_a_git_dependency(scratch):
    upstream = Project(scratch / "upstream", scratch).write({"mcpy.toml": '[package]\nname = "up"\n'})
    git = ["git", "-C", upstream.root, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "one"]):
        output(*git, *words)
    manifest = f'[package]\nname = "user"\n[dependencies]\nup = {{ git = "{upstream.root.as_uri()}" }}\n'
    return Project(scratch / "user", scratch).write({"mcpy.toml": manifest})


def _leaves(lines):
    """Without the lists and objects that other lines imply."""
    paths = [line.split()[0] for line in lines]
    parents = {path[: found.start()] for path in paths for found in re.finditer(r"[.\[]", path)}
    return sorted(line for line in lines if line.split()[0] not in parents)


def _record(name, sections):
    blocks = ("\n".join([f"[{heading}]", *lines]) for heading, lines in sections.items())
    (HERE / sys.argv[1] / f"{name}.txt").write_text("\n\n".join(blocks) + "\n")


def _record_all(scratch):
    bare, project = Project(scratch / "bare", scratch), thaw(scratch)
    _record("python", python_names())
    every = ["mcpy", *verbs(bare), *verbs(bare, "mcpy toolkit")]
    _record("flags", {verb: [" ".join(flags(bare, verb))] for verb in every})
    _record("codes", {"codes": list(bare.json("explain")["codes"])})
    _record("fields", {words: _leaves(lines) for words, lines in answers(project).items()})
    _record("contexts", contexts(project))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        _record_all(Path(directory))
