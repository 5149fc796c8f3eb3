"""Ten times the input costs about ten times. Calls are counted, which no load changes."""

import pstats
import resource
import subprocess
import sys

import pytest
from harness import MAIN, MCPY, PACKAGE, Project, output

GIT = ("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid")


def flag_globs(count):
    rules = "".join(f'[[build.flags]]\nglob = "src/**/f{n}_*.c"\ndefines = ["X{n}"]\n' for n in range(count))
    return {"mcpy.toml": PACKAGE + rules, **{f"src/d{n}/f{n}_a.c": "" for n in range(count)}}


def commands_as_tests(count):
    tests = "".join(f'[targets.t{n}]\nkind = "test"\ncommand = ["true", "{n}"]\n' for n in range(count))
    return {"mcpy.toml": PACKAGE + tests, **{f"notes/{n}.md": "" for n in range(count)}}


def libraries(count):
    targets = "".join(
        f'[targets.l{n}]\nkind = "lib"\nsources = ["l{n}/*.c"]\ndeps = []\n' for n in range(count)
    )
    return {"mcpy.toml": PACKAGE + targets, **{f"l{n}/a.c": "" for n in range(count)}}


def members(count):
    packages = {f"m/{n}/mcpy.toml": f'[package]\nname = "m{n}"' for n in range(count)}
    sources = {f"m/{n}/src/a.c": "" for n in range(count)}
    return {"mcpy.toml": '[workspace]\nmembers = ["m/*"]', **packages, **sources}


def calls(scratch, files, words):
    project = Project(scratch / "app", scratch).write({"kept": ""})
    for step in (["init"], ["add", "."], ["commit", "-m", "One"]):
        output(*GIT, *step, cwd=project.root)
    project.write(files)
    counting = f"""if True:
        import cProfile, os, runpy, sys
        profile, leave, sys.argv = cProfile.Profile(), os._exit, {[MCPY, *words]!r}
        os._exit = lambda status: (profile.dump_stats({str(scratch / "calls")!r}), leave(status))
        try:
            profile.runcall(runpy.run_path, sys.argv[0], run_name="__main__")
        except SystemExit as end:
            os._exit(end.code or 0)
    """
    subprocess.run([sys.executable, "-c", counting], cwd=project.root, env=project.env, check=True)
    return pstats.Stats(str(scratch / "calls")).total_calls


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (flag_globs, ["plan", "-q"]),
        (commands_as_tests, ["test", "--affected", "HEAD", "-q"]),
        (libraries, ["plan", "-q"]),
        (members, ["plan", "-q"]),
    ],
)
def test_each_further_item_costs_no_more_than_the_first_ones(tmp_path, files, words):
    few, more, most = (calls(tmp_path / str(count), files(count), words) for count in (10, 30, 210))
    assert 0 < (most - more) / 180 < 1.5 * (more - few) / 20


def test_a_long_string_needs_little_more_memory_than_its_compiler(project):
    project.write({"mcpy.toml": PACKAGE, "src/text.c": f'const char text[] = "{"a" * 10**7}";'})
    limit = (700 << 20,) * 2
    project.mcpy("build", "-j1", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit))
    assert project.artifact("app").stat().st_size > 10**7


def test_strings_that_end_like_the_start_of_a_raw_one_are_read_as_plain(project):
    rows = "".join(f'{{"E{n}_ERROR",sizeof(int)}}, /* Old. */\n' for n in range(10_000))
    table = f"struct Row {{ const char* name; int size; }} rows[] = {{\n{rows}}};\n{MAIN}"
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": table}).build("--release")
    project.edit("src/main.cpp", "Old.", 'New: ),sizeof" */ /*')
    assert project.build("--release")["compiled"] == 0
