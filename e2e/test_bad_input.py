"""Bad input and broken streams give an error that names the cause, or no error at all."""

import functools
import json
import os

import pytest
from harness import PACKAGE

MAIN = "int main(void) { return VALUE; }"


@pytest.fixture
def app(project):
    return project.write({"mcpy.toml": PACKAGE, "src/main.c": "int main(void) { return 7; }"})


def with_streams(project, *words, **streams):
    process = project.start(*words, **streams)
    return *process.communicate(), process.returncode


@pytest.mark.parametrize("closed", [(0, 1), (1, 2), (2, 3), (0, 3)])
def test_closed_streams_change_no_result(app, closed):
    app.mcpy("run", "--format=json", status=7, preexec_fn=functools.partial(os.closerange, *closed))
    assert app.build()["ran"] == 0


@pytest.mark.slow
def test_progress_that_cannot_be_written_is_dropped_and_an_answer_is_not(app):
    with open("/dev/full", "w") as full:
        answer, _, status = with_streams(app, "build", "--format=json", stderr=full)
        assert (status, json.loads(answer)["ran"]) == (0, 2)
        for form in ("text", "json"):
            _, said, status = with_streams(app, "plan", "--format", form, stdout=full)
            assert status == 1 and said.startswith("error[io]: the answer could not be written to stdout")


def test_a_reader_that_has_gone_does_not_cut_the_tests_short(app):
    reading, writing = os.pipe()
    os.close(reading)
    app.write({"tests/t.c": "int main(void) { return 0; }"})
    assert with_streams(app, "test", "-q", "--junit=out.xml", stdout=writing) == (None, "", 141)
    os.close(writing)
    assert 'tests="1"' in (app.root / "out.xml").read_text()


def test_a_long_answer_arrives_whole_through_a_non_blocking_pipe(app):
    app.write({"mcpy.toml": PACKAGE + f"[build]\ndefines = ['A={'x' * 900_000}']"})
    done = app.mcpy("plan", "--format=json", preexec_fn=functools.partial(os.set_blocking, 1, False))
    assert json.loads(done.stdout)["ok"]


def test_a_name_that_the_encoding_lacks_is_escaped(app):
    app.write({"src/é.c": ""}).env["PYTHONIOENCODING"] = "ascii"
    assert r"src/\xe9.c" in app.mcpy("plan").stdout


def test_a_manifests_text_is_utf8_in_any_locale(project):
    project.write({"mcpy.toml": PACKAGE + """[build]\ndefines = ['VALUE=sizeof "é"']""", "src/main.c": MAIN})
    project.env.update(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    project.mcpy("run", status=3)


def test_a_deleted_working_directory_is_named(project):
    said = project.mcpy("build", status=1, preexec_fn=project.root.rmdir).stderr
    assert said.startswith("error[io]: the working directory has been deleted")


def test_an_empty_option_names_no_library_define_or_directory(project):
    lists = "libs = ['${option.x}']\ninclude_dirs = ['${option.x}']\ndefines = ['${option.x}', 'VALUE=7']"
    project.write({"mcpy.toml": f"{PACKAGE}[options]\nx = {{ default = '' }}\n[build]\n{lists}"})
    project.write({"src/main.c": "#include <stdio.h>\n" + MAIN, "stdio.h": "#error the root is searched"})
    project.mcpy("run", status=7)


@pytest.mark.parametrize(
    "text,advice,misleading",
    [
        ("version = 1.10", "put it in quotes", "1.1"),
        ("[build]\ncflags = '-Wall -O2'", "each word", '"-Wall -O2"'),
        ("[build]\ndefines = 'A=\"b\"'", "put it in brackets", '["A="b""]'),
    ],
)
def test_help_shows_no_spelling_that_would_be_wrong(app, text, advice, misleading):
    message = app.write({"mcpy.toml": PACKAGE + text}).refused_in_process("manifest-invalid")
    assert advice in message and misleading not in message


def test_a_program_that_cannot_start_says_why(app):
    assert "no program `absent`" in app.refused("tool-missing", "--runner", "absent", verb="run")
    app.write({"script": "#!/absent\n"})
    assert "interpreter" in app.refused("io", "--runner", "./script", verb="run")
    app.write({"mcpy.toml": PACKAGE + "[targets.app]\nkind = 'bin'\ncwd = 'absent'"})
    assert "correct `cwd`" in app.refused("io", verb="run")


def test_a_duplicate_output_names_each_side_once(app):
    action = "[actions.a]\nrole = 'artifact'\ncommand = ['true']\noutputs = ['${gen}/x']\neach = "
    app.write({"mcpy.toml": PACKAGE + action + "[{ name = 'one' }, { name = 'two' }]"})
    message = app.refused("duplicate-output")
    assert "(artifact a one)" in message and "(artifact a two)" in message
    action = action.replace("['true']", "['echo', '${each.word}']")
    app.write(
        {"mcpy.toml": PACKAGE + action + "[{ name = 'one', word = 'a' }, { name = 'one', word = 'b' }]"}
    )
    message = app.refused("duplicate-output")
    assert message.count("actions.a") == 1 and "write target/dev/gen/app/x" in message


@pytest.mark.parametrize("name", ["true", "in", "options", "path"])
def test_a_new_pack_works_whatever_its_name_means_to_python(project, name):
    project.mcpy("new", "--pack", name)
    pack = project.root / name / f"mcpy_{name}"
    manifest = pack / "template/mcpy.toml"
    manifest.write_text(
        manifest.read_text().replace("[package]", "[package]\nrule_packs = ['../__init__.py']")
    )
    assert project.run("-C", str(manifest.parent)) == "12 24 36 48"


@pytest.mark.parametrize("name", ["cpp", "libs", "rules"])
def test_a_new_pack_cannot_take_a_name_that_has_a_meaning(project, name):
    assert "cannot name a new backend" in project.refused("usage", "--pack", name, verb="new", status=2)


def install_pack(project, package, name):
    body = f"name = '{name}'\n    backend = 'toy'\n    extensions = ('.toy',)"
    project.env["PYTHONPATH"] = str(project.scratch / "site")
    project.write({
        f"../site/{package}.py": f"from mcpy.api import Pack\nclass Toy(Pack):\n    {body}",
        f"../site/{package}-1.dist-info/METADATA": f"Name: {package}\nVersion: 1",
        f"../site/{package}-1.dist-info/entry_points.txt": f"[mcpy.rules]\n{name} = {package}:Toy",
    })  # fmt: skip


@pytest.mark.parametrize("names", [("toy", "toy"), ("toys", "toys"), ("left", "right")])
def test_of_two_installed_packs_neither_wins(app, names):
    install_pack(app, "left", names[0])
    assert app.json("plan", "--accel", "toy")["accel"] == "toy"
    install_pack(app, "right", names[1])
    message = app.refused("pack-conflict", "--accel", "toy")
    assert "left" in message and "right" in message
    assert app.json("plan")["ok"]


def test_a_source_of_two_packs_with_one_name_is_not_dropped(app):
    for package in ("left", "right"):
        install_pack(app, package, "toy")
    assert "pack-conflict" in app.warnings(verb="doctor")
    app.write({"src/kernel.toy": ""}).refused("pack-conflict")
