"""After each seeded random edit, `--affected` and `--failed` leave out no test that they must run."""

import json

import pytest
from editing import STEPS, seeded
from harness import needs, output

MEMBERS = ("base", "app", "apart")
# Each test prints all that it depends on, and fails if that sum is odd.
TEST = """
#include <stdio.h>
#include "{name}.h"
#if __has_include("optional.h")
#define OPTIONAL 100
#else
#define OPTIONAL 0
#endif
int {name}(void);
int main(void) {{
    int opened = 0;
    FILE* file = fopen("../{opened}/numbers.txt", "r");
    if (file) fscanf(file, "%d", &opened);
    int sum = {name}() + HEADER + OPTIONAL + opened + {value};
    printf("%d", sum);
    return sum % 2;
}}
"""
SCRIPT = "import helper, os\nprint(helper.N, os.path.getsize('../base/src/base.c'))\nexit(helper.N % 2)"


def variants(value):
    """Every file that may be edited, as it is for one value."""
    features = ', features = ["fast"]' if value % 2 else ""
    script = '[targets.script]\nkind = "test"\ncommand = ["${python}", "-B", "tests/script.py"]'
    fast = """[features]\nfast = []\n[build]\ndefines = [{ value = "FAST", when = 'feature = "fast"' }]"""
    files = {
        "base/mcpy.toml": f'[package]\nname = "base"\n{fast}',
        "app/mcpy.toml": f'[package]\nname = "app"\n[dependencies]\nbase = {{ path = "../base"{features} }}',
        "apart/mcpy.toml": f'[package]\nname = "apart"\n[targets.apart]\nkind = "lib"\n{script}',
        "apart/tests/helper.py": f"N = {value}",
        "base/src/base.c": f"int base(void) {{ return {value}\n#if FAST\n+ 1\n#endif\n; }}",
        "app/src/app.c": f"int base(void);\nint app(void) {{ return base() + {value}; }}",
        "apart/src/apart.c": f"int apart(void) {{ return {value}; }}",
    }
    for name, opened in zip(MEMBERS, reversed(MEMBERS), strict=True):
        files[f"{name}/include/{name}.h"] = f"#define HEADER {value}"
        files[f"{name}/tests/t.c"] = TEST.format(name=name, opened=opened, value=value)
        files[f"{name}/numbers.txt"] = str(value)
    return files


def results(project, *words):
    process = project.start("test", "--workspace", "--format", "json", *words)
    tests = json.loads(process.communicate()[0])["tests"]
    return {(test["package"], test["name"]): (test["status"], test["output"]) for test in tests}


@pytest.mark.slow
@needs("git")
def test_no_test_whose_result_changes_is_left_out(project):
    chance, spared = seeded(5), 0
    root = {"mcpy.toml": f"[workspace]\nmembers = {json.dumps(MEMBERS)}", "apart/tests/script.py": SCRIPT}
    project.write({**root, **variants(1)})
    output("git", "init", cwd=project.root)
    before = results(project)
    for _ in range(STEPS):
        output("git", "add", "-A", cwd=project.root)
        author = ("-c", "user.name=mcpy", "-c", "user.email=mcpy@example.org")
        output("git", *author, "commit", "--allow-empty", "-m", "Edit", cwd=project.root)
        files = variants(chance.randrange(1000))
        edited = chance.sample(sorted(files), k=chance.choice([1, 1, 2]))
        project.write({name: files[name] for name in edited})
        if chance.random() < 0.2:
            path = (
                project.root / chance.choice(MEMBERS) / chance.choice(["include/optional.h", "numbers.txt"])
            )
            path.unlink() if path.exists() else path.touch()
        chosen, after = results(project, "--affected", "HEAD"), results(project)
        assert {key for key in after if after[key] != before[key]} <= chosen.keys(), edited
        assert results(project, "--failed") == {
            key: each for key, each in after.items() if each[0] == "failed"
        }
        spared, before = spared + len(after) - len(chosen), after
    assert spared and len(before) == 4
